"""What a module of routes is made of. List the module in `app.py`, and it is served.

routes = Routes()

@routes.get("/postnumre/{nr}", {"nr": code("The postcode.")}, formats=("json", "csv"))
def postcode(call: Call) -> Reply:
    return One(...)
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from daemon.api import parameters, wire
from daemon.api.parameters import Parameters, Values
from store.dawa.connection import RegisterConnection

DAY = "public, max-age=86400"


class Call(NamedTuple):
    """What a route's handler is given."""

    register: RegisterConnection
    values: Values
    """The path's and the query's parameters, converted. Absent ones are left out."""
    format: wire.Format
    base: str
    """The URL by which the client reached us, with no final slash."""
    keys: Mapping[str, str] = {}
    """The path's parameters as they were written."""


class One(NamedTuple):
    """A reply of one value."""

    value: Any
    columns: Sequence[str] = ()
    """For CSV."""


class Many(NamedTuple):
    """A reply that is a list."""

    values: Iterable[Any]
    """It is read as the client takes the reply, so it may be lazy and of any length."""
    columns: Sequence[str] = ()
    per_piece: int = wire.ROWS_PER_PIECE
    """How many values are held and sent at a time."""


class Raw(NamedTuple):
    """A reply whose bytes the handler has made itself."""

    body: bytes
    media_type: str
    status: int = 200
    headers: Mapping[str, str] = {}


Reply = One | Many | Raw
Handler = Callable[[Call], Reply]
"""It may raise `wire.ApiError`. It may be run twice, so it must change nothing."""


@dataclass(frozen=True)
class Route:
    """A path, its handler and parameters, and how it is to be run."""

    path: str
    handler: Handler
    parameters: Parameters
    formats: Sequence[str] = ("json",)
    cache: str = DAY
    about: str = ""
    needs_addresses: bool = True
    """The reply is 503 until there are any."""
    needs_file: bool = True
    """Likewise until the file can be read."""
    is_long: bool = False
    """It always runs in a thread, on a connection of its own and outside any transaction."""
    quick_seconds: float = 0.025
    """How long any other may keep the event loop, before it is started again in a thread."""

    @cached_property
    def keys(self) -> list[str]:
        return re.findall(r"{(\w+)", self.path)

    @cached_property
    def query(self) -> Parameters:
        known = {**parameters.COMMON, **self.parameters}
        return {name: parameter for name, parameter in known.items() if name not in self.keys}

    @cached_property
    def _implied(self) -> list[str]:
        return [name for name, p in self.query.items() if p.required or p.default is not None]

    def read(self, keys: Mapping[str, str], query: bytes) -> tuple[Values, wire.Format]:
        """The converted parameters of path and query, and the format that they ask for."""
        values, faults = {}, []
        for name, text in keys.items():
            try:
                values[name] = self.parameters[name].read(text)
            except ValueError as fault:
                faults.append((name, str(fault)))
        if faults:
            raise wire.bad_path(faults)
        values |= parameters.parse(query, self.query, self._implied)
        if values["format"] not in self.formats:
            raise wire.bad_format(values["format"])
        layout = "noformat" in values, "ndjson" in values, values.get("callback")
        return values, wire.Format(values["format"], *layout, values.get("srid", 4326))


class Routes(list[Route]):
    """A module's routes. Of two that fit a path, the first counts."""

    def get(
        self, path: str, known: Parameters | None = None, **options: Any
    ) -> Callable[[Handler], Handler]:
        """A decorator that adds a handler, whose docstring describes it to clients.

        `options` are fields of `Route`.
        """

        def add(handler: Handler) -> Handler:
            options.setdefault("about", handler.__doc__ or "")
            self.append(Route(path, handler, known or {}, **options))
            return handler

        return add
