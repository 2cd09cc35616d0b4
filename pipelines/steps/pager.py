"""Adds the next page of a list to the run: by its link, by a cursor, or by counting."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta

from pipelines.definitions.schema import Options, Text
from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web, parameter, with_parameter
from pipelines.records import Page, Row
from pipelines.runtime.blocks import Block, any_found, gathered
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task
from pipelines.selectors.base import Pick
from pipelines.steps.base import RowStep
from pipelines.steps.matching import check_selector, link_url, values_on


class PagerOptions(Options):
    """A job's `next`: a link in `select` or `header`, or a `param` to set or count up."""

    select: Text | None = None
    attribute: Text | None = None
    header: Literal["Link", "link"] | None = None
    param: Text | None = None
    step: Annotated[int, Meta(ge=1)] = 1
    start: int | None = None

    def __post_init__(self) -> None:
        if not (self.select or self.param or self.header):
            raise ValueError("the next page needs `select` for a link, or `param` to count up")


class Pager(RowStep):
    """Queues the next page of a list, and passes the rows on."""

    options: PagerOptions
    turns_pages = True
    last_page: Page | None = None
    """The first page that had no link, where a broken selector can be looked for anew."""

    def check(self, job: Job, task: Task) -> None:
        if select := self.options.select:
            check_selector(Pick.of(select).select, "html")
        urls = (locator.url for locator in job.groups[task.group].locators)
        if self.options.param and not all(is_web(url) or url.startswith("${") for url in urls):
            raise ValueError("`param` needs a `url` on the web, since a file has no parameters")

    def start(self, run: Run) -> None:
        # For each list, a hash of the rows on each of its pages.
        self._seen: dict[str, set[int]] = defaultdict(set)

    def run(self, rows: Iterable[Row], context: Context) -> Iterable[Row]:
        rows, options = gathered(rows), self.options
        if options.param and not options.select:
            return self._count_on(rows, options.param, context)
        page = context.loaded_page
        found = [page.next_link]
        if options.select:
            pick = Pick.of(options.select, options.attribute, is_link=not options.param)
            found = [v for v in values_on(page, pick, context) if type(v) in (str, int)]
        if not found:
            self.last_page = self.last_page or page
        if not options.param:
            # A row of page numbers has many links, and each is followed once.
            for url in filter(None, (link_url(link, page, context) for link in found)):
                self._add(url, context, is_guess=False)
        elif found:
            url = with_parameter(context.locator.url, options.param, str(found[-1]))
            self._add(url, context, is_guess=False)
        return rows

    def _count_on(self, rows: Block | list[Row], param: str, context: Context) -> Iterable[Row]:
        """Queues the next number, unless this page is empty or repeats an earlier one."""
        all_rows = context.all_rows[0] if context.all_rows else rows
        seen = self._seen[context.run.frontier.first_page]
        # A job that has broken still fetches the pages that it had, to read them once it is mended.
        if not any_found(all_rows) and (seen or not _had_rows(context)):
            return rows
        url, step = context.locator.url, self.options.step
        written = parameter(url, param)
        if written is not None and not written.isdecimal():
            raise RunFailed(f"`{param}` cannot be counted up, since it is not a number")
        content = hash(repr([row.values for row in all_rows]))
        if content in seen:
            if len(seen) == 1 and written != "1":
                context.run.warnings.append(
                    f"{context.shown_url} has the rows of the first page; is `{param}` the name "
                    "of the site's parameter?"
                )
            return []
        if any_found(all_rows):
            seen.add(content)
        number = self.options.start if written is None else int(written)
        # The first page may be number 0 or number 1, and asking for both 1 and 2 loses neither.
        following = [number + step] if number is not None else [1, 2] if step == 1 else [step]
        for each in following:
            self._add(with_parameter(url, param, str(each)), context, is_guess=True)
        return rows

    def _add(self, url: str, context: Context, *, is_guess: bool) -> None:
        # With a parameter, the address is still the one that led here, and not the page's choice.
        reach = context.locator.reach if self.options.param else context.loaded_page.reach
        locator = replace(context.locator, url=url, reach=reach, may_be_gone=is_guess)
        context.run.frontier.add_link(
            locator, context.task.name, is_next_page=True, is_guess=is_guess
        )


def _had_rows(context: Context) -> bool:
    earlier = context.run.host.baseline.get(context.run.frontier.page.id)
    return bool(earlier and any(task.found for task in earlier.tasks.values()))
