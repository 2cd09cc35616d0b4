"""A polite HTTP client for one run: robots.txt, delays, retries, redirects and cookies."""

import re
import socket
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from threading import Event
from time import monotonic
from urllib.parse import urljoin, urlsplit

import requests
from protego import Protego
from requests.cookies import RequestsCookieJar
from requests.utils import parse_header_links
from w3lib.url import safe_url_string

from pipelines.definitions.settings import Settings
from pipelines.errors import Refused, RunFailed, Stopped
from pipelines.fetch.urls import is_web, is_within, origin
from pipelines.fetch.variables import Variables
from pipelines.http.retry import RetryPolicy, retry_after
from pipelines.http.transport import Session, is_public
from pipelines.records import Page, Reach

MAX_REDIRECTS = 10
MAX_WAIT = 300
FIRST_PAUSE = 1.0
CONNECT_TIMEOUT = 10.0
MAX_ROBOTS_BYTES = 500 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_HARMLESS_HEADERS = ("accept", "accept-language", "user-agent")
_ROBOTS_AGENT = re.compile(r"^[ \t]*user[ -]?agent[ \t]*:[ \t]*(([\w-]+)[^#\r\n]*)", re.I | re.M)


@dataclass(frozen=True, kw_only=True)
class WebHost:
    """The part of a run's Host that fetching needs."""

    stop: Event = field(default_factory=Event)
    is_public: Callable[[str], bool] = is_public
    progress: Callable[[float], None] = lambda seconds: None
    """Is told that the run has advanced, and for how many seconds it is now going to wait."""
    turns: Callable[[], AbstractContextManager[dict[str, float]]] = field(
        default_factory=lambda: cache(lambda: nullcontext({}))
    )
    """Lends the `monotonic` time of each site's latest request, to space out all jobs' requests."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to send.

    `headers` go only to `origins`, and the body only to the origin that is asked first.
    """

    method: str = "GET"
    body: bytes | None = None
    content_type: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    origins: frozenset[str] = frozenset()
    public_headers: Mapping[str, str] = field(default_factory=dict)
    is_paced: bool = True
    """False for the parts of a page, which a browser asks for all at once."""

    def is_for(self, url: str) -> bool:
        return is_within(url, self.origins)

    def headers_for(self, url: str) -> dict[str, str]:
        is_own = bool(self.headers) and self.is_for(url)
        headers = {
            k: v for k, v in self.headers.items() if is_own or k.lower() in _HARMLESS_HEADERS
        }
        content_type = {"Content-Type": self.content_type} if self.content_type else {}
        return {**content_type, **self.public_headers, **headers}

    def redirected(self, status: int, source: str, target: str) -> "Request":
        if status not in (307, 308):
            return replace(self, method="GET", body=None, content_type="")
        if self.body and not is_within(target, [origin(source)]):
            raise Refused(f"refused: a redirect would send the request's body to {origin(target)}")
        return self


PLAIN = Request()


@dataclass(frozen=True)
class Response:
    """An HTTP response, with its whole body and the URL that finally gave it."""

    url: str
    status: int
    reason: str
    headers: Mapping[str, str]
    content: bytes
    from_public: bool
    sets_cookies: bool
    redirects: int = 0

    def page(self, fetched_at: datetime, max_bytes: int) -> Page:
        reach = Reach.PUBLIC if self.from_public else Reach.PRIVATE
        links = parse_header_links(self.headers.get("Link", ""))
        next_link = next((k["url"] for k in links if "next" in k.get("rel", "").split()), "")
        content_type = self.headers.get("Content-Type", "")
        return Page(self.url, self.content, fetched_at, content_type, reach, max_bytes, next_link)


class _Transient(RunFailed):
    """A failure that is worth a retry."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class _NoRedirectSession(Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Hides redirects from requests, which would read their bodies without a limit."""


class Web:
    """The HTTP client of one run. It obeys robots.txt, spaces its requests and retries failures."""

    def __init__(self, settings: Settings, base: Path, host: WebHost, variables: Variables) -> None:
        self._variables = variables
        self._settings = settings
        self._host = host
        self._policy = RetryPolicy(settings.retries, FIRST_PAUSE, MAX_WAIT, _is_transient)
        self._robots: dict[tuple[str, bool], tuple[Protego, str] | RunFailed] = {}
        # By the URL's user, so that two accounts on one site do not share a session.
        self._cookies: dict[str | None, RequestsCookieJar] = defaultdict(RequestsCookieJar)
        self._cookie_pages: dict[str, tuple[str, bool] | None] = {}
        self._backed_off: dict[str, RunFailed] = {}
        # Two pools, so that a connection opened for the job's own URL never serves a public link.
        self._proxy = proxy = ""
        with suppress(KeyError):  # A run that lacks a secret fetches nothing.
            self._proxy = proxy = variables.fill_url(settings.proxy or "")
        self._sessions = {
            False: _NoRedirectSession(None, proxy),
            True: _NoRedirectSession(None if proxy else self._refuse_private, proxy),
        }
        for session in self._sessions.values():
            # The environment's proxy is not the job's, and .netrc would lend passwords to any link.
            session.trust_env = False
            session.verify = str(base / settings.ca_file) if settings.ca_file else True

    @property
    def jar(self) -> RequestsCookieJar:
        return self._cookies[None]

    def get(
        self,
        url: str,
        conditions: Mapping[str, str],
        *,
        public_only: bool,
        request: Request = PLAIN,
    ) -> Response:
        """Fetches a URL through its redirects.

        `from_public` is set if any site on the way was public.
        """
        obey_robots, site = self._settings.obey_robots, urlsplit(url).netloc
        if skipped := self._cookie_pages.get(site):
            self._cookie_pages[site] = None
            with suppress(RunFailed):
                self._follow(skipped[0], {}, skipped[1], obey_robots)
        return self._follow(url, conditions, public_only, obey_robots, request)

    def missed_cookies(self, url: str, *, public_only: bool) -> None:
        """Notes that a page which sets cookies came from the cache, where cookies are not kept.

        The first such page of a site is fetched after all, if the run has more to ask that site.
        """
        self._cookie_pages.setdefault(urlsplit(url).netloc, (url, public_only))

    def take_turn(self, url: str, delay: float | None = None) -> None:
        """Waits until it is polite to ask the site for more."""
        delay = self._settings.delay_ms / 1000 if delay is None else delay
        with self._host.turns() as turns:
            now, site = monotonic(), _site(url)
            turn = turns[site] = max(now, turns.get(site, now - delay) + delay)
        self._wait(turn - now)

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def _follow(
        self,
        url: str,
        conditions: Mapping[str, str],
        public_only: bool,
        obey_robots: bool,
        request: Request = PLAIN,
    ) -> Response:
        cookies, sets_cookies = self._cookies[urlsplit(url).username], False
        for redirects in range(MAX_REDIRECTS + 1):
            url = safe_url_string(url)
            self._variables.check_destination(url)
            headers = {
                "User-Agent": self._settings.user_agent,
                **request.headers_for(url),
                **conditions,
            }
            delay = self._settings.delay_ms / 1000
            if obey_robots:
                delay = max(delay, self._check_robots(url, public_only))
            session = self._sessions[public_only]
            session.cookies = cookies
            answer = self._get_with_retries(session, url, request, headers, delay)
            public_only = public_only or answer.from_public
            sets_cookies = sets_cookies or answer.sets_cookies
            if answer.status not in _REDIRECTS or "Location" not in answer.headers:
                return replace(
                    answer, from_public=public_only, sets_cookies=sets_cookies, redirects=redirects
                )
            # http.client reads headers as Latin-1, and this gives the server its own bytes back.
            location = answer.headers["Location"].encode("latin-1")
            source, url = url, urljoin(url, safe_url_string(location.decode(errors="replace")))
            if not is_web(url):
                raise Refused(f"refused: a redirect to {url}, which is not on the web")
            request = request.redirected(answer.status, source, url)
        raise RunFailed(f"more than {MAX_REDIRECTS} redirects")

    def _get_with_retries(
        self, session: Session, url: str, request: Request, headers: Mapping[str, str], delay: float
    ) -> Response:
        site = _site(url)

        def attempt() -> Response:
            if request.is_paced:
                self.take_turn(url, delay)
            self._host.progress(self._settings.timeout_ms / 1000)
            return self._get_once(session, url, request, headers)

        if site not in self._backed_off:
            try:
                return self._policy.run(attempt, lambda seconds, _: self._wait(seconds))
            except _Transient as error:
                if not error.retry_after:
                    raise
                wish = f"{site} asks to be left alone for {error.retry_after:,.0f} s"
                self._backed_off[site] = RunFailed(f"{error}: {wish}")
        raise self._backed_off[site]

    def _wait(self, seconds: float) -> None:
        self._host.progress(seconds)
        if self._host.stop.wait(seconds):
            raise Stopped

    def _get_once(
        self, session: Session, url: str, request: Request, headers: Mapping[str, str]
    ) -> Response:
        timeout = self._settings.timeout_ms / 1000
        timeouts = min(timeout, CONNECT_TIMEOUT), timeout
        # A proxy hides the address that is reached, so the name is looked up here too.
        addresses = _addresses(url) if self._proxy else []
        for address in addresses if session is self._sessions[True] else ():
            self._refuse_private(address)
        try:
            with (
                session.deadline(timeout, self._host.stop),
                session.request(
                    request.method,
                    url,
                    data=request.body,
                    headers=headers,
                    timeout=timeouts,
                    stream=True,
                ) as response,
            ):
                content = _body(response, self._settings.max_bytes)
        except TimeoutError:
            raise _Transient(f"timed out after {timeout:g} s (webClient.timeout)") from None
        except requests.exceptions.SSLError as error:
            raise RunFailed(f"TLS failed: {_root_cause(error)}") from None
        except ValueError as error:
            raise RunFailed(f"not a valid request: {error}") from None
        except requests.RequestException as error:
            raise _Transient(f"the request failed: {_root_cause(error)}") from None
        status, reason, received = response.status_code, response.reason or "", response.headers
        if status in _TRANSIENT_STATUSES:
            raise _Transient(f"HTTP {status} {reason}".strip(), retry_after(received))
        from_public = all(map(self._host.is_public, addresses if self._proxy else [session.peer]))
        return Response(
            url, status, reason, received, content, from_public, "Set-Cookie" in received
        )

    def _refuse_private(self, address: str) -> None:
        if not self._host.is_public(address):
            raise Refused(
                f"refused: a public site cannot lead to the private address {address} "
                "(if the URL is from SqlSeeder, that needs `reach: private`)"
            )

    def _check_robots(self, url: str, public_only: bool) -> float:
        """Refuses a forbidden URL, and gives the delay that the site asks for."""
        key = urljoin(url, "/robots.txt"), public_only
        if key not in self._robots:
            try:
                self._robots[key] = self._fetch_robots(*key)
            except RunFailed as error:
                kind = Refused if isinstance(error, Refused) else RunFailed
                self._robots[key] = kind(f"{error}, at {key[0]}")
        robots = self._robots[key]
        if isinstance(robots, RunFailed):
            raise robots
        rules, agent = robots
        if not rules.can_fetch(url, agent):
            raise Refused("the site's robots.txt forbids this page")
        delay = rules.crawl_delay(agent) or 0.0
        if delay > MAX_WAIT:
            raise RunFailed(f"the site's robots.txt asks for over {MAX_WAIT} s between pages")
        return delay

    def _fetch_robots(self, url: str, public_only: bool) -> tuple[Protego, str]:
        """The rules, and the name that they have for us.

        As RFC 9309 has it, a missing file allows all and a failing server nothing.
        """
        answer = self._follow(url, {}, public_only, obey_robots=False)
        if answer.status >= 500:
            raise RunFailed(f"HTTP {answer.status} {answer.reason}")
        content = answer.content[:MAX_ROBOTS_BYTES] if answer.status == 200 else b""
        text = "\n".join(content.decode("utf-8-sig", errors="replace").splitlines())
        # Protego would take any start of our name, such as `sp`, to mean us.
        ours = re.findall(r"[\w-]+", self._settings.user_agent.lower())
        names = [name for name, product in _ROBOTS_AGENT.findall(text) if product.lower() in ours]
        return Protego.parse(text), max(names, key=len, default="*").replace("*", "") or "*"


def _site(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def _addresses(url: str) -> list[str]:
    """The addresses of a URL's host. There are none if only a proxy can look it up."""
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(urlsplit(url).hostname, None)]
    except (OSError, UnicodeError):
        return []


def _is_transient(error: Exception) -> bool:
    return isinstance(error, _Transient) and error.retry_after <= MAX_WAIT


def _body(response: requests.Response, max_bytes: int) -> bytes:
    too_large = RunFailed(f"the page is larger than {max_bytes:,} bytes (loader.maxBytes)")
    if (response.raw.length_remaining or 0) > max_bytes:
        raise too_large
    content = bytearray()
    for chunk in response.iter_content(2**16):
        content += chunk
        if len(content) > max_bytes:
            raise too_large
    return bytes(content)


def _root_cause(error: BaseException) -> str:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return str(getattr(error, "strerror", None) or error)
