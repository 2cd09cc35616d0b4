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
from pipelines.fetch.web import Answer, Request
from pipelines.plugins.base import Script
from pipelines.records import Locator, Page, Reach
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job, Task
from pipelines.selectors.markup_matches import check_selector
from pipelines.steps.lost_rows import (
    check_shadow_roots,
    identities,
    preview,
    report_loss,
    with_html,
)
from pipelines.steps.matching import format_of
from pipelines.steps.page_loader import PageLoader

MAX_REQUESTS = 500  # While a page loads, and again after each click or scroll.
_PAST_THE_END_SECONDS = 2
_LOCAL = "http://files.invalid"  # The origin that a local page has in the browser.


class DomLoader(PageLoader):
    """A page that a column or a download leads to is not waited for, clicked or scrolled."""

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
        visit = _Visit(page, self.site(context).plain, _listed(self.options.hosts), context)
        with browser.open(visit.url, visit.fetch, run.check_stop) as tab:
            watch = _RowWatch(tab, page, context)
            if not context.is_linked:
                self._act(tab, visit, watch, context)
            content = tab.content(page.max_bytes)
            if not context.is_linked:
                watch.check_unread(content)
            url = tab.url.replace(_LOCAL, "file://", 1) if tab.url.startswith("http") else None
        if url is None:
            raise RunFailed(f"the page led the browser to one that did not load{visit.cause}")
        run.warnings += [f"the browser did not load {cause}" for cause in visit.unanswered]
        return replace(with_html(page, content), url=url, reach=visit.reach)

    def _act(self, tab: Tab, visit: "_Visit", watch: "_RowWatch", context: Context) -> None:
        awaited, clicks = _listed(self.options.wait_for), _listed(self.options.click)
        is_guess = context.run.frontier.is_guess
        seconds = _PAST_THE_END_SECONDS if is_guess else context.settings.timeout_ms / 1000
        if awaited and clicks:
            tab.wait_for([*awaited, clicks[0]], seconds)
        for selector in clicks:
            click = partial(tab.click, selector)
            sizes = self._while_it_grows(click, tab, visit, watch, context)
            if len(sizes) == 1 and not is_guess:
                context.run.warnings.append(f"{context.shown_url} has no `{selector}` to click")
            elif len(sizes) == 3 and sizes[2] == sizes[0]:
                click()  # It opens and closes something, which the second click has closed.
            watch.check_click(selector, click)
        if awaited and not tab.wait_for(awaited, 0.01):
            if not tab.wait_for(awaited, seconds) and not is_guess:
                raise RunFailed(
                    f"`{awaited[0]}` did not appear in {seconds:g} s (webClient.timeout)"
                    f"{visit.cause}"
                )
            tab.settle()
        if self.options.scroll:
            self._while_it_grows(tab.scroll, tab, visit, watch, context)
            watch.check_scroll()

    def _while_it_grows(
        self,
        act: Callable[[], bool],
        tab: Tab,
        visit: "_Visit",
        watch: "_RowWatch",
        context: Context,
    ) -> list[int]:
        """Returns the page's size at first, and after each time."""
        sizes = [tab.size()]
        while len(sizes) == 1 or sizes[-1] > sizes[-2]:
            if len(sizes) > 1:
                context.run.frontier.make_room()
                context.run.web.take_turn(visit.url)
            visit.requests = 0
            watch.note_rows()
            if not act():
                break
            sizes.append(tab.size())
        return sizes


class _RowWatch:
    """Reports rows that the browser has shown, or could show, and that its last state lacks."""

    def __init__(self, tab: Tab, page: Page, context: Context) -> None:
        self._tab, self._page, self._context = tab, page, context
        self._seen: set[str] = set()

    def note_rows(self) -> None:
        self._seen |= self._rows()

    def check_click(self, selector: str, click: Callable[[], bool]) -> None:
        """A tab or a filter replaces rows too, but a second click on it changes nothing."""
        seen, now, self._seen = self._seen, self._rows(), set()
        if lost := seen - now:
            cause = f"clicking `{selector}` removed {len(lost):,} of the page's rows"
            if click() and self._rows() == now:
                self._context.run.warnings.append(f"{self._context.shown_url}: {cause}")
            else:
                report_loss(f"{cause}, and only the last state is read", self._context)

    def check_scroll(self) -> None:
        if lost := self._seen - self._rows():
            cause = f"{len(lost):,} of its rows left the page as it was scrolled"
            report_loss(f"{cause}, as in a virtual list", self._context)

    def check_unread(self, content: bytes) -> None:
        """Looks for rows in shadow roots, in frames, and in a list that is drawn only in part."""
        tab, context, page = self._tab, self._context, with_html(self._page, content)
        if serialised := tab.with_shadow_roots(page.max_bytes):
            check_shadow_roots(page, serialised, context)
        if (frames := tab.frame_urls()) and not preview(page, context):
            shown = context.run.shown(frames[0].replace(_LOCAL, "file://", 1))
            context.run.warnings.append(f"{context.shown_url}: the frame {shown} is not read")
        drawn = tab.partly_drawn_lists()
        rows = identities(preview(page, context)) if drawn else set()
        if any(sum(row in html for row in rows) * 2 > len(rows) for html in drawn):
            report_loss("its rows fill only a part of their list, as in a virtual list", context)

    def _rows(self) -> set[str]:
        page = with_html(self._page, self._tab.content(self._page.max_bytes))
        return identities(preview(page, self._context))


class _Visit:
    """Fetches what one page asks for."""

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

    def fetch(self, url: str, request: Request, kind: str) -> Answer | None:
        """A page goes without what is refused. If a request fails, rows may be missing."""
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

    def _get(self, url: str, request: Request, kind: str) -> Answer:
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

    def _file(self, url: str) -> Answer:
        run = self._context.run
        locator = Locator("", "", url.replace(_LOCAL, "file://", 1), self.reach)
        path = allowed_path(locator, run.job.base)
        content = read_file(path, run.job.settings.max_bytes, run.time).content
        return _answer(url, mimetypes.guess_type(path)[0] or "text/plain", content)


def _answer(url: str, content_type: str, content: bytes) -> Answer:
    return Answer(url, 200, "OK", {"Content-Type": content_type}, content, False, False)


def _listed(texts: str | tuple[str, ...] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())
