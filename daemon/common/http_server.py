"""The HTTP server of `spejl serve` and `spejl web`: uvicorn, with limits on what a client may cost.

uvicorn alone reads a request's head of any size, and waits for ever for a request to be finished.
"""

import asyncio
import io
import socket
from collections.abc import Callable
from typing import Any
from urllib.parse import quote_from_bytes

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from daemon.common.errors import Failure

LARGEST_HEAD = 64 * 1024
"""Bytes of URL and headers."""
HEAD_SECONDS = 10
"""For a whole head, counted from when the connection is opened or the last reply is finished."""
BODY_PAUSE_SECONDS = 30
SLOWEST_BODY = 500
"""Bytes a second. A body may fall behind that rate by `BODY_PAUSE_SECONDS`."""
UNREAD_REPLY_SECONDS = 60
SECOND = 1.0
"""How often a connection is looked at. The times for head and body are counted in these."""

_ASCII = bytes(range(128))


def configure(
    make_app: Callable[[], ASGIApp], listener: socket.socket, **options: Any
) -> uvicorn.Config:
    """Set the limits on `listener`, and return uvicorn's settings, with `options` among them."""
    drop_stalled(listener)
    return uvicorn.Config(
        make_app,
        factory=True,
        ws="none",
        lifespan="off",
        log_config=None,
        server_header=False,
        timeout_graceful_shutdown=3,
        **{"http": LimitedProtocol, **options},
    )


def drop_stalled(listener: socket.socket) -> socket.socket:
    """Have the kernel drop a client of this socket that has stopped reading its reply."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        timeout = UNREAD_REPLY_SECONDS * 1000
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout)
    return listener


class LimitedProtocol(HttpToolsProtocol):
    """One connection. It is closed if a request's head is too large, or its client too slow.

    Only time spent waiting for a request counts, so a reply may take as long as it needs.
    """

    _seconds_left: float = HEAD_SECONDS
    _head_room = LARGEST_HEAD
    """Bytes that may still come before the head ends. It bounds a chunked body's trailers too."""
    _is_in_body = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(SECOND, self._count_second)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        stream, is_ascii = io.BytesIO(data), data.isascii()
        while self._head_room and stream.tell() < len(data) and not self.transport.is_closing():
            # curl sends æ, ø and å in a URL as they are, and the parser takes only escapes.
            must_escape = not (is_ascii or self._is_in_body)
            piece = (stream.readline if must_escape else stream.read)(self._head_room)
            self._head_room -= len(piece)
            super().data_received(
                quote_from_bytes(piece, _ASCII).encode() if must_escape else piece
            )
            if not self._head_room:
                self._refuse_head()

    def on_headers_complete(self) -> None:
        self.start_request()
        self._is_in_body = True
        self._seconds_left, self._head_room = BODY_PAUSE_SECONDS, LARGEST_HEAD

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        earned = self._seconds_left + len(body) / SLOWEST_BODY
        self._seconds_left, self._head_room = min(earned, BODY_PAUSE_SECONDS), LARGEST_HEAD

    def on_message_complete(self) -> None:
        self.end_request()
        self._is_in_body = False
        self._seconds_left, self._head_room = HEAD_SECONDS, LARGEST_HEAD

    # A subclass may answer a request itself, in place of these.
    start_request = HttpToolsProtocol.on_headers_complete
    end_request = HttpToolsProtocol.on_message_complete

    def _unsupported_upgrade_warning(self) -> None:
        """Say nothing. Java and curl offer HTTP/2 this way, and do well with HTTP/1.1."""

    @property
    def is_replying(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _count_second(self) -> None:
        if not self.flow.read_paused and (self._is_in_body or not self.is_replying):
            self._seconds_left -= 1
        if self._seconds_left < 0:
            self.transport.close()
        else:
            self._timer = self.loop.call_later(SECOND, self._count_second)

    def _refuse_head(self) -> None:
        """Answer 431, and discard what follows until the client leaves or its time is up.

        To close at once would reset a client that is still sending, and it would miss the answer.
        """
        if self.is_replying or self._is_in_body:
            self.transport.close()
        elif not self.transport.is_closing():
            text = b"A request's URL and headers may have at most %d bytes.\n" % LARGEST_HEAD
            head = b"content-type: text/plain\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[431] + head % len(text) + text)


def listen_on(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and its URL."""
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise Failure(f"cannot listen on {shown}:{port}: {error.strerror}") from None
    return listener, f"http://{shown}:{listener.getsockname()[1]}"
