"""The parts of a page that become rows, and picking one column's values from all of them."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pipelines.selectors.base import ATTRIBUTE_MARK

_SCRAPY_ENDING = re.compile(r"\s*::(?:text|attr\(\s*([^()\s]+)\s*\))\Z")
_LINK_ATTRIBUTE = re.compile(r"(?:\w+:|data-)?(?:href|src)|action|poster|data-url")
_XPATH_ATTRIBUTE = re.compile(r"@([\w:-]+)\Z")


@dataclass(frozen=True)
class Pick:
    """Where a value is, seen from a match. With no `select` it is the match itself.

    In JSON and CSV it is then the field called `name`. If `is_link`, an element gives the address
    that it leads to. `across` asks a table for the cells that no other column has taken.
    """

    select: str = ""
    attribute: str = ""
    name: str = ""
    is_link: bool = False
    across: str | None = None

    @classmethod
    def of(cls, select: str | None, attribute: str | None = None, **others: Any) -> "Pick":
        """Takes an attribute as Scoopi and Scrapy write it, too."""
        select, _, marked = (select or "").strip().partition(ATTRIBUTE_MARK)
        if ending := _SCRAPY_ENDING.search(select):
            select, marked = select[: ending.start()] or ".", ending[1] or ""
        attribute = (attribute or marked).strip().lower().removeprefix("@").removeprefix("abs:")
        return cls(select, attribute, **others)

    @cached_property
    def attribute_name(self) -> str:
        """The attribute that it reads, whether by `attribute` or at the end of an XPath."""
        in_path = _XPATH_ATTRIBUTE.search(self.select)
        return self.attribute or (in_path[1] if in_path else "")

    @cached_property
    def gives_url(self) -> bool:
        """Whether it reads an attribute that holds an address."""
        return bool(_LINK_ATTRIBUTE.fullmatch(self.attribute_name))


class Matches(ABC):
    """A selector that cannot be used on this kind of page raises ValueError."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def every(self, pick: Pick) -> list[list[Any]]:
        """For each match, all the values that are found."""

    def first(self, pick: Pick) -> list[Any]:
        """For each match, the first value that is found, or None."""
        return [values[0] if values else None for values in self.every(pick)]
