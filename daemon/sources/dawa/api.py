"""DAWA's two replication APIs: today's, by txid, and the older one, by sekvensnummer."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import msgspec

from daemon.sources.base import SourceError
from daemon.sources.http import Chunks, Http, HttpError
from daemon.sources.json_stream import read_array, read_document, read_rows
from store.dawa.names import entity_name, older_name
from store.extracts.chunks import RowChunk
from store.tables import ColumnType, Table

T = TypeVar("T")
Query = dict[str, str | int]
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
    """A column of an entity, as the server's data model describes it."""

    name: str
    type: Any = None
    primary: bool = False


class Event(msgspec.Struct):
    """One change to a row, as the server sends it."""

    operation: Literal["insert", "update", "delete"]
    sekvensnummer: Number
    data: dict[str, Any]
    txid: Number | None = None
    tidspunkt: str | None = None


@dataclass(frozen=True)
class Span:
    """What the server says about a range of versions, apart from the events themselves."""

    started_at: str | None = None
    """The time of the version just before the range."""
    ended_at: str | None = None
    counts: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Api(ABC):
    """The requests that a sync makes, in the terms that both of DAWA's APIs share."""

    http: Http
    unit: ClassVar[str]
    """What a version is called, and the field of an event that has it: txid or sekvensnummer."""

    @abstractmethod
    def latest(self) -> int:
        """The server's newest version, or 0."""

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """The entities that the server offers, by name."""

    @abstractmethod
    def _locate(self, entity: str, of_events: bool) -> tuple[str, Query]:
        """The path and the parameters that ask for an entity's extract, or for its events."""

    def span(self, after: int, until: int) -> Span:
        """What the server tells of these versions. The older API tells nothing."""
        return Span()

    def extract(self, entity: str, version: int, read: Callable[[Iterable[RowChunk]], T]) -> T:
        """Hand `read` an entity's rows as they were at a version."""
        path, query = self._locate(entity, of_events=False)
        return self._list(path, query | {self.unit: version}, lambda body: read(read_rows(body)))

    def events(
        self, entity: str, after: int, until: int, read: Callable[[Iterable[Event]], T]
    ) -> T:
        """Hand `read` an entity's events in a range of versions."""
        path, query = self._locate(entity, of_events=True)
        query |= {f"{self.unit}fra": after + 1, f"{self.unit}til": until}
        return self._list(path, query, lambda body: read(read_array(body, Event)))

    def _list(self, path: str, query: Query, read: Callable[[Chunks], T]) -> T:
        # A JSON array, since NDJSON that is cut between two rows looks whole.
        return self.http.get(path, query | {"noformat": ""}, read, str(query.get("entitet", "")))

    def _document(self, path: str, kind: type[T]) -> T:
        return self.http.get(path, {}, lambda body: read_document(body, kind))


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


class TxidApi(Api):
    """Today's API, which counts in transactions."""

    unit = "txid"

    def latest(self) -> int:
        return self._document("senestetransaktion", _Transaction).txid

    def tables(self) -> dict[str, Table]:
        model = self._document("datamodel", dict[str, _Entity])
        return {name: table(name, e.key, e.attributes) for name, e in model.items() if e.key}

    def span(self, after: int, until: int) -> Span:
        def read(body: Chunks) -> Span:
            counts: Counter[str] = Counter()
            times: dict[int, str | None] = {}
            first = until
            for transaction in read_array(body, _Transaction):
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
            return self._list("transaktioner", {"txidfra": after, "txidtil": until}, read)
        except HttpError as error:
            if error.status == 400:  # another spejl refuses a txid that is not in its history
                raise HistoryLost(f"{error}, for the transactions from {after}") from None
            if error.status != 404:
                raise
            return Span()  # not every compatible server lists its transactions

    def _locate(self, entity: str, of_events: bool) -> tuple[str, Query]:
        return "haendelser" if of_events else "udtraek", {"entitet": entity}


# The older API's table list marks key columns without ordering them.
# This is the txid API's order.
_OLDER_KEY_ORDER = ("ejerlavkode", "matrikelnr", "adgangsadresseid", "kommunekode")


class _Latest(msgspec.Struct):
    sekvensnummer: Number | None


class _Field(msgspec.Struct):
    name: str
    properties: list[Attribute] = []


class _OlderTable(msgspec.Struct):
    schema: list[_Field]


class SequenceApi(Api):
    """The older API, which counts in events."""

    unit = "sekvensnummer"

    def latest(self) -> int:
        return self._document("senestesekvensnummer", _Latest).sekvensnummer or 0

    def tables(self) -> dict[str, Table]:
        # The list also gives each table a URL, but on the closed public service.
        listed = self._document("../replikeringdok/schema.json", dict[str, _OlderTable])
        tables = (_older_table(entity_name(name), entry) for name, entry in listed.items())
        return {table.name: table for table in tables if table.key}

    def _locate(self, entity: str, of_events: bool) -> tuple[str, Query]:
        return older_name(entity) + ("/haendelser" if of_events else ""), {}


def _older_table(entity: str, entry: _OlderTable) -> Table:
    attributes = [a for field in entry.schema if field.name == "data" for a in field.properties]
    key = [attribute.name for attribute in attributes if attribute.primary]
    order = [*_OLDER_KEY_ORDER, *key]
    return table(entity, sorted(key, key=order.index), attributes)
