"""Turning a source's rows into what the log stores, without a Python loop where that can be."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat
from operator import itemgetter
from typing import Any

import msgspec
from msgspec.structs import astuple

from store.difference import Encoded
from store.layouts import Names
from store.tables import Row, Table

AnyRow = Row | msgspec.Struct
"""A source with millions of rows can give structs, which are decoded twice as fast as dicts."""

_HANDFUL = 200
_encoder = msgspec.json.Encoder()


def encode(row: Row, table: Table, layout_of: Callable[[Names], int]) -> Encoded:
    layout = layout_of(tuple(row))
    return table.key_of(row), layout, _encoder.encode(tuple(row.values())).decode()


def encode_all(
    rows: Iterable[AnyRow], table: Table, layout_of: Callable[[Names], int]
) -> Iterator[list[Encoded]]:
    iterator = iter(rows)
    while handful := list(islice(iterator, _HANDFUL)):
        names, values = _uniform(handful)
        if len(table.key) == 1 and table.key[0] in names:
            keys = list(map(itemgetter(names.index(table.key[0])), values))
            if set(map(type, keys)) == {int if table.columns[table.key[0]] == "INTEGER" else str}:
                fields = _encoder.encode_lines(values).decode().split("\n")
                yield list(zip(keys, repeat(layout_of(names)), fields, strict=False))
                continue
        yield [encode(_as_dict(row), table, layout_of) for row in handful]


def _uniform(rows: list[Any]) -> tuple[Names, Sequence[tuple[Any, ...]]]:
    """The rows' names and their values, or nothing if they do not all have the same names."""
    if len(set(map(type, rows))) > 1:
        return (), ()
    if isinstance(rows[0], msgspec.Struct):
        return rows[0].__struct_encode_fields__, list(map(astuple, rows))
    names = tuple(rows[0])
    if not all(map(names.__eq__, map(tuple, rows))):
        return (), ()
    return names, list(map(tuple, map(dict.values, rows)))


def _as_dict(row: AnyRow) -> Row:
    if isinstance(row, dict):
        return row
    return dict(zip(row.__struct_encode_fields__, astuple(row), strict=True))
