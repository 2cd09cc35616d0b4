"""A run's rows with named columns and a key, ready to be compared with what is stored."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import chain

import msgspec

from pipelines.records import Value
from pipelines.runtime.blocks import Block, Spool
from pipelines.runtime.columns import ORIGIN, TableColumns
from pipelines.runtime.job import Job, Task

_PLAIN_TYPES = {str, int, float, bytes, type(None)}
_json_lines = msgspec.json.Encoder().encode_lines


class ResultTable:
    """A run's rows. Iterate over it, as often as needed, for dicts that have every column."""

    def __init__(self, job: Job, columns: TableColumns) -> None:
        self._columns = columns
        self.blanks = job.blanks
        self.key = tuple(self._columns.key)
        self._numbers_occurrences = not job.key
        self._rows: Spool[Block] = Spool()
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
    def uncompared_columns(self) -> set[str]:
        """The columns whose change is no event, such as when and where a row was found."""
        return {*self._columns.run_dates, *self._columns.ignored, *self._origin} - set(self.key)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Value]]:
        # A dict is made twice as quickly by way of a struct as from pairs.
        names, as_dict = self.columns, msgspec.structs.asdict
        record = _record(*names)
        structs = (
            map(record, *(rows.columns.get(name) or [None] * len(rows) for name in names))
            for rows in self._rows
        )
        return map(as_dict, chain.from_iterable(structs))

    def extend(self, blocks: Iterable[Block], task: Task, locator_name: str, url: str) -> int:
        """Adds the rows that one task made of one page. Returns how many it had already."""
        origin = {self._columns.url: url}
        if task.reads_pages and not self._columns.are_declared:
            origin |= {"locator": locator_name, "locator_group": task.group, "task": task.name}
        # Where the default key holds the origin, the page's rows are numbered among themselves.
        occurrences = self._occurrences if self._columns.are_declared else {}
        repeated = 0
        for block in blocks:
            rows = self._named(block, task)
            if self._numbers_occurrences:
                rows.columns["occurrence"] = _numbered(self._labels(block, rows, task), occurrences)
                _add_to_each(rows, origin)
            else:
                rows = self._without_blanks(rows)
                contents = self._contents(rows)
                _add_to_each(rows, origin)
                are_new = self._register_keys(rows, contents)
                rows = rows.where(are_new)
                repeated += are_new.count(False)
            self._rows.add(rows)
        return repeated

    def key_problem(self) -> str | None:
        """Why the rows cannot be stored under the job's own key, if they cannot."""
        if self._rows and self._unseen_keys and not self._numbers_occurrences:
            others = ", ".join(name for name in self.columns if name not in self._unseen_keys)
            return f"no row has the key `{min(self._unseen_keys)}`; the columns are {others}"
        return self._repeated_key and f"{self._repeated_key}; name more columns in `key`"

    def _named(self, block: Block, task: Task) -> Block:
        columns = self._columns.of_block(block)
        if not task.is_regular:
            columns = {name: _plain(values) for name, values in columns.items()}
        if block.axes:
            columns["item_name"] = [block.axes[0].name] * len(block)
        return Block(columns, block.found)

    def _labels(self, block: Block, named: Block, task: Task) -> Sequence[object]:
        """Fills in the default key, and gives what tells each row from the others of its page."""
        if task.data_def is None or task.columns:
            if task.columns:
                digests = [blake2b(c, digest_size=12).hexdigest() for c in self._contents(named)]
            else:
                digests = [_digest(values).hex() for values in block.tuples()]
            named.columns["digest"] = digests
            if self._columns.are_declared:
                return digests
        origin = self._origin if task.reads_pages else {"url"}
        return list(_fill_key(named, [name for name in self.key[:-1] if name not in origin]))

    def _contents(self, rows: Block) -> list[bytes]:
        """Each row as bytes that depend neither on the order of its names nor on nulls."""
        names = sorted(rows.columns.keys() - {*self._columns.run_dates, *self._columns.ignored})
        if not names:
            return [b"{}"] * len(rows)
        objects = map(_json_object(*names), *(rows.columns[name] for name in names))
        return _json_lines(objects).splitlines()

    def _without_blanks(self, rows: Block) -> Block:
        """Drops rows with neither key nor fact, as an index past the end of the list gives."""
        if all(rows.found):
            return rows
        key = [rows.columns[name] for name in self.key if name in rows.columns]
        return rows.where([f or None not in k for f, *k in zip(rows.found, *key, strict=True)])

    def _register_keys(self, rows: Block, contents: list[bytes]) -> list[bool]:
        """For each row, whether its key is new. Notes a key that comes again with other values."""
        if rows:
            self._unseen_keys.difference_update(rows.columns)
        known, are_new = self._values_by_key, []
        for key, values in zip(_fill_key(rows, self.key), map(hash, contents), strict=True):
            before = known.get(text := repr(key))
            are_new.append(before is None)
            if before is None:
                known[text] = values
            elif before != values and self._repeated_key is None:
                described = ", ".join(map("{}={!r}".format, self.key, key))
                where = f"{rows.columns[self._columns.url][0]!s}"
                self._repeated_key = f"the key {described} is repeated with other values at {where}"
        return are_new


@lru_cache(maxsize=256)
def _record(*names: str) -> type[msgspec.Struct]:
    return msgspec.defstruct("Record", names, gc=False)


@lru_cache(maxsize=256)
def _json_object(*names: str) -> type[msgspec.Struct]:
    """A struct that encodes as a dict without its nulls would, and is far quicker to make."""
    fields = {f"field{number}": name for number, name in enumerate(names)}
    return msgspec.defstruct(
        "Contents", [(field, object, None) for field in fields], rename=fields, omit_defaults=True
    )


def _add_to_each(rows: Block, values: dict[str, str]) -> None:
    rows.columns.update({name: [value] * len(rows) for name, value in values.items()})


def _numbered(labels: Sequence[object], occurrences: dict[object, int]) -> list[int]:
    firsts = dict.fromkeys(labels, 1)
    if len(firsts) == len(labels) and occurrences.keys().isdisjoint(labels):
        occurrences.update(firsts)
        return [1] * len(labels)
    numbers = []
    for label in labels:
        occurrences[label] = number = occurrences.get(label, 0) + 1
        numbers.append(number)
    return numbers


def _fill_key(rows: Block, key: Sequence[str]) -> Iterator[tuple[Value, ...]]:
    """Each row's values in these key columns, where a null is replaced by empty text."""
    for name in key:
        if None in (values := rows.columns.setdefault(name, [None] * len(rows))):
            rows.columns[name] = ["" if value is None else value for value in values]
    return Block({name: rows.columns[name] for name in key}, rows.found).tuples()


def _plain(values: Sequence[Value]) -> Sequence[Value]:
    """What a user's step put in a column, as something that SQLite can hold."""
    if _PLAIN_TYPES.issuperset(map(type, values)):
        return values
    return [
        v if type(v) in _PLAIN_TYPES else int(v) if isinstance(v, int) else str(v) for v in values
    ]


def _digest(values: Iterable[object]) -> bytes:
    return blake2b(ascii(list(values)).encode(), digest_size=12).digest()
