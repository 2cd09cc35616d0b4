"""Drops each row that one of the `filters` on its axes hits."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from pipelines.context import Context
from pipelines.definitions.data_def import Axis, Filter
from pipelines.errors import RunFailed
from pipelines.java.regexes import matches
from pipelines.records import Row
from pipelines.steps.base import RowStep

_BLANK_OR_NULL = " "


class DataFilter(RowStep):
    def run(self, rows: Iterable[Row], context: Context) -> Iterator[Row]:
        for axes, series in groupby(rows, attrgetter("axes")):
            rules = [(rule, axis) for axis in axes for rule in axis.filters]
            for row in series:
                if not (rules and any(_hits(rule, axis, row) for rule, axis in rules)):
                    yield row


def _hits(rule: Filter, axis: Axis, row: Row) -> bool:
    value = axis.options.match if rule.type == "match" else row.values.get(axis.name)
    if rule.pattern == _BLANK_OR_NULL:
        return value is None or not str(value).strip()
    if value is None:
        raise RunFailed(
            f"`{axis.name}` is null, so the filter `{rule.pattern}` cannot test it; "
            'a filter with the pattern " " before it drops such rows'
        )
    return str(value) == rule.pattern or matches(rule.pattern, str(value), whole=True)
