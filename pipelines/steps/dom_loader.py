"""Loads a page as PageLoader does, and then runs its scripts in a browser."""

import mimetypes
import re
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from time import monotonic
from urllib.parse import urlsplit

from pipelines.definitions.requests import BrowserOptions
from pipelines.definitions.schema import blame
from pipelines.errors import Refused, RunFailed
from pipelines.fetch.browser import Browser, Tab, missing_browser
from pipelines.fetch.urls import allowed_path, is_web, read_file
from pipelines.fetch.web import Request, Response
from pipelines.holds.summary import FEW
from pipelines.plugins.base import Script
from pipelines.records import Locator, Page, Reach
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job, Task
from pipelines.selectors.markup_matches import check_selector
from pipelines.steps.lost_rows import identities, preview, report_loss, with_html
from pipelines.steps.matching import format_of
from pipelines.steps.page_loader import PageLoader

MAX_REQUESTS = 500  # While a page loads, and again after each click or scroll.
_PAST_THE_END_SECONDS = 2
_STATES_FACTOR = 10
_TEXT = re.compile(rb">\s*+([^<>]++)<")
_LOCAL = "http://files.invalid"  # The origin that a local page has in the browser.


class DomLoader(PageLoader):
    """Loads a page, and gives its HTML once its scripts have run.

    A page that a column or a download leads to is not waited for, clicked or scrolled.
    """

    options: BrowserOptions
    plugin_kind = Script  # So that Scoopi's scripts are refused by name.
    needs_process = True

    def check(self, job: Job, task: Task) -> None:
        super().check(job, task)
        if self.plugins:
            raise ValueError("DomLoader runs no plugins; use its `waitFor`, `scroll` and `click`")
        options = self.options
        named = {
            "waitFor": options.wait_for,
            "click": options.click,
            "nextButton": options.next_button,
        }
        for key, selectors in named.items():
            with blame(self.place_of(key)):
                for selector in _listed(selectors):
                    check_selector(selector)
        if problem := missing_browser():
            raise ValueError(problem)

    def run(self, locator: Locator, context: Context) -> Page:
        page, run = self.load(locator, context), context.run
        if context.is_document or format_of(page) != "html":
            return page
        browser = run.shared(Browser, lambda: Browser(run.job.settings, run.web.jar, run.closing))
        resources = _PageResources(
            page, self.site(context).plain, _listed(self.options.hosts), context
        )
        with browser.open(resources.url, resources.fetch, run.check_stop) as tab:
            driver = _PageDriver(tab, page, resources, context)
            page = driver.current() if context.is_linked else driver.work(self.options)
            url = tab.url.replace(_LOCAL, "file://", 1) if tab.url.startswith("http") else None
        if url is None:
            raise RunFailed(f"the page led the browser to one that did not load{resources.cause}")
        run.warnings += [f"the browser did not load {cause}" for cause in resources.unanswered]
        return replace(page, url=url, reach=resources.reach)


class _PageDriver:
    """Waits, clicks and scrolls in one tab, and keeps each state whose rows the next one lacks."""

    def __init__(self, tab: Tab, page: Page, resources: "_PageResources", context: Context) -> None:
        self._tab, self._page, self._resources, self._context = tab, page, resources, context
        self._states: list[Page] = []
        self._is_virtual = False

    def work(self, options: BrowserOptions) -> Page:
        """The page in its last state, with the earlier ones."""
        self._open(options)
        seen: set[object] = set()
        while True:
            seen.add(self._identity())
            if options.scroll:
                self._scroll()
            self._keep(self.current())
            if not self._is_virtual:
                self._check_partly_drawn()
            seen.add(self._identity())
            if not (options.next_button and self._turn_page(options.next_button, seen)):
                break
            if options.scroll:
                self._tab.scroll("top")
        *earlier, last = self._states
        if earlier and any(task.data_def for task in self._context.run.job.tasks):
            report_loss(
                "rows left the page, and a dataDef reads only its last state", self._context
            )
        return replace(
            last, earlier=tuple(e.content for e in earlier), is_scrolled=self._is_virtual
        )

    def _open(self, options: BrowserOptions) -> None:
        tab, context = self._tab, self._context
        awaited, clicks = _listed(options.wait_for), _listed(options.click)
        is_guess = context.run.frontier.is_guess
        seconds = _PAST_THE_END_SECONDS if is_guess else context.settings.timeout_ms / 1000
        if awaited and clicks:
            tab.wait_for([*awaited, clicks[0]], seconds)
        for selector in clicks:
            self._click(selector)
        if awaited and not tab.wait_for(awaited, 0.01):
            if not tab.wait_for(awaited, seconds) and not is_guess:
                late = f"`{awaited[0]}` did not appear in {seconds:g} s (webClient.timeout)"
                raise RunFailed(late + self._resources.cause)
            tab.settle()

    def _click(self, selector: str) -> None:
        """Clicks for as long as the page grows."""
        context, click = self._context, partial(self._tab.click, selector)
        sizes, seen = [self._tab.size()], set[str]()
        while len(sizes) == 1 or sizes[-1] > sizes[-2]:
            self._take_turn(is_first=len(sizes) == 1)
            rows = self._rows()
            seen.update(rows[:-1] or rows)  # The last may be a `Loading` or a `Show more`.
            if not click():
                break
            sizes.append(self._tab.size())
        if len(sizes) == 1 and not context.run.frontier.is_guess:
            context.run.warnings.append(f"{context.shown_url} has no `{selector}` to click")
        elif len(sizes) == 3 and sizes[2] == sizes[0]:
            click()  # It opens and closes something, which the second click has closed.
        if len(sizes) > 1 and not seen.issubset(now := self._rows()):
            cause = f"clicking `{selector}` removed rows"
            # A tab or a filter replaces rows too, but a second click on it changes nothing.
            if click() and self._rows() == now:
                context.run.warnings.append(f"{context.shown_url}: {cause}")
            else:
                advice = f'if it turns the page, write `next: {{ click: "{selector}" }}`'
                report_loss(f"{cause}; {advice}", context)

    def _scroll(self) -> None:
        """Goes to the end for as long as the page grows, or down a virtual list step by step."""
        tab, size, is_first = self._tab, -1, True
        while size < (size := tab.size()):
            self._take_turn(is_first=is_first)
            before, rows, is_first = self.current(), self._rows(), False
            tab.scroll("end")
            # The texts show it too, so that a job whose selectors have broken stores whole pages.
            lost = _texts(before) - _texts(self.current())
            if len(lost) >= FEW or not set(self._rows()).issuperset(rows[:-1]):
                self._keep(before)
                self._step_down()
                break

    def _step_down(self) -> None:
        self._is_virtual, still = True, 0
        self._tab.scroll("back")
        while still < 2:  # More may be loaded at the end.
            self._keep(self.current())
            self._take_turn(is_paced=self._resources.requests > 0)
            still = 0 if self._tab.scroll("step") else still + 1

    def _turn_page(self, button: str, seen: set[object]) -> bool:
        """Clicks the button, and returns whether that has led to a new page."""
        tab, context, had_rows = self._tab, self._context, bool(self._rows())
        self._take_turn()
        if not tab.click(button):
            if len(self._states) == 1:
                context.run.warnings.append(f"{context.shown_url} has no `{button}` to click")
            return False
        deadline = monotonic() + _PAST_THE_END_SECONDS
        while self._identity() in seen or (had_rows and not self._rows()):
            if monotonic() > deadline:
                return False
            tab.settle()
        context.run.pages += 1
        return True

    def _take_turn(self, *, is_first: bool = False, is_paced: bool = True) -> None:
        """Counts and spaces the next click or scroll as a page."""
        if not is_first:
            self._context.run.frontier.count_page()
            if is_paced and is_web(self._page.url):
                self._context.run.web.take_turn(self._resources.url)
        self._resources.requests = 0

    def _keep(self, state: Page) -> None:
        if self._states and _texts(self._states[-1]) == _texts(state):
            self._states.pop()
        self._states.append(state)
        if sum(len(each.content) for each in self._states) > _STATES_FACTOR * state.max_bytes:
            raise RunFailed(f"the page's states have over {_STATES_FACTOR} times loader.maxBytes")

    def _check_partly_drawn(self) -> None:
        drawn = self._tab.partly_drawn_lists()
        rows = self._rows() if drawn else []
        if any(sum(row in html for row in rows) * 2 > len(rows) for html in drawn):
            cause = "its rows fill only a part of their list, as in a virtual list"
            report_loss(f"{cause}; gather them with `scroll: true`", self._context)

    def current(self) -> Page:
        html = self._tab.content(self._page.max_bytes)
        return with_html(self._page, html.replace(_LOCAL.encode(), b"file://"))

    def _rows(self) -> list[str]:
        return identities(preview(self.current(), self._context))

    def _identity(self) -> object:
        """What tells this page of a list from the others: its rows or, with none, its texts."""
        page = self.current()
        return repr(rows) if (rows := preview(page, self._context)) else _texts(page)


def _texts(page: Page) -> frozenset[bytes]:
    return frozenset(_TEXT.findall(page.content))


class _PageResources:
    """Fetches the scripts and data that one page asks for, by the run's rules."""

    def __init__(self, page: Page, own: Request, hosts: list[str], context: Context) -> None:
        self.url = page.url if is_web(page.url) else page.url.replace("file://", _LOCAL, 1)
        self.reach = page.reach
        self.requests = 0
        self.unanswered: dict[str, None] = {}
        self._first: Page | None = page
        self._own, self._context = own, context
        names = {urlsplit(url).hostname or "" for url in (self.url, *own.origins)}
        domains = [name.removeprefix("www.") for name in names]
        self._hosts = [*hosts, *domains, *(f"*.{domain}" for domain in domains)]

    @property
    def cause(self) -> str:
        return "".join(f"; it did not load {cause}" for cause in list(self.unanswered)[:3])

    def fetch(self, url: str, request: Request, kind: str) -> Response | None:
        """Answers a request, or gives None if it is refused.

        A failure fails the page, as it may lack rows.
        """
        if page := self._first:
            self._first = None
            return _answer(url, "text/html; charset=utf-8", page.text.encode())
        self.requests += 1
        if self.requests > MAX_REQUESTS:
            raise RunFailed(f"the page makes more than {MAX_REQUESTS} requests")
        host, shown = urlsplit(url).hostname or "", self._context.run.shown(url)
        if not any(fnmatch(host, pattern) for pattern in self._hosts):
            self.unanswered[f"anything from {host}, which is not among its `hosts`"] = None
            return None
        try:
            answer = (
                self._file(url) if url.startswith(f"{_LOCAL}/") else self._get(url, request, kind)
            )
        except RunFailed as error:
            is_needed = kind not in ("frame", "stylesheet") and not isinstance(error, Refused)
            if kind == "document" or (is_needed and not url.startswith(_LOCAL)):
                raise RunFailed(f"the page asked for {shown}: {error}") from None
            self.unanswered[f"{shown}: {error}"] = None
            return None
        if answer.status >= 400:
            cause = f"{shown}: HTTP {answer.status} {answer.reason}"
            if kind == "document" or answer.status >= 500:
                raise RunFailed(f"the page asked for {cause}")
            self.unanswered[cause] = None
        return answer

    def _get(self, url: str, request: Request, kind: str) -> Response:
        own = self._own.headers if self._own.is_for(url) else {}
        headers = {**request.headers, **{name.lower(): value for name, value in own.items()}}
        run = self._context.run
        sent = (request.body or b"").decode(errors="replace"), *request.headers.values()
        run.variables.check_destination(url, *sent)
        request = replace(request, headers=headers, is_paced=kind == "document")
        answer = run.web.get(url, {}, public_only=self.reach is Reach.PUBLIC, request=request)
        if kind == "document":
            self.reach = Reach.PUBLIC if answer.from_public else Reach.PRIVATE
        return answer

    def _file(self, url: str) -> Response:
        run = self._context.run
        locator = Locator("", "", url.replace(_LOCAL, "file://", 1), self.reach)
        path = allowed_path(locator, run.job.base)
        content = read_file(path, run.job.settings.max_bytes, run.time).content
        return _answer(url, mimetypes.guess_type(path)[0] or "text/plain", content)


def _answer(url: str, content_type: str, content: bytes) -> Response:
    return Response(url, 200, "OK", {"Content-Type": content_type}, content, False, False)


def _listed(texts: str | tuple[str, ...] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())
