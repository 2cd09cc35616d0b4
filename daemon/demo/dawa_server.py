"""DAWA's replication endpoints over a register in memory, quirks included."""

from collections.abc import Callable, Iterable, Sequence
from math import inf

from daemon.api import wire
from daemon.demo.loopback import Reply, Request
from daemon.demo.register import Json, MemoryRegister
from store.dawa.names import entity_name, older_name

_EVENT_COLUMNS = ("txid", "sekvensnummer", "tidspunkt", "operation")


class DawaServer:
    """Answers a `Loopback`'s requests as DAWA's replication API would."""

    def __init__(self, register: MemoryRegister, *, txid_api: bool = True) -> None:
        self.register = register
        self.txid_api = txid_api

    def __call__(self, request: Request) -> Reply:
        try:
            return self._route(request) or _not_found(request.path)
        except wire.ApiError as error:
            return Reply([error.body], error.status, {"Content-Type": wire.JSON})

    def _route(self, request: Request) -> Reply | None:
        register = self.register
        older_tables = set(map(older_name, register.model))
        match request.path.lower().strip("/").split("/"):
            case ["replikering", "senestetransaktion"] if self.txid_api and register.latest:
                return _one(request, register.visible(register.transactions)[-1])
            case ["replikering", "transaktioner"] if self.txid_api:
                return self._transactions(request)
            case ["replikering", "datamodel"] if self.txid_api:
                return _one(request, register.model)
            case ["replikering", "udtraek"] if self.txid_api:
                return self._extract(request, self._entity(request))
            case ["replikering", "haendelser"] if self.txid_api:
                return self._events(request, self._entity(request))
            case ["replikering", "senestesekvensnummer"]:
                newest = register.newest_event()
                return _one(request, {k: newest.get(k) for k in _EVENT_COLUMNS[1:3]})
            case ["replikeringdok", "schema.json"]:
                return _one(request, self._older_schema())
            case ["replikering", table] if table in older_tables:
                return self._extract(request, entity_name(table))
            case ["replikering", table, "haendelser"] if table in older_tables:
                return self._events(request, entity_name(table))
        return None

    def _entity(self, request: Request) -> str:
        if not (entity := request.get("entitet")):
            raise wire.bad_parameters([("entitet", "Parameteren entitet skal angives")])
        if entity not in self.register.model:
            raise wire.bad_parameters([("entitet", f"No enum match for: {entity}")])
        return entity

    def _transactions(self, request: Request) -> Reply:
        page, size = _number(request, "side"), _number(request, "per_side")
        if page > 1 and page * (size or 20) > 25_000:
            raise wire.bad_parameters(
                [("side", "Der kan højst pagineres i de første 25000 elementer")]
            )
        visible = self.register.visible(self.register.transactions)
        return _many(request, list(filter(_within(request, "txid"), visible)))

    def _extract(self, request: Request, entity: str) -> Reply:
        # A txid in the future is not refused, and gives the present state.
        txid = _number(request, "txid") or inf
        sequence = self._known_sequence(request, "sekvensnummer", "hændelse") or inf
        rows = self.register.extract(
            entity, lambda event: event["txid"] <= txid and event["sekvensnummer"] <= sequence
        )
        for name in self.register.model[entity]["key"]:
            if wanted := request.get(name):
                rows = [row for row in rows if str(row[name]).lstrip("0") == wanted.lstrip("0")]
        return _many(request, rows, self._columns(entity))

    def _events(self, request: Request, entity: str) -> Reply:
        self._known_sequence(request, "sekvensnummertil", "Hændelse")
        events = self.register.visible(self.register.events[entity])
        for name in "txid", "sekvensnummer":
            events = list(filter(_within(request, name), events))
        return _many(request, events, [*_EVENT_COLUMNS, *self._columns(entity)])

    def _known_sequence(self, request: Request, name: str, noun: str) -> int:
        if not (number := _number(request, name)):
            return 0
        if number > (latest := self.register.newest_event().get("sekvensnummer", 0)):
            raise wire.bad_parameters(
                f"{noun} med sekvensnummer {number} findes ikke. Seneste sekvensnummer: {latest}"
            )
        return number

    def _columns(self, entity: str) -> list[str]:
        return [attribute["name"] for attribute in self.register.model[entity]["attributes"]]

    def _older_schema(self) -> Json:
        def properties(entity: Json) -> list[Json]:
            types = {"integer": "integer", "boolean": "boolean", "real": "number"}
            return [
                {
                    "name": attribute["name"],
                    "type": types.get(attribute["type"], "string"),
                    "primary": attribute["name"] in entity["key"],
                }
                for attribute in entity["attributes"]
            ]

        return {
            older_name(name): {"schema": [{"name": "data", "properties": properties(entity)}]}
            for name, entity in self.register.model.items()
            if older_name(name) != name or name == "ejerlav"
        }


def _not_found(path: str) -> Reply:
    page = wire.unknown_path(path)
    return Reply([page], 404, {"Content-Type": wire.HTML, "Content-Length": str(len(page))})


def _one(request: Request, value: Json) -> Reply:
    layout = wire.Format(ndjson="ndjson" in request.query)
    return _reply(request, layout, [layout.one(value)])


def _many(request: Request, values: list[Json], columns: Sequence[str] = ()) -> Reply:
    if (name := request.get("format") or "json") == "geojson":
        raise wire.bad_format(name)
    if name not in ("json", "csv"):
        raise wire.bad_parameters([("format", f"No enum match for: {name}")])
    layout = wire.Format(name, "noformat" in request.query, "ndjson" in request.query)
    rows = [value.get("data", {}) | value for value in values] if name == "csv" else values
    return _reply(request, layout, layout.many(rows, columns))


def _reply(request: Request, layout: wire.Format, pieces: Iterable[bytes]) -> Reply:
    headers = {"Content-Type": layout.media_type}
    if wire.accepts_gzip(request.headers.get("Accept-Encoding", "")) and not layout.ndjson:
        pieces, headers = wire.gzipped(pieces), headers | {"Content-Encoding": "gzip"}
    return Reply([b"".join(pieces)], 200, headers)


def _number(request: Request, name: str) -> int:
    """0 where the parameter is absent, which is also how the real server reads a 0."""
    if len(request.query.get(name, [])) > 1:
        raise wire.bad_parameters([(name, "Parameter må højst angives én gang.")])
    text = request.get(name) or "0"
    if not text.isdecimal():
        raise wire.bad_parameters([(name, "notInteger")])
    if int(text) >= 2**31:
        raise wire.internal_error()
    return int(text)


def _within(request: Request, name: str) -> Callable[[Json], bool]:
    exact = _number(request, name)
    first = exact or _number(request, f"{name}fra")
    last = exact or _number(request, f"{name}til") or inf
    return lambda item: first <= item[name] <= last
