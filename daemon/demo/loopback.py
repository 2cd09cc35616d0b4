"""A small HTTP server on 127.0.0.1, in a thread."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass(frozen=True)
class Request:
    """What a client has asked for."""

    path: str
    query: dict[str, list[str]]
    headers: Message
    body: bytes = b""

    def get(self, name: str) -> str:
        return self.query.get(name, [""])[0]


@dataclass
class Reply:
    """What to send back."""

    chunks: Iterable[bytes]
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    """Without a Content-Length, the body is sent chunked."""


class Loopback:
    """Serves on a free port by calling `respond`, which may be replaced at any time.

    If that raises ConnectionError, the connection is dropped.
    """

    def __init__(self, respond: Callable[[Request], Reply], port: int = 0) -> None:
        self.respond = respond
        self._server = ThreadingHTTPServer(("127.0.0.1", port), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        loopback = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                url = urlsplit(self.path)
                query = parse_qs(url.query, keep_blank_values=True)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(unquote(url.path), query, self.headers, body)
                self.close_connection = True
                with suppress(ConnectionError):
                    self._send(loopback.respond(request))

            def do_POST(self) -> None:
                self.do_GET()

            def _send(self, reply: Reply) -> None:
                chunked = "Content-Length" not in reply.headers
                framing = {"Transfer-Encoding": "chunked"} if chunked else {}
                self.send_response(reply.status)
                for name, value in {**reply.headers, **framing, "Connection": "close"}.items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in filter(None, reply.chunks):
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunked else chunk)
                if chunked:
                    self.wfile.write(b"0\r\n\r\n")

            def log_message(self, *_: object) -> None:
                pass

        return Handler
