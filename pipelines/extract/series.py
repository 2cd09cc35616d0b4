"""One item's series of rows: every combination of indexes, each resolved from left to right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING

from pipelines.definitions.data_def import Axis, DataDef
from pipelines.definitions.schema import blame
from pipelines.definitions.settings import Settings
from pipelines.errors import RunFailed
from pipelines.extract.queries import Queries
from pipelines.extract.substitution import Template
from pipelines.records import Row

if TYPE_CHECKING:
    from pipelines.context import Context


class Odometer:
    """Counts through the axes' ranges, the last axis fastest."""

    def __init__(self, axes: Sequence[Axis], max_open_range: int) -> None:
        self._axes = axes
        self._max_open_range = max_open_range
        self._lasts = [axis.last for axis in axes]
        self._next = [axis.first for axis in axes]

    def __iter__(self) -> Iterator[list[int]]:
        has_more = True
        while has_more:
            current = self._next.copy()
            has_more = self._advance()
            yield current

    def close(self, position: int) -> None:
        """Ends an open range at the next row's index: Scoopi's overshoot, which jobs rely on."""
        if self._lasts[position] is None:
            self._lasts[position] = self._next[position]

    def _advance(self) -> bool:
        for position in reversed(range(len(self._axes))):
            axis, last = self._axes[position], self._lasts[position]
            if last is None and self._next[position] - axis.first >= self._max_open_range:
                raise RunFailed(
                    f"`{axis.name}` met no `breakAfter` value in {self._max_open_range:,} indexes "
                    "(parser.maxOpenRange)"
                )
            if last is None or self._next[position] < last:
                self._next[position] += 1
                return True
            self._next[position] = axis.first
        return False


class Series:
    """Raises DefinitionError if a placeholder refers to nothing."""

    def __init__(self, data_def: DataDef, axes: tuple[Axis, ...]) -> None:
        self._axes = axes
        self._names = [axis.name for axis in axes]
        self._query_source = data_def.source.section("query")
        self._templates: dict[int, tuple[Template, Template]] = {}
        for position, axis in enumerate(axes):
            if axis.constant is None and axis.selector:
                with blame(self._query_source.where("block")):
                    block = Template(data_def.query.block, axes, position)
                with blame(self._selector_place(axis)):
                    self._templates[position] = block, Template(axis.selector, axes, position)
        # Without a fact to look for, a row is found if anything else that it looks for is.
        fact = len(axes) - 1
        self._witnesses = [fact] if fact in self._templates else list(self._templates)

    @property
    def least_rows(self) -> int:
        return prod(axis.last - axis.first + 1 for axis in self._axes if axis.last is not None)

    def check(self, language: type[Queries]) -> None:
        indexes = [axis.first for axis in self._axes]
        for position, (block, selector) in self._templates.items():
            with blame(self._query_source.where("block")):
                _check(language, block, indexes)
            with blame(self._selector_place(self._axes[position])):
                _check(language, selector, indexes)

    def rows(self, queries: Queries, context: Context) -> Iterator[Row]:
        odometer = Odometer(self._axes, context.settings.max_open_range)
        fact = self._axes[-1]
        for indexes in odometer:
            values: list[str | None] = []
            for position, axis in enumerate(self._axes):
                value = axis.constant
                if value is None:
                    value = self._look_up(position, indexes, values, queries, context)
                    if axis.options.break_after and _breaks(axis, value, indexes[position]):
                        odometer.close(position)
                    if value is not None:
                        value = axis.prefix + value
                values.append(value)
            found = not self._witnesses or any(values[n] is not None for n in self._witnesses)
            if fact.constant is None:
                values[-1] = _fact_text(values[-1], context.settings)
            yield Row(dict(zip(self._names, values, strict=True)), self._axes, found)

    def _look_up(
        self,
        position: int,
        indexes: list[int],
        values: list[str | None],
        queries: Queries,
        context: Context,
    ) -> str | None:
        if script := self._axes[position].script:
            result = script.evaluate(
                context, lambda text: Template(text, self._axes, position).fill(indexes, values)
            )
            if result is not None:
                return result
        if position not in self._templates:
            return None
        block, selector = self._templates[position]
        return queries.value(block.fill(indexes, values), selector.fill(indexes, values))

    def _selector_place(self, axis: Axis) -> str:
        return (self._query_source if axis.kind == "fact" else axis.source).where("selector")


def _check(language: type[Queries], template: Template, indexes: list[int]) -> None:
    """A value from the page could be a word or a number, so either may make the selector parse."""
    try:
        language.check(template.fill(indexes, ["1"] * len(indexes)))
    except ValueError:
        language.check(template.fill(indexes, ["value"] * len(indexes)))


def _breaks(axis: Axis, value: str | None, index: int) -> bool:
    if value is None:
        raise RunFailed(
            f"`{axis.name}` has `breakAfter` ({', '.join(axis.options.break_after)}), "
            f"but nothing was found at index {index}"
        )
    return value in axis.options.break_after


def _fact_text(value: str | None, settings: Settings) -> str:
    if value is None or value.strip().lower() == "null":
        return settings.not_found
    return settings.blank if settings.replace_blank and not value.strip() else value
