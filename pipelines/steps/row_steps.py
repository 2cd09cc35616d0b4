"""The steps that take rows and give rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from pipelines.errors import RunFailed
from pipelines.java.regexes import matches
from pipelines.plugins.base import Appender, Converter, Script
from pipelines.records import Row
from pipelines.runtime.blocks import gathered
from pipelines.runtime.context import Context
from pipelines.scoopi.data_def import Axis, RowFilter
from pipelines.steps.base import RowStep

_BLANK_OR_NULL = " "


class DataFilter(RowStep):
    """Drops each row that one of the `filters` on its axes hits."""

    def run(self, rows: Iterable[Row], context: Context) -> Iterable[Row]:
        data_def = context.task.data_def
        return self._filtered(rows) if data_def and data_def.has_filters else rows

    def _filtered(self, rows: Iterable[Row]) -> Iterator[Row]:
        for axes, series in groupby(rows, attrgetter("axes")):
            if rules := [(rule, axis) for axis in axes for rule in axis.filters]:
                yield from (row for row in series if not any(_hits(*rule, row) for rule in rules))
            else:
                yield from series


def _hits(rule: RowFilter, axis: Axis, row: Row) -> bool:
    value = axis.options.match if rule.type == "match" else row.values.get(axis.name)
    if rule.pattern == _BLANK_OR_NULL:
        return value is None or not str(value).strip()
    if value is None:
        raise RunFailed(
            f"`{axis.name}` is null, so the filter `{rule.pattern}` cannot test it; "
            'a filter with the pattern " " before it drops such rows'
        )
    return str(value) == rule.pattern or matches(rule.pattern, str(value), whole=True)


class DataConverter(RowStep):
    """Applies its converter plugins, in written order, each to the value that its `item` names."""

    plugin_kind = Converter
    plugins: Sequence[Converter]

    def run(self, rows: Iterable[Row], context: Context) -> Iterator[Row]:
        for row in rows:
            for converter in self.plugins:
                name = converter.options.item
                if name not in row.values:
                    raise RunFailed(f"a row has no `{name}` to convert: {', '.join(row.values)}")
                converter.apply(row, context)
            yield row


class Scripter(RowStep):
    """Passes the rows through its script plugins, which are Python classes, in written order."""

    plugin_kind = Script
    plugins: Sequence[Script]

    def run(self, rows: Iterable[Row], context: Context) -> Iterable[Row]:
        for script in self.plugins:
            rows = script.execute(rows, context)
        return rows


class DataAppender(RowStep):
    """Hands each row to each of its appender plugins, and passes it on to the job's table."""

    plugin_kind = Appender
    plugins: Sequence[Appender]

    def run(self, rows: Iterable[Row], context: Context) -> Iterable[Row]:
        rows = context.run.without_secrets(rows)
        # Two appenders may share a file, and a user's own must see each row as it comes.
        if context.page is None or context.task.has_own_steps or len(self.plugins) != 1:
            return self._one_by_one(rows, context)
        rows = gathered(rows)
        self.plugins[0].append_all(rows, context)
        return rows

    def _one_by_one(self, rows: Iterable[Row], context: Context) -> Iterator[Row]:
        for row in rows:
            for appender in self.plugins:
                appender.append(row, context)
            yield row
