"""Passes the rows through its script plugins, which are Python classes, in written order."""

from collections.abc import Iterable, Sequence

from pipelines.context import Context
from pipelines.plugins.base import Script
from pipelines.records import Row
from pipelines.steps.base import RowStep


class Scripter(RowStep):
    plugin_kind = Script
    plugins: Sequence[Script]

    def run(self, rows: Iterable[Row], context: Context) -> Iterable[Row]:
        for script in self.plugins:
            rows = script.execute(rows, context)
        return rows
