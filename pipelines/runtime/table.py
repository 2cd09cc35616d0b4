"""A run's rows with named columns and a key, ready to be compared with what is stored."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import blake2b

from pipelines.records import Row, Value
from pipelines.runtime.columns import ORIGIN, Columns
from pipelines.runtime.job import Job, Task
from pipelines.runtime.spool import Spool

_PLAIN_TYPES = {str, int, float, bytes, type(None)}


class Table:
    """Iterate over it, as often as needed, for the rows as dicts that have every column."""

    def __init__(self, job: Job, columns: Columns) -> None:
        self._columns = columns
        self.blanks = job.blanks
        self.key = tuple(self._columns.key)
        self._numbers_occurrences = not job.key
        self._rows: Spool[dict[str, Value]] = Spool()
        self._values_by_key: dict[bytes, bytes] = {}
        self._unseen_keys = set(self.key)
        self._repeated_key: str | None = None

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
        return {*self._columns.run_dates, *ORIGIN} - set(self.key)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Value]]:
        nulls = dict.fromkeys(self.columns)
        return (nulls | row for row in self._rows)

    def extend(self, rows: Iterable[Row], task: Task, locator_name: str, url: str) -> int:
        """Adds the rows that one task made of one page. Returns how many it had already."""
        origin: dict[str, Value] = {"url": url}
        if task.reads_pages:
            origin |= {"locator": locator_name, "locator_group": task.group, "task": task.name}
        # The default key holds the origin, so its rows are numbered among themselves.
        labels = [column for column in self.key[:-1] if column not in origin]
        occurrences: dict[object, int] = {}
        repeated = 0
        for row in rows:
            stored = origin | self._named(row)
            if self._numbers_occurrences:
                if task.data_def is None:
                    stored["digest"] = _digest(row.values.values()).hex()
                label = _fill_key(stored, labels)
                stored["occurrence"] = occurrences[label] = occurrences.get(label, 0) + 1
            # An index past the end of the list gives a row with neither key nor fact.
            elif not row.found and any(stored.get(column, "") is None for column in self.key):
                continue
            elif not self._register_key(stored):
                repeated += 1
                continue
            self._rows.append(stored)
        return repeated

    def key_problem(self) -> str | None:
        """Why the rows cannot be stored under the job's own key, if they cannot."""
        if self._rows and self._unseen_keys and not self._numbers_occurrences:
            others = ", ".join(name for name in self.columns if name not in self._unseen_keys)
            return f"no row has the key `{min(self._unseen_keys)}`; the columns are {others}"
        return self._repeated_key and f"{self._repeated_key}; name more columns in `key`"

    def _named(self, row: Row) -> dict[str, Value]:
        columns = self._columns.of_row(row)
        values: Collection[Value] = row.values.values()
        if not _PLAIN_TYPES.issuperset(map(type, values)):
            values = [value if type(value) in _PLAIN_TYPES else _plain(value) for value in values]
        named = dict(zip(columns, values, strict=True))
        if row.axes:
            named["item_name"] = row.axes[0].name
        return named

    def _register_key(self, stored: dict[str, Value]) -> bool:
        """False if the key is taken. That is a problem only if the two rows differ."""
        if self._unseen_keys:
            self._unseen_keys.difference_update(stored)
        key = _digest(_fill_key(stored, self.key))
        dates = self._columns.run_dates
        values = _digest(
            sorted(
                (name, value)
                for name, value in stored.items()
                if value is not None and name not in ORIGIN and name not in dates
            )
        )
        if key not in self._values_by_key:
            self._values_by_key[key] = values
            return True
        if self._values_by_key[key] != values and self._repeated_key is None:
            described = ", ".join(f"{column}={stored[column]!r}" for column in self.key)
            where = f"{stored['url']!s}"
            self._repeated_key = f"the key {described} is repeated with other values at {where}"
        return False


def _fill_key(stored: dict[str, Value], key: Sequence[str]) -> tuple[Value, ...]:
    """The row's values in these key columns, where a null is replaced by empty text."""
    values = tuple(map(stored.get, key))
    if None not in values:
        return values
    stored.update((column, "") for column in key if stored.get(column) is None)
    return tuple(map(stored.get, key))


def _plain(value: object) -> Value:
    """What a user's step put in a row, as something that SQLite can hold."""
    return int(value) if isinstance(value, int) else str(value)


def _digest(values: Iterable[object]) -> bytes:
    return blake2b(ascii(list(values)).encode(), digest_size=12).digest()
