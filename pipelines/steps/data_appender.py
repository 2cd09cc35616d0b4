"""Hands each row to each of its appender plugins, and passes it on to the job's table."""

from collections.abc import Iterable, Iterator, Sequence

from pipelines.context import Context
from pipelines.plugins.base import Appender
from pipelines.records import Row
from pipelines.steps.base import RowStep


class DataAppender(RowStep):
    plugin_kind = Appender
    plugins: Sequence[Appender]

    def run(self, rows: Iterable[Row], context: Context) -> Iterator[Row]:
        for row in rows:
            for appender in self.plugins:
                appender.append(row, context)
            yield row
