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
from typing import TYPE_CHECKING, Any

from requests.cookies import create_cookie

from pipelines.definitions.settings import Settings
from pipelines.errors import RunFailed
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
_SIZE = "document.getElementsByTagName('*').length"
_STATE = f"[document.readyState, {_SIZE}, document.documentElement?.textContent.length]"
_SCROLL = """[...document.querySelectorAll('*')].forEach(element => {
    if (element.scrollHeight > element.clientHeight) element.scrollTop = element.scrollHeight
})"""
_OPEN_ALL_SHADOW_ROOTS = """{
    const attach = Element.prototype.attachShadow
    Element.prototype.attachShadow = function (options) {
        return attach.call(this, {...options, mode: 'open'})
    }
}"""
_WITH_SHADOW_ROOTS = """(() => {
    const within = root => [...root.querySelectorAll('*')]
        .flatMap(({shadowRoot}) => shadowRoot ? [shadowRoot, ...within(shadowRoot)] : [])
    const shadowRoots = within(document)
    return shadowRoots.length && document.documentElement.getHTML?.({shadowRoots}) || ''
})()"""
# A script makes a virtual list as tall as all its rows, but it holds only those near the window.
_PARTLY_DRAWN_LISTS = """[...document.querySelectorAll('body *')].flatMap(list => {
    if (list.scrollHeight < 2 * innerHeight) return []
    const isSpacer = ({style}) => ['height', 'minHeight', 'paddingBottom', 'marginBottom']
        .some(size => style?.[size].endsWith('px') && parseFloat(style[size]) > innerHeight)
    if (![list, ...list.querySelectorAll('[style]')].some(isSpacer)) return []
    const texts = document.createTreeWalker(list, NodeFilter.SHOW_TEXT), boxes = []
    while (texts.nextNode()) {
        if (texts.currentNode.data.trim()) {
            const range = document.createRange()
            range.selectNode(texts.currentNode)
            boxes.push(...range.getClientRects())
        }
    }
    const top = boxes.reduce((y, box) => Math.min(y, box.top), Infinity)
    const drawn = boxes.reduce((y, box) => Math.max(y, box.bottom), -Infinity) - top
    const empty = list.scrollHeight - drawn
    const hasPictures = [...list.querySelectorAll('img, video, iframe, canvas')]
        .some(picture => picture.getBoundingClientRect().bottom > top + drawn + innerHeight)
    if (boxes.length < 5 || empty < Math.max(drawn, 2 * innerHeight) || hasPictures) return []
    return [list.textContent.replace(/\\s+/g, ' ') + list.innerHTML]
})"""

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
            self._context.add_init_script(_OPEN_ALL_SHADOW_ROOTS)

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
        page.set_default_timeout(browser.timeout * 1000)
        page.route("**/*", self._serve)

    @property
    def url(self) -> str:
        return str(self._page.url)

    def load(self, url: str) -> None:
        self._page.goto(url, wait_until="domcontentloaded")
        self.settle()

    def content(self, max_bytes: int) -> bytes:
        html = "(document.doctype ? '<!DOCTYPE html>' : '') + document.documentElement.outerHTML"
        content = str(self._evaluate(f"({html}).slice(0, {max_bytes + 1})")).encode(
            errors="replace"
        )
        if len(content) > max_bytes:
            raise RunFailed(f"the page is larger than {max_bytes:,} bytes (loader.maxBytes)")
        return content

    def with_shadow_roots(self, max_bytes: int) -> str:
        """The page's HTML with each shadow root as a `template`, or nothing if it has none."""
        return str(self._evaluate(f"{_WITH_SHADOW_ROOTS}.slice(0, {max_bytes})"))

    def partly_drawn_lists(self) -> list[str]:
        """The text and HTML of each tall element that is empty for most of its height."""
        return list(self._evaluate(_PARTLY_DRAWN_LISTS))

    def frame_urls(self) -> list[str]:
        return [f.url for f in self._page.main_frame.child_frames if f.url.startswith("http")]

    def size(self) -> int:
        return int(self._evaluate(_SIZE))

    def wait_for(self, selectors: list[str], seconds: float) -> bool:
        """Waits for any of the selectors, and returns whether one appeared in time."""
        from playwright.sync_api import TimeoutError as TimedOut

        deadline, targets = monotonic() + seconds, [self._find(each) for each in selectors]
        while monotonic() < deadline:
            for target in targets:
                with suppress(TimedOut):
                    target.first.wait_for(state="attached", timeout=5 * _POLL_MS)
                    return True
            self._pause()
        return False

    def click(self, selector: str) -> bool:
        """Clicks the first usable match, and returns False if there is none."""
        usable = self._page.locator(":not(:disabled):not([aria-disabled=true])")
        target = self._find(selector).filter(visible=True).and_(usable)
        if not target.count():
            return False
        target.first.dispatch_event("click")
        self.settle()
        return True

    def scroll(self) -> bool:
        self._evaluate(_SCROLL)
        self.settle()
        return True

    def settle(self) -> None:
        """Waits until the page has stopped changing and making requests."""
        started = changed = monotonic()
        before = None
        while monotonic() - changed < QUIET_SECONDS:
            self._pause()
            state = self._evaluate(_STATE), self._requests
            if state != before:
                before, changed = state, monotonic()
            if monotonic() - started > RESTLESS_SECONDS and state[0][0] == "complete":
                break
            if monotonic() - started > max(self._browser.timeout, RESTLESS_SECONDS):
                raise RunFailed("the page did not finish loading (webClient.timeout)")

    def _find(self, selector: str) -> Any:
        is_xpath = selector.startswith(("/", "("))
        return self._page.locator(f"xpath={selector}" if is_xpath else selector)

    def _pause(self) -> None:
        """Waits a moment inside Playwright, which serves requests only while it is being called."""
        self._page.wait_for_timeout(_POLL_MS)
        self._check_stop()
        if self.failure:
            raise self.failure

    def _evaluate(self, expression: str) -> Any:
        """Unlike Playwright's `evaluate`, this gives up on a page whose script never ends."""
        function = f"() => JSON.stringify({{value: {expression}}})"
        answer = self._page.wait_for_function(function, polling=_POLL_MS).json_value()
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
            cause = "Chromium cannot set up its sandbox; see `Under systemd` in the manual"
        raise RunFailed(f"{what}: {cause}") from None


def _close(closable: Any) -> None:
    with suppress(RunFailed), _as_run_failure("it has gone already"):
        closable.close()
