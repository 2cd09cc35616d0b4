"""Loads a page as PageLoader does, and then runs its scripts in a browser."""

import mimetypes
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from urllib.parse import urlsplit

from pipelines.definitions.requests import BrowserOptions
from pipelines.definitions.schema import blame
from pipelines.errors import Refused, RunFailed
from pipelines.fetch.browser import Browser, Tab, missing_browser
from pipelines.fetch.urls import allowed_path, is_web, read_file
from pipelines.fetch.web import Request, Response
from pipelines.plugins.base import Script
from pipelines.records import Locator, Page, Reach
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job, Task
from pipelines.selectors.markup_matches import check_selector
from pipelines.steps import lost_rows
from pipelines.steps.lost_rows import identities, preview, report_loss, with_html
from pipelines.steps.matching import format_of
from pipelines.steps.page_loader import PageLoader

MAX_REQUESTS = 500  # While a page loads, and again after each click or scroll.
_PAST_THE_END_SECONDS = 2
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
        for key, selectors in ("waitFor", self.options.wait_for), ("click", self.options.click):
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
            if not context.is_linked:
                _PageDriver(tab, page, resources, context).work(self.options)
            content = tab.content(page.max_bytes)
            url = tab.url.replace(_LOCAL, "file://", 1) if tab.url.startswith("http") else None
        if url is None:
            raise RunFailed(f"the page led the browser to one that did not load{resources.cause}")
        run.warnings += [f"the browser did not load {cause}" for cause in resources.unanswered]
        return replace(with_html(page, content), url=url, reach=resources.reach)


class _PageDriver:
    """Waits, clicks and scrolls in one tab, and reports rows that its last state would lack."""

    def __init__(self, tab: Tab, page: Page, resources: "_PageResources", context: Context) -> None:
        self._tab, self._page, self._resources, self._context = tab, page, resources, context

    def work(self, options: BrowserOptions) -> None:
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
        if options.scroll and self._repeat_while_growing(tab.scroll)[1] - set(self._rows()):
            report_loss("rows left the page as it was scrolled, as in a virtual list", context)
        self._check_unread()

    def _repeat_while_growing(self, act: Callable[[], bool]) -> tuple[list[int], set[str]]:
        """Returns the page's size at first and after each time, and the rows before each time."""
        run, sizes, seen = self._context.run, [self._tab.size()], set[str]()
        while len(sizes) == 1 or sizes[-1] > sizes[-2]:
            if len(sizes) > 1:
                run.frontier.count_page()
                run.web.take_turn(self._resources.url)
            self._resources.requests = 0
            rows = self._rows()
            seen.update(rows[:-1] or rows)  # The last may be a `Loading` or a `Show more`.
            if not act():
                break
            sizes.append(self._tab.size())
        return sizes, seen

    def _click(self, selector: str) -> None:
        context, click = self._context, partial(self._tab.click, selector)
        sizes, seen = self._repeat_while_growing(click)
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
                report_loss(f"{cause}, and only the last state is read", context)

    def _check_unread(self) -> None:
        """Looks for rows in shadow roots, in frames, and in a list that is drawn only in part."""
        tab, context, page = self._tab, self._context, self._current()
        if serialised := tab.with_shadow_roots(page.max_bytes):
            lost_rows.check_shadow_roots(page, serialised, context)
        if (frames := tab.frame_urls()) and not preview(page, context):
            shown = context.run.shown(frames[0].replace(_LOCAL, "file://", 1))
            context.run.warnings.append(f"{context.shown_url}: the frame {shown} is not read")
        drawn = tab.partly_drawn_lists()
        rows = identities(preview(page, context)) if drawn else []
        if any(sum(row in html for row in rows) * 2 > len(rows) for html in drawn):
            report_loss("its rows fill only a part of their list, as in a virtual list", context)

    def _current(self) -> Page:
        return with_html(self._page, self._tab.content(self._page.max_bytes))

    def _rows(self) -> list[str]:
        return identities(preview(self._current(), self._context))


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
