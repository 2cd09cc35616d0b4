"""The named columns of a job, as ColumnParser takes them."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import field

from pipelines.definitions.schema import Options, Text, blame, read
from pipelines.definitions.source import Section
from pipelines.errors import DefinitionError
from pipelines.java.regexes import compile_regex
from pipelines.selectors.base import Pick

PageFormat = Literal["html", "xml", "json", "csv", "table"]
ValueType = Literal["text", "number", "integer", "boolean", "date", "datetime"]


class TypeOptions(Options):
    """The options that say how a text becomes a typed value."""

    type: ValueType | None = None
    locale: Text | None = None
    pattern: Text | None = None
    timezone: Text | None = None
    match: Text | None = None
    missing: str | tuple[str, ...] = ()


class ColumnOptions(TypeOptions):
    """All the options of one column: where its value is, and how it is read."""

    select: Text | None = None
    attribute: Text | None = None
    follow: Text | None = None
    start: Literal["row", "page"] = field(default="row", name="from")
    across: Literal["heading", "cell"] | None = None
    all: bool = False
    compare: bool = True


@dataclass(frozen=True, eq=False)
class Column:
    """A named column. `link` finds the page that has the value, and `pick` finds the value."""

    name: str
    options: ColumnOptions
    pick: Pick
    link: Pick | None
    place: str


def read_columns(written: Any, place: str) -> list[Column]:
    """Reads `columns`: names with their selectors or options, or a list of names."""
    if isinstance(written, list) and all(isinstance(name, str) for name in written):
        names, written = written, Section(place)
        written.update(zip(names, names, strict=True))
    if not (isinstance(written, Section) and written):
        raise DefinitionError(
            f"{place}: `columns` holds lines such as `name: h3`, with no dash in front"
        )
    return [_column(name, written) for name in written]


def _column(name: str, columns: Section) -> Column:
    written, place = columns[name], columns.where(name)
    if isinstance(written, Section):
        options = read(written, ColumnOptions)
        for key in written.keys() & {"select", "follow"}:
            if written[key] is None:
                raise written.error(key, f"`{key}` is empty; quote a selector that starts with #")
    elif isinstance(written, str) and written.strip():
        options = ColumnOptions(select=written)
    else:
        raise columns.error(
            name, f"`{name}` needs a selector; quote one that starts with # or with ["
        )
    with blame(place):
        if options.match and compile_regex(options.match).groups > 1:
            raise ValueError(
                "`match` may have one group, which is the value; write others as (?:...)"
            )
        pick = Pick.of(options.select, options.attribute, name=name, across=options.across)
        link = Pick.of(options.follow, is_link=True) if options.follow else None
    return Column(name, options, pick, link, place)
