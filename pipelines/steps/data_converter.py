"""Applies its converter plugins, in written order, each to the value that its `item` names."""

from collections.abc import Iterable, Iterator, Sequence

from pipelines.context import Context
from pipelines.errors import RunFailed
from pipelines.plugins.base import Converter
from pipelines.records import Row
from pipelines.steps.base import RowStep


class DataConverter(RowStep):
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
