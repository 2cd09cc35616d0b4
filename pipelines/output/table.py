"""A run's rows with named columns and a key, ready to be compared with what is stored."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import blake2b
from typing import TYPE_CHECKING

from pipelines.definitions.data_def import Axis
from pipelines.fetch.urls import without_password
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
        self._numbers_occurrences = not job.key
        self._rows: Spool[dict[str, Value]] = Spool()
        self._layouts: dict[tuple[tuple[Axis, ...], tuple[str, ...]], list[str]] = {}
        self._occurrences: dict[bytes, int] = {}
        self._unseen_keys = set(self.key)
        self._repeated_key: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns.names)

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(self._columns.key)

    @property
    def run_date_columns(self) -> tuple[str, ...]:
        """They hold the time of the run, so a difference in them is not a change."""
        return tuple(self._columns.run_dates)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Value]]:
        nulls = dict.fromkeys(self.columns)
        return (nulls | row for row in self._rows)

    def add(self, row: Row, task: Task, locator: Locator) -> None:
        values = [_plain(value) for value in row.values.values()]
        stored: dict[str, Value] = dict(zip(self._layout(row), values, strict=True))
        stored["url"] = url = without_password(locator.url)
        if task.reads_pages:
            stored.update(locator=locator.name, locator_group=task.group, task=task.name)
        if row.axes:
            stored["item_name"] = row.axes[0].name

        key = self._columns.key
        if self._numbers_occurrences:
            if task.data_def is None:
                stored["digest"] = _fingerprint(values).hex()
            stored["occurrence"] = self._count(stored, key[:-1])
        else:
            self._unseen_keys.difference_update(stored)
            # A range that runs past the end of a page gives rows that stand for nothing.
            if not row.found and any(stored.get(column, "") is None for column in key):
                return
            if self._count(stored, key) > 1 and self._repeated_key is None:
                described = ", ".join(f"{column}={stored[column]!r}" for column in key)
                self._repeated_key = f"the key {described} is repeated at {url}"
        self._rows.append(stored)

    def key_problem(self) -> str | None:
        """Why the rows cannot be stored under the job's own key, if they cannot."""
        if self._rows and self._unseen_keys and not self._numbers_occurrences:
            others = ", ".join(name for name in self.columns if name not in self._unseen_keys)
            return f"no row has the key `{min(self._unseen_keys)}`; the columns are {others}"
        return self._repeated_key and f"{self._repeated_key}; name more columns in `key`"

    def _layout(self, row: Row) -> list[str]:
        """The column of each of the row's values."""
        shape = row.axes, tuple(row.values)
        if shape not in self._layouts:
            of_axes = {axis.name: self._columns.of_axis(axis) for axis in row.axes}
            self._layouts[shape] = [
                of_axes.get(name) or self._columns.of_value(name) for name in row.values
            ]
        return self._layouts[shape]

    def _count(self, stored: dict[str, Value], columns: list[str]) -> int:
        """How many rows so far have these key values. A null among them is made empty text."""
        for column in columns:
            if stored.get(column) is None:
                stored[column] = ""
        fingerprint = _fingerprint([stored[column] for column in columns])
        occurrence = self._occurrences[fingerprint] = self._occurrences.get(fingerprint, 0) + 1
        return occurrence


def _plain(value: object) -> Value:
    """What a user's step put in a row, as something that SQLite can hold."""
    if type(value) in _PLAIN_TYPES:
        return value  # type: ignore[return-value]
    return int(value) if isinstance(value, int) else str(value)


def _fingerprint(values: list[Value]) -> bytes:
    return blake2b(ascii(values).encode(), digest_size=12).digest()
