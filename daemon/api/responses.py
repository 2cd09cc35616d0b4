"""Sending a response: by ASGI, or straight to the socket if it is ready at once."""

from typing import NamedTuple
from urllib.parse import unquote

from starlette.types import Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from daemon.common.http_server import LimitedProtocol

Headers = dict[str, str]

_ALWAYS = {"access-control-allow-origin": "*", "x-content-type-options": "nosniff"}
_ANNOUNCING_BODY = {b"content-length", b"transfer-encoding"}


class Response(NamedTuple):
    """A response with all of its body."""

    status: int
    headers: Headers
    body: bytes = b""

    @property
    def with_length(self) -> Headers:
        length = {} if self.status == 204 else {"content-length": str(len(self.body))}
        return self.headers | length

    async def send(self, send: Send) -> None:
        await send_start(send, self.status, self.with_length)
        await send({"type": "http.response.body", "body": self.body})


async def send_start(send: Send, status: int, headers: Headers) -> None:
    pairs = [(n.encode(), value.encode("latin-1")) for n, value in (headers | _ALWAYS).items()]
    await send({"type": "http.response.start", "status": status, "headers": pairs})


class DirectProtocol(LimitedProtocol):
    """A connection that answers a plain GET with `App.at_once`, in one write and with no task.

    That spares the quickest requests a tenth of their time. All others go through ASGI.
    """

    _may_answer = _is_answered = False

    def data_received(self, data: bytes) -> None:
        # Only one at a time, or a client that sends many together would hold up the others.
        self._may_answer = not self.access_log
        super().data_received(data)

    def start_request(self) -> None:
        self._is_answered = self._is_plain() and self._answer()
        self._may_answer = False
        if not self._is_answered:
            super().start_request()

    def end_request(self) -> None:
        if not self._is_answered:
            super().end_request()

    def _is_plain(self) -> bool:
        parser = self.parser
        return (
            self._may_answer
            and not (self.is_replying or self.flow.write_paused or parser.should_upgrade())
            and (parser.get_method(), parser.get_http_version()) == (b"GET", "1.1")
            and parser.should_keep_alive()
            and self.url.startswith(b"/")
            and b"#" not in self.url
            and _ANNOUNCING_BODY.isdisjoint(dict(self.headers))
        )

    def _answer(self) -> bool:
        path, _, query = self.url.partition(b"?")
        self.scope.update({"method": "GET", "path": unquote(path), "query_string": query})
        if not (response := self.app.app.at_once(self.scope)):  # within uvicorn's own wrapper
            return False
        ours = "".join([f"{n}: {v}\r\n" for n, v in (response.with_length | _ALWAYS).items()])
        date = b"".join([b"%b: %b\r\n" % pair for pair in self.server_state.default_headers])
        head = STATUS_LINE[response.status], date, ours.encode("latin-1"), b"\r\n"
        self.transport.write(b"".join((*head, response.body)))
        return True
