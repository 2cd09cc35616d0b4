"""Reading a query string as DAWA does, with its messages for what is wrong."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from daemon.api import wire

T = TypeVar("T")
Values = dict[str, Any]

LONGEST_QUERY = 16_000
PAGING_LIMIT = 25_000
DEFAULT_PAGE = 20


@dataclass(frozen=True)
class Parameter:
    """One parameter of a route: how its text is checked and converted, and how it is described."""

    about: str
    convert: Callable[[str], Any] = str
    """Raises ValueError, with the message for the client."""
    schema: Mapping[str, Any] = field(default_factory=lambda: {"type": "string"})
    required: bool = False
    default: Any = None
    many: bool = False
    """It takes alternatives joined by `|`, and its value is a list."""
    takes_empty: bool = False
    """If not, an empty value counts as absent."""
    longest: int = 100

    def read(self, text: str) -> Any:
        return list(map(self._one, text.split("|"))) if self.many else self._one(text)

    def _one(self, text: str) -> Any:
        if len(text) > self.longest:
            raise ValueError(f"Parameteren må bestå af højst {self.longest} karakterer")
        if "\0" in text:
            raise ValueError("Parameter må ikke indeholde 0-karakteren (%00)")
        return self.convert(text)


Parameters = Mapping[str, Parameter]


def required(parameter: Parameter) -> Parameter:
    """The same parameter, which a request must give."""
    return replace(parameter, required=True)


def many(parameter: Parameter) -> Parameter:
    """The same parameter, with several values parted by `|`."""
    return replace(parameter, many=True, takes_empty=True)


def nullable(about: str) -> Parameter:
    """Text, where an empty value selects null."""
    return Parameter(about, lambda text: text or None, takes_empty=True)


def flag(about: str) -> Parameter:
    """True if it is there, whatever its value."""
    return Parameter(about, lambda _: True, {"type": "boolean"}, takes_empty=True)


def boolean(about: str, default: bool | None = None) -> Parameter:
    """A parameter that is `true` or `false`. An empty one is true, as in DAWA."""

    def convert(text: str) -> bool:
        if text not in ("true", "false", ""):
            raise ValueError("notBoolean")
        return text != "false"

    return Parameter(about, convert, {"type": "boolean"}, default=default, takes_empty=True)


def integer(about: str, least: int = 0, most: int = 2**63 - 1) -> Parameter:
    """A parameter that is a whole number within these bounds."""

    def convert(text: str) -> int:
        if not text:
            raise ValueError("Expected type integer but found type null")
        if not (text.isascii() and text.isdigit()):
            raise ValueError("notInteger")
        if (number := int(text)) < least:
            raise ValueError(f"Value {number} is less than minimum {least}")
        if number > most:
            raise ValueError(f"Value {number} is greater than maximum {most}")
        return number

    return Parameter(about, convert, {"type": "integer", "minimum": least, "maximum": most})


def code(about: str) -> Parameter:
    """A number that the register spells with four digits."""
    number = integer(about, most=9999)
    return replace(number, convert=lambda text: f"{number.convert(text):04}", takes_empty=True)


def digits(about: str) -> Parameter:
    """A number that the register keeps as text, with no leading zeros."""
    number = integer(about)
    return replace(number, convert=lambda text: str(number.convert(text)))


def decimal(about: str) -> Parameter:
    """A parameter that is a number, with a point before any decimals."""

    def convert(text: str) -> float:
        if not re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", text):
            raise ValueError("notFloat")
        return float(text)

    return Parameter(about, convert, {"type": "number"})


def choice(about: str, *choices: str | int, default: str | int | None = None) -> Parameter:
    """A parameter that is one of these values."""
    is_number = isinstance(choices[0], int)
    read = integer(about).convert if is_number else str

    def convert(text: str) -> Any:
        if (value := read(text)) not in choices:
            raise ValueError(f"No enum match for: {value}")
        return value

    schema = {"type": "integer" if is_number else "string", "enum": choices}
    return Parameter(about, convert, schema, default=default)


def pattern(about: str, expression: str, then: Callable[[str], Any] = str) -> Parameter:
    """A parameter that matches an expression, and is converted by `then`."""
    matches = re.compile(expression).fullmatch

    def convert(text: str) -> Any:
        if not text:
            raise ValueError("Expected type string but found type null")
        if not matches(text):
            raise ValueError(f"String does not match pattern {expression}: {text}")
        return then(text)

    return Parameter(about, convert, {"type": "string", "pattern": expression})


def uuid(about: str) -> Parameter:
    """A parameter that is a UUID, in either letter case."""
    groups = r"\-".join(f"[0-9a-fA-F]{{{length}}}" for length in (8, 4, 4, 4, 12))
    return replace(pattern(about, f"^({groups})$", str.lower), takes_empty=True)


def lacking(register: str, names: str) -> dict[str, Parameter]:
    """Parameters that are refused, since they need a register that spejl does not load.

    To ignore such a filter would answer with the whole country.
    """

    def refuse(_: str) -> None:
        raise ValueError(f"This filter needs {register}, which this server does not have")

    refused = Parameter(f"Refused, since it needs {register}.", refuse, takes_empty=True)
    return dict.fromkeys(names.split(), refused)


COMMON = {
    "format": choice("The reply's format.", "json", "csv", "geojson", "geojsonz", default="json"),
    "noformat": flag("JSON without indentation."),
    "ndjson": flag("One JSON object to a line."),
    "callback": pattern("Wrap the reply as JSONP.", r"^[\$_a-zA-Z0-9\.]+$"),
    "download": Parameter("Have the reply saved under this name.", takes_empty=True),
    "valider": flag("Refuse unknown parameters."),
    "cache": choice("Keep caches from storing the reply.", "no-cache"),
}
"""Every route takes these."""
PAGING = {
    "side": integer("The page, from 1.", least=1),
    "per_side": integer("Rows to a page.", least=1),
}


def parse(query: bytes, known: Parameters, implied: Iterable[str]) -> Values:
    """The converted values of a query string, or an ApiError that lists its faults.

    `implied` names the parameters that are required or have a default. Other absent ones are left
    out.
    """
    if len(query) > LONGEST_QUERY:
        raise wire.bad_parameters(f"A query string may have at most {LONGEST_QUERY} characters")
    given: dict[str, list[str]] = {}
    for name, text in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        given.setdefault(name, []).append(text)
    values: Values = {}
    faults: dict[str, str] = {}
    for name, texts in given.items():
        if not (parameter := known.get(name)):
            if "valider" in given:
                faults[name] = f"Ukendt parameter {name}"
        elif len(texts) > 1:
            faults[name] = "Parameter må højst angives én gang."
        elif texts[0] or parameter.takes_empty:
            try:
                values[name] = parameter.read(texts[0])
            except ValueError as fault:
                faults[name] = str(fault)
    for name in implied:
        if name not in values and known[name].required:
            faults.setdefault(name, f"Parameteren {name} skal angives")
        values.setdefault(name, known[name].default)
    page = values.get("side", 1)
    if page > 1 and page * values.get("per_side", DEFAULT_PAGE) > PAGING_LIMIT:
        faults["side"] = f"Der kan højst pagineres i de første {PAGING_LIMIT} elementer"
    if faults:
        raise wire.bad_parameters(list(faults.items()))
    return values


def page_bounds(values: Values) -> tuple[int, int | None]:
    """The first row that `side` and `per_side` ask for, and the one after the last."""
    if "side" not in values and "per_side" not in values:
        return 0, None
    size, page = values.get("per_side", DEFAULT_PAGE), values.get("side", 1)
    return (page - 1) * size, page * size


def paged(rows: Iterable[T], values: Values) -> Iterable[T]:
    """The rows on the page that `side` and `per_side` ask for."""
    return islice(rows, *page_bounds(values))
