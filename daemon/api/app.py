"""The ASGI application: it finds the route for each request."""

import re
from collections import defaultdict
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from daemon.api import wire
from daemon.api.routes import (
    about,
    addresses,
    areas,
    autocomplete,
    cadastre,
    datavask,
    history,
    place_names,
    replication,
    roads,
)
from daemon.api.routes.resource import routes_of
from daemon.api.serving import Server, send_error, send_whole

MODULES = autocomplete, addresses, datavask, history, replication
RESOURCES = *areas.RESOURCES, *roads.RESOURCES, *cadastre.RESOURCES, *place_names.RESOURCES


def create_app(database: Path, url: str | None = None) -> ASGIApp:
    """The API over a database. `url` starts every `href`, in place of the request's own."""
    server = Server(database, url)
    routes = [route for module in MODULES for route in module.routes]
    routes += [route for resource in RESOURCES for route in routes_of(resource)]
    routes += about.routes_about(routes)
    patterns = defaultdict(list)
    for route in routes:
        patterns[route.path.split("/")[1]].append((_pattern(route.path).fullmatch, route))

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        # A client doubles a slash when it adds a path to a base URL that ends in one.
        path = re.sub("//+", "/", scope["path"])
        for fullmatch, route in patterns.get(path[1:].partition("/")[0].lower(), ()):
            if found := fullmatch(path):
                return await server.answer(route, found.groupdict(), scope, receive, send)
        return await send_whole(send, 404, {"content-type": wire.HTML}, wire.unknown_path(path))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Load balancers ask for /health with any method.
        if scope["method"] == "GET" or (scope["method"], scope["path"]) == ("HEAD", "/health"):
            await dispatch(scope, receive, send)
        elif scope["method"] == "OPTIONS":
            await _preflight(scope, send)
        else:
            refusal = wire.ApiError(405, "MethodNotAllowedError", "Only GET is answered.")
            await send_error(send, refusal, allow="GET, OPTIONS")

    return app


def _pattern(path: str) -> re.Pattern[str]:
    """DAWA's paths ignore case and a final slash. A `{key}` is one segment, a `{key:path}` any."""
    pattern = re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path.replace(".", r"\."))
    return re.compile(re.sub(r"{(\w+):path}", r"(?P<\1>.+?)", pattern) + "/?", re.IGNORECASE)


async def _preflight(scope: Scope, send: Send) -> None:
    headers = {"access-control-allow-methods": "GET", "vary": "Access-Control-Request-Headers"}
    asked = dict(scope["headers"]).get(b"access-control-request-headers", b"").decode("latin-1")
    if re.fullmatch(r"[\w, -]+", asked, re.ASCII):
        headers["access-control-allow-headers"] = asked
    await send_whole(send, 204, headers)
