"""DAWA's older API, where a version is an event's sekvensnummer."""

from collections.abc import Callable, Iterable

import msgspec

from daemon.sources.dawa import api
from daemon.sources.dawa.api import Event, Number, Result, Span, get_list, read_events
from daemon.sources.dawa.names import entity_name, older_name
from daemon.sources.http import Http
from daemon.sources.json_stream import read_document, read_rows
from store.extract import Handful
from store.tables import Table

# Its table list marks key columns without ordering them. This is the txid API's order.
_KEY_ORDER = ("ejerlavkode", "matrikelnr", "adgangsadresseid", "kommunekode")


class _Latest(msgspec.Struct):
    sekvensnummer: Number | None


class _Field(msgspec.Struct):
    name: str
    properties: list[api.Attribute] = []


class _Table(msgspec.Struct):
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
            "../replikeringdok/schema.json", {}, lambda body: read_document(body, dict[str, _Table])
        )
        tables = (_table(entity_name(name), entry) for name, entry in listed.items())
        return {table.name: table for table in tables if table.key}

    def span(self, after: int, until: int) -> Span:
        return Span()  # it counts nothing, but it refuses a number that it has not reached

    def version_of(self, event: Event) -> int | None:
        return event.sekvensnummer

    def extract(
        self, entity: str, version: int, read: Callable[[Iterable[Handful]], Result]
    ) -> Result:
        query = {"sekvensnummer": version}
        return get_list(self._http, older_name(entity), query, read_rows, read)

    def events(
        self, entity: str, after: int, until: int, read: Callable[[Iterable[Event]], Result]
    ) -> Result:
        query = {"sekvensnummerfra": after + 1, "sekvensnummertil": until}
        return get_list(self._http, f"{older_name(entity)}/haendelser", query, read_events, read)


def _table(entity: str, entry: _Table) -> Table:
    attributes = [a for field in entry.schema if field.name == "data" for a in field.properties]
    key = [attribute.name for attribute in attributes if attribute.primary]
    key.sort(key=lambda name: _KEY_ORDER.index(name) if name in _KEY_ORDER else len(_KEY_ORDER))
    return api.table(entity, key, attributes)
