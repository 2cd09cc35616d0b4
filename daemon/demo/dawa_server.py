"""DAWA's replication endpoints over a register in memory, quirks included."""

from collections.abc import Callable
from math import inf

from daemon.common.dawa_names import entity_name, older_name
from daemon.demo import dawa_formats as formats
from daemon.demo.dawa_formats import Crash, Refusal
from daemon.demo.loopback import Reply, Request
from daemon.demo.register import Json, Register

_EVENT_COLUMNS = ("txid", "sekvensnummer", "tidspunkt", "operation")


class DawaServer:
    def __init__(self, register: Register, *, txid_api: bool = True) -> None:
        self.register = register
        self.txid_api = txid_api

    def __call__(self, request: Request) -> Reply:
        try:
            return self._route(request) or formats.not_found(request.path)
        except Refusal as refusal:
            return refusal.reply

    def _route(self, request: Request) -> Reply | None:
        register = self.register
        older_tables = set(map(older_name, register.model))
        match request.path.lower().strip("/").split("/"):
            case ["replikering", "senestetransaktion"] if self.txid_api and register.latest:
                return formats.one(request, register.visible(register.transactions)[-1])
            case ["replikering", "transaktioner"] if self.txid_api:
                return self._transactions(request)
            case ["replikering", "datamodel"] if self.txid_api:
                return formats.one(request, register.model)
            case ["replikering", "udtraek"] if self.txid_api:
                return self._extract(request, self._entity(request))
            case ["replikering", "haendelser"] if self.txid_api:
                return self._events(request, self._entity(request))
            case ["replikering", "senestesekvensnummer"]:
                newest = register.newest_event()
                return formats.one(request, {k: newest.get(k) for k in _EVENT_COLUMNS[1:3]})
            case ["replikeringdok", "schema.json"]:
                return formats.one(request, self._older_schema())
            case ["replikering", table] if table in older_tables:
                return self._extract(request, entity_name(table))
            case ["replikering", table, "haendelser"] if table in older_tables:
                return self._events(request, entity_name(table))
        return None

    def _entity(self, request: Request) -> str:
        if not (entity := request.get("entitet")):
            raise Refusal([["entitet", "Parameteren entitet skal angives"]])
        if entity not in self.register.model:
            raise Refusal([["entitet", f"No enum match for: {entity}"]])
        return entity

    def _transactions(self, request: Request) -> Reply:
        page, size = _number(request, "side"), _number(request, "per_side")
        if page > 1 and page * (size or 20) > 25_000:
            raise Refusal([["side", "Der kan højst pagineres i de første 25000 elementer"]])
        visible = self.register.visible(self.register.transactions)
        return formats.many(request, list(filter(_within(request, "txid"), visible)))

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
        return formats.many(request, rows, self._columns(entity))

    def _events(self, request: Request, entity: str) -> Reply:
        self._known_sequence(request, "sekvensnummertil", "Hændelse")
        events = self.register.visible(self.register.events[entity])
        for name in "txid", "sekvensnummer":
            events = list(filter(_within(request, name), events))
        return formats.many(request, events, [*_EVENT_COLUMNS, *self._columns(entity)])

    def _known_sequence(self, request: Request, name: str, noun: str) -> int:
        if not (number := _number(request, name)):
            return 0
        if number > (latest := self.register.newest_event().get("sekvensnummer", 0)):
            raise Refusal(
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


def _number(request: Request, name: str) -> int:
    """0 where the parameter is absent, which is also how the real server reads a 0."""
    if len(request.query.get(name, [])) > 1:
        raise Refusal([[name, "Parameter må højst angives én gang."]])
    text = request.get(name) or "0"
    if not text.isdecimal():
        raise Refusal([[name, "notInteger"]])
    if int(text) >= 2**31:
        raise Crash
    return int(text)


def _within(request: Request, name: str) -> Callable[[Json], bool]:
    exact = _number(request, name)
    first = exact or _number(request, f"{name}fra")
    last = exact or _number(request, f"{name}til") or inf
    return lambda item: first <= item[name] <= last
