"""The named columns of a job, as ColumnParser takes them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import field

from pipelines.definitions.schema import NOT_EMPTY, Options, Text, blame, read
from pipelines.definitions.source import Section
from pipelines.errors import DefinitionError
from pipelines.java.regexes import compile_regex
from pipelines.selectors.base import Pick

PageFormat = Literal["html", "xml", "json", "csv", "table", "jsonstat"]
ValueType = Literal["text", "number", "integer", "boolean", "date", "datetime"]
_PLACES = {"select", "attribute", "follow", "from", "across", "all"}


class TypeOptions(Options):
    """The options that say how a text becomes a typed value."""

    type: ValueType | None = None
    locale: Text | None = None
    pattern: Text | None = None
    timezone: Text | None = None
    match: Text | None = None
    missing: str | tuple[str, ...] = ()
    scale: Text | None = None


class ColumnOptions(TypeOptions):
    """All the options of one column: where its value is, and how it is read."""

    select: Text | Annotated[tuple[Text, ...], NOT_EMPTY] | None = None
    value: str | None = None
    attribute: Text | None = None
    follow: Text | None = None
    start: Literal["row", "page"] = field(default="row", name="from")
    across: Literal["heading", "cell"] | None = None
    all: bool = False
    compare: bool = True
    unreadable: Literal["fail", "warn"] | None = "fail"


@dataclass(frozen=True, eq=False)
class Column:
    """A named column. `link` finds the page that has the value, and `picks` find the value.

    A row has the value of the first pick that finds one. A constant column has no picks.
    """

    name: str
    options: ColumnOptions
    picks: tuple[Pick, ...]
    link: Pick | None
    place: str

    @property
    def written(self) -> str:
        """Its selectors in backticks, for a message."""
        select = self.options.select or self.name
        return " or ".join(
            f"`{each}`" for each in ([select] if isinstance(select, str) else select)
        )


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
        if "value" in written and (other := written.keys() & _PLACES):
            raise written.error("value", f"a constant `value` cannot have `{min(other)}` too")
        for key in written.keys() & {"select", "follow", "value"}:
            if written[key] is None:
                raise written.error(key, f"`{key}` is empty; quote a selector that starts with #")
    elif isinstance(written, str) and written.strip():
        options = ColumnOptions(select=written)
    elif isinstance(written, list) and written and all(type(each) is str for each in written):
        options = ColumnOptions(select=_fallbacks(name, columns))
    else:
        raise columns.error(
            name, f"`{name}` needs a selector; quote one that starts with # or with ["
        )
    with blame(place):
        if options.match and compile_regex(options.match).groups > 1:
            raise ValueError(
                "`match` may have one group, which is the value; write others as (?:...)"
            )
        selectors = options.select if isinstance(options.select, tuple) else (options.select,)
        shared = {"name": name, "across": options.across, "is_optional": len(selectors) > 1}
        picks = tuple(Pick.of(select, options.attribute, **shared) for select in selectors)
        link = Pick.of(options.follow, is_link=True) if options.follow else None
    return Column(name, options, picks if options.value is None else (), link, place)


def _fallbacks(name: str, columns: Section) -> tuple[str, ...]:
    """YAML reads the unquoted selector `[itemprop=price]` as a list of one, which is a mistake."""
    if len(columns[name]) == 1:
        raise columns.error(name, f"`{name}` needs a selector; quote one that starts with [")
    return tuple(columns[name])
