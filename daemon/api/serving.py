"""Running a route for a request, so that no request holds up the others.

Most take well under a millisecond, and are answered on the event loop. One that turns out slow or
long is started again in a thread, with a connection of its own, and streamed.
"""

import asyncio
import re
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from starlette.types import Receive, Scope, Send

from daemon.api import wire
from daemon.api.parameters import Values
from daemon.api.responses import Headers, Response, send_start
from daemon.api.routing import Call, Many, One, Raw, Reply, Route
from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log
from store.dawa.connection import NotLoaded, RegisterConnection, Revision
from store.open import open_store

MOST_THREADS = 64
MOST_THREADS_PER_CLIENT = 16
PATIENCE = 30
"""Seconds for each piece of a reply. A reply may have any number of pieces."""
LONG_PATIENCE = 300
_STALL_SECONDS = 1
_SNAPSHOT_SECONDS = 0.005  # requests within so long share a transaction, and the cost of its locks
_CACHE_MB = 64  # the streets and the upper levels of every index fit
_PIECES_AT_ONCE = 5  # of an extract, whose rows cost little beside a change of thread
_LEAST_GZIPPED = 1024
_HOST = re.compile(r"[\w.-]{1,253}(:\d{1,5})?|\[[\da-fA-F:.]+\](:\d{1,5})?", re.ASCII)
_PREFIX = re.compile(r"(/[\w.~-]+){1,10}", re.ASCII)
_FORWARDED = re.compile(r'(?:^|;)\s*(host|proto)="?([^;"]*)', re.IGNORECASE)
_ORIGIN_HEADERS = "forwarded", "x-forwarded-proto", "x-forwarded-host", "host", "x-forwarded-prefix"
_VARY = ", ".join(["accept-encoding", *_ORIGIN_HEADERS])


class Request(NamedTuple):
    """A request whose parameters have been read, ready to be run once or twice."""

    route: Route
    values: Values
    format: wire.Format
    base: str
    keys: dict[str, str]
    takes_gzip: bool

    def run(self, register: RegisterConnection) -> Reply:
        if self.route.needs_addresses and not register.origin:
            raise wire.unavailable("No addresses have been loaded yet")
        return self.route.handler(Call(register, self.values, self.format, self.base, self.keys))

    def pieces(self, reply: Reply) -> Iterator[bytes]:
        if isinstance(reply, Many):
            return self.format.many(*reply)
        return iter([self.format.one(*reply) if isinstance(reply, One) else reply.body])

    def headers(self, reply: Reply) -> Headers:
        cache = self.values.get("cache", self.route.cache)
        headers = {"content-type": self.format.media_type, "cache-control": cache, "vary": _VARY}
        if isinstance(reply, Raw):
            headers |= {"content-type": reply.media_type, **reply.headers}
        elif "download" in self.values:
            name = self.values["download"] or self.route.path.split("/")[1]
            name = quote(f"{name}.{self.format.name.removesuffix('z')}", safe="")
            headers["content-disposition"] = (
                f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}"
            )
        return headers

    def response(self, reply: Reply, body: bytes) -> Response:
        headers = self.headers(reply)
        if self.takes_gzip and len(body) >= _LEAST_GZIPPED:
            headers["content-encoding"], body = "gzip", b"".join(wire.gzipped([body]))
        return Response(reply.status if isinstance(reply, Raw) else 200, headers, body)


class Server:
    """Answers the requests of one worker: quick ones on the event loop, the rest in threads."""

    def __init__(self, database: Path, url: str | None) -> None:
        self._url = url
        shared: dict[Revision, dict[Any, Any]] = {}
        self._connect = partial(RegisterConnection, database, open_store, shared)
        self._register = self._connect(_CACHE_MB)
        self._threads: list[str] = []
        self._turn = threading.Lock()
        self._last_fault = ""

    def answer(self, route: Route, keys: dict[str, str], scope: Scope) -> Response | Request:
        """The response if there is one at once, or else the request, for `answer_slowly`."""
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        try:
            values, format_ = route.read(keys, scope["query_string"])
            takes_gzip = wire.accepts_gzip(headers.get("accept-encoding", ""))
            base = self._url or _base(tuple(scope["server"]), *map(headers.get, _ORIGIN_HEADERS))
            request = Request(route, values, format_, base, keys, takes_gzip)
            with self._turn:
                reply = None if route.is_long else self._at_once(request)
                body = b"".join(request.pieces(reply)) if reply else b""
            return request.response(reply, body) if reply else request
        except Exception as fault:
            return self._failure(route, fault)

    async def answer_slowly(
        self, request: Request, scope: Scope, receive: Receive, send: Send
    ) -> None:
        try:
            with self._thread_for(scope["client"][0] if scope.get("client") else "") as thread:
                await self._stream(request, thread, receive, send)
        except Exception as fault:
            await self._failure(request.route, fault).send(send)

    def _at_once(self, request: Request) -> Reply | None:
        """The reply if it is quick and short, or else None."""
        register = self._register
        try:
            if not register.is_reading:
                asyncio.get_running_loop().call_later(_SNAPSHOT_SECONDS, register.end)
                self._begin(register, request.route)
            register.deadline = time.monotonic() + request.route.quick_seconds
            reply = request.run(register)
            if not isinstance(reply, Many):
                return reply
            values = list(islice(reply.values, wire.ROWS_PER_PIECE + 1))
            return Many(values, reply.columns) if len(values) <= wire.ROWS_PER_PIECE else None
        except EXPECTED:
            if not register.is_late:
                register.close()  # the file may have been swapped under it; the thread will tell
            return None
        finally:
            register.deadline = float("inf")

    def _begin(self, register: RegisterConnection, route: Route) -> None:
        try:
            register.begin()
        except EXPECTED as fault:
            register.close()
            if (cause := describe(fault)) != self._last_fault:
                log.warning("%s", cause)
            self._last_fault = cause
            if route.needs_file:
                raise wire.unavailable("The database cannot be read yet") from None

    @contextmanager
    def _thread_for(self, client: str) -> Iterator[ThreadPoolExecutor]:
        # Behind a proxy on another machine every client looks alike, so only a crowd is refused.
        is_crowded = len(self._threads) >= MOST_THREADS // 2
        is_greedy = is_crowded and self._threads.count(client) >= MOST_THREADS_PER_CLIENT
        if is_greedy or len(self._threads) >= MOST_THREADS:
            raise wire.ApiError(429, "TooManyRequestsError", "Too many long replies are under way.")
        thread = ThreadPoolExecutor(1)
        self._threads.append(client)
        try:
            yield thread
        finally:
            self._threads.remove(client)
            thread.shutdown(wait=False)

    async def _stream(
        self, request: Request, thread: ThreadPoolExecutor, receive: Receive, send: Send
    ) -> None:
        register, route = self._connect(), request.route
        gone = asyncio.create_task(_disconnected(receive))

        async def in_thread(work: Callable[[], Any]) -> Any:
            register.deadline = time.monotonic() + (LONG_PATIENCE if route.is_long else PATIENCE)
            done = asyncio.wrap_future(thread.submit(work))
            await asyncio.wait([done, gone], return_when=asyncio.FIRST_COMPLETED)
            if gone.done():
                register.deadline = 0
            return await done

        def start() -> tuple[Reply, Iterator[bytes], list[bytes], bool]:
            """The reply, its later and its first pieces, and whether those are all."""
            self._begin(register, route)
            if route.is_long:
                register.end()
            if isinstance(reply := request.run(register), Many):
                reply = reply._replace(values=self._giving_way(reply.values))
            pieces = request.pieces(reply)
            is_bulky = isinstance(reply, Many) and reply.per_piece == 1
            first = list(islice(pieces, 1 if is_bulky else 3))
            return reply, pieces, first, not is_bulky and len(first) < 3

        def next_piece() -> bytes | None:
            if not route.is_long:
                register.renew_snapshot()
                return next(pieces, None)
            several = list(islice(pieces, _PIECES_AT_ONCE))
            return b"".join(several) if several else None

        has_begun = False
        try:
            reply, pieces, first, is_whole = await in_thread(start)
            if is_whole:
                await in_thread(register.end)
                await request.response(reply, b"".join(first)).send(send)
                return
            headers, pieces = request.headers(reply), chain(first, pieces)
            if request.takes_gzip:
                headers["content-encoding"], pieces = "gzip", wire.gzipped(pieces)
            has_begun = True
            await send_start(send, 200, headers)
            while not gone.done() and (piece := await in_thread(next_piece)) is not None:
                message = {"type": "http.response.body", "body": piece, "more_body": True}
                sent = asyncio.ensure_future(send(message))
                if not (await asyncio.wait([sent], timeout=_STALL_SECONDS))[0]:
                    await in_thread(register.end)
                    await sent
            await send({"type": "http.response.body"})
        except Exception as fault:
            if gone.done():
                return
            if has_begun:  # the server then drops the connection, without the last chunk
                log.warning("%s was cut short: %s", route.path, describe(fault))
            elif register.is_late:
                raise wire.bad_parameters("The query took too long; narrow it") from None
            else:
                raise
        finally:
            gone.cancel()
            register.deadline = 0
            thread.submit(register.close)

    def _giving_way(self, values: Iterable[Any]) -> Iterator[Any]:
        """The values, with a pause while the event loop answers, so as not to slow that down."""
        for value in values:
            if self._turn.locked():
                with self._turn:
                    pass
            yield value

    def _failure(self, route: Route, fault: Exception) -> Response:
        if isinstance(fault, wire.ApiError):
            return refusal(fault)
        if isinstance(fault, NotLoaded):
            return refusal(wire.bad_parameters(str(fault)))
        # A fault of our own may quote the query, which can be a person's address.
        cause = describe(fault) if isinstance(fault, EXPECTED) else _where(fault)
        log.error("%s failed: %s", route.path, cause)
        return refusal(wire.internal_error())


def refusal(error: wire.ApiError, **others: str) -> Response:
    headers = {"content-type": wire.JSON, "cache-control": "no-cache", **others}
    if error.status in (429, 503):
        headers["retry-after"] = "5"
    return Response(error.status, headers, error.body)


async def _disconnected(receive: Receive) -> None:
    with suppress(OSError):
        while (await receive())["type"] != "http.disconnect":
            pass


@lru_cache(maxsize=64)
def _base(server: tuple[str, int], *headers: str | None) -> str:
    """The URL by which the client reached us, from the values of `_ORIGIN_HEADERS`.

    Any client may set those, since they change only its own reply.
    """
    forwarded, scheme, public_host, host, prefix = (
        (value or "").partition(",")[0].strip() for value in headers
    )
    told = {name.lower(): value for name, value in _FORWARDED.findall(forwarded)}
    scheme, host = (told.get("proto") or scheme).lower(), told.get("host") or public_host or host
    if not _HOST.fullmatch(host):
        address, port = server
        host = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    prefix = prefix.rstrip("/")
    prefix = prefix if _PREFIX.fullmatch(prefix) else ""
    return f"{'https' if scheme == 'https' else 'http'}://{host}{prefix}"


def _where(fault: Exception) -> str:
    *_, (frame, line) = traceback.walk_tb(fault.__traceback__)
    return f"unexpected {type(fault).__name__} at {Path(frame.f_code.co_filename).name}:{line}"
