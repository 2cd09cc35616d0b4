"""Names the selector that a run has lost its values by, with its line, and proposes a new one."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pipelines.definitions.columns import Column
from pipelines.errors import RunFailed
from pipelines.holds.summary import NEXT_PAGE, ROWS
from pipelines.plugins.types import ValueReader
from pipelines.records import Page
from pipelines.runtime.columns import TableColumns
from pipelines.runtime.context import Run
from pipelines.runtime.job import Task
from pipelines.steps.base import Step
from pipelines.steps.column_parser import ColumnParser
from pipelines.steps.matching import find_matches
from pipelines.steps.pager import Pager


class Adviser:
    """Gives the words to add to a run's error. It imports the search only when it is needed."""

    def __init__(self, run: Run, columns: TableColumns, steps: dict[Task, list[Step]]) -> None:
        self._run, self._columns, self._steps = run, columns, steps
        self._last_rows = cache(run.host.last_rows)
        self.advise = cache(self._advise)

    def _advise(self, task_name: str, subject: str) -> str:
        """`subject` is a column's name in the table, ROWS or NEXT_PAGE."""
        told = []
        for task in (task for task in self._steps if task.name == task_name):
            for step in self._steps[task]:
                if isinstance(step, ColumnParser) and subject != NEXT_PAGE:
                    told += (
                        self._on_rows(step) if subject == ROWS else self._on_column(step, subject)
                    )
                elif isinstance(step, Pager) and subject == NEXT_PAGE:
                    told += self._on_next_page(step)
            for axis in task.data_def.axes if task.data_def else ():
                is_meant = self._columns.of_axis(axis) == ("fact" if subject == ROWS else subject)
                if is_meant and axis.selector and task.data_def:
                    place = (
                        task.data_def.source.where("query")
                        if axis.kind == "fact"
                        else axis.source.where("selector")
                    )
                    told.append(f"check `{axis.selector}` ({place})")
        return "".join(f"; {text}" for text in dict.fromkeys(told))

    def _on_rows(self, parser: ColumnParser) -> list[str]:
        from pipelines.proposing.mending import new_each

        each, page = parser.options.each, parser.pages_without.get(ROWS)
        if page is None:
            return [f"check `each: {each}` ({parser.place_of('each')})"] if each else []
        if not each or self._finds_rows(each, parser, page):
            first = (self._columns.of_value(column.name) for column in parser.columns[:5])
            return [text for name in first for text in self._on_column(parser, name)]
        names = {
            c.name: self._columns.of_value(c.name) for c in parser.columns if c.picks and not c.link
        }
        rows = [{own: row.get(name) for own, name in names.items()} for row in self._rows_of(page)]
        advice = new_each(page, rows) if rows else None
        if each.startswith("$") and self._finds_rows(f"script >> {each}", parser, page):
            advice = f"try `each: script >> {each}`, which looks in the scripts' variables"
        return [
            f"`each: {each}` ({parser.place_of('each')}) finds nothing",
            *filter(None, [advice]),
        ]

    def _on_column(self, parser: ColumnParser, name: str) -> list[str]:
        from pipelines.proposing.mending import new_selector

        column = next((c for c in parser.columns if self._columns.of_value(c.name) == name), None)
        if column is None or not column.picks:
            return []
        page = parser.pages_without.get(column.name)
        if column.link and not page:
            return [f"its link `{column.options.follow}` ({column.place}) leads to no page"]
        told = [f"the selector {column.written} ({column.place}) finds no value"]
        old = (
            [row[name] for row in self._rows_of(page) if row.get(name) is not None] if page else []
        )
        if page and old and not column.options.all:
            others = [
                c.picks[0]
                for c in parser.columns
                if c.picks and c is not column and _start(c) == _start(column)
            ]
            place = (
                (None, None)
                if any(_start(column))
                else (parser.options.each or "", parser.options.format)
            )
            reader = ValueReader(column.options, self._run.job.locale, self._run.host.timezone)
            told += filter(None, [new_selector(page, place, column, reader, old, others)])
        return told

    def _on_next_page(self, pager: Pager) -> list[str]:
        from pipelines.proposing.draft import yaml_line
        from pipelines.proposing.paging import find_next

        if not (pager.options.select and (page := pager.last_page)):
            return []
        found, _ = find_next(page, page.url, 0)
        advice = (
            [f"try `{yaml_line('next', found)}`"] if found and found != pager.options.select else []
        )
        return [
            f"`next: {pager.options.select}` ({pager.place_of('select')}) finds no link",
            *advice,
        ]

    def _finds_rows(self, each: str, parser: ColumnParser, page: Page) -> bool:
        options, limit = parser.options, self._run.job.settings.max_rows
        try:
            return len(find_matches(page, each, [], options.format, limit)) > 0
        except (RunFailed, ValueError):
            return False

    def _rows_of(self, page: Page) -> Sequence[dict[str, Any]]:
        """The last good rows, with those of this page first."""
        url = self._run.shown(page.url)
        rows = self._last_rows()
        return [row for row in rows if url.endswith(str(row.get(self._columns.url)))] or rows


def _start(column: Column) -> tuple[object, bool]:
    return column.link, column.options.start == "page"
