"""DAWA's replication API, where a version is a transaction's txid."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import msgspec

from daemon.sources.base import SourceError
from daemon.sources.dawa import api
from daemon.sources.dawa.api import Event, HistoryLost, Number, Result, Span, get_list, read_events
from daemon.sources.http import Http, HttpError
from daemon.sources.json_stream import read_array, read_document, read_rows
from store.extract import Handful
from store.tables import Table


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
    attributes: list[api.Attribute]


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
        return {name: api.table(name, e.key, e.attributes) for name, e in model.items() if e.key}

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
            if error.status != 404:
                raise
            return Span()  # not every compatible server lists its transactions

    def version_of(self, event: Event) -> int | None:
        return event.txid

    def extract(
        self, entity: str, version: int, read: Callable[[Iterable[Handful]], Result]
    ) -> Result:
        query: dict[str, str | int] = {"entitet": entity, "txid": version}
        return get_list(self._http, "udtraek", query, read_rows, read)

    def events(
        self, entity: str, after: int, until: int, read: Callable[[Iterable[Event]], Result]
    ) -> Result:
        query: dict[str, str | int] = {"entitet": entity, "txidfra": after + 1, "txidtil": until}
        return get_list(self._http, "haendelser", query, read_events, read)
