"""The jobs in the pipelines folder, loaded and checked against the rest of the configuration."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from daemon.common import logs
from daemon.common.config import Config
from daemon.common.fingerprint import Fingerprint, fingerprint
from daemon.common.timing import Schedule
from daemon.pipeline_jobs.tables import RUNS, owner_of
from pipelines.errors import DefinitionError
from pipelines.loading.load import job_name, load_job
from pipelines.runtime.job import Job
from pipelines.steps.column_parser import ColumnParserOptions, names_in_sql
from store import log
from store.bills.tables import TABLES as INBOX_TABLES
from store.dawa.names import entity_name
from store.open import RESERVED_PREFIXES
from store.projection.derived import Store
from store.sqlite.conditions import evaluate
from store.state.health import Health

_YAML = (".yml", ".yaml")
_RESERVED_PREFIXES = ("dar_", "dagi_", "log_", *RESERVED_PREFIXES)
_RESERVED = {"events", "addresses", "document_contents", RUNS.name, *(t.name for t in INBOX_TABLES)}


@dataclass(frozen=True)
class JobFile:
    """A job's file or folder, and all that another process needs to load it alike."""

    path: Path
    config: Config
    overrides: Mapping[str, str] = field(default_factory=dict)
    in_daemon: bool = False

    def load(self, *, with_own_code: bool = False) -> tuple[Job, Schedule | None]:
        """Loads the job and its schedule, or raises DefinitionError.

        Only a child loads its Python.
        """
        job = load_job(
            self.path,
            self.config.folder,
            self.overrides,
            in_daemon=self.in_daemon,
            with_own_code=with_own_code,
        )
        problems, schedule = list(_clashes(job, self.path, self.config)), None
        if job.schedule:
            try:
                schedule = Schedule(job.schedule.text)
            except ValueError as error:
                problems.append(f"{job.schedule.place}: schedule: {error}")
        if problems:
            raise DefinitionError(*problems)
        if not self.in_daemon and with_own_code == job.has_own_code:
            for warning in job.warnings:
                logs.log.warning("%s", warning)
        return job, schedule


@dataclass
class JobEntry:
    """A file or subfolder of the pipelines folder, whether or not it is a sound job."""

    name: str
    file: JobFile
    fingerprint: Fingerprint
    job: Job | None = None
    schedule: Schedule | None = None
    outputs: frozenset[Path] = frozenset()
    problems: list[str] = field(default_factory=list)

    @property
    def owner(self) -> str:
        return owner_of(self.name)

    @property
    def check_name(self) -> str:
        """The name in `health` of the daemon's last check of the job."""
        return f"check of {self.owner}"

    @property
    def written_at(self) -> datetime:
        return datetime.fromtimestamp(
            max((t for _, t, _ in self.fingerprint), default=0) / 1e9, UTC
        )

    def is_mended(self, last: Health | None) -> bool:
        """Whether its YAML or Python has been edited since its last run began, and that failed."""
        edits = (t for file, t, _ in self.fingerprint if file.suffix.lower() in (*_YAML, ".py"))
        return bool(
            last and last.error and max(edits, default=0) / 1e9 > last.attempted_at.timestamp()
        )


def discover(config: Config) -> list[JobEntry]:
    """Finds and checks each job in the pipelines folder, without importing the user's Python."""
    entries = []
    for path in sorted(config.pipelines.path.glob("[!._~]*")):
        files = path.rglob("*") if path.is_dir() else [path]
        if any(file.suffix.lower() in _YAML for file in files):
            entry = JobEntry(
                job_name(path), JobFile(path, config, in_daemon=True), fingerprint(path)
            )
            try:
                entry.job, entry.schedule = entry.file.load()
                entry.outputs = entry.job.files
            except DefinitionError as error:
                entry.problems = error.problems
            entries.append(entry)
    return entries


def table_owner(job: Job, config: Config, store: Store) -> str:
    """The owner to write the job's table as. A renamed job keeps the one that it had."""
    owners = {owner_of(job_name(path)) for path in config.pipelines.path.glob("*")}
    own, stream = owner_of(job.name), log.streams(store).get(job.table or "")
    is_orphan = stream and stream.owner.startswith(owner_of("")) and stream.owner not in owners
    return stream.owner if stream and is_orphan and own in owners else own


def is_reserved(table: str, config: Config) -> bool:
    """Whether a table's name is one of spejl's own."""
    entities = map(entity_name, config.dawa.entities if config.dawa else ())
    return table in {*_RESERVED, *entities} or table.startswith(_RESERVED_PREFIXES)


def _clashes(job: Job, path: Path, config: Config) -> Iterator[str]:
    if job.table and is_reserved(job.table, config):
        yield f"{path}:1: the table name `{job.table}` is spejl's own; give the job another `table`"
    for task in job.tasks:
        for step in task.steps:
            if isinstance(step.options, ColumnParserOptions) and step.options.where:
                try:
                    evaluate(step.options.where, list(names_in_sql(task.columns or ())), [])
                except ValueError as error:
                    yield f"{step.source.where('where')}: {error}"
    for file in job.files:
        is_definition = file.suffix.lower() in _YAML and file.is_relative_to(
            config.pipelines.path.resolve()
        )
        if (
            is_definition
            or file in (config.file.resolve(), path.resolve())
            or str(file).startswith(str(config.database.resolve()))
        ):
            yield f"{path}:1: {file} is spejl's own file"


def with_conflicts(entries: list[JobEntry]) -> list[JobEntry]:
    """Copies of the entries, in which jobs that share a name, a table or a file are refused."""
    entries = [replace(entry, problems=[*entry.problems]) for entry in entries]
    users: dict[str, list[JobEntry]] = {}
    for entry in entries:
        used = [f"the name `{entry.name}`", *(f"the file {file}" for file in entry.outputs)]
        used += [f"the table `{entry.job.table}`"] if entry.job and entry.job.table else []
        for thing in used:
            users.setdefault(thing, []).append(entry)
    for thing, sharing in users.items():
        for entry in sharing if len(sharing) > 1 else ():
            others = ", ".join(other.file.path.name for other in sharing if other is not entry)
            entry.problems.append(f"{entry.file.path}:1: {thing} is also used by {others}")
            entry.job = None
    return entries
