"""Makes the summary of a run from its rows, or from a stored table."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from types import NoneType
from typing import Any
from zlib import crc32

from pipelines.holds.summary import ColumnSummary, PageSummary, RunSummary, TaskSummary
from pipelines.records import Value
from pipelines.runtime.blocks import Block, ByColumn
from pipelines.runtime.columns import ORIGIN, TableColumns
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job

_BOOKKEEPING = {*ORIGIN, "item_name", "digest", "occurrence", "run_id"}
_UNKNOWN_PAGE_NUMBER = 10**9


class Summariser:
    """Counts the rows and filled values of each page, task and column."""

    def __init__(self, job: Job, columns: TableColumns) -> None:
        self._job = job
        self._columns = columns

    def add(
        self, page: PageSummary, context: Context, blocks: Sequence[Block], repeated: int
    ) -> None:
        """Counts a task's rows on a page. `repeated` of them were on earlier pages too."""
        summary = page.tasks.setdefault(context.task.name, TaskSummary())
        summary.found = summary.found or any(any(block.found) for block in blocks)
        real = list(filter(None, map(self._real_rows, blocks)))
        summary.rows += max(sum(map(len, real)) - repeated, 0)
        for block in real:
            item = block.axes[0].name if block.axes else ""
            table = self._columns.of_block(block)
            self._count(page, summary, item, table, len(block))
            for name, column_name in zip(
                block.columns, table if context.named_nulls else (), strict=False
            ):
                column = summary.columns[item][column_name]
                named = min(context.named_nulls[item, name], column.rows - column.filled)
                context.named_nulls[item, name] -= named
                column.filled += named

    def from_stored_rows(self, rows: Iterable[Mapping[str, Value]]) -> RunSummary:
        """A summary of a job's table, in place of a deleted one.

        It cannot tell which page led to which.
        """
        tasks = {(task.group, task.name): task for task in self._job.tasks if task.reads_pages}
        pages: RunSummary = {}
        url, bookkeeping, only = self._columns.url, _BOOKKEEPING, None
        if self._columns.are_declared:
            bookkeeping = {url, "run_id", *(() if self._job.key else self._columns.key)}
            only = next(iter(tasks.values())) if len(tasks) == 1 else None
        for row in rows if tasks else ():
            task = only or tasks.get((str(row.get("locator_group")), str(row.get("task"))))
            if task is None:
                continue
            selected = [
                self._columns.of_axis(axis)
                for axis in (task.data_def.axes if task.data_def else ())
                if axis.selector and axis.constant is None
            ]
            decisive = ["fact"] if "fact" in selected else selected
            missing = (None, "", self._job.settings.not_found)
            found = not decisive or any(row.get(name) not in missing for name in decisive)
            if not (found or ("item" in selected and row.get("item"))):
                continue
            page = PageSummary(task.group, str(row.get(url)))
            page = pages.setdefault(page.id, page)
            if task.group in self._job.paged_groups:
                page.page_numbers = {"": _UNKNOWN_PAGE_NUMBER}
            summary = page.tasks.setdefault(task.name, TaskSummary())
            summary.found, summary.rows = summary.found or found, summary.rows + 1
            values: ByColumn = {name: [row[name]] for name in row if name not in bookkeeping}
            item = "" if only else str(row.get("item_name") or "")
            self._count(page, summary, item, values, 1)
        return pages

    def _real_rows(self, block: Block) -> Block:
        """Drops indexes past the end of the list, but keeps a product that only lacks its price."""
        item = block.axes[0] if block.axes else None
        if all(block.found) or not item or not item.selector or item.constant is not None:
            return block.where(block.found)
        pairs = zip(block.found, block.columns.get(item.name, repeat(None)), strict=False)
        return block.where([found or not is_blank(v, self._job.blanks) for found, v in pairs])

    def _count(
        self, page: PageSummary, summary: TaskSummary, item: str, table: ByColumn, rows: int
    ) -> None:
        columns, blanks = summary.columns.setdefault(item, {}), self._job.blanks
        for name, values in table.items():
            column = columns.get(name) or columns.setdefault(name, ColumnSummary())
            column.rows += rows
            column.filled += _count_filled(values, blanks)
        if self._job.paged_groups and not self._job.keeps_all:
            summary.row_hashes += self._hashes({self._columns.url: (page.url,) * rows, **table})

    def _hashes(self, table: Mapping[str, Sequence[Value]]) -> list[int]:
        """A hash for each row: of the job's own key, or else of all that it took from the page."""
        columns = self._columns
        left_out = {columns.url, *columns.run_dates, *columns.ignored}
        names = sorted(table.keys() & columns.key if self._job.key else table.keys() - left_out)
        return [
            crc32(ascii([f"{n}={v!s}" for n, v in zip(names, row, strict=True) if v]).encode())
            for row in zip(*(table[name] for name in names), strict=True)
        ]


def is_blank(value: object, blanks: frozenset[str]) -> bool:
    """Whether a value is null, white space, or one of the texts that stand for no value."""
    return value is None or (type(value) is str and (value in blanks or value.isspace()))


def _count_filled(values: Sequence[Any], blanks: frozenset[str]) -> int:
    kinds = set(map(type, values))  # A column that is full needs no loop in Python.
    if str not in kinds:
        return len(values) - (values.count(None) if NoneType in kinds else 0)
    if len(kinds) == 1 and blanks.isdisjoint(values) and not any(map(str.isspace, values)):
        return len(values)
    texts = [value for value in values if type(value) is str]
    return len(values) - values.count(None) - sum(t in blanks or t.isspace() for t in texts)
