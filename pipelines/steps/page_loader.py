"""Fetches a locator's page from disk or over HTTP, unless the cache has it.

A cached page is used while the task group's `live` lasts. After that, the server is asked whether
it has changed. The settings `loader.*` and `webClient.*` steer the fetching.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from pipelines.errors import PageGone, RunFailed
from pipelines.fetch.secrets import with_password_of
from pipelines.fetch.urls import allowed_path, identity, is_web, read_file, resolve_link
from pipelines.fetch.web import MAX_REDIRECTS
from pipelines.records import Locator, Page, Reach
from pipelines.runtime.context import Context
from pipelines.steps.base import Loader

# A slower refresh is a page that reloads itself or logs its reader out, and no redirect.
LONGEST_REFRESH = 10
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_SETS_COOKIES = "sets_cookies"
_REFRESH = re.compile(r"""\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?["']?(.+)""", re.I | re.S)

Notes = Mapping[str, str]
"""Kept with a cached page: the headers that ask if it has changed, and whether it sets cookies."""


class PageLoader(Loader):
    def run(self, locator: Locator, context: Context) -> Page:
        run = context.run
        live = run.job.groups[locator.group].live
        cached, notes = _recall(context)
        if cached and live and live.covers(cached.fetched_at, run.time):
            if not is_web(locator.url):
                allowed_path(locator, run.job.base)
            _miss_cookies(locator, context, notes)
            return cached

        page, notes = _fetch(locator, context, cached, notes)
        refreshes = 0
        while url := _refresh_target(page, context):
            if (refreshes := refreshes + 1) > MAX_REDIRECTS:
                raise RunFailed(f"more than {MAX_REDIRECTS} redirects by meta refresh")
            cookies = {name: notes[name] for name in notes.keys() & {_SETS_COOKIES}}
            page, notes = _fetch(replace(locator, url=url, reach=page.reach), context, None, {})
            notes = {**notes, **cookies}
        if live or cached or notes.keys() - {_SETS_COOKIES}:
            _remember(context, page, notes)
        return page


def _fetch(
    locator: Locator, context: Context, cached: Page | None, notes: Notes
) -> tuple[Page, Notes]:
    run, max_bytes = context.run, context.settings.max_bytes
    if not is_web(locator.url):
        return read_file(allowed_path(locator, run.job.base), max_bytes, run.time), {}
    public_only = locator.reach is Reach.PUBLIC
    conditions = {name: notes[name] for name in _CONDITIONS.values() if name in notes}
    answer = run.web.get(locator.url, conditions, public_only=public_only)
    if answer.status == 304 and cached:
        if run.shown(answer.url) == run.shown(cached.url):
            if not answer.sets_cookies:
                _miss_cookies(locator, context, notes)
            return replace(cached, url=answer.url, fetched_at=run.time), notes
        # A redirect now leads elsewhere, and that page is not the one in the cache.
        answer = run.web.get(locator.url, {}, public_only=public_only)
    if answer.status != 200:
        failure = PageGone if answer.status in (404, 410) else RunFailed
        raise failure(f"HTTP {answer.status} {answer.reason}".strip())
    headers = answer.headers
    reach = Reach.PUBLIC if answer.from_public else Reach.PRIVATE
    content_type = headers.get("Content-Type", "")
    page = Page(answer.url, answer.content, run.time, content_type, reach, max_bytes)
    notes = {ask: headers[name] for name, ask in _CONDITIONS.items() if name in headers}
    return page, notes | ({_SETS_COOKIES: "yes"} if answer.sets_cookies else {})


def _miss_cookies(locator: Locator, context: Context, notes: Notes) -> None:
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
    page = Page(url, content, fetched_at, about["content_type"], reach, max_bytes)
    return page, {n: about[n] for n in (*_CONDITIONS.values(), _SETS_COOKIES) if n in about}


def _remember(context: Context, page: Page, notes: Notes) -> None:
    about = {
        "url": context.run.shown(page.url),
        "fetched_at": page.fetched_at.isoformat(),
        "content_type": page.content_type,
        "reach": page.reach.name,
    }
    context.remember("page", content=page.content, metadata={**about, **notes})
