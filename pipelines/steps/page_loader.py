"""Fetches a locator's page from disk or over HTTP, unless the cache has it.

A cached page is used while the task group's `live` lasts. After that, the server is asked whether
it has changed. The settings `loader.*` and `webClient.*` steer the fetching.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial

from msgspec.structs import astuple

from pipelines.definitions.requests import LoaderOptions, RequestOptions
from pipelines.definitions.schema import blame
from pipelines.errors import PageGone, RunFailed
from pipelines.fetch.secrets import is_secret, with_password_of
from pipelines.fetch.site import SiteRequests, map_texts
from pipelines.fetch.urls import allowed_path, identity, is_web, read_file, resolve_link
from pipelines.fetch.variables import with_examples
from pipelines.fetch.web import MAX_REDIRECTS
from pipelines.records import Locator, Page, Reach
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job, Task
from pipelines.steps.base import Loader
from pipelines.steps.login import Login
from pipelines.steps.lost_rows import check_shadow_roots
from pipelines.steps.matching import check_selector

# A slower refresh is a page that reloads itself or logs its reader out, and no redirect.
LONGEST_REFRESH = 10
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_NAME = re.compile(r'([\w-]+)\\?": ')  # Of a field in JSON.
_SETS_COOKIES = "sets_cookies"
_REFRESH = re.compile(r"""\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?["']?(.+)""", re.I | re.S)

Notes = Mapping[str, str]
"""Kept with a cached page: the headers that ask if it has changed, and whether it sets cookies."""


class PageLoader(Loader):
    """Fetches a page with the job's `request` and `login`, and follows its redirects."""

    options: LoaderOptions
    _site: SiteRequests | None = None

    def check(self, job: Job, task: Task) -> None:
        request, login = self.options.request, self.options.login
        for key, options in ("request", request), ("login", login):
            with blame(self.place_of(key)):
                map_texts(astuple(options) if options else (), with_examples)
        urls = [*_own_urls(job, task.group), *(request.origins if request else ())]
        has_site = any(is_web(url) or url.startswith("${") for url in urls)
        with blame(self.place_of("request")):
            if request and not has_site:
                raise ValueError("`request` needs a `url` on the web, or `origins` to be sent to")
        with blame(self.place_of("login")):
            if login and not (has_site or is_web(login.url)):
                raise ValueError("the login's `url` must start with http:// or https://")
            for selector in filter(None, (login.expect, login.token) if login else ()):
                check_selector(selector, "html")

    @property
    def is_private(self) -> bool:
        request = self.options.request or RequestOptions()
        names = [*request.headers, *(request.form or ()), *_NAME.findall(json.dumps(request.json))]
        return bool(self.options.login) or any(is_secret(n) or n.lower() == "cookie" for n in names)

    def site(self, context: Context) -> SiteRequests:
        if self._site is None:
            run = context.run
            urls = map(run.variables.fill_url, _own_urls(run.job, context.task.group))
            self._site = SiteRequests(self.options, urls, run.variables)
        return self._site

    def run(self, locator: Locator, context: Context) -> Page:
        page = self.load(locator, context)
        if not context.is_linked and b"shadowrootmode" in page.content and page.is_html:
            check_shadow_roots(page, context)
        return page

    def load(self, locator: Locator, context: Context) -> Page:
        """The page as the site sends it, after any login."""
        options = self.options.login
        if options is None:
            return self._load(locator, context)
        login = context.run.shared(repr(options), lambda: Login(options))
        login.ensure(self.site(context), context)
        page = self._load(locator, context)
        login.check_page(page)
        return page

    def _load(self, locator: Locator, context: Context) -> Page:
        run, request = context.run, self.options.request
        may_cache = not (self.options.login or (request and request.verb != "GET"))
        live = run.job.groups[locator.group].live
        cached, notes = _recall(context) if may_cache else (None, {})
        if cached and live and live.covers(cached.fetched_at, run.time):
            if not is_web(locator.url):
                allowed_path(locator, run.job.base)
            _note_missed_cookies(locator, context, notes)
            return cached

        page, notes = self._fetch(locator, context, cached, notes)
        refreshes = 0
        while url := _refresh_target(page, context):
            if (refreshes := refreshes + 1) > MAX_REDIRECTS:
                raise RunFailed(f"more than {MAX_REDIRECTS} redirects by meta refresh")
            cookies = {name: notes[name] for name in notes.keys() & {_SETS_COOKIES}}
            target = replace(locator, url=url, reach=page.reach)
            page, notes = self._fetch(target, replace(context, is_linked=True), None, {})
            notes = {**notes, **cookies}
        may_cache = may_cache and run.shown(page.next_link) == page.next_link
        if may_cache and (live or cached or notes.keys() - {_SETS_COOKIES}):
            _remember(context, page, notes)
        return page

    def _fetch(
        self, locator: Locator, context: Context, cached: Page | None, notes: Notes
    ) -> tuple[Page, Notes]:
        run, max_bytes = context.run, context.settings.max_bytes
        if not is_web(locator.url):
            return read_file(allowed_path(locator, run.job.base), max_bytes, run.time), {}
        site = self.site(context)
        is_link = context.is_linked or (run.frontier.page.parent and locator.reach < Reach.ANYWHERE)
        url, request = (locator.url, site.plain) if is_link else site.request(locator.url)
        get = partial(run.web.get, url, public_only=locator.reach is Reach.PUBLIC, request=request)
        answer = get({name: notes[name] for name in _CONDITIONS.values() if name in notes})
        if answer.status == 304 and cached:
            if run.shown(answer.url) == run.shown(cached.url):
                if not answer.sets_cookies:
                    _note_missed_cookies(locator, context, notes)
                next_link = answer.page(run.time, max_bytes).next_link or cached.next_link
                page = replace(cached, url=answer.url, fetched_at=run.time, next_link=next_link)
                return page, notes
            # A redirect now leads elsewhere, and that page is not the one in the cache.
            answer = get({})
        if answer.status != 200 and (answer.status, request.method) != (201, "POST"):
            is_past_the_end = answer.status == 204 and run.frontier.is_guess
            failure = PageGone if answer.status in (404, 410) or is_past_the_end else RunFailed
            raise failure(f"HTTP {answer.status} {answer.reason}".strip())
        if url != locator.url and not answer.redirects:
            answer = replace(answer, url=locator.url)  # Pages of a POST differ only in this.
        headers = answer.headers
        notes = {ask: headers[name] for name, ask in _CONDITIONS.items() if name in headers}
        notes |= {_SETS_COOKIES: "yes"} if answer.sets_cookies else {}
        return answer.page(run.time, max_bytes), notes


def _own_urls(job: Job, group: str) -> list[str]:
    """The job's URLs for a group. One that only links lead to has those of the whole job."""
    locators = job.groups[group].locators or [
        locator for other in job.groups.values() for locator in other.locators
    ]
    return [locator.url for locator in locators]


def _note_missed_cookies(locator: Locator, context: Context, notes: Notes) -> None:
    if _SETS_COOKIES in notes and is_web(locator.url):
        context.run.web.missed_cookies(locator.url, public_only=locator.reach is Reach.PUBLIC)


def _refresh_target(page: Page, context: Context) -> str | None:
    """Where a `<meta http-equiv=refresh>` sends a browser that runs scripts."""
    if not (b"refresh" in page.content.lower() and page.is_html):
        return None
    base = context.run.job.base
    for meta in page.html.iterfind(".//meta[@http-equiv]"):
        refresh = _REFRESH.match(meta.get("content", ""))
        if not refresh or meta.get("http-equiv", "").lower() != "refresh":
            continue
        if (
            int(refresh[1]) <= LONGEST_REFRESH
            and next(meta.iterancestors("noscript"), None) is None
        ):
            url = resolve_link(refresh[2].strip().rstrip("'\""), page, base, has_prefix=False)
            return url if url and identity(url, base) != identity(page.url, base) else None
    return None


def _recall(context: Context) -> tuple[Page | None, Notes]:
    content, about = context.recall("page") or (b"", {})
    if not about or Reach[about["reach"]] > context.locator.reach:
        return None, {}
    fetched_at = datetime.fromisoformat(about["fetched_at"])
    url = with_password_of(context.locator.url, about["url"])
    reach, max_bytes = Reach[about["reach"]], context.settings.max_bytes
    content_type, next_link = about["content_type"], about.get("next_link", "")
    page = Page(url, content, fetched_at, content_type, reach, max_bytes, next_link)
    return page, {n: about[n] for n in (*_CONDITIONS.values(), _SETS_COOKIES) if n in about}


def _remember(context: Context, page: Page, notes: Notes) -> None:
    about = {
        "url": context.run.shown(page.url),
        "fetched_at": page.fetched_at.isoformat(),
        "content_type": page.content_type,
        "reach": page.reach.name,
        "next_link": page.next_link,
    }
    context.remember("page", content=page.content, metadata={**about, **notes})
