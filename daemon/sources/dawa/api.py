"""What DAWA's two replication APIs have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol, TypeVar

import msgspec

from daemon.sources.base import SourceError
from daemon.sources.http import Chunks, Http
from daemon.sources.json_stream import read_array
from store.extract import Handful
from store.tables import ColumnType, Table

Item = TypeVar("Item")
Result = TypeVar("Result")
Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

_COLUMN_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("string", "uuid", "timestamp", "localdatetime"), "TEXT"),
    **dict.fromkeys(("point2d", "geometry", "geometry3d"), "TEXT"),
    **dict.fromkeys(("integer", "boolean"), "INTEGER"),
    **dict.fromkeys(("real", "number"), "REAL"),
}


class HistoryLost(SourceError):
    """The server no longer has the events that come next. A reconcile can do without them."""


class HistoryInDoubt(SourceError):
    """The server's history does not fit. It may only be lagging, so going on takes --force."""


class Attribute(msgspec.Struct):
    name: str
    type: Any = None
    primary: bool = False


class Event(msgspec.Struct):
    operation: Literal["insert", "update", "delete"]
    sekvensnummer: Number
    data: dict[str, Any]
    txid: Number | None = None
    tidspunkt: str | None = None


def read_events(chunks: Chunks) -> Iterable[Event]:
    return read_array(chunks, Event)


@dataclass(frozen=True)
class Span:
    """What the server says about a range of versions, apart from the events themselves."""

    started_at: str | None = None
    """The time of the version just before the range."""
    ended_at: str | None = None
    counts: Mapping[str, int] = field(default_factory=dict)


class Api(Protocol):
    unit: str
    """What a version is called: txid or sekvensnummer."""

    def latest(self) -> int: ...

    def tables(self) -> dict[str, Table]: ...

    def span(self, after: int, until: int) -> Span: ...

    def version_of(self, event: Event) -> int | None: ...

    def extract(
        self, entity: str, version: int, read: Callable[[Iterable[Handful]], Result]
    ) -> Result: ...

    def events(
        self, entity: str, after: int, until: int, read: Callable[[Iterable[Event]], Result]
    ) -> Result: ...


def get_list(
    http: Http,
    path: str,
    parameters: Mapping[str, str | int],
    parse: Callable[[Chunks], Iterable[Item]],
    read: Callable[[Iterable[Item]], Result],
) -> Result:
    # A JSON array, since NDJSON that is cut between two rows looks whole.
    return http.get(
        path,
        {**parameters, "noformat": ""},
        lambda chunks: read(parse(chunks)),
        about=str(parameters.get("entitet", "")),
    )


def table(entity: str, key: Iterable[str], attributes: Iterable[Attribute]) -> Table:
    columns = {a.name: _COLUMN_TYPES.get(str(a.type), "") for a in attributes}
    key = tuple(key)
    return Table(entity, key, columns | {name: columns.get(name) or "TEXT" for name in key})
