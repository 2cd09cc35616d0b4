"""DAWA's replication API, under `/replikering`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from daemon.api import wire
from daemon.api.parameters import PAGING, Parameter, Values, integer, page_bounds, required
from daemon.api.routing import Call, Many, One, Reply, Route, Routes
from store.dawa.names import counted_as, entity_name, older_name
from store.dawa.upstream import Upstream
from store.log import LAST_ID, Transaction
from store.tables import Table

routes = Routes()

# The attributes that are part of a key in some entity of DAWA's.
_KEY_NAMES = """adgangsadresse_id adgangsadresseid afstemningsområdenummer bogstav bygningid dagi_id
    ejerlavkode husnummerid id kode kommunekode matrikelnr menighedsrådsafstemningsområdenummer navn
    nr nummer nuts3 opstillingskredskode politikredskode postnr postnummer regionskode retskredskode
    rowkey sognekode stedid stednavn_id storkredsnummer valglandsdelsbogstav vejkode zone"""
_PADDED = re.compile(r"nr|postnr|postnummer|\w*kode")
_EVENT_COLUMNS = "txid", "sekvensnummer", "tidspunkt", "operation"
_OLDER_TYPES = {
    "integer": ("integer", "INTEGER"),
    "real": ("number", "DOUBLE PRECISION"),
    "boolean": ("boolean", "BOOLEAN"),
    "uuid": ("string", "UUID"),
    "localdatetime": ("string", "TIMESTAMP"),
    "geometry": ("object", "JSON"),
}
_COUNTS_KEPT = 10_000


def _time(about: str) -> Parameter:
    def convert(text: str) -> str:
        with suppress(ValueError, OverflowError):
            if (moment := datetime.fromisoformat(text.replace(" ", "+"))).tzinfo:
                return _to_milliseconds(moment.astimezone(UTC).isoformat(timespec="microseconds"))
        raise ValueError(f"Not a time such as 2026-12-24T18:00:00.000Z: {text}")

    return Parameter(about, convert, {"type": "string", "format": "date-time"})


_TXIDS = {
    "txid": integer("Only this transaction."),
    "txidfra": integer("The first transaction: one that was served, or one more than that."),
    "txidtil": integer("The last transaction."),
}
_OF_ENTITY = {
    "entitet": required(Parameter("One of the data model's entities.")),
    **{name: Parameter("Only rows with this value in their key.") for name in _KEY_NAMES.split()},
}
_OPTIONS: dict[str, Any] = {"cache": "no-store", "needs_addresses": False, "is_long": True}
_counts: dict[Transaction, list[dict[str, Any]]] = {}


@routes.get("/replikering/datamodel", **_OPTIONS)
def model(call: Call) -> Reply:
    """The entities that can be replicated, with their keys and attributes."""
    upstream = _upstream(call)
    return One(
        {
            entity: {"key": table.key, "attributes": upstream.attributes(entity)}
            for entity, table in upstream.tables.items()
        }
    )


@routes.get("/replikering/senestetransaktion", **_OPTIONS)
def latest(call: Call) -> Reply:
    """The newest transaction."""
    upstream = _upstream(call)
    return One(_transaction_json(upstream, upstream.latest()))


@routes.get("/replikering/transaktioner", _TXIDS | PAGING, **_OPTIONS)
def transactions(call: Call) -> Reply:
    """Transactions in order, each with the number of its events."""
    upstream, (first, end) = _upstream(call), page_bounds(call.values)
    found = upstream.transactions(*_txid_bounds(upstream, call.values), min(end or -1, LAST_ID))
    return Many(_transaction_json(upstream, transaction) for transaction in found[first:])


@routes.get(
    "/replikering/udtraek",
    _OF_ENTITY
    | {
        "txid": integer("The rows after this transaction. The default is the newest."),
        "sekvensnummer": integer("The rows after this event."),
    },
    formats=("json", "csv"),
    **_OPTIONS,
)
def extract(call: Call) -> Reply:
    """All the rows of an entity, in key order."""
    upstream, values = _upstream(call), call.values
    table = _table(upstream, values)
    transaction = _served(upstream, values["txid"]) if values.get("txid") else upstream.latest()
    position = min(transaction.last_position, _sequence(upstream, values, "sekvensnummer"))
    if position < upstream.transactions(limit=1)[0].last_position:
        raise wire.bad_parameters(f"The history begins after sekvensnummer {position}")
    pages = upstream.extract(values["entitet"], position, _key(table, values))
    per_piece = 1 if "geometri" in table.columns else wire.ROWS_PER_PIECE
    return Many(chain.from_iterable(pages), list(table.columns), per_piece)


@routes.get(
    "/replikering/haendelser",
    _OF_ENTITY
    | _TXIDS
    | {
        "sekvensnummerfra": integer("The first event."),
        "sekvensnummertil": integer("The last event."),
        "tidspunktfra": _time("The earliest time."),
        "tidspunkttil": _time("The latest time."),
    },
    formats=("json", "csv"),
    **_OPTIONS,
)
def events(call: Call) -> Reply:
    """The changes to an entity, in order. Every bound is inclusive."""
    upstream, values = _upstream(call), call.values
    table = _table(upstream, values)
    key = _key(table, values).items()
    first, last = values.get("sekvensnummerfra", 0), _sequence(upstream, values, "sekvensnummertil")
    chosen = upstream.transactions(*_txid_bounds(upstream, values))

    def each() -> Iterator[dict[str, Any]]:
        for transaction in chosen:
            time = _to_milliseconds(transaction.recorded_at)
            in_time = values.get("tidspunktfra", time) <= time <= values.get("tidspunkttil", time)
            if (
                not in_time
                or first > transaction.last_position
                or transaction.first_position > last
            ):
                continue
            for sequence, operation, row in upstream.changes(values["entitet"], transaction):
                if first <= sequence <= last and key <= row.items():
                    event = {"txid": transaction.txid, "operation": operation, "tidspunkt": time}
                    data = row if call.format.name == "csv" else {"data": row}
                    yield event | {"sekvensnummer": sequence} | data

    return Many(each(), [*_EVENT_COLUMNS, *table.columns])


@routes.get("/replikering/senestesekvensnummer", **_OPTIONS)
def latest_sequence(call: Call) -> Reply:
    """The number of the newest event."""
    newest = _upstream(call).latest()
    time = _to_milliseconds(newest.recorded_at)
    return One({"sekvensnummer": newest.last_position, "tidspunkt": time})


@routes.get("/replikeringdok/schema.json", **_OPTIONS)
def older_model(call: Call) -> Reply:
    """The tables of the older paths, each with the fields of its events."""
    upstream = _upstream(call)

    def field(name: str, kind: str, is_required: bool = True, **others: Any) -> dict[str, Any]:
        return {"name": name, "description": "", "type": kind, "required": is_required, **others}

    def schema(entity: str) -> list[dict[str, Any]]:
        properties = [
            field(own["name"], kind, not own["nullable"], postgresql=column)
            | {"primary": own["name"] in upstream.tables[entity].key, "deprecated": False}
            for own in upstream.attributes(entity)
            for kind, column in [_OLDER_TYPES.get(own["type"], ("string", "TEXT"))]
        ]
        return [
            field("sekvensnummer", "integer"),
            *(field(name, "string") for name in ("tidspunkt", "operation")),
            field("data", "object", properties=properties),
        ]

    older = {older_name(e): e for e in upstream.tables if older_name(e) != e or e == "ejerlav"}
    url = f"{call.base}/replikering/"
    return One({name: {"source": url + name, "schema": schema(e)} for name, e in older.items()})


def _by_table(route: Route, path: str) -> Route:
    """The older form of a route, which has the entity in its path."""

    def handler(call: Call) -> Reply:
        entity, upstream = entity_name(call.values["tabel"]), _upstream(call)
        if entity not in upstream.tables and not upstream.setting_for(entity):
            raise wire.not_found(call.keys)
        return route.handler(call._replace(values=call.values | {"entitet": entity}))

    known = {name: parameter for name, parameter in route.parameters.items() if name != "entitet"}
    known["tabel"] = Parameter("A table of /replikeringdok/schema.json.")
    return replace(route, path=path, handler=handler, parameters=known)


routes += [
    _by_table(route, "/replikering/{tabel}" + ("/haendelser" if route.handler is events else ""))
    for route in routes
    if route.handler in (extract, events)
]


def _upstream(call: Call) -> Upstream:
    if not (upstream := Upstream(call.register.store)).tables:
        raise wire.unavailable("No register has been loaded yet")
    return upstream


def _table(upstream: Upstream, values: Values) -> Table:
    if (entity := values["entitet"]) not in upstream.tables:
        cause = f"No enum match for: {entity}"
        if setting := upstream.setting_for(entity):
            cause = f"{entity} is not loaded. See {setting}"
        raise wire.bad_parameters([("entitet", cause)])
    return upstream.tables[entity]


def _key(table: Table, values: Values) -> dict[str, Any]:
    def typed(name: str, text: str) -> Any:
        is_number = text.isascii() and text.isdigit() and len(text) < 19
        if table.columns[name] == "INTEGER":
            if not is_number:
                raise wire.bad_parameters([(name, "notInteger")])
            return int(text)
        if is_number and _PADDED.fullmatch(name):
            return f"{int(text):04}"
        return text.lower() if name.endswith("id") else text

    return {name: typed(name, values[name]) for name in table.key if name in values}


def _txid_bounds(upstream: Upstream, values: Values) -> tuple[int, int]:
    """As in DAWA, a bound of 0 is none."""
    lowest, highest = values.get("txidfra", 0), values.get("txidtil") or upstream.latest().txid
    # A client goes on from the txid that it holds. If that is not ours, neither is its history.
    if lowest > 1 and not upstream.transactions(lowest - 1, lowest):
        _served(upstream, lowest - 1)
    if highest > upstream.latest().txid:
        _served(upstream, highest)
    if exact := values.get("txid"):
        return max(lowest, _served(upstream, exact).txid), min(highest, exact)
    return lowest, highest


def _served(upstream: Upstream, txid: int) -> Transaction:
    if found := upstream.transactions(txid, txid):
        return found[0]
    raise wire.bad_parameters(
        f"This server has no txid {txid}; its latest is {upstream.latest().txid}. If you hold "
        "that txid, it is from another server or was lost in a restore, so load a new extract"
    )


def _sequence(upstream: Upstream, values: Values, name: str) -> int:
    newest = upstream.latest().last_position
    if (number := values.get(name) or newest) > newest:
        raise wire.bad_parameters(
            f"Hændelse med sekvensnummer {number} findes ikke. Seneste sekvensnummer: {newest}"
        )
    return int(number)


def _transaction_json(upstream: Upstream, transaction: Transaction) -> dict[str, Any]:
    if (operations := _counts.get(transaction)) is None:  # counting reads all its events
        operations = [
            {"entitet": counted_as(entity)}
            | {f"{o}s": count[o] for o in ("insert", "update", "delete")}
            for entity, count in upstream.counts(transaction).items()
        ]
        if len(_counts) >= _COUNTS_KEPT:
            _counts.clear()
        _counts[transaction] = operations
    time = _to_milliseconds(transaction.recorded_at)
    return {"txid": transaction.txid, "tidspunkt": time, "operationer": operations}


def _to_milliseconds(utc: str) -> str:
    return f"{utc[:23]}Z"
