"""A run's rows with named columns and a key, ready to be compared with what is stored."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import groupby, islice
from operator import attrgetter

import msgspec

from pipelines.records import Row, Value
from pipelines.runtime.columns import ORIGIN, Columns, shape
from pipelines.runtime.job import Job, Task
from pipelines.runtime.spool import BATCH, Spool

_PLAIN_TYPES = {str, int, float, bytes, type(None)}
_sorted_json = msgspec.json.Encoder(order="sorted").encode


class Table:
    """Iterate over it, as often as needed, for the rows as dicts that have every column."""

    def __init__(self, job: Job, columns: Columns) -> None:
        self._columns = columns
        self.blanks = job.blanks
        self.key = tuple(self._columns.key)
        self._numbers_occurrences = not job.key
        self._rows: Spool[dict[str, Value]] = Spool()
        self._values_by_key: dict[str, int] = {}
        self._unseen_keys = set(self.key)
        self._repeated_key: str | None = None
        self._occurrences: dict[object, int] = {}
        self._origin = {columns.url} if columns.are_declared else set(ORIGIN)
        self.keeps_all = job.keeps_all

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns.names)

    @property
    def run_date_columns(self) -> tuple[str, ...]:
        """They hold the time of the run, so a difference in them is not a change."""
        return tuple(self._columns.run_dates)

    @property
    def uncompared_columns(self) -> set[str]:
        """A row that differs only in when or where it was found has not changed."""
        return {*self._columns.run_dates, *self._columns.ignored, *self._origin} - set(self.key)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Value]]:
        nulls = dict.fromkeys(self.columns)
        return (nulls | row for row in self._rows)

    def extend(self, rows: Iterable[Row], task: Task, locator_name: str, url: str) -> int:
        """Adds the rows that one task made of one page. Returns how many it had already."""
        origin: dict[str, Value] = {self._columns.url: url}
        if task.reads_pages and not self._columns.are_declared:
            origin |= {"locator": locator_name, "locator_group": task.group, "task": task.name}
        # Where the default key holds the origin, the page's rows are numbered among themselves.
        occurrences = self._occurrences if self._columns.are_declared else {}
        before, count, rows = len(self._rows), 0, iter(rows)
        while some := list(islice(rows, BATCH)):
            named = self._named(some, task)
            if self._numbers_occurrences:
                for stored, label in zip(named, self._labels(some, named, task), strict=True):
                    stored["occurrence"] = occurrences[label] = occurrences.get(label, 0) + 1
                    stored.update(origin)
                count += len(named)
            else:
                taken = []
                for row, stored, content in zip(some, named, self._contents(named), strict=True):
                    stored.update(origin)
                    # An index past the end of the list gives a row with neither key nor fact.
                    if row.found or all(stored.get(column, "") is not None for column in self.key):
                        count += 1
                        if self._register_key(stored, hash(content)):
                            taken.append(stored)
                named = taken
            self._rows.extend(named)
        return count - (len(self._rows) - before)

    def key_problem(self) -> str | None:
        """Why the rows cannot be stored under the job's own key, if they cannot."""
        if self._rows and self._unseen_keys and not self._numbers_occurrences:
            others = ", ".join(name for name in self.columns if name not in self._unseen_keys)
            return f"no row has the key `{min(self._unseen_keys)}`; the columns are {others}"
        return self._repeated_key and f"{self._repeated_key}; name more columns in `key`"

    def _named(self, rows: list[Row], task: Task) -> list[dict[str, Value]]:
        """Built-in parsers give all the rows of an item the same names, and plain values."""
        is_regular = not task.has_own_steps and (task.data_def or task.columns)
        named: list[dict[str, Value]] = []
        for _, run in groupby(rows, attrgetter("axes") if is_regular else shape):
            alike = list(run)
            columns, axes = self._columns.of_row(alike[0]), alike[0].axes
            if is_regular and columns == list(alike[0].values):
                named += [row.values.copy() for row in alike]
                continue
            item = {"item_name": axes[0].name} if axes else {}
            values = (row.values.values() if is_regular else _plain(row) for row in alike)
            named += [dict(zip(columns, each, strict=True), **item) for each in values]
        return named

    def _labels(
        self, rows: list[Row], named: list[dict[str, Value]], task: Task
    ) -> Sequence[object]:
        """Fills in the default key, and gives what tells each row from the others of its page."""
        if task.data_def is None or task.columns:
            if task.columns:
                digests = [blake2b(c, digest_size=12).hexdigest() for c in self._contents(named)]
            else:
                digests = [_digest(row.values.values()).hex() for row in rows]
            for stored, digest in zip(named, digests, strict=True):
                stored["digest"] = digest
            if self._columns.are_declared:
                return digests
        origin = self._origin if task.reads_pages else {"url"}
        labels = [column for column in self.key[:-1] if column not in origin]
        return [_fill_key(stored, labels) for stored in named]

    def _contents(self, named: list[dict[str, Value]]) -> list[bytes]:
        """The same for equal rows, whatever the order of their names and whichever are null."""
        left_out = {*self._columns.run_dates, *self._columns.ignored}
        return [
            _sorted_json(
                {k: v for k, v in row.items() if v is not None and k not in left_out}
                if left_out or None in row.values()
                else row
            )
            for row in named
        ]

    def _register_key(self, stored: dict[str, Value], values: int) -> bool:
        """False if the key is taken. That is a problem only if the two rows differ."""
        if self._unseen_keys:
            self._unseen_keys.difference_update(stored)
        key = repr(_fill_key(stored, self.key))
        if key not in self._values_by_key:
            self._values_by_key[key] = values
            return True
        if self._values_by_key[key] != values and self._repeated_key is None:
            described = ", ".join(f"{column}={stored[column]!r}" for column in self.key)
            where = f"{stored[self._columns.url]!s}"
            self._repeated_key = f"the key {described} is repeated with other values at {where}"
        return False


def _fill_key(stored: dict[str, Value], key: Sequence[str]) -> tuple[Value, ...]:
    """The row's values in these key columns, where a null is replaced by empty text."""
    values = tuple(map(stored.get, key))
    if None not in values:
        return values
    stored.update((column, "") for column in key if stored.get(column) is None)
    return tuple(map(stored.get, key))


def _plain(row: Row) -> Collection[Value]:
    """What a user's step put in a row, as something that SQLite can hold."""
    values = row.values.values()
    if _PLAIN_TYPES.issuperset(map(type, values)):
        return values
    return [
        v if type(v) in _PLAIN_TYPES else int(v) if isinstance(v, int) else str(v) for v in values
    ]


def _digest(values: Iterable[object]) -> bytes:
    return blake2b(ascii(list(values)).encode(), digest_size=12).digest()
