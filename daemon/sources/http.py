"""GET with time-outs and bounded retries. No message quotes a query string or a password."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from typing import TypeVar
from urllib.parse import urlsplit, urlunsplit

import requests
import urllib3

from daemon.common.config import SourceSettings
from daemon.common.logs import log
from daemon.sources.base import SourceError
from daemon.sources.progress import DOWNLOADING, SIZED
from pipelines import errors
from pipelines.http.retry import RetryPolicy, retry_after
from pipelines.http.transport import Session
from store.errors import Stopped

Result = TypeVar("Result")
Chunks = Iterator[bytes]

CHUNK_BYTES = 1 << 18
ERROR_BYTES = 1 << 14
FIRST_PAUSE = 0.5  # seconds, doubled for each retry
LONGEST_PAUSE = 60
SLOWEST_BYTES_PER_SECOND = 1000


class HttpError(SourceError):
    """The server answered with another status than 200."""

    def __init__(self, where: str, status: int, retry_after: float = 0, body: bytes = b"") -> None:
        super().__init__(where, status, retry_after)
        self.status = status
        self.retry_after = retry_after
        self.body = body
        """Its beginning, which may quote the request and so the key."""
        self.detail = ""

    def __str__(self) -> str:
        phrase = HTTPStatus(self.status).phrase if self.status in list(HTTPStatus) else ""
        return f"{self.args[0]} answered {self.status} {phrase}".rstrip() + self.detail


class NetworkError(SourceError):
    """The request got no whole answer. It is worth trying again."""


class Http:
    """A client for one source's URL, with that source's time-out and retries.

    `report` is told a reply's size, if it states one, and then how many bytes have come.
    """

    def __init__(
        self,
        settings: SourceSettings,
        stop: threading.Event,
        report: Callable[[str, int], None] = lambda *_: None,
    ) -> None:
        self._report = report
        self._base = urlsplit(settings.url)
        self._timeout = settings.timeout.total_seconds()
        self._policy = RetryPolicy(settings.retries, FIRST_PAUSE, LONGEST_PAUSE, _is_transient)
        self._stop = stop
        self.clock_lead = timedelta()
        """How far our clock was ahead of the server's, at its last reply."""

    def get(
        self,
        path: str,
        parameters: Mapping[str, str | int],
        read: Callable[[Chunks], Result],
        about: str = "",
    ) -> Result:
        """Hand the body to `read`, which starts afresh on each retry."""
        url = self._base._replace(path=f"{self._base.path.rstrip('/')}/{path}")
        where = f"{url.netloc.rpartition('@')[2]}{url.path}" + (f" ({about})" if about else "")
        attempt = partial(self._attempt, urlunsplit(url), parameters, read, where)
        return self._policy.run(attempt, self._pause)

    def _pause(self, seconds: float, error: Exception) -> None:
        log.warning("%s; trying again in %g s", error, seconds)
        if self._stop.wait(seconds):
            raise Stopped

    def _attempt(
        self,
        url: str,
        parameters: Mapping[str, str | int],
        read: Callable[[Chunks], Result],
        where: str,
    ) -> Result:
        headers = {"User-Agent": f"spejl/{version('spejl')}", "Accept-Encoding": "gzip"}
        try:
            with Session() as session, ExitStack() as opened:
                # A socket's time-out would miss headers that trickle in.
                with session.deadline(self._timeout, self._stop):
                    response = opened.enter_context(
                        session.get(
                            url,
                            params=parameters,
                            headers=headers,
                            timeout=self._timeout,
                            stream=True,
                        )
                    )
                with suppress(ValueError, TypeError):
                    theirs = parsedate_to_datetime(response.headers.get("Date", ""))
                    self.clock_lead = datetime.now(UTC) - theirs
                if response.status_code != HTTPStatus.OK:
                    delay = retry_after(response.headers)
                    raise HttpError(
                        where, response.status_code, delay, self._start(response, where)
                    )
                return read(self._chunks(response, where))
        except errors.Stopped:
            raise Stopped from None
        except (requests.RequestException, urllib3.exceptions.HTTPError, TimeoutError) as error:
            cause = self._cause(error)
        except MalformedReply as error:
            raise SourceError(f"{where}: {error}") from None
        # Raised out here, so that the error which holds the URL is not chained to it.
        raise NetworkError(f"{where}: {cause}")

    def _start(self, response: requests.Response, where: str) -> bytes:
        body = b""
        with suppress(urllib3.exceptions.HTTPError, NetworkError):
            for chunk in self._chunks(response, where):
                if len(body := body + chunk) > ERROR_BYTES:
                    break
        return body

    def _chunks(self, response: requests.Response, where: str) -> Chunks:
        """The body in chunks. Its rate is checked, as a time-out misses a trickling server."""
        waited = received = 0.0
        if size := response.raw.length_remaining:
            self._report(SIZED, size)
        while True:
            if self._stop.is_set():
                raise Stopped
            started = time.monotonic()
            if not (chunk := response.raw.read1(CHUNK_BYTES, decode_content=True)):
                return
            waited += time.monotonic() - started
            received += len(chunk)
            self._report(DOWNLOADING, response.raw.tell())
            if waited >= self._timeout:
                if received < waited * SLOWEST_BYTES_PER_SECOND:
                    raise NetworkError(f"{where}: the reply is too slow, under 1 kB a second")
                waited = received = 0
            yield chunk

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError | requests.Timeout | urllib3.exceptions.TimeoutError):
            return f"timed out after {self._timeout:g} s"
        if isinstance(error, urllib3.exceptions.ProtocolError):
            return "the connection dropped in the middle of the reply"
        while error.__context__:
            error = error.__context__
        return getattr(error, "strerror", None) or f"the request failed ({type(error).__name__})"


def _is_transient(error: Exception) -> bool:
    is_busy = isinstance(error, HttpError) and (error.status >= 500 or error.status == 429)
    return is_busy or isinstance(error, NetworkError)


class MalformedReply(SourceError):
    """A body is not what was expected. `Http` adds where it came from."""
