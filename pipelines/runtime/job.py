"""A job, loaded and checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import isodate  # type: ignore[import-untyped]

from pipelines.definitions.columns import TypeOptions
from pipelines.definitions.schema import Options
from pipelines.definitions.settings import Settings
from pipelines.definitions.source import Section
from pipelines.java.dates import DatePattern
from pipelines.records import Locator
from pipelines.scoopi.data_def import Axis, DataDef


class Flow(Enum):
    """What passes between two steps."""

    NOTHING = "nothing"
    LOCATOR = "a locator"
    PAGE = "a page"
    ROWS = "rows"


@dataclass(frozen=True)
class Blueprint:
    """A step or plugin as the job defines it. `cls` is a subclass of Component."""

    name: str
    cls: type[Any]
    options: Options
    plugins: tuple["Blueprint", ...]
    source: Section

    @property
    def place(self) -> str:
        return self.source.where("class")

    @property
    def is_built_in(self) -> bool:
        return self.cls.__module__.startswith("pipelines.")

    def build(self) -> Any:
        component = self.cls(self.options, [plugin.build() for plugin in self.plugins])
        component.place_of = self.source.where
        return component

    def with_nested(self) -> Iterator["Blueprint"]:
        yield self
        for plugin in self.plugins:
            yield from plugin.with_nested()


class ScheduleText(NamedTuple):
    """The schedule as written, for the daemon to interpret, and its "file:line"."""

    text: str
    place: str


@dataclass(frozen=True, eq=False)
class Task:
    """A chain of steps, which reads each page of its group or makes rows without one."""

    name: str
    group: str
    data_def: DataDef | None
    steps: tuple[Blueprint, ...]
    persist: bool
    place: str

    @cached_property
    def flows(self) -> list[Flow]:
        """What each step gives."""
        return [step.cls.gives for step in self.steps]

    @cached_property
    def reads_pages(self) -> bool:
        return self.flows[0] is Flow.LOCATOR

    @property
    def gives_rows(self) -> bool:
        return self.flows[-1] is Flow.ROWS

    @cached_property
    def has_own_steps(self) -> bool:
        return not all(part.is_built_in for step in self.steps for part in step.with_nested())

    @cached_property
    def is_regular(self) -> bool:
        """Whether all the rows of an item have the same names, and plain values."""
        return not self.has_own_steps and bool(self.data_def or self.columns)

    @cached_property
    def columns(self) -> dict[str, bool] | None:
        """The names that its parser gives its rows, and whether each is compared."""
        declared = (step.build().declared_columns() for step in self.steps if step.is_built_in)
        return next(filter(None, declared), None)

    @cached_property
    def number_names(self) -> set[str]:
        """The names of the values that a converter reads whole as numbers."""
        options = (plugin.options for step in self.steps for plugin in step.plugins)
        typed: list[Any] = [each for each in options if isinstance(each, TypeOptions)]
        return {
            each.item for each in typed if each.type in ("number", "integer") and not each.match
        }

    @property
    def value_names(self) -> set[str] | None:
        """The names in its rows, or None where only a run can tell."""
        if self.has_own_steps:
            return None
        if self.columns or self.data_def is None:
            return set(self.columns) if self.columns else None
        return {axis.name for axis in self.data_def.axes}


@dataclass(frozen=True)
class Lifetime:
    """A task group's `live`: for how long a fetched page is used again."""

    expiry: Callable[[datetime], datetime]

    @classmethod
    def parse(cls, text: str, date_times: DatePattern) -> "Lifetime":
        """An ISO 8601 duration, or a fixed time in the job's dateTimePattern."""
        try:
            if text.strip().upper().startswith("P"):
                duration = isodate.parse_duration(text.strip().upper())
                lifetime = cls(lambda fetched_at: fetched_at.astimezone(UTC) + duration)
            else:
                lifetime = cls(lambda fetched_at: date_times.parse(text, fetched_at))
            lifetime.expiry(datetime.now(UTC))
        except (ValueError, OverflowError):
            raise ValueError(
                f"`live: {text}` is neither a duration such as PT30M or P1W "
                f"nor a time as `{date_times.pattern}`"
            ) from None
        return lifetime

    def covers(self, fetched_at: datetime, now: datetime) -> bool:
        return self.expiry(fetched_at.astimezone(now.tzinfo)) > now


@dataclass(frozen=True)
class TaskGroup:
    """Tasks that read the same pages, with the locators to start from and their `live`."""

    name: str
    locators: tuple[Locator, ...]
    tasks: tuple[Task, ...]
    live: Lifetime | None


@dataclass(frozen=True)
class Job:
    """A loaded job. `table` is None for `table: false`, and `key` is empty if it names none."""

    name: str
    base: Path
    schedule: ScheduleText | None
    table: str | None
    key: tuple[str, ...]
    groups: Mapping[str, TaskGroup]
    settings: Settings
    properties: Mapping[str, str]
    explain: Callable[[BaseException], str]
    """Describes an exception in one line, with its place in the job's own code."""
    has_own_code: bool
    path: Path
    definition: str
    """A hash of all that the job is made of, which changes when it is edited."""
    keeps_all: bool = False
    """Rows that leave the page stay in the table."""
    secrets: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()

    @cached_property
    def needs_process(self) -> bool:
        steps = (step for task in self.tasks for step in task.steps)
        return self.has_own_code or any(step.cls.needs_process for step in steps)

    @property
    def locale(self) -> str | None:
        """The locale that the job names, if it names one."""
        return self.properties.get("locale")

    @property
    def tasks(self) -> Iterator[Task]:
        return (task for group in self.groups.values() for task in group.tasks)

    @cached_property
    def blanks(self) -> frozenset[str]:
        """The texts that stand for no value."""
        axes = [axis for task in self.tasks if task.data_def for axis in task.data_def.axes]
        settings = self.settings
        return frozenset({"", settings.not_found, settings.blank, *(axis.prefix for axis in axes)})

    def leads_to_next_page(self, task: Task, link: Axis) -> bool:
        """Whether a link leads to more of the same: its own group, or one that is read alike."""
        target = self.groups.get(link.options.link_group or "")
        if target is None or target.name == task.group:
            return target is not None
        data_defs = {each.data_def for each in self.groups[task.group].tasks} - {None}
        return link.first == link.last and any(t.data_def in data_defs for t in target.tasks)

    @cached_property
    def paged_groups(self) -> set[str]:
        """The groups that next-page links lead to."""
        links = [(t, axis) for t in self.tasks if t.data_def for axis in t.data_def.axes]
        linked = {str(a.options.link_group) for t, a in links if self.leads_to_next_page(t, a)}
        return linked | {t.group for t in self.tasks if any(s.cls.turns_pages for s in t.steps)}

    @property
    def files(self) -> frozenset[Path]:
        """The files that its steps and plugins write, as absolute paths without links."""
        parts = (part for task in self.tasks for step in task.steps for part in step.with_nested())
        return frozenset(file for part in parts for file in part.build().files(self))
