"""Finds a job's YAML files and merges them into one document."""

from pathlib import Path
from typing import Any, Literal

from pipelines.definitions.schema import Problems, Text, read
from pipelines.definitions.source import Section, read_yaml
from pipelines.errors import DefinitionError
from pipelines.loading.short_form import ShortForm

_MERGED_BY_NAME = ("locatorGroups", "taskGroups", "dataDefs", "steps", "settings")


class TopLevel(ShortForm):
    """The keys that a job file may have."""

    locator_groups: Any = None
    task_groups: Any = None
    data_defs: Any = None
    steps: Any = None
    settings: Any = None
    schedule: Text | None = None
    table: Text | None = None
    key: Text | tuple[Text, ...] = ()
    keep: Literal["all", "current"] = "current"


def job_files(path: Path) -> list[Path]:
    """The file itself, or the YAML files at any depth of a folder. Hidden ones are left out."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".yml", ".yaml")
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def read_document(path: Path, problems: Problems) -> Section:
    """Reads and merges a job's files.

    A later definition replaces an earlier one, with a warning.
    """
    files = job_files(path)
    if not files:
        raise DefinitionError(f"{path}:1: the folder holds no .yml or .yaml file")
    document = Section(f"{files[0]}:1")
    for file in files:
        with problems.collect():
            part = read_yaml(file)
            read(part, TopLevel)
            for key in _MERGED_BY_NAME:
                document.setdefault(key, Section(part.where(key)))
                _merge(document[key], part.section(key), problems)
            _merge(document, part.without(*_MERGED_BY_NAME), problems)
    problems.raise_any()
    return document


def _merge(earlier: Section, later: Section, problems: Problems) -> None:
    for name, value in later.items():
        if earlier.get(name, value) != value:
            problems.warnings.append(
                f"{later.where(name)}: `{name}` replaces the one at {earlier.where(name)}"
            )
        earlier.put(name, value, later.where(name))
