"""JSON on stdout: a document, an array of rows, or a value to a line."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from store.tables import Rows


def json_lines(values: Iterable[Any]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(value) + b"\n" for value in values)
    sys.stdout.buffer.flush()


def json_document(value: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def json_array(rows: Rows) -> None:
    write = sys.stdout.buffer.write
    write(b"[")
    for number, row in enumerate(objects(rows)):
        write((b",\n " if number else b"") + msgspec.json.encode(row))
    write(b"]\n")


def objects(rows: Rows) -> Iterator[dict[str, Any]]:
    """The rows as dicts. A join can repeat a column's name, so later ones become `id:2`."""
    seen: Counter[str] = Counter()
    names = []
    for name in rows.columns:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}:{seen[name]}")
    return (dict(zip(names, values, strict=True)) for values in rows.values)
