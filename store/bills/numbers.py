"""Comparing the numbers of invoices, accounts and meters, which documents spell in many ways."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import chain
from typing import Generic, TypeVar

from store.tables import fold

T = TypeVar("T")

_SEPARATORS = " -./_"
_WITHOUT_SEPARATORS = str.maketrans("", "", _SEPARATORS)


@lru_cache(maxsize=10_000)
def comparable(number: str | None) -> str | None:
    """A number without separators, letter case and leading zeros."""
    return fold(number.translate(_WITHOUT_SEPARATORS)).lstrip("0") or None if number else None


def comparable_sql(number: str) -> str:
    """The same as `comparable`, for an SQL expression. It gives '' for a number such as `000`."""
    for separator in _SEPARATORS:
        number = f"replace({number}, '{separator}', '')"
    return f"ltrim(lower({number}), '0')"


def agree(one: object, other: object) -> bool:
    """Whether two values are equal, or one is missing, which does not tell two bills apart."""
    return one == other or not (one and other)


class Index(Generic[T]):
    """Items by a key and by a detail that they may lack, such as an account or a meter.

    One invoice number may be in use on thousands of accounts, and one account may have thousands
    of meters, so comparing every pair would take too long.
    """

    def __init__(self) -> None:
        self._items: dict[Hashable, dict[str | None, list[T]]] = defaultdict(dict)

    def add(self, key: Hashable, detail: str | None, item: T) -> None:
        self._items[key].setdefault(detail, []).append(item)

    def lists(self, key: Hashable, detail: str | None) -> Iterable[list[T]]:
        """The items with this key whose details agree, in a list for each detail."""
        by_detail = self._items.get(key, {})
        if detail:
            return by_detail.get(detail, []), by_detail.get(None, [])
        return by_detail.values()

    def get(self, key: Hashable, detail: str | None) -> Iterable[T]:
        return chain.from_iterable(self.lists(key, detail))
