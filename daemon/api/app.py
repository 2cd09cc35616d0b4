"""The web application."""

import re
from pathlib import Path

from starlette import routing
from starlette.types import ASGIApp, Receive, Scope, Send

from daemon.api import wire
from daemon.api.routes import about, addresses, autocomplete, datavask, history, places, replication
from daemon.api.routing import Route
from daemon.api.serving import Server, send_error, send_whole

MODULES = autocomplete, addresses, datavask, places, history, replication


class _Endpoint:
    def __init__(self, server: Server, route: Route) -> None:
        self._server, self._route = server, route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._server.answer(self._route, scope, receive, send)


def create_app(database: Path, url: str | None = None) -> ASGIApp:
    server = Server(database, url)
    routes = [route for module in MODULES for route in module.routes]
    routes += about.routes_about(routes)
    served = [routing.Route(route.path, _Endpoint(server, route)) for route in routes]
    for each in served:  # DAWA's paths ignore case and a final slash
        pattern = (
            each.path_regex.pattern.removesuffix(r"\Z").removesuffix("$").replace(".*)", ".+?)")
        )
        each.path_regex = re.compile(pattern + r"/?\Z", re.IGNORECASE)
    router = routing.Router(served, redirect_slashes=False, default=_unknown_path)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if "//" in scope["path"]:  # a client has added a path to a base URL that ends in a slash
            scope["path"] = re.sub("/+", "/", scope["path"])
        # Load balancers ask for /health with any method.
        if scope["method"] == "GET" or (scope["method"], scope["path"]) == ("HEAD", "/health"):
            await router(scope, receive, send)
        elif scope["method"] == "OPTIONS":
            await _preflight(scope, send)
        else:
            refusal = wire.ApiError(405, "MethodNotAllowedError", "Only GET is answered.")
            await send_error(send, refusal, allow="GET, OPTIONS")

    return app


async def _unknown_path(scope: Scope, _: Receive, send: Send) -> None:
    await send_whole(send, 404, {"content-type": wire.HTML}, wire.unknown_path(scope["path"]))


async def _preflight(scope: Scope, send: Send) -> None:
    headers = {"access-control-allow-methods": "GET", "vary": "Access-Control-Request-Headers"}
    asked = dict(scope["headers"]).get(b"access-control-request-headers", b"").decode("latin-1")
    if re.fullmatch(r"[\w, -]+", asked, re.ASCII):
        headers["access-control-allow-headers"] = asked
    await send_whole(send, 204, headers)
