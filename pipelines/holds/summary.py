"""What a run found on each page, in brief, and what it has lost since the last accepted run.

A loss suggests that the site or a selector has broken. Each check gives its causes as text.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Set

from msgspec import Struct

FEW = 3  # So few rows or values may go without a sign of damage.

ROWS, NEXT_PAGE = "#rows", "#next"
Advise = Callable[[str, str], str]
"""Gives what to say of a task's selector for a column, for its ROWS or for its NEXT_PAGE."""

ColumnId = tuple[str, str, str, str]  # A group, task, item and column.


class ColumnSummary(Struct, array_like=True):
    """How many rows have a column, and in how many it has a value."""

    rows: int = 0
    filled: int = 0


class TaskSummary(Struct, omit_defaults=True):
    """What one task found on one page."""

    found: bool = False
    """Whether it found facts or, for a task that follows links, links to other kinds of page."""
    rows: int = 0
    """Not counting rows from past the end of a list, or that an earlier page also has."""
    columns: dict[str, dict[str, ColumnSummary]] = {}
    """By item and column: each item's facts count as a column of their own."""
    row_hashes: list[int] = []
    """Only in a job with next-page links, to tell a row that has moved from one that is lost."""
    fits: bool | None = None
    """Whether its closed index ranges reach the end of their lists, if it has such ranges."""


class PageSummary(Struct, omit_defaults=True):
    """One page of a run: how it was reached, and what each task found on it."""

    group: str
    url: str
    parent: str | None = None
    """The id of the page that linked to it."""
    page_numbers: dict[str, int] = {}
    """For each paged list on the way here, by the id of its first page: which page led here."""
    tasks: dict[str, TaskSummary] = {}

    @property
    def id(self) -> str:
        return f"{self.group} {self.url}"


RunSummary = dict[str, PageSummary]
"""The pages by id, in the order in which they were read."""


def blanked_columns(
    before: RunSummary, now: RunSummary, open_tasks: Set[tuple[str, str]], advise: Advise
) -> list[str]:
    """Names the columns that have lost their values, over the whole job or else on single pages.

    A user's step makes a value null by leaving it out, so in `open_tasks` an absent column is a
    blank one. Elsewhere it has been taken out of the job.
    """

    def compared(
        old_pages: Iterable[PageSummary], new_pages: Iterable[PageSummary]
    ) -> Iterator[tuple[ColumnId, ColumnSummary, ColumnSummary]]:
        new_columns = _columns(new_pages)
        rows = {id_[:3]: column.rows for id_, column in new_columns.items()}
        for id_, old in _columns(old_pages).items():
            if id_ in new_columns or (id_[:2] in open_tasks and id_[:3] in rows):
                yield id_, old, new_columns.get(id_) or ColumnSummary(rows[id_[:3]])

    def cause(column: ColumnId, extent: str) -> str:
        _, task, item, name = column
        label = f"`{name}`" + (f" of `{item}`" if item else "") + f" in task {task}"
        return f"the column {label} was filled, and would be blank {extent}{advise(task, name)}"

    overall = [
        cause(column, f"in {new.rows - new.filled:,} of {new.rows:,} rows")
        for column, old, new in compared(before.values(), now.values())
        if (old.filled >= FEW or old.filled * 2 > old.rows)
        # A few survivors, such as "sold out" among the prices, do not make a column sound.
        and new.filled * old.rows * 10 <= old.filled * new.rows
    ]
    return overall or [
        f"{page.url}: {cause(column, 'on this page')}"
        for id_, page in now.items()
        if id_ in before
        for column, old, new in compared([before[id_]], [page])
        if old.filled == old.rows >= FEW and new.rows >= FEW and not new.filled
    ]


def lost_next_links(before: RunSummary, now: RunSummary) -> list[str]:
    """Names the paged lists that now end early, and lose rows by that.

    Pages are compared by their number in the list, since a cursor in a URL may change.
    """
    lengths: dict[str, int] = defaultdict(lambda: 1)
    last_pages = {id_: page.url for id_, page in now.items()}
    for page in now.values():
        for first, number in page.page_numbers.items():
            if number > lengths[first]:
                lengths[first], last_pages[first] = number, page.url

    gone = _row_hashes(before.values()) - _row_hashes(now.values())
    unreached: dict[str, list[PageSummary]] = defaultdict(list)
    for id_, page in before.items():
        for first, number in page.page_numbers.items():
            # A summary that was made from a table does not know the list's first page.
            if id_ not in now and (first in now or not first) and number > lengths[first]:
                unreached[first].append(page)
    return [
        f"{last_pages.get(first, 'a page')} has lost its next-page link, and {lost:,} "
        f"{'row' if lost == 1 else 'rows'} from {pages[0].url} on would go with it"
        for first, pages in unreached.items()
        if (lost := (_row_hashes(pages) & gone).total())
    ]


def fewer_rows(before: RunSummary, now: RunSummary, excused: Set[str]) -> list[str]:
    """Reports if a third of the rows, and at least FEW, would go.

    The rows of `excused` pages, and of pages that only they led to, are expected to go.
    """
    left_out = set(excused)
    for id_, page in before.items():
        if page.parent in left_out and id_ not in now:
            left_out.add(id_)
    had, has = (
        sum(task.rows for id_ in pages.keys() - left_out for task in pages[id_].tasks.values())
        for pages in (before, now)
    )
    if had - has >= FEW and has * 3 <= had * 2:
        return [f"it would leave {has:,} of {had:,} rows"]
    return []


def _columns(pages: Iterable[PageSummary]) -> dict[ColumnId, ColumnSummary]:
    totals: dict[ColumnId, ColumnSummary] = defaultdict(ColumnSummary)
    for page in pages:
        for task, summary in page.tasks.items():
            for item, columns in summary.columns.items():
                for name, column in columns.items():
                    total = totals[page.group, task, item, name]
                    total.rows += column.rows
                    total.filled += column.filled
    return totals


def _row_hashes(pages: Iterable[PageSummary]) -> Counter[int]:
    return Counter(h for page in pages for task in page.tasks.values() for h in task.row_hashes)
