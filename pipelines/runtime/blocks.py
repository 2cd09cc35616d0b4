"""Rows held by column. Work on a whole column needs no loop in Python, and work on a row does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby, islice, repeat
from operator import attrgetter

from pipelines.definitions.data_def import Axis
from pipelines.records import Row, Value
from pipelines.runtime.spool import BATCH

ByColumn = dict[str, Sequence[Value]]


@dataclass(slots=True)
class Block:
    """Rows with the same names and axes. Iterating over it makes them anew as `Row`s."""

    columns: ByColumn
    found: Sequence[bool]
    axes: tuple[Axis, ...] = ()

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Row]:
        dicts = map(dict, map(zip, repeat(tuple(self.columns)), self.tuples()))
        return map(Row, dicts, repeat(self.axes), self.found)

    def tuples(self) -> Iterator[tuple[Value, ...]]:
        return zip(*self.columns.values(), strict=True) if self.columns else repeat((), len(self))

    def where(self, wanted: Sequence[bool]) -> "Block":
        if all(wanted):
            return self
        columns: ByColumn = {n: list(compress(v, wanted)) for n, v in self.columns.items()}
        return Block(columns, list(compress(self.found, wanted)), self.axes)


def as_blocks(rows: Iterable[Row], *, are_regular: bool = False) -> Iterator[Block]:
    """In order, and none of them empty. Rows `are_regular` if equal axes mean equal names."""
    if isinstance(rows, Block):
        yield from [rows] if rows else []
        return
    for _, run in groupby(rows, attrgetter("axes") if are_regular else _shape):
        while alike := list(islice(run, BATCH)):
            values = zip(*[row.values.values() for row in alike], strict=True)
            columns: ByColumn = dict(zip(alike[0].values, values, strict=True))
            yield Block(columns, [row.found for row in alike], alike[0].axes)


def gathered(rows: Iterable[Row]) -> Block | list[Row]:
    """The rows, to be read more than once."""
    return rows if isinstance(rows, Block) else list(rows)


def any_found(rows: Block | list[Row]) -> bool:
    return any(rows.found if isinstance(rows, Block) else (row.found for row in rows))


def _shape(row: Row) -> tuple[object, ...]:
    return row.axes, *row.values
