"""Reads the task groups with their locators, and resolves the names that a task refers to."""

from collections.abc import Mapping
from typing import Any

from pipelines.definitions.schema import Options, Problems, Text, blame, entries, read
from pipelines.definitions.settings import Settings
from pipelines.definitions.source import Section
from pipelines.errors import suggest
from pipelines.fetch.urls import check_url
from pipelines.fetch.variables import with_examples
from pipelines.loading.chains import ChainReader, Links, StepLists
from pipelines.records import Locator
from pipelines.runtime.job import Lifetime, Task, TaskGroup
from pipelines.scoopi.data_def import DataDef


class _LocatorGroupKeys(Options):
    locators: Any


class _LocatorKeys(Options):
    name: Text
    url: Text


class _TaskKeys(Options):
    data_def: Text | None = None
    steps: Any = None
    persist: Any = None


class _PersistKeys(Options):
    data: bool = True


class GroupReader:
    """Reads a job's task groups, and collects what is wrong with them in `problems`."""

    def __init__(
        self,
        document: Section,
        data_defs: Mapping[str, DataDef],
        settings: Settings,
        lists: StepLists,
        chains: ChainReader,
        problems: Problems,
    ) -> None:
        self._document = document
        self._data_defs = data_defs
        self._settings = settings
        self._lists = lists
        self._chains = chains
        self._problems = problems

    def read(self) -> dict[str, TaskGroup]:
        task_groups, locator_groups = self._document["taskGroups"], self._document["locatorGroups"]
        if not task_groups:
            raise self._document.error("taskGroups", "the job has no `taskGroups`, and no `url`")
        for name in locator_groups.without(*task_groups):
            self._problems.errors.append(
                f"{locator_groups.where(name)}: no task group is named `{name}`, "
                f"like this locator group{suggest(name, task_groups)}"
            )
        groups = {}
        for name in task_groups:
            with self._problems.collect():
                section = task_groups.section(name)
                tasks = self._tasks(name, section)
                groups[name] = TaskGroup(name, self._locators(name), tasks, self._live(section))
        return groups

    def _locators(self, group: str) -> tuple[Locator, ...]:
        if group not in self._document["locatorGroups"]:
            return ()
        section = self._document["locatorGroups"].section(group)
        read(section, _LocatorGroupKeys)
        locators: dict[Locator, str] = {}
        for entry in entries(section, "locators"):
            keys = read(entry, _LocatorKeys)
            locator = Locator(keys.name, group, keys.url.strip())
            with blame(entry.where("url")):
                check_url(with_examples(locator.url))
            if locator in locators:
                raise entry.error("name", f"the same locator is at {locators[locator]}")
            locators[locator] = entry.place
        return tuple(locators)

    def _live(self, section: Section) -> Lifetime | None:
        if section.get("live") in (None, "0"):
            return None
        try:
            return Lifetime.parse(str(section["live"]), self._settings.date_times())
        except ValueError as error:
            self._problems.warnings.append(f"{section.where('live')}: {error}, so it counts as 0")
            return None

    def _tasks(self, group: str, section: Section) -> tuple[Task, ...]:
        definitions = section.without("live")
        if not definitions:
            raise section.error(group, f"the task group `{group}` has no task")
        tasks = []
        for name in definitions:
            with self._problems.collect():
                tasks.append(self._task(name, group, section.section(name), section.where(name)))
        return tuple(tasks)

    def _task(self, name: str, group: str, section: Section, place: str) -> Task:
        keys = read(section, _TaskKeys)
        if keys.data_def and keys.data_def not in self._document["dataDefs"]:
            hint = suggest(keys.data_def, self._document["dataDefs"])
            self._problems.errors.append(
                f"{section.where('dataDef')}: there is no dataDef `{keys.data_def}`{hint}"
            )
        steps = self._chains.chain(self._links(section), section.where("steps"))
        persist = read(section.section("persist"), _PersistKeys).data
        return Task(name, group, self._data_defs.get(keys.data_def or ""), steps, persist, place)

    def _links(self, task: Section) -> Links:
        steps = task.get("steps") or self._settings.default_steps
        if isinstance(steps, str):
            return self._lists.named(steps, task.where("steps"))
        return self._lists.written(task.section("steps"))
