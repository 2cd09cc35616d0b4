"""The web application, and the server that runs it."""

import logging
import re
import socket
import sys
from functools import partial
from pathlib import Path

import uvicorn
from starlette import routing
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.supervisors import Multiprocess

from daemon.api import about, addresses, autocomplete, datavask, history, places, replication, wire
from daemon.api.routing import Route
from daemon.api.serving import Server, send_error, send_whole
from daemon.common import logs

MODULES = autocomplete, addresses, datavask, places, history, replication
STALLED_CLIENT_SECONDS = 60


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


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # the kernel drops a client that has stopped reading
        timeout = STALLED_CLIENT_SECONDS * 1000
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout)
    return listener


def run(
    listener: socket.socket, database: Path, url: str | None, workers: int, log_requests: bool
) -> None:
    """Until SIGTERM or Ctrl-C."""
    config = uvicorn.Config(
        partial(_worker_app, database, url, log_requests),
        factory=True,
        workers=workers,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=log_requests,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    if workers > 1:
        Multiprocess(config, [listener]).run()
    else:
        uvicorn.Server(config).run([listener])


def _worker_app(database: Path, url: str | None, log_requests: bool) -> ASGIApp:
    logs.set_up()
    if log_requests:
        logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    # We have said why a reply was cut short, and uvicorn would say it again in its own words.
    logging.getLogger("uvicorn.error").addFilter(lambda r: "without completing" not in str(r.msg))
    # Each row from SQLite gives up the interpreter, and a streaming thread would keep it for 5 ms.
    sys.setswitchinterval(0.0001)
    return create_app(database, url)
