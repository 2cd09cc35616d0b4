"""What changed between two versions of a table, both read once, in key order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field

from store.tables import DELETE, INSERT, UPDATE, Entry, Key, Row

Encoded = tuple[Key, int, str]
"""A row's key, layout and fields."""
Difference = tuple[int, Key, int, str]
"""An operation, and the row."""
Same = Callable[[Encoded, Encoded], bool]


@dataclass
class Tally:
    """Counts of what a batch changes in one table."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    unchanged: int = 0
    blanked: Counter[str] = field(default_factory=Counter)
    """For each column, the rows that stay but lose their value."""
    from_extract: bool = False

    def note_blanks(self, old: Row, new: Row, ignoring: Set[str] = frozenset()) -> None:
        lost = (name for name, value in old.items() if value is not None and new.get(name) is None)
        self.blanked.update(name for name in lost if name not in ignoring)

    @property
    def rows_after(self) -> int:
        return self.inserted + self.updated + self.unchanged


def differences(
    old: Iterable[Entry], new: Iterable[Encoded], same: Same, tally: Tally
) -> Iterator[Difference]:
    """The operations that turn `old` into `new`. A delete carries the row's last values."""
    stored_rows = ((key, layout, fields) for _, key, layout, _, fields in old)
    stored = next(stored_rows, None)
    for row in new:
        key = row[0]
        while stored and stored[0] < key:  # type: ignore[operator]  # a table has one key type
            tally.deleted += 1
            yield DELETE, *stored
            stored = next(stored_rows, None)
        if not stored or stored[0] != key:
            tally.inserted += 1
            yield INSERT, *row
            continue
        if same(stored, row):
            tally.unchanged += 1
        else:
            tally.updated += 1
            yield UPDATE, *row
        stored = next(stored_rows, None)
    while stored:
        tally.deleted += 1
        yield DELETE, *stored
        stored = next(stored_rows, None)
