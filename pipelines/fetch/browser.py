"""Runs a page's scripts in Chromium, which has no network of its own.

Each request that the page makes is handed to the caller, who fetches it by the run's rules.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.cookiejar import CookieJar
from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal

from requests.cookies import create_cookie

from pipelines.definitions.settings import Settings
from pipelines.errors import RunFailed
from pipelines.fetch import in_page
from pipelines.fetch.urls import origin
from pipelines.fetch.web import Request, Response

if TYPE_CHECKING:
    from playwright.sync_api import Route

QUIET_SECONDS = 0.5  # A page that neither changes nor asks for anything for so long is done.
RESTLESS_SECONDS = 10  # A page with a ticker or a carousel never is.
_POLL_MS = 50
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = (
    # Newer versions take `~NOTFOUND` for a name, and probe their route to Google's DNS for it.
    "--host-resolver-rules=MAP * ^NOTFOUND, MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    # These three services ignore the switches above, so they get an address that names no host.
    *("--component-updater=url-source=data:,", "--autofill-server-url=data:,"),
    '--gaia-config-contents={"urls": {"list_accounts_url": {"url": "data:,"}}}',
)
_WANTED = ("document", "script", "stylesheet", "xhr", "fetch")
_OUR_REQUEST_HEADERS = ("accept-encoding", "content-length", "content-type", "cookie", "host")
_OUR_ANSWER_HEADERS = ("content-encoding", "content-length", "set-cookie", "transfer-encoding")
_IS_USABLE = ":scope:not(:disabled):not([aria-disabled=true])"
_STEPS_TIMED = 3

Fetch = Callable[[str, Request, str], Response | None]
"""Takes a URL, a request and its kind, such as `script`. None leaves it unanswered."""


def missing_browser() -> str | None:
    """A message that says what to install, or None if a browser can be started."""
    if find_spec("playwright") is None:
        return "a browser needs Playwright: pip install 'spejl[browser]'"
    if not any(map(shutil.which, _PROGRAMS)):
        return "a browser needs `chromium` on PATH, as from `apt install chromium`"
    return None


class Browser:
    """One Chromium for a run. Its cookies are kept the same as those of the run's HTTP client."""

    def __init__(self, settings: Settings, jar: CookieJar, closing: ExitStack) -> None:
        if problem := missing_browser():
            raise RunFailed(problem)
        from playwright.sync_api import sync_playwright

        self.timeout = settings.timeout_ms / 1000
        self._jar = jar
        self._shared: dict[tuple[str, str, str], str] = {}
        with _as_run_failure("the browser did not start"):
            browser = closing.enter_context(sync_playwright()).chromium.launch(
                executable_path=next(filter(None, map(shutil.which, _PROGRAMS))),
                args=_FLAGS,
                # Chromium refuses to start as root with its sandbox.
                chromium_sandbox=os.geteuid() != 0,
                env={k: v for k, v in os.environ.items() if not k.startswith("SPEJL_")},
            )
            closing.callback(_close, browser)
            self._context = browser.new_context(
                user_agent=settings.user_agent,
                locale=settings.locale.replace("_", "-"),
                service_workers="block",
                accept_downloads=False,
                bypass_csp=True,
            )
            self._context.add_init_script(in_page.OPEN_ALL_SHADOW_ROOTS)

    @contextmanager
    def open(self, url: str, fetch: Fetch, check_stop: Callable[[], None]) -> Iterator["Tab"]:
        with _as_run_failure("the browser failed"):
            self.give_cookies()
            tab = Tab(self, self._context.new_page(), fetch, check_stop)
            try:
                tab.load(url)
                yield tab
                self.take_cookies()
            except Exception as error:
                raise tab.failure or error from None
            finally:
                for page in self._context.pages:
                    _close(page)

    def take_cookies(self) -> None:
        """Copies the cookies that scripts have set to the HTTP client."""
        for cookie in self._context.cookies():
            key = cookie["name"], cookie["domain"], cookie["path"]
            if self._shared.get(key) != cookie["value"]:
                self._shared[key] = value = cookie["value"]
                domain = key[1] if "." in key[1] else f"{key[1]}.local"  # As the jar names it.
                made = create_cookie(
                    key[0], value, domain=domain, path=key[2], secure=cookie["secure"]
                )  # type: ignore[no-untyped-call]
                self._jar.set_cookie(made)

    def give_cookies(self) -> None:
        """Copies the HTTP client's cookies to the browser."""
        for cookie in list(self._jar):
            domain = "localhost" if cookie.domain == "localhost.local" else cookie.domain
            key, value = (cookie.name, domain, cookie.path), cookie.value or ""
            if self._shared.get(key) != value:
                self._shared[key] = value
                given: Any = dict(zip(("name", "domain", "path"), key, strict=True))
                is_private = any(map(cookie.has_nonstandard_attr, ("HttpOnly", "httponly")))
                given |= {"value": value, "secure": cookie.secure, "httpOnly": is_private}
                with suppress(RunFailed), _as_run_failure("a cookie that Chromium does not take"):
                    self._context.add_cookies([given])


class Tab:
    """One open page. Each wait may last for the browser's `timeout`."""

    def __init__(
        self, browser: Browser, page: Any, fetch: Fetch, check_stop: Callable[[], None]
    ) -> None:
        self.failure: BaseException | None = None
        self._browser, self._page, self._fetch, self._check_stop = browser, page, fetch, check_stop
        self._redirected: dict[str, Response] = {}
        self._requests = 0
        self._step_lags: list[float] = []
        page.set_default_timeout(browser.timeout * 1000)
        page.route("**/*", self._serve)

    @property
    def url(self) -> str:
        return str(self._page.url)

    def load(self, url: str) -> None:
        self._page.goto(url, wait_until="domcontentloaded")
        self._evaluate(in_page.LOAD_FRAMES)
        self.settle()

    def content(self, max_bytes: int) -> bytes:
        """The page's HTML, with that of its frames and shadow roots."""
        doctype = self._evaluate("document.doctype ? '<!DOCTYPE html>' : ''")
        content = (doctype + self._html(self._page.main_frame, max_bytes)).encode(errors="replace")
        if len(content) > max_bytes:
            raise RunFailed(f"the page is larger than {max_bytes:,} bytes (loader.maxBytes)")
        return bytes(content)

    def partly_drawn_lists(self) -> list[str]:
        """The text and HTML of each tall element that is empty for most of its height."""
        return [text for texts in self._in_frames(in_page.PARTLY_DRAWN_LISTS) for text in texts]

    def size(self) -> int:
        return sum(self._in_frames(f"{in_page.ELEMENTS}.length"))

    def wait_for(self, selectors: list[str], seconds: float) -> bool:
        """Waits for any of the selectors, and returns whether one appeared in time."""
        from playwright.sync_api import TimeoutError as TimedOut

        deadline = monotonic() + seconds
        while monotonic() < deadline:
            for target in (target for each in selectors for target in self._find(each)):
                with suppress(TimedOut):
                    target.first.wait_for(state="attached", timeout=5 * _POLL_MS)
                    return True
            self._pause()
        return False

    def click(self, selector: str) -> bool:
        """Clicks the first usable match, and returns False if there is none."""
        for target in self._find(selector):
            if (usable := target.filter(visible=True).locator(_IS_USABLE)).count():
                usable.first.dispatch_event("click")
                self.settle()
                return True
        return False

    def scroll(self, to: Literal["top", "end", "back", "step"]) -> bool:
        """Scrolls all that can be scrolled, and returns whether anything moved.

        A step is most of a screen. Steps are many, so once a few have shown how soon the page
        answers one, it need be quiet for only twice that long.
        """
        before, moved = self._state(), any(self._in_frames(in_page.SCROLL % to))
        is_quick = to == "step" and len(self._step_lags) >= _STEPS_TIMED
        quiet = min(2 * max(self._step_lags), QUIET_SECONDS) if is_quick else None
        lag = self.settle(quiet)
        if to == "step" and self._state() != before:
            self._step_lags.append(lag)
        elif is_quick:
            self.settle()
        return moved

    def settle(self, quiet: float | None = None) -> float:
        """Waits until the page has stopped changing and making requests. Gives when it stopped."""
        started = changed = monotonic()
        before = None
        while monotonic() - changed < (quiet or QUIET_SECONDS):
            self._pause()
            if (state := self._state()) != before:
                before, changed = state, monotonic()
            if monotonic() - started > RESTLESS_SECONDS and state[1][0] == "complete":
                break
            if monotonic() - started > max(self._browser.timeout, RESTLESS_SECONDS):
                raise RunFailed("the page did not finish loading (webClient.timeout)")
        return changed - started

    def _state(self) -> list[Any]:
        return [self._requests, *self._in_frames(in_page.STATE)]

    def _frames(self) -> list[Any]:
        """The page's own frame, and then those in it that have loaded."""
        main = self._page.main_frame
        others = (frame for frame in self._page.frames if frame != main)
        return [main, *(frame for frame in others if frame.url.startswith(("http", "about:")))]

    def _html(self, frame: Any, max_bytes: int) -> str:
        for child in (child for child in self._frames() if child.parent_frame == frame):
            with _unless_detached(child):
                html = self._html(child, max_bytes)
                child.frame_element().evaluate(
                    "(element, html) => { element.spejlHtml = html }", html
                )
        return str(self._evaluate(f"{in_page.HTML}.slice(0, {max_bytes + 1})", frame))

    def _find(self, selector: str) -> list[Any]:
        """A locator for each frame."""
        written = f"xpath={selector}" if selector.startswith(("/", "(")) else selector
        return [frame.locator(written) for frame in self._frames()]

    def _in_frames(self, expression: str) -> list[Any]:
        values = []
        for frame in self._frames():
            with _unless_detached(frame):
                values.append(self._evaluate(expression, frame))
        return values

    def _pause(self) -> None:
        """Waits a moment inside Playwright, which serves requests only while it is being called."""
        self._page.wait_for_timeout(_POLL_MS)
        self._check_stop()
        if self.failure:
            raise self.failure

    def _evaluate(self, expression: str, frame: Any = None) -> Any:
        """Unlike Playwright's `evaluate`, this gives up on a page whose script never ends."""
        function = f"() => JSON.stringify({{value: {expression}}})"
        answer = (frame or self._page).wait_for_function(function, polling=_POLL_MS).json_value()
        return json.loads(answer).get("value")

    def _serve(self, route: "Route") -> None:
        with suppress(RunFailed), _as_run_failure("the page has gone"):
            reply = None
            if route.request.resource_type in _WANTED and not self.failure:
                reply = self._reply(route.request)
                self._requests += 1
            if reply:
                route.fulfill(**reply)
            else:
                route.abort()

    def _reply(self, asked: Any) -> dict[str, Any] | None:
        headers = {k: v for k, v in asked.headers.items() if k not in _OUR_REQUEST_HEADERS}
        request = Request(
            method=asked.method,
            body=asked.post_data_buffer,
            content_type=asked.headers.get("content-type", ""),
            headers=headers,
            origins=frozenset([origin(asked.url)]),
        )
        is_page = asked.is_navigation_request()
        kind = "frame" if is_page and asked.frame != self._page.main_frame else asked.resource_type
        self._browser.take_cookies()
        try:
            answer = self._redirected.pop(asked.url, None) or self._fetch(asked.url, request, kind)
        except BaseException as error:  # It cannot pass through Playwright, so it waits for us.
            self.failure = error
            return None
        if answer is None:
            return None
        if answer.sets_cookies:
            self._browser.give_cookies()
        if is_page and answer.url != asked.url and answer.redirects:
            # Chromium would follow a real redirect by itself, without asking us.
            self._redirected[answer.url] = answer
            target = json.dumps(answer.url).replace("<", "\\u003c")
            return {
                "content_type": "text/html",
                "body": f"<script>location.replace({target})</script>",
            }
        kept = {k: v for k, v in answer.headers.items() if k.lower() not in _OUR_ANSWER_HEADERS}
        return {"status": answer.status, "headers": kept, "body": answer.content}


@contextmanager
def _as_run_failure(what: str) -> Iterator[None]:
    from playwright.sync_api import Error

    try:
        yield
    except Error as error:
        cause = error.message.partition("\n")[0].split(": ", 1)[-1]
        if "Timeout" in cause:
            cause = "the page did not answer in time (webClient.timeout)"
        elif "sandbox" in error.message.lower() and os.geteuid() != 0:
            cause = "Chromium cannot set up its sandbox; under systemd, install spejl-browser.conf"
        raise RunFailed(f"{what}: {cause}") from None


@contextmanager
def _unless_detached(frame: Any) -> Iterator[None]:
    """Passes over a failure in a frame that its page has removed meanwhile, as it may an advert."""
    try:
        yield
    except Exception:
        if not frame.is_detached():
            raise


def _close(closable: Any) -> None:
    with suppress(RunFailed), _as_run_failure("it has gone already"):
        closable.close()
