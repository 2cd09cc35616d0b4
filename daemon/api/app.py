"""The ASGI application: it finds the route for each request."""

import re
from collections import defaultdict
from pathlib import Path

from starlette.types import Receive, Scope, Send

from daemon.api import wire
from daemon.api.responses import Response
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
from daemon.api.serving import Server, refusal

MODULES = autocomplete, addresses, datavask, history, replication
RESOURCES = *areas.RESOURCES, *roads.RESOURCES, *cadastre.RESOURCES, *place_names.RESOURCES
_SLOW = "spejl.slow_request"
_SLASHES = re.compile("//+")


class App:
    """The API over a database. `url` starts every `href`, in place of the request's own."""

    def __init__(self, database: Path, url: str | None = None) -> None:
        self._server = Server(database, url)
        routes = [route for module in MODULES for route in module.routes]
        routes += [route for resource in RESOURCES for route in routes_of(resource)]
        routes += about.routes_about(routes)
        self._patterns = defaultdict(list)
        for route in routes:
            self._patterns[route.path.split("/")[1]].append((_pattern(route.path), route))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _SLOW not in scope and (response := self.at_once(scope)):
            await response.send(send)
        else:
            await self._server.answer_slowly(scope[_SLOW], scope, receive, send)

    def at_once(self, scope: Scope) -> Response | None:
        """The response, if it needs no waiting. If not, the request is left in the scope."""
        if scope["method"] == "OPTIONS":
            return _preflight(scope)
        # Load balancers ask for /health with any method.
        if scope["method"] != "GET" and (scope["method"], scope["path"]) != ("HEAD", "/health"):
            error = wire.ApiError(405, "MethodNotAllowedError", "Only GET is answered.")
            return refusal(error, allow="GET, OPTIONS")
        # A client doubles a slash when it adds a path to a base URL that ends in one.
        path = _SLASHES.sub("/", scope["path"])
        for pattern, route in self._patterns.get(path[1:].partition("/")[0].lower(), ()):
            if found := pattern.fullmatch(path):
                answer = self._server.answer(route, found.groupdict(), scope)
                if isinstance(answer, Response):
                    return answer
                scope[_SLOW] = answer
                return None
        return Response(404, {"content-type": wire.HTML}, wire.unknown_path(path))


def _pattern(path: str) -> re.Pattern[str]:
    """DAWA's paths ignore case and a final slash. A `{key}` is one segment, a `{key:path}` any."""
    pattern = re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path.replace(".", r"\."))
    return re.compile(re.sub(r"{(\w+):path}", r"(?P<\1>.+?)", pattern) + "/?", re.IGNORECASE)


def _preflight(scope: Scope) -> Response:
    headers = {"access-control-allow-methods": "GET", "vary": "Access-Control-Request-Headers"}
    asked = dict(scope["headers"]).get(b"access-control-request-headers", b"").decode("latin-1")
    if re.fullmatch(r"[\w, -]+", asked, re.ASCII):
        headers["access-control-allow-headers"] = asked
    return Response(204, headers)
