"""Table declarations, the types of rows and keys, and helpers for writing SQL about them."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import msgspec

from store.errors import StoreError

Row = dict[str, Any]
Key = str | int
Names = tuple[str, ...]
ColumnType = Literal["TEXT", "INTEGER", "REAL", ""]  # "" stores each value as it comes

BLOB_TAG = "$blob"
INSERT, UPDATE, DELETE = range(3)
OPERATIONS = {"insert": INSERT, "update": UPDATE, "delete": DELETE}

Entry = tuple[int, Key, int, int, str]
"""An entry's id, key, layout, operation and fields."""

MOST_COLUMNS = 2000  # SQLite's limit
_WHOLE_NUMBER = re.compile(r"-?\d{1,40}")


class Rows(NamedTuple):
    """A query's result: its column names, and its rows."""

    columns: Sequence[str]
    values: Iterable[Sequence[Any]]


def typed(kind: ColumnType, names: str) -> dict[str, ColumnType]:
    """Columns of one type, from their names with spaces between."""
    return dict.fromkeys(names.split(), kind)


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def logged_blob(content: bytes) -> dict[str, str]:
    """Bytes as the log stores them, since JSON has none. The table gets a BLOB."""
    return {BLOB_TAG: content.hex()}


def quote(name: str) -> str:
    """A name as an SQL identifier."""
    return '"{}"'.format(name.replace('"', '""'))


def quote_all(names: Iterable[str]) -> str:
    """The names as a list of SQL identifiers."""
    return ", ".join(map(quote, names))


def fold(name: str) -> str:
    """A name in lower case, as SQLite compares names: only A to Z are changed."""
    return name.encode().lower().decode()


def fits_integer(number: int) -> bool:
    """Whether SQLite can store the number as an integer."""
    return -(2**63) <= number < 2**63


def same_row(one: Row, other: Row, ignoring: Set[str] = frozenset()) -> bool:
    """Whether two rows have equal values. An attribute that is absent counts as null."""
    return one == other or all(one.get(n) == other.get(n) for n in {*one, *other} - ignoring)


def key_range(first: str) -> tuple[str, str]:
    """The bounds of the composite keys whose first part is `first`."""
    start = as_json([first])[:-1]
    return f"{start},", f"{start}-"


@dataclass(frozen=True)
class Table:
    """A stream's declaration: the name, key and columns of the table that it feeds."""

    name: str
    key: tuple[str, ...]
    columns: Mapping[str, ColumnType]

    @property
    def identity(self) -> list[tuple[str, bool]]:
        """The key's columns and kinds. Tables with equal identities give a row the same key."""
        return [(fold(name), self.columns[name] == "INTEGER") for name in self.key]

    def key_of(self, row: Row) -> Key:
        """The row's key as the log spells it: the value, or a JSON array when composite."""
        if len(self.key) > 1:
            return as_json([self._key_part(row, name) for name in self.key])
        key = self._key_part(row, self.key[0])
        if key is None:
            raise StoreError(f"a row of {self.name} lacks its key, {self.key[0]}")
        return key

    def key_parts(self, key: Key) -> list[Key | None]:
        """The value of each key column, from a key as the log spells it."""
        return msgspec.json.decode(str(key)) if len(self.key) > 1 else [key]

    def _key_part(self, row: Row, name: str) -> Key | None:
        value = row.get(name)
        numeric = self.columns[name] == "INTEGER"
        if value is None:
            return None
        if not numeric and type(value) in (str, int):
            return str(value)
        is_whole = type(value) is int or (type(value) is str and _WHOLE_NUMBER.fullmatch(value))
        if is_whole and fits_integer(int(value)):
            return int(value)
        raise StoreError(f"{value!r:.60} cannot be the {name} of a row of {self.name}")

    def widened(self, columns: Mapping[str, ColumnType]) -> "Table":
        """A copy with these columns added or retyped. None is dropped, as the log has values."""
        spelling = {fold(name): name for name in self.columns}
        merged = dict(self.columns)
        for name, kind in columns.items():
            known = spelling.setdefault(fold(name), name)
            merged[known] = kind or merged.get(known, "")
        return replace(self, columns=merged)

    def only_adds_to(self, older: "Table") -> bool:
        """Whether this differs from the older declaration only by new columns."""
        return self.identity == older.identity and older.columns.items() <= self.columns.items()

    def create_sql(self, target: str) -> str:
        # No STRICT, NOT NULL or foreign key: an odd value from a source must not stop its feed.
        columns = [f"{quote(name)} {kind}".rstrip() for name, kind in self.columns.items()]
        lines = ",\n  ".join([*columns, f"PRIMARY KEY ({quote_all(self.key)})"])
        return f"CREATE TABLE {target} (\n  {lines}\n)"
