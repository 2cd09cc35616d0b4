"""A polite HTTP client for one run: robots.txt, delays, retries and redirects."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from protego import Protego
from requests.cookies import RequestsCookieJar
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry
from w3lib.url import safe_url_string

from pipelines.definitions.settings import Settings
from pipelines.errors import RunFailed
from pipelines.fetch.throttle import pause, wait_for_turn
from pipelines.fetch.transport import Answer, Transport, Unreachable
from pipelines.fetch.urls import is_web
from pipelines.host import Host

MAX_REDIRECTS = 10
MAX_WAIT = 300
FIRST_BACKOFF = 1.0
MAX_ROBOTS_BYTES = 500 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING_FAILURES = (408, 429, 500, 502, 503, 504)
_ROBOTS_AGENT = re.compile(r"^[ \t]*user[ -]?agent[ \t]*:[ \t]*(([\w-]+)[^#\r\n]*)", re.I | re.M)


class Web:
    def __init__(self, settings: Settings, base: Path, host: Host) -> None:
        self._settings = settings
        self._stop = host.stop
        self._robots: dict[tuple[str, bool], tuple[Protego, str] | RunFailed] = {}
        # By the URL's user, so that two accounts on one site do not share a session.
        self._cookies: dict[str | None, RequestsCookieJar] = defaultdict(RequestsCookieJar)
        self._cookie_pages: dict[str, tuple[str, bool] | None] = {}
        self._resting: dict[str, RunFailed] = {}
        # Two pools, so that a connection opened for the job's own URL never serves a public link.
        self._transports = {
            public_only: Transport(
                public_only=public_only,
                is_public=host.is_public,
                timeout=settings.timeout_ms / 1000,
                max_bytes=settings.max_bytes,
                ca_file=settings.ca_file and str(base / settings.ca_file),
                stop=host.stop,
            )
            for public_only in (False, True)
        }

    def get(self, url: str, conditions: Mapping[str, str], *, public_only: bool) -> Answer:
        """The final answer. `from_public` is set if any site on the way to it was public."""
        obey_robots, site = self._settings.obey_robots, urlsplit(url).netloc
        if skipped := self._cookie_pages.get(site):
            self._cookie_pages[site] = None
            with suppress(RunFailed):
                self._follow(skipped[0], {}, skipped[1], obey_robots)
        return self._follow(url, conditions, public_only, obey_robots)

    def missed_cookies(self, url: str, *, public_only: bool) -> None:
        """A page that sets cookies came from the cache, where cookies are not kept.

        The first such page of a site is fetched after all, if the run has more to ask that site.
        """
        self._cookie_pages.setdefault(urlsplit(url).netloc, (url, public_only))

    def close(self) -> None:
        for transport in self._transports.values():
            transport.session.close()

    def _follow(
        self, url: str, conditions: Mapping[str, str], public_only: bool, obey_robots: bool
    ) -> Answer:
        headers = {"User-Agent": self._settings.user_agent, **conditions}
        cookies, sets_cookies = self._cookies[urlsplit(url).username], False
        for _ in range(MAX_REDIRECTS + 1):
            url = safe_url_string(url)
            delay = self._settings.delay_ms / 1000
            if obey_robots:
                delay = max(delay, self._ask_robots(url, public_only))
            transport = self._transports[public_only]
            transport.session.cookies = cookies
            answer = self._persist(transport, url, headers, delay)
            public_only = public_only or answer.from_public
            sets_cookies = sets_cookies or answer.sets_cookies
            if answer.status not in _REDIRECTS or "Location" not in answer.headers:
                return replace(answer, from_public=public_only, sets_cookies=sets_cookies)
            # http.client reads headers as Latin-1, and this gives the server its own bytes back.
            location = answer.headers["Location"].encode("latin-1")
            url = urljoin(url, safe_url_string(location.decode(errors="replace")))
            if not is_web(url):
                raise RunFailed(f"refused: a redirect to {url}, which is not on the web")
        raise RunFailed(f"more than {MAX_REDIRECTS} redirects")

    def _persist(
        self, transport: Transport, url: str, headers: Mapping[str, str], delay: float
    ) -> Answer:
        site = urlsplit(url).netloc.rpartition("@")[2].lower()
        if site in self._resting:
            raise self._resting[site]
        attempt = 0
        while True:
            wait_for_turn(site, delay, self._stop)
            wait = FIRST_BACKOFF * 2**attempt
            is_last = attempt == self._settings.retries
            try:
                answer = transport.get(url, headers)
            except Unreachable:
                if is_last:
                    raise
            else:
                if answer.status not in _PASSING_FAILURES:
                    return answer
                asked = _retry_after(answer)
                if asked is not None and (asked > MAX_WAIT or (is_last and asked)):
                    self._resting[site] = RunFailed(
                        f"HTTP {answer.status}: {site} asks to be left alone for {asked:,.0f} s"
                    )
                    raise self._resting[site]
                if is_last:
                    return answer
                wait = wait if asked is None else asked
            pause(wait, self._stop)
            attempt += 1

    def _ask_robots(self, url: str, public_only: bool) -> float:
        """Refuses a forbidden URL, and gives the delay that the site asks for."""
        key = urljoin(url, "/robots.txt"), public_only
        if key not in self._robots:
            try:
                self._robots[key] = self._fetch_robots(*key)
            except RunFailed as error:
                self._robots[key] = RunFailed(f"{error}, at {key[0]}")
        robots = self._robots[key]
        if isinstance(robots, RunFailed):
            raise robots
        rules, agent = robots
        if not rules.can_fetch(url, agent):
            raise RunFailed("the site's robots.txt forbids this page")
        delay = rules.crawl_delay(agent) or 0.0
        if delay > MAX_WAIT:
            raise RunFailed(f"the site's robots.txt asks for over {MAX_WAIT} s between pages")
        return delay

    def _fetch_robots(self, url: str, public_only: bool) -> tuple[Protego, str]:
        """The rules, and the name that they have for us.

        As RFC 9309 has it, a missing file allows all and a failing server nothing.
        """
        answer = self._follow(url, {}, public_only, obey_robots=False)
        if answer.status >= 500 or answer.status == 429:
            raise RunFailed(f"HTTP {answer.status} {answer.reason}")
        content = answer.content[:MAX_ROBOTS_BYTES] if answer.status == 200 else b""
        text = "\n".join(content.decode("utf-8-sig", errors="replace").splitlines())
        # Protego would take any start of our name, such as `sp`, to mean us.
        ours = re.findall(r"[\w-]+", self._settings.user_agent.lower())
        names = [name for name, product in _ROBOTS_AGENT.findall(text) if product.lower() in ours]
        return Protego.parse(text), max(names, key=len, default="*").replace("*", "") or "*"


def _retry_after(answer: Answer) -> float | None:
    try:
        return Retry().parse_retry_after(answer.headers["Retry-After"])
    except (KeyError, InvalidHeader):
        return None
