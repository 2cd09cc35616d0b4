"""A dataDef: the axes that say which rows a page gives."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pipelines.definitions.schema import NOT_EMPTY, Options, Text, blame, entries, read
from pipelines.definitions.source import Section
from pipelines.errors import DefinitionError
from pipelines.java.regexes import compile_regex

Kind = Literal["item", "dim", "fact"]
Texts = Annotated[tuple[Text, ...], NOT_EMPTY]

_CALL = re.compile(r"""\s*(\w+\.\w+)\s*\(\s*(?:(["'])([^"']+)\2)?\s*\)\s*;?\s*""")
_CONFIG_GETTER = "configs.getConfig"
_LOCATOR_GETTERS = ("document.getUrl", "document.getName", "document.getGroup")
_DATE_GETTERS = (
    *("document.getFromDate", "configs.getRunDateTime", "configs.getRunDateTimeText"),
    *("configs.getRunDate", "configs.getRunDateText"),
)


class RowFilter(Options):
    """One of an axis's `filters`: rows whose value fits `pattern` are dropped."""

    type: Text
    pattern: str


class QueryOptions(Options):
    """A dataDef's `query`: the block that selectors run in, and the fact's selector."""

    block: Text
    selector: Text | None = None


class AxisOptions(Options):
    """The keys of an item, a dim or the fact."""

    name: Text
    value: Text | None = None
    match: Text | None = None
    selector: Text | None = None
    script: Text | None = None
    index: int = 1
    index_range: Text | None = None
    break_after: Annotated[tuple[str, ...], NOT_EMPTY] = ()
    prefix: Texts = ()
    filters: Any = None
    link_group: Text | None = None
    link_break_on: Texts = ()
    order: int | None = None


class _DataDefKeys(Options):
    query: Any
    items: Any
    dims: Any = None
    facts: Any = None


@dataclass(frozen=True)
class Getter:
    """An axis's `script`: one call of a getter. `key` is the argument of `configs.getConfig`."""

    getter: str
    key: str | None

    @classmethod
    def parse(cls, text: str) -> "Getter":
        call = _CALL.fullmatch(text)
        if not call or call[1] not in (
            [_CONFIG_GETTER] if call[3] else _DATE_GETTERS + _LOCATOR_GETTERS
        ):
            raise ValueError(
                "spejl runs no JavaScript: a `script` is one getter, such as "
                "document.getFromDate(); for more, use a `selector`, DateRoller or DateFormater, "
                "or write a step in Python and name it by its dotted path"
            )
        return cls(call[1], call[3] and call[3].removeprefix("scoopi."))

    @property
    def is_date(self) -> bool:
        return self.getter in _DATE_GETTERS


@dataclass(frozen=True, eq=False)
class Axis:
    """An item, a dim or the fact. `last` is None while the range is open."""

    kind: Kind
    name: str
    options: AxisOptions
    constant: str | None
    script: Getter | None
    selector: str | None
    first: int
    last: int | None
    filters: tuple[RowFilter, ...]
    source: Section

    @cached_property
    def prefix(self) -> str:
        """The text to put before the value.

        As in Scoopi, the last entry of `prefix` comes first.
        """
        return "".join(reversed(self.options.prefix))

    @property
    def ends_with_list(self) -> bool:
        """Whether its range is open, and has no `breakAfter` to close it."""
        return self.last is None and not self.options.break_after

    @cached_property
    def is_run_date(self) -> bool:
        return self.constant is None and self.script is not None and self.script.is_date


@dataclass(frozen=True, eq=False)
class DataDef:
    """Says which rows a page gives.

    Each item makes one series: that item, every dim, and the fact.
    """

    name: str
    query: QueryOptions
    series: tuple[tuple[Axis, ...], ...]
    source: Section

    @property
    def axes(self) -> list[Axis]:
        return list(dict.fromkeys(axis for series in self.series for axis in series))

    @cached_property
    def has_filters(self) -> bool:
        return any(axis.filters for axis in self.axes)


def read_data_def(name: str, section: Section) -> DataDef:
    """Reads and checks one entry of `dataDefs`. Raises DefinitionError."""
    read(section, _DataDefKeys)
    query = read(section.section("query"), QueryOptions)
    items = [_axis("item", entry, query) for entry in entries(section, "items", "item")]
    dims = [_axis("dim", entry, query) for entry in entries(section, "dims", "item")]

    default_fact = Section(section.place)
    default_fact["name"] = "fact"
    facts = entries(section, "facts", "item") or [default_fact]
    if [fact.get("name") for fact in facts] != ["fact"]:
        raise section.error("facts", "`facts` holds one item, and its name is `fact`")
    fact = _axis("fact", facts[0], query)

    taken = {"fact"}
    for axis in (*dims, *items):
        if axis.name in taken:
            raise axis.source.error("name", f"a dim or the fact is named `{axis.name}` already")
        if axis.kind == "dim":
            taken.add(axis.name)
    return DataDef(name, query, tuple((item, *dims, fact) for item in items), section)


def _axis(kind: Kind, section: Section, query: QueryOptions) -> Axis:
    options = read(section, AxisOptions)
    constant = options.value or (options.match and options.match.replace("\\", ""))
    with blame(section.where("script")):
        script = Getter.parse(options.script) if options.script else None
    with blame(section.where("indexRange")):
        first, last = _bounds(options)
    if last is None and constant is not None and options.break_after:
        raise DefinitionError(
            f"{section.where('indexRange')}: the range of `{options.name}` never ends; give it a "
            "last index, or use `breakAfter` on an axis without `value` or `match`"
        )
    filters = tuple(_filter(entry) for entry in entries(section, "filters", "filter"))
    selector = query.selector if kind == "fact" else options.selector
    return Axis(
        kind, options.name, options, constant, script, selector, first, last, filters, section
    )


def _bounds(options: AxisOptions) -> tuple[int, int | None]:
    if options.index_range is None:
        return options.index, None if options.break_after else options.index
    bounds = re.fullmatch(r"\s*(\d{1,9})\s*(?:(-)\s*(\d{1,9})?)?\s*", options.index_range)
    if not bounds:
        raise ValueError(f"`indexRange` looks like 2-6 or 2-, not `{options.index_range}`")
    first = int(bounds[1])
    if bounds[2] and not bounds[3]:
        return first, None
    last = int(bounds[3] or first)
    return min(first, last), max(first, last)


def _filter(section: Section) -> RowFilter:
    rule = read(section, RowFilter)
    with blame(section.where("pattern")):
        compile_regex(rule.pattern)
    return rule
