"""Loads a job, and makes every check that can be made without running it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from pipelines.definitions.schema import Problems, blame, read
from pipelines.definitions.settings import Settings, gather_settings, read_settings
from pipelines.definitions.source import Section
from pipelines.errors import DefinitionError
from pipelines.fetch.secrets import hide_secrets_in_text
from pipelines.fetch.variables import secret_names
from pipelines.loading.chains import ChainReader, StepLists
from pipelines.loading.files import TopLevel, read_document
from pipelines.loading.short_form import expand
from pipelines.loading.task_groups import GroupReader
from pipelines.loading.user_modules import UserModules
from pipelines.runtime.columns import TableColumns, sql_name
from pipelines.runtime.job import Blueprint, Job, ScheduleText, Task
from pipelines.scoopi.data_def import DataDef, read_data_def
from pipelines.steps.seeders import LocatorSeeder


def load_job(
    path: Path,
    base: Path,
    overrides: Mapping[str, str] | None = None,
    *,
    in_daemon: bool = False,
    with_own_code: bool = True,
) -> Job:
    """Reads a YAML file or a job folder, or raises DefinitionError with all that is wrong.

    Paths and scheme-less URLs start at `base`. In the daemon, the default appender writes
    output/<job>/data.txt, so that jobs do not share a file. Without `with_own_code` none of the
    user's Python is imported, and a job that `has_own_code` is then neither whole nor checked.
    """
    problems = Problems()
    with problems.collect():
        modules = UserModules(path if path.is_dir() else path.parent, may_import=with_own_code)
        job = _read(path, base.resolve(), overrides or {}, in_daemon, modules, problems)
    problems.errors[:] = map(hide_secrets_in_text, problems.errors)
    problems.raise_any()
    return replace(job, warnings=tuple(dict.fromkeys(problems.warnings)))


def job_name(path: Path) -> str:
    """The name of the job's folder, or of its file without the suffix."""
    if path.name in ("", ".."):
        path = path.resolve()
    return path.name if path.is_dir() else path.stem


def _read(
    path: Path,
    base: Path,
    overrides: Mapping[str, str],
    in_daemon: bool,
    modules: UserModules,
    problems: Problems,
) -> Job:
    name = job_name(path)
    folder = path if path.is_dir() else path.parent
    document = read_document(path, problems)
    top = read(document, TopLevel)
    written = json.dumps(document)
    short_form = expand(document)
    data_defs = _data_defs(document["dataDefs"], problems)

    script_keys = [
        axis.script.key
        for data_def in data_defs.values()
        for axis in data_def.axes
        if axis.script and axis.script.key
    ]
    folders = (folder, base, base / "conf")
    properties = gather_settings(folders, document["settings"], overrides, script_keys, problems)
    settings = read_settings(properties)

    lists = StepLists(
        document["steps"], f"output/{name}/data.txt" if in_daemon else None, short_form
    )
    chains = ChainReader(modules, settings.seeder_class, problems)
    _check_own_lists(document["steps"], lists, problems)
    job = Job(
        name=name,
        base=base,
        schedule=ScheduleText(top.schedule, document.where("schedule")) if top.schedule else None,
        table=_table(top.table, name, document),
        key=tuple(map(str.strip, top.key.split(",") if isinstance(top.key, str) else top.key)),
        groups=GroupReader(document, data_defs, settings, lists, chains, problems).read(),
        settings=settings,
        properties=properties,
        explain=modules.explain,
        has_own_code=modules.is_needed,
        path=path.absolute(),
        definition=_hash(written, properties, folder if modules.is_needed else None),
        keeps_all=top.keep == "all",
        secrets=frozenset(secret_names(written) | secret_names(settings.proxy or "")),
    )
    if not problems.errors and (modules.may_import or not job.has_own_code):
        _check_whole(job, document, problems)
    return job


def _hash(document: str, properties: Section, code: Path | None) -> str:
    """A hash of the job's keys, settings and Python, and of spejl's version."""
    settings = properties.without("run.acceptLosses")
    edits = [file.stat().st_mtime_ns for file in sorted(code.rglob("*.py"))] if code else []
    return sha256(
        json.dumps([document, settings, edits, Settings().user_agent]).encode()
    ).hexdigest()[:16]


def _data_defs(section: Section, problems: Problems) -> dict[str, DataDef]:
    data_defs = {}
    for name in section:
        with problems.collect():
            data_defs[name] = read_data_def(name, section.section(name))
    return data_defs


def _table(written: str | None, job: str, document: Section) -> str | None:
    if written is None or written.lower() == "true":
        return sql_name(job, "job")
    if written.lower() == "false":
        return None
    if written.lower() != (safe := sql_name(written, "job")):
        raise document.error("table", f"a table's name has a-z, 0-9 and _ only, as in `{safe}`")
    return safe


def _check_own_lists(section: Section, lists: StepLists, problems: Problems) -> None:
    """A list that no task uses yet is checked too, as far as its names go."""
    for name in section:
        if lists.is_built_in(name):
            problems.warnings.append(
                f"{section.where(name)}: `{name}` is built in, so this definition is not used"
            )
            continue
        with problems.collect():
            lists.named(name, section.where(name))


def _check_whole(job: Job, document: Section, problems: Problems) -> None:
    for task in job.tasks:
        for step in task.steps:
            with problems.collect():
                _check_part(step, job, task)
    with problems.collect(), blame(document.where("key")):
        TableColumns(job)
    if job.keeps_all and not job.table:
        raise document.error("keep", "`keep: all` needs a table to keep the rows in")
    has_locators = any(group.locators for group in job.groups.values())
    if not has_locators and all(task.steps[0].cls is LocatorSeeder for task in job.tasks):
        raise document.error("locatorGroups", "the job has no `locatorGroups` to start from")


def _check_part(part: Blueprint, job: Job, task: Task) -> None:
    for plugin in part.plugins:
        _check_part(plugin, job, task)
    try:
        part.build().check(job, task)
    except DefinitionError:
        raise
    except Exception as error:
        cause = error if isinstance(error, ValueError) else job.explain(error)
        raise DefinitionError(f"{part.place}: {cause}") from None
