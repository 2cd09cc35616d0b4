"""A run's rows with named columns and a key, ready to be compared with what is stored."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from pipelines.fetch.passwords import without_password
from pipelines.output.columns import Columns
from pipelines.output.spool import Spool
from pipelines.records import Locator, Row, Value

if TYPE_CHECKING:
    from pipelines.job import Job, Task

_PLAIN_TYPES = {str, int, float, bytes, type(None)}


class Table:
    """Iterate over it, as often as needed, for the rows as dicts that have every column."""

    def __init__(self, job: Job) -> None:
        self._columns = Columns(job)
        self.key = tuple(self._columns.key)
        self._numbers_occurrences = not job.key
        self._rows: Spool[dict[str, Value]] = Spool()
        self._layouts: dict[tuple[object, ...], list[str]] = {}
        self._claimed: set[bytes] = set()
        self._unseen_keys = set(self.key)
        self._repeated_key: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns.names)

    @property
    def run_date_columns(self) -> tuple[str, ...]:
        """They hold the time of the run, so a difference in them is not a change."""
        return tuple(self._columns.run_dates)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Value]]:
        nulls = dict.fromkeys(self.columns)
        return (nulls | row for row in self._rows)

    def extend(self, rows: Iterable[Row], task: Task, locator: Locator) -> None:
        """Adds the rows that one task made of one page."""
        origin: dict[str, Value] = {"url": without_password(locator.url)}
        if task.reads_pages:
            origin |= {"locator": locator.name, "locator_group": task.group, "task": task.name}
        # The default key holds the origin, so its rows are numbered among themselves.
        labels = [column for column in self.key[:-1] if column not in origin]
        occurrences: dict[object, int] = {}
        for row in rows:
            stored = origin | self._named(row)
            if self._numbers_occurrences:
                if task.data_def is None:
                    stored["digest"] = _digest(row.values.values()).hex()
                label = _settle(stored, labels)
                stored["occurrence"] = occurrences[label] = occurrences.get(label, 0) + 1
            # A range that runs past the end of a page gives rows that stand for nothing.
            elif not row.found and any(stored.get(column, "") is None for column in self.key):
                continue
            else:
                self._claim_key(stored)
            self._rows.append(stored)

    def key_problem(self) -> str | None:
        """Why the rows cannot be stored under the job's own key, if they cannot."""
        if self._rows and self._unseen_keys and not self._numbers_occurrences:
            others = ", ".join(name for name in self.columns if name not in self._unseen_keys)
            return f"no row has the key `{min(self._unseen_keys)}`; the columns are {others}"
        return self._repeated_key and f"{self._repeated_key}; name more columns in `key`"

    def _named(self, row: Row) -> dict[str, Value]:
        shape = row.axes, *row.values
        columns = self._layouts.get(shape)
        if columns is None:
            of_axes = {axis.name: self._columns.of_axis(axis) for axis in row.axes}
            columns = [of_axes.get(name) or self._columns.of_value(name) for name in row.values]
            self._layouts[shape] = columns
        values: Collection[Value] = row.values.values()
        if not _PLAIN_TYPES.issuperset(map(type, values)):
            values = [value if type(value) in _PLAIN_TYPES else _plain(value) for value in values]
        named = dict(zip(columns, values, strict=True))
        if row.axes:
            named["item_name"] = row.axes[0].name
        return named

    def _claim_key(self, stored: dict[str, Value]) -> None:
        if self._unseen_keys:
            self._unseen_keys.difference_update(stored)
        digest = _digest(_settle(stored, self.key))
        if digest in self._claimed and self._repeated_key is None:
            described = ", ".join(f"{column}={stored[column]!r}" for column in self.key)
            self._repeated_key = f"the key {described} is repeated at {stored['url']!s}"
        self._claimed.add(digest)


def _settle(stored: dict[str, Value], key: Sequence[str]) -> tuple[Value, ...]:
    """The row's values in these key columns, where a null is replaced by empty text."""
    values = tuple(map(stored.get, key))
    if None not in values:
        return values
    stored.update((column, "") for column in key if stored.get(column) is None)
    return tuple(map(stored.get, key))


def _plain(value: object) -> Value:
    """What a user's step put in a row, as something that SQLite can hold."""
    return int(value) if isinstance(value, int) else str(value)


def _digest(values: Iterable[Value]) -> bytes:
    return blake2b(ascii(list(values)).encode(), digest_size=12).digest()
