"""The steps that hand documents, such as a portal's bills, to the inbox."""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from pipelines.definitions.schema import Options, Text
from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web
from pipelines.records import Locator, Page, Row
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task
from pipelines.selectors.base import Pick
from pipelines.steps.base import PageStep, Parser, Step
from pipelines.steps.matching import check_selector, link_url, values_on


class DownloadOptions(Options):
    """Where the links to documents are: `select`, within `each` or on the pages of `follow`."""

    select: Text
    attribute: Text | None = None
    follow: Text | None = None
    each: Text | None = None


class _Downloading(Step):
    options: DownloadOptions

    def check(self, job: Job, task: Task) -> None:
        is_json = (self.options.each or "").startswith("$")
        for selector in filter(None, (self.options.select, self.options.follow)):
            check_selector(Pick.of(selector).select, None if is_json else "html")

    def start(self, run: Run) -> None:
        self._done: set[str] = set()
        self.has_found = False

    def preview(self, page: Page, context: Context) -> list[tuple[object, ...]]:
        pick = Pick.of(self.options.follow or self.options.select, is_link=True)
        return [(link,) for link in values_on(page, pick, context, self.options.each)]

    def documents(self, page: Page, context: Context) -> Iterator[Row]:
        options, run = self.options, context.run
        pick = Pick.of(options.select, options.attribute, is_link=True)
        if not options.follow:
            yield from self._download(self._links(page, pick, context, options.each), page, context)
            return
        for url in self._links(page, Pick.of(options.follow, is_link=True), context, options.each):
            with run.attempt(run.shown(url)):
                if linked := context.load_linked(url):
                    yield from self._download(self._links(linked, pick, context), linked, context)

    def _links(
        self, page: Page, pick: Pick, context: Context, each: str | None = None
    ) -> list[str]:
        """The new links within the rows or, if they have none, within the whole page."""
        links = []
        for state in page.states:
            within = each and values_on(state, pick, context, each)
            links += within or values_on(state, pick, context)
        urls = dict.fromkeys(filter(None, (link_url(link, page, context) for link in links)))
        return [url for url in urls if url not in self._done]

    def _download(self, urls: list[str], page: Page, context: Context) -> Iterator[Row]:
        for url in urls:
            self._done.add(url)
            self.has_found = True
            with context.run.attempt(context.run.shown(url)):
                if document := replace(context, page=page).load_linked(url, is_document=True):
                    locator = Locator(context.locator.name, context.locator.group, url)
                    yield hand_to_inbox(document, replace(context, locator=locator))


class Downloader(_Downloading, PageStep):
    """Downloads a page's documents, and passes the page on to a parser."""

    def run(self, page: Page, context: Context) -> Page:
        if context.run.host.playback:
            return page
        list(self.documents(page, context))
        if not self.has_found:
            warning = (
                f"{self.place_of('select')}: `{self.options.select}` found nothing to download"
            )
            context.run.warnings += [warning] * (context.page_number == 1)
        return page


class DownloadParser(_Downloading, Parser):
    """Downloads a page's documents, and gives a row for each."""

    gives_documents = True

    def declared_columns(self) -> dict[str, bool]:
        return {"file_name": True, "sha256": True}

    def run(self, page: Page, context: Context) -> list[Row]:
        return list(self.documents(page, context))


class InboxAppender(Parser):
    """Hands the page itself to the inbox, and gives one row that describes it."""

    gives_documents = True

    def run(self, page: Page, context: Context) -> list[Row]:
        return [hand_to_inbox(page, context)]


def hand_to_inbox(page: Page, context: Context) -> Row:
    """Deposits a document, except in a dry run, and returns a row with its name and hash."""
    host = context.run.host
    _refuse_web_page(page, context)
    file_name = _file_name(context.run.shown(page.url), page.media_type)
    if not host.dry_run:
        if host.drop is None:
            raise RunFailed("InboxAppender needs an inbox, and there is none")
        host.drop(file_name, page.content)
    return Row({"file_name": file_name, "sha256": sha256(page.content).hexdigest()})


def _refuse_web_page(page: Page, context: Context) -> None:
    """Fails if a login form or an error page has come in place of the document."""
    if not page.is_html:
        return
    asked, got = (
        unquote(urlsplit(url).path).rstrip("/") for url in (context.locator.url, page.url)
    )
    has_login = any(
        field.get("type", "").lower() == "password" for field in page.html.iter("input")
    )
    what = "a login form" if has_login else "a web page"
    if is_web(page.url) and asked != got:
        raise RunFailed(f"redirected to {what}, {context.run.shown(page.url)}, not to a document")
    if has_login or asked.lower().endswith((".pdf", ".json", ".txt", ".xml")):
        raise RunFailed(f"this is {what}, not a document")


def _file_name(url: str, media_type: str) -> str:
    """The URL's last part, made harmless, with the ending that the content's type has."""
    last_part = unquote(PurePosixPath(urlsplit(url).path).name)
    name = re.sub(r"[^\w.-]+", "_", last_part).strip("._-")[-60:] or "document"
    if media_type in ("application/octet-stream", mimetypes.guess_type(name)[0]):
        return name
    return name + (mimetypes.guess_extension(media_type) or "")
