"""The jobs in the pipelines folder, loaded and checked against the rest of the configuration."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from daemon.config import Config
from daemon.fingerprint import Fingerprint, fingerprint
from daemon.inbox.tables import TABLES as INBOX_TABLES
from daemon.jobs.runs import RUNS, owner_of
from daemon.schedule import Schedule
from daemon.sources.dawa.names import entity_name
from pipelines.errors import DefinitionError
from pipelines.loading.load import job_name, load_job
from pipelines.runtime.job import Job
from store import log
from store.database import Store
from store.ownership import RESERVED_PREFIXES

_YAML = (".yml", ".yaml")
_RESERVED_PREFIXES = ("dar_", "dagi_", "log_", *RESERVED_PREFIXES)
_RESERVED = {"events", "addresses", "document_contents", RUNS.name, *(t.name for t in INBOX_TABLES)}


@dataclass
class Entry:
    """A file or subfolder of the pipelines folder, whether or not it is a sound job."""

    name: str
    path: Path
    fingerprint: Fingerprint
    job: Job | None = None
    schedule: Schedule | None = None
    problems: list[str] = field(default_factory=list)

    @property
    def owner(self) -> str:
        return owner_of(self.name)

    @property
    def written_at(self) -> datetime:
        return datetime.fromtimestamp(
            max((t for _, t, _ in self.fingerprint), default=0) / 1e9, UTC
        )


def load(
    path: Path, config: Config, overrides: Mapping[str, str], *, in_daemon: bool = False
) -> tuple[Job, Schedule | None]:
    """One job, or a DefinitionError with all that is wrong with it."""
    job = load_job(path, config.folder, overrides, in_daemon=in_daemon)
    problems, schedule = list(_clashes(job, path, config)), None
    if job.schedule:
        try:
            schedule = Schedule(job.schedule.text)
        except ValueError as error:
            problems.append(f"{job.schedule.place}: schedule: {error}")
    if problems:
        raise DefinitionError(*problems)
    return job, schedule


def discover(config: Config) -> list[Entry]:
    entries = []
    for path in sorted(config.pipelines.path.glob("[!._~]*")):
        files = path.rglob("*") if path.is_dir() else [path]
        if any(file.suffix.lower() in _YAML for file in files):
            entry = Entry(job_name(path), path, fingerprint(path))
            try:
                entry.job, entry.schedule = load(path, config, {}, in_daemon=True)
            except DefinitionError as error:
                entry.problems = error.problems
            entries.append(entry)
    _refuse_rivals(entries)
    return entries


def table_owner(job: Job, config: Config, store: Store) -> str:
    """A job whose file was renamed writes on under the old name, which owns its table."""
    owners = {owner_of(job_name(path)) for path in config.pipelines.path.glob("*")}
    own, stream = owner_of(job.name), log.streams(store).get(job.table or "")
    is_orphan = stream and stream.owner.startswith(owner_of("")) and stream.owner not in owners
    return stream.owner if stream and is_orphan and own in owners else own


def _clashes(job: Job, path: Path, config: Config) -> Iterator[str]:
    entities = map(entity_name, config.dawa.entities if config.dawa else ())
    if job.table and (
        job.table in {*_RESERVED, *entities} or job.table.startswith(_RESERVED_PREFIXES)
    ):
        yield f"{path}:1: the table name `{job.table}` is spejl's own; give the job another `table`"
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


def _refuse_rivals(entries: list[Entry]) -> None:
    claims: dict[str, list[Entry]] = {}
    for entry in entries:
        wanted = [f"the name `{entry.name}`"]
        if job := entry.job:
            wanted += [f"the file {file}" for file in job.files]
            wanted += [f"the table `{job.table}`"] if job.table else []
        for claim in wanted:
            claims.setdefault(claim, []).append(entry)
    for claim, rivals in claims.items():
        for entry in rivals if len(rivals) > 1 else ():
            others = ", ".join(rival.path.name for rival in rivals if rival is not entry)
            entry.problems.append(f"{entry.path}:1: {claim} is also used by {others}")
            entry.job = None
