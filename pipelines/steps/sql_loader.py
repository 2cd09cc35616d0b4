"""Takes a task's rows from a read-only query, in place of a seeder, a loader and a parser."""

from collections.abc import Iterator

from pipelines.definitions.schema import Options, Text
from pipelines.records import Row
from pipelines.runtime.context import Context
from pipelines.steps.base import RowSource


class SqlLoaderOptions(Options):
    sql: Text


class SqlLoader(RowSource):
    options: SqlLoaderOptions

    def run(self, nothing: None, context: Context) -> Iterator[Row]:
        return (Row(dict(record)) for record in context.run.query(self.options.sql))
