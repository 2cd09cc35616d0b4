"""DAWA's two replication APIs: today's, by txid, and the older one, by sekvensnummer."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal, Protocol, TypeVar

import msgspec

from daemon.sources.base import SourceError
from daemon.sources.http import Chunks, Http, HttpError
from daemon.sources.json_stream import read_array, read_document, read_rows
from store.dawa.names import entity_name, older_name
from store.extracts.chunks import RowChunk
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
        self, entity: str, version: int, read: Callable[[Iterable[RowChunk]], Result]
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


class _Count(msgspec.Struct):
    entitet: str
    inserts: int = 0
    updates: int = 0
    deletes: int = 0


class _Transaction(msgspec.Struct):
    txid: Number
    tidspunkt: str | None = None
    operationer: list[_Count] | None = None


class _Entity(msgspec.Struct):
    key: list[str]
    attributes: list[Attribute]


class TxidApi:
    unit = "txid"

    def __init__(self, http: Http) -> None:
        self._http = http

    def latest(self) -> int:
        return self._http.get(
            "senestetransaktion", {}, lambda body: read_document(body, _Transaction).txid
        )

    def tables(self) -> dict[str, Table]:
        model = self._http.get(
            "datamodel", {}, lambda body: read_document(body, dict[str, _Entity])
        )
        return {name: table(name, e.key, e.attributes) for name, e in model.items() if e.key}

    def span(self, after: int, until: int) -> Span:
        def read(transactions: Iterable[_Transaction]) -> Span:
            counts: Counter[str] = Counter()
            times: dict[int, str | None] = {}
            first = until
            for transaction in transactions:
                first = min(first, transaction.txid)
                if transaction.txid in (after, until):
                    times[transaction.txid] = transaction.tidspunkt
                if after < transaction.txid <= until:
                    for count in transaction.operationer or ():
                        counts[count.entitet] += count.inserts + count.updates + count.deletes
            # A server that lags answers for a txid it has not got with 200, and too little.
            if until not in times:
                raise SourceError(f"the server is lagging: it does not list txid {until} yet")
            if first > after + 1:
                raise HistoryLost(f"the server's history starts at txid {first}, not {after + 1}")
            return Span(times.get(after), times[until], counts)

        try:
            bounds = {"txidfra": after, "txidtil": until}
            parse = partial(read_array, kind=_Transaction)
            return get_list(self._http, "transaktioner", bounds, parse, read)
        except HttpError as error:
            if error.status == 400:  # another spejl refuses a txid that is not in its history
                raise HistoryLost(f"{error}, for the transactions from {after}") from None
            if error.status != 404:
                raise
            return Span()  # not every compatible server lists its transactions

    def version_of(self, event: Event) -> int | None:
        return event.txid

    def extract(
        self, entity: str, version: int, read: Callable[[Iterable[RowChunk]], Result]
    ) -> Result:
        query: dict[str, str | int] = {"entitet": entity, "txid": version}
        return get_list(self._http, "udtraek", query, read_rows, read)

    def events(
        self, entity: str, after: int, until: int, read: Callable[[Iterable[Event]], Result]
    ) -> Result:
        query: dict[str, str | int] = {"entitet": entity, "txidfra": after + 1, "txidtil": until}
        return get_list(self._http, "haendelser", query, read_events, read)


# Its table list marks key columns without ordering them. This is the txid API's order.
_OLDER_KEY_ORDER = ("ejerlavkode", "matrikelnr", "adgangsadresseid", "kommunekode")


class _Latest(msgspec.Struct):
    sekvensnummer: Number | None


class _Field(msgspec.Struct):
    name: str
    properties: list[Attribute] = []


class _OlderTable(msgspec.Struct):
    schema: list[_Field]


class SequenceApi:
    unit = "sekvensnummer"

    def __init__(self, http: Http) -> None:
        self._http = http

    def latest(self) -> int:
        reply = self._http.get("senestesekvensnummer", {}, lambda b: read_document(b, _Latest))
        return reply.sekvensnummer or 0

    def tables(self) -> dict[str, Table]:
        # The list also gives each table a URL, but on the closed public service.
        listed = self._http.get(
            "../replikeringdok/schema.json",
            {},
            lambda body: read_document(body, dict[str, _OlderTable]),
        )
        tables = (_older_table(entity_name(name), entry) for name, entry in listed.items())
        return {table.name: table for table in tables if table.key}

    def span(self, after: int, until: int) -> Span:
        return Span()  # it counts nothing, but it refuses a number that it has not reached

    def version_of(self, event: Event) -> int | None:
        return event.sekvensnummer

    def extract(
        self, entity: str, version: int, read: Callable[[Iterable[RowChunk]], Result]
    ) -> Result:
        query = {"sekvensnummer": version}
        return get_list(self._http, older_name(entity), query, read_rows, read)

    def events(
        self, entity: str, after: int, until: int, read: Callable[[Iterable[Event]], Result]
    ) -> Result:
        query = {"sekvensnummerfra": after + 1, "sekvensnummertil": until}
        return get_list(self._http, f"{older_name(entity)}/haendelser", query, read_events, read)


def _older_table(entity: str, entry: _OlderTable) -> Table:
    attributes = [a for field in entry.schema if field.name == "data" for a in field.properties]
    key = [attribute.name for attribute in attributes if attribute.primary]
    key.sort(
        key=lambda name: (
            _OLDER_KEY_ORDER.index(name) if name in _OLDER_KEY_ORDER else len(_OLDER_KEY_ORDER)
        )
    )
    return table(entity, key, attributes)
