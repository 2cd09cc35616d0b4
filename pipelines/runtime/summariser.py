"""Makes the summary of a run from its rows, or from a stored table."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any
from zlib import crc32

from pipelines.records import Row, Value
from pipelines.runtime.columns import ORIGIN, Columns, shape
from pipelines.runtime.job import Job, Task
from pipelines.summary import ColumnSummary, PageSummary, Summary, TaskSummary

_BOOKKEEPING = {*ORIGIN, "item_name", "digest", "occurrence", "run_id"}
_UNKNOWN_PAGE_NUMBER = 10**9


class Summariser:
    def __init__(self, job: Job, columns: Columns) -> None:
        self._job = job
        self._columns = columns

    def add(self, page: PageSummary, task: Task, rows: Sequence[Row], repeated: int) -> None:
        summary = page.tasks.setdefault(task.name, TaskSummary())
        summary.found = summary.found or any(row.found for row in rows)
        real = [row for row in rows if row.found or self._has_item(row)]
        summary.rows += max(len(real) - repeated, 0)
        # Built-in steps give all the rows of an item the same names.
        for _, run in groupby(real, shape if task.has_own_steps else attrgetter("axes")):
            alike = list(run)
            values = [row.values.values() for row in alike]
            item = alike[0].axes[0].name if alike[0].axes else ""
            self._count(page, summary, item, self._columns.of_row(alike[0]), values)

    def of_table(self, rows: Iterable[Mapping[str, Value]]) -> Summary:
        """For a table whose last run left no summary. It cannot tell which page led to which."""
        tasks = {(task.group, task.name): task for task in self._job.tasks if task.reads_pages}
        pages: Summary = {}
        url, bookkeeping, only = self._columns.url, _BOOKKEEPING, None
        if self._columns.are_declared:
            bookkeeping = {url, "run_id", *(() if self._job.key else self._columns.key)}
            only = next(iter(tasks.values())) if len(tasks) == 1 else None
        for row in rows:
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
            names = [name for name in row if name not in bookkeeping]
            item = "" if only else str(row.get("item_name") or "")
            self._count(page, summary, item, names, [[row[name] for name in names]])
        return pages

    def _has_item(self, row: Row) -> bool:
        """A product without a price is still a row, unlike an index past the end of the list."""
        if not row.axes or not row.axes[0].selector or row.axes[0].constant is not None:
            return False
        return not is_blank(row.values.get(row.axes[0].name), self._job.blanks)

    def _count(
        self,
        page: PageSummary,
        summary: TaskSummary,
        item: str,
        names: Sequence[str],
        rows: Sequence[Iterable[Value]],
    ) -> None:
        columns, blanks = summary.columns.setdefault(item, {}), self._job.blanks
        table = dict(zip(names, zip(*rows, strict=True), strict=True))
        for name, values in table.items():
            column = columns.get(name) or columns.setdefault(name, ColumnSummary())
            column.rows += len(values)
            column.filled += _count_filled(values, blanks)
        if self._job.paged_groups and not self._job.keeps_all:
            summary.row_hashes += self._hashes({self._columns.url: (page.url,) * len(rows)} | table)

    def _hashes(self, table: Mapping[str, Sequence[Value]]) -> list[int]:
        """For each row: of the job's own key, or else of all that it took from the page."""
        columns = self._columns
        left_out = {columns.url, *columns.run_dates, *columns.ignored}
        names = sorted(table.keys() & columns.key if self._job.key else table.keys() - left_out)
        return [
            crc32(ascii([f"{n}={v!s}" for n, v in zip(names, row, strict=True) if v]).encode())
            for row in zip(*(table[name] for name in names), strict=True)
        ]


def is_blank(value: object, blanks: frozenset[str]) -> bool:
    return value is None or (type(value) is str and (value in blanks or value.isspace()))


def _count_filled(values: Sequence[Any], blanks: frozenset[str]) -> int:
    with suppress(TypeError):  # A column that is all text, and full, needs no loop in Python.
        if blanks.isdisjoint(values) and not any(map(str.isspace, values)):
            return len(values)
    if set(map(type, values)) <= {int, float}:
        return len(values)
    texts = [value for value in values if type(value) is str]
    return len(values) - values.count(None) - sum(t in blanks or t.isspace() for t in texts)
