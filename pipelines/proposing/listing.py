"""A listing is one way to see a page as rows, such as its cards, a table or a list in its JSON."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import log2
from typing import Any

from pipelines.definitions.columns import PageFormat
from pipelines.selectors.base import Pick

_MINOR = re.compile(r"\A(?:\.\./|review\[)|\['@|.(?!(?<=coordinates)\[.\]\Z)\[[1-9]\]")
SAMPLE = 40  # Selectors are judged on this many rows.


@dataclass(frozen=True)
class Field:
    """A column that a listing could have. `quality` is at most 1, for one that fits every row."""

    name: str
    select: str
    attribute: str = ""
    quality: float = 1
    fallback: str | None = None

    @property
    def picks(self) -> list[Pick]:
        selectors = [self.select, *filter(None, [self.fallback])]
        return [Pick.of(select, self.attribute, name=self.name) for select in selectors]


@dataclass(frozen=True)
class Cell:
    """A value in a row. `place` tells its listing where it is."""

    text: str
    place: Any
    is_shown: bool = True


class Listing(ABC):
    """Rows that a job could read. `prefix` leads to the document that they are in."""

    format: PageFormat | None = None
    prefix = ""
    weight: float = 0
    """How likely it is to be what the page is about."""
    preference: float = 0
    """What it gains over other listings that fit the examples as well."""

    @property
    @abstractmethod
    def selector(self) -> str | None:
        """What finds the rows in their own document, or None for its default."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cells(self, row: int) -> Iterable[Cell]: ...

    @abstractmethod
    def rows_to_search(self, texts: Sequence[str]) -> Iterable[int]:
        """The rows that may have these values, the likeliest first."""

    @abstractmethod
    def field(self, row: int, cell: Cell) -> Field | None:
        """The column that has this cell in this row."""

    @abstractmethod
    def main_fields(self) -> list[Field]:
        """The columns to propose if the user names none."""

    @property
    def doubt(self) -> str | None:
        return None

    @property
    def each(self) -> str | None:
        if self.prefix and not self.selector:
            return (
                self.prefix.removesuffix(" >> ")
                if self.format != "table"
                else f"{self.prefix}table"
            )
        return self.selector and self.prefix + self.selector


class Records(Listing):
    """Rows of JSON, XML or a table, each a dict of texts by their selectors."""

    def __init__(
        self,
        selector: str | None,
        rows: Sequence[Mapping[str, str]],
        kind: PageFormat | None = None,
    ) -> None:
        self._selector, self._rows, self.format = selector, rows, kind
        self.names: dict[str, str] = {}
        """For a selector that is no good name, a better one."""
        width = sum(len(set(row.values())) for row in rows[:SAMPLE]) / len(rows[:SAMPLE])
        self.rank = log2(len(rows) + 1)
        self.weight = min(width, 12) * self.rank

    @property
    def selector(self) -> str | None:
        return self._selector

    def __len__(self) -> int:
        return len(self._rows)

    def cells(self, row: int) -> Iterable[Cell]:
        return (Cell(text, select) for select, text in self._rows[row].items())

    def rows_to_search(self, texts: Sequence[str]) -> Iterable[int]:
        lines = ["\n".join(row.values()) for row in self._rows]
        found = Counter(n for text in texts for n, line in enumerate(lines) if text in line)
        return chain((n for n, _ in found.most_common(SAMPLE)), range(len(self)))

    def field(self, row: int, cell: Cell) -> Field:
        return self._field(cell.place)

    def main_fields(self) -> list[Field]:
        filled = dict.fromkeys(chain.from_iterable(self._rows[:SAMPLE]))
        selectors = [select for select in self.names | filled if select in filled]
        # Not the values around the rows, JSON-LD's own terms and reviews, or more than a list's
        # first entry, unless the list is a point of GeoJSON.
        return [self._field(s) for s in selectors if s in self.names or not _MINOR.search(s)]

    def _field(self, select: str) -> Field:
        sample = self._rows[:SAMPLE]
        filled = sum(bool(row.get(select)) for row in sample) / len(sample)
        name, depth = self.names.get(select, select), select.count(".") + select.count("[")
        if select == "#":
            return Field("key", "", "key")
        return Field(name, select, quality=0.8 + 0.2 * filled - 0.02 * depth)
