"""The CSS and XPath parsers, which make a dataDef's rows."""

from hashlib import sha256
from typing import ClassVar

import msgspec

from pipelines.errors import DefinitionError, RunFailed
from pipelines.holds.summary import TaskSummary
from pipelines.records import Page, Row
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job, Task
from pipelines.scoopi.series import Series
from pipelines.selectors.base import Queries
from pipelines.selectors.css import CssQueries
from pipelines.selectors.xpath import XPathQueries
from pipelines.steps.base import Parser


class DataDefParser(Parser):
    """What the CSS and XPath parsers share: making a dataDef's rows, and caching them.

    Rows are cached beside a page that has a `live`, unless the task says `persist: {data: false}`.
    """

    language: ClassVar[type[Queries]]
    _fits: bool | None = None  # For the last page.
    _series: list[Series] | None = None

    def check(self, job: Job, task: Task) -> None:
        if task.data_def is None:
            raise DefinitionError(f"{task.place}: the task `{task.name}` needs a `dataDef`")
        all_series = self._series_of(task)
        for series in all_series:
            series.check(self.language)
        if sum(series.least_rows for series in all_series) > job.settings.max_rows:
            raise task.data_def.source.error("items", _too_many_rows(job))

    def run(self, page: Page, context: Context) -> list[Row]:
        task = context.task
        is_kept = context.run.job.groups[task.group].live is not None
        if not (is_kept and task.persist and context.settings.cache_rows):
            return self._parse(page, context)

        assert task.data_def
        all_axes = task.data_def.series
        about = {"made_from": self._fingerprint(page, context)}
        content, cached_about = context.recall("rows", task.name) or (b"", {})
        if cached_about.get("made_from") == about["made_from"]:
            _note_fit(context, msgspec.json.decode(cached_about.get("fits", "null")))
            cached = msgspec.json.decode(content)
            return [Row(values, all_axes[series], found) for values, series, found in cached]
        rows = self._parse(page, context)
        content = msgspec.json.encode([(r.values, all_axes.index(r.axes), r.found) for r in rows])
        about["fits"] = msgspec.json.encode(self._fits).decode()
        context.remember("rows", task.name, content=content, metadata=about)
        return rows

    def preview(self, page: Page, context: Context) -> list[tuple[object, ...]]:
        blanks = context.run.job.blanks
        return [
            tuple(
                None if (v := row.values[a.name]) in blanks else v for a in row.axes if a.selector
            )
            for row in self._parse(page, context)
            if row.found
        ]

    def _parse(self, page: Page, context: Context) -> list[Row]:
        queries = self.language(page.html, context.run.shown(page.base_url), page.is_xml)
        queries.refuses_split_numbers = not context.settings.allow_split_numbers
        run, limit = context.run, context.settings.max_rows
        rows = []
        for series in self._series_of(context.task):
            for row in series.rows(queries, context):
                rows.append(row)
                if not len(rows) % 50:
                    run.check_stop()
                if len(rows) > limit:
                    raise RunFailed(_too_many_rows(run.job))
        closed = [series for series in self._series_of(context.task) if series.queries_past_the_end]
        self._fits = all(series.fits(queries) for series in closed) if closed else None
        _note_fit(context, self._fits)
        return rows

    def _series_of(self, task: Task) -> list[Series]:
        if self._series is None:
            assert task.data_def
            self._series = [Series(task.data_def, axes) for axes in task.data_def.series]
        return self._series

    def _fingerprint(self, page: Page, context: Context) -> str:
        """Changes with anything that the rows depend on."""
        assert context.task.data_def
        definition = (self.language.__name__, context.task.data_def.source)
        circumstances = (context.run.job.properties, context.run.date_time_text(page.fetched_at))
        about = msgspec.json.encode((definition, circumstances, page.content_type))
        return sha256(about + page.content).hexdigest()


def _note_fit(context: Context, fits: bool | None) -> None:
    if fits is not None:
        context.run.frontier.page.tasks.setdefault(context.task.name, TaskSummary()).fits = fits


def _too_many_rows(job: Job) -> str:
    return f"the index ranges give more than {job.settings.max_rows:,} rows a page (parser.maxRows)"


class CssParser(DataDefParser):
    """Makes rows of a page with a dataDef whose selectors are CSS, in jsoup's dialect."""

    language = CssQueries


class XPathParser(DataDefParser):
    """Makes rows of a page with a dataDef whose selectors are XPath 1.0."""

    language = XPathQueries
