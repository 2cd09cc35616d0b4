"""One HTTP request and its answer, bounded in time and size and aware of whom it talks to."""

import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool

from pipelines.errors import RunFailed, Stopped

CONNECT_TIMEOUT = 10.0


class Unreachable(RunFailed):
    """A failure that may pass, so the request is worth repeating."""


@dataclass(frozen=True)
class Answer:
    url: str
    status: int
    reason: str
    headers: Mapping[str, str]
    content: bytes
    from_public: bool
    sets_cookies: bool


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Hides redirects from requests, which would read their bodies without a limit."""


class Transport:
    """If `public_only`, it connects to nothing that `is_public` rejects."""

    def __init__(
        self,
        *,
        public_only: bool,
        is_public: Callable[[str], bool],
        timeout: float,
        max_bytes: int,
        ca_file: str | None,
        stop: Event,
    ) -> None:
        self._public_only = public_only
        self._is_public = is_public
        self._timeout = timeout
        self._max_bytes = max_bytes
        self._stop = stop
        self._socket: socket.socket | None = None
        self._peer = ""

        adapter = HTTPAdapter()
        adapter.poolmanager.pool_classes_by_scheme = {
            "http": self._watched(HTTPConnectionPool),
            "https": self._watched(HTTPSConnectionPool),
        }
        self.session = _Session()
        # A proxy would hide the address reached, and .netrc would lend passwords to any link.
        self.session.trust_env = False
        self.session.verify = ca_file or True
        self.session.mount("http://", adapter)
        self.session.mount("https://", adapter)

    def get(self, url: str, headers: Mapping[str, str]) -> Answer:
        timeouts = (min(self._timeout, CONNECT_TIMEOUT), self._timeout)
        try:
            with (
                self._deadline(),
                self.session.get(url, headers=headers, timeout=timeouts, stream=True) as response,
            ):
                content = self._body(response)
        except requests.exceptions.SSLError as error:
            raise RunFailed(f"TLS failed: {_root_cause(error)}") from None
        except ValueError as error:
            raise RunFailed(f"not a valid request: {error}") from None
        except requests.RequestException as error:
            raise Unreachable(f"the request failed: {_root_cause(error)}") from None
        status, reason = response.status_code, response.reason or ""
        is_public, sets_cookies = self._is_public(self._peer), "Set-Cookie" in response.headers
        return Answer(url, status, reason, response.headers, content, is_public, sets_cookies)

    def _body(self, response: requests.Response) -> bytes:
        too_large = RunFailed(
            f"the page is larger than {self._max_bytes:,} bytes (loader.maxBytes)"
        )
        if (response.raw.length_remaining or 0) > self._max_bytes:
            raise too_large
        content = bytearray()
        for chunk in response.iter_content(2**16):
            content += chunk
            if len(content) > self._max_bytes:
                raise too_large
        return bytes(content)

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """Cuts the connection when time is up or the run stops, however slowly bytes trickle in."""
        finished, cut = Event(), Event()
        deadline = time.monotonic() + self._timeout

        def watch() -> None:
            while not finished.wait(0.05):
                if self._socket and (self._stop.is_set() or time.monotonic() > deadline):
                    cut.set()
                    with suppress(OSError):
                        self._socket.shutdown(socket.SHUT_RDWR)

        self._socket = None
        watcher = Thread(target=watch, name="http-deadline", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            if self._stop.is_set():
                raise Stopped
            if cut.is_set():
                raise Unreachable(f"timed out after {self._timeout:g} s (webClient.timeout)")

    def _vet(self, address: str) -> None:
        if self._public_only and not self._is_public(address):
            raise RunFailed(
                f"refused: a public site cannot lead to the private address {address} "
                "(if the URL is from SqlSeeder, that needs `reach: private`)"
            )

    def _watched(self, pool: type[HTTPConnectionPool]) -> type[HTTPConnectionPool]:
        transport = self
        plain: Any = pool.ConnectionCls

        class Connection(plain):  # type: ignore[misc]
            def _new_conn(self) -> socket.socket:
                if transport._public_only:
                    for *_, address in socket.getaddrinfo(self.host, self.port):
                        transport._vet(str(address[0]))
                # DNS may answer differently the second time, so the peer itself has the last word.
                connected: socket.socket = super()._new_conn()
                try:
                    transport._vet(connected.getpeername()[0])
                except RunFailed:
                    connected.close()
                    raise
                return connected

            def getresponse(self) -> Any:
                transport._socket, transport._peer = self.sock, self.sock.getpeername()[0]
                return super().getresponse()

        return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


def _root_cause(error: BaseException) -> str:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return str(getattr(error, "strerror", None) or error)
