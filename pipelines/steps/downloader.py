"""Hands the documents that a page links to, such as a portal's bills, to the inbox."""

from collections.abc import Iterator
from dataclasses import replace

from pipelines.definitions.schema import Options, Text
from pipelines.records import Locator, Page, Row
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task
from pipelines.selectors.matches import Pick
from pipelines.steps.base import PageStep, Parser, Step
from pipelines.steps.inbox_appender import hand_to_inbox
from pipelines.steps.matching import check_selector, link_url, values_on


class DownloadOptions(Options):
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
        """Those within the rows or, if they have none, those of the whole page."""
        links = (each and values_on(page, pick, context, each)) or values_on(page, pick, context)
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
    """Stands before a parser, and passes the page on to it."""

    def run(self, page: Page, context: Context) -> Page:
        list(self.documents(page, context))
        if not self.has_found:
            warning = (
                f"{self.place_of('select')}: `{self.options.select}` found nothing to download"
            )
            context.run.warnings += [warning] * (context.page_number == 1)
        return page


class DownloadParser(_Downloading, Parser):
    """Takes a parser's place, and gives a row for each document."""

    def declared_columns(self) -> dict[str, bool]:
        return {"file_name": True, "sha256": True}

    def run(self, page: Page, context: Context) -> list[Row]:
        return list(self.documents(page, context))
