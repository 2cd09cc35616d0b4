"""Fetches a locator's page from disk or over HTTP, unless the cache has it.

A cached page is used while the task group's `live` lasts. After that, the server is asked whether
it has changed. The settings `loader.*` and `webClient.*` steer the fetching.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from pipelines.context import Context
from pipelines.errors import RunFailed
from pipelines.fetch.local import allowed_path, read_file
from pipelines.fetch.passwords import with_password_of, without_password
from pipelines.fetch.urls import is_web
from pipelines.records import Locator, Page, Reach
from pipelines.steps.base import Loader

_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class PageLoader(Loader):
    def run(self, locator: Locator, context: Context) -> Page:
        run = context.run
        path = None if is_web(locator.url) else allowed_path(locator, run.job.base)
        live = run.job.groups[locator.group].live
        cached, conditions = _recall(context)
        if cached and live and live.covers(cached.fetched_at, run.time):
            return cached

        if path:
            page = read_file(path, context.settings.max_bytes, run.time)
        else:
            page, conditions = _download(context, cached, conditions)
        if live or conditions or cached:
            _remember(context, page, conditions)
        return page


def _download(
    context: Context, cached: Page | None, conditions: Mapping[str, str]
) -> tuple[Page, Mapping[str, str]]:
    run, locator = context.run, context.locator
    public_only = locator.reach is Reach.PUBLIC
    answer = run.web.get(locator.url, conditions, public_only=public_only)
    if answer.status == 304 and cached:
        if answer.url == cached.url:
            return replace(cached, fetched_at=run.time), conditions
        # A redirect now leads elsewhere, and that page is not the one in the cache.
        answer = run.web.get(locator.url, {}, public_only=public_only)
    if answer.status != 200:
        raise RunFailed(f"HTTP {answer.status} {answer.reason}".strip())
    headers = answer.headers
    reach = Reach.PUBLIC if answer.from_public else Reach.PRIVATE
    page = Page(answer.url, answer.content, run.time, headers.get("Content-Type", ""), reach)
    return page, {ask: headers[name] for name, ask in _CONDITIONS.items() if name in headers}


def _recall(context: Context) -> tuple[Page | None, Mapping[str, str]]:
    """The cached page, and the headers that ask whether it has changed."""
    content, about = context.recall("page") or (b"", {})
    if not about or Reach[about["reach"]] > context.locator.reach:
        return None, {}
    fetched_at = datetime.fromisoformat(about["fetched_at"])
    url = with_password_of(context.locator.url, about["url"])
    page = Page(url, content, fetched_at, about["content_type"], Reach[about["reach"]])
    return page, {name: about[name] for name in _CONDITIONS.values() if name in about}


def _remember(context: Context, page: Page, conditions: Mapping[str, str]) -> None:
    about = {
        "url": without_password(page.url),
        "fetched_at": page.fetched_at.isoformat(),
        "content_type": page.content_type,
        "reach": page.reach.name,
    }
    context.remember("page", content=page.content, metadata={**about, **conditions})
