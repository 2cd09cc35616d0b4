"""The interfaces for finding values: Queries for a dataDef, and Matches for named columns."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pipelines.errors import RunFailed
from pipelines.selectors.html import Element
from pipelines.selectors.text import JoinedText

ATTRIBUTE_MARK = " attribute: "


class Queries(ABC):
    """Answers the queries of one task on one page. A bad query raises ValueError."""

    refuses_split_numbers = True

    def __init__(self, root: Element, base_url: str, is_xml: bool = False) -> None:
        self.root, self.base_url, self.is_xml = root, base_url, is_xml

    @staticmethod
    @abstractmethod
    def check(selector: str) -> None: ...

    @abstractmethod
    def value(self, block: str, selector: str) -> str | None: ...

    @abstractmethod
    def marked_text(self, block: str, selector: str) -> str:
        """What `value` gives, but as a JoinedText where digits from several elements meet."""

    def refuse_joined_numbers(self, block: str, selector: str) -> None:
        if isinstance(text := self.marked_text(block, selector), JoinedText) and text.joints:
            raise RunFailed(f"`{selector}` gives `{text[:80]}`, which is parts of several elements")

    def has_text(self, block: str, selector: str) -> bool:
        return bool((self.value(block, selector) or "").strip())


_SCRAPY_ENDING = re.compile(r"\s*::(?:text|attr\(\s*([^()\s]+)\s*\))\Z")
_LINK_ATTRIBUTE = re.compile(r"(?:\w+:|data-)?(?:href|src)|action|poster|data-url")
_XPATH_ATTRIBUTE = re.compile(r"@([\w:-]+)\Z")
_NESTING = re.compile(r""""[^"]*"|'[^']*'|\([^()]*\)|((?:\s|\A)>>(?:\s|\Z))""")


def split_nested(selector: str) -> tuple[str, str | None]:
    """The selector before the first ` >> `, and the one after it, if there is such a mark."""
    if ">>" in selector:
        for mark in _NESTING.finditer(selector):
            if mark[1]:
                return selector[: mark.start()].strip(), selector[mark.end() :].strip()
    return selector, None


@dataclass(frozen=True)
class Pick:
    """Where a value is, seen from a match. With no `select` it is the match itself.

    In JSON and CSV it is then the field called `name`. If `is_link`, an element gives the address
    that it leads to. `across` asks a table for the cells that no other column has taken.
    With `inner`, what is found is a document, and `inner` finds the value in that. An `is_optional`
    pick has fallbacks, so a table need not have its heading.
    """

    select: str = ""
    attribute: str = ""
    name: str = ""
    is_link: bool = False
    across: str | None = None
    inner: "Pick | None" = None
    is_optional: bool = False

    @classmethod
    def of(cls, select: str | None, attribute: str | None = None, **others: Any) -> "Pick":
        """Makes a pick, and takes an attribute as Scoopi or Scrapy writes it too."""
        outer, inner = split_nested(select or "")
        if inner is not None:
            within = cls.of(inner, attribute, is_link=others.pop("is_link", False))
            return cls.of(outer, inner=within, **others)
        select, _, marked = outer.strip().partition(ATTRIBUTE_MARK)
        if ending := _SCRAPY_ENDING.search(select):
            select, marked = select[: ending.start()] or ".", ending[1] or ""
        attribute = (attribute or marked).strip().lower().removeprefix("@").removeprefix("abs:")
        return cls(select, attribute, **others)

    @cached_property
    def attribute_name(self) -> str:
        """The attribute that it reads, whether by `attribute` or at the end of an XPath."""
        if self.inner:
            return self.inner.attribute_name
        in_path = _XPATH_ATTRIBUTE.search(self.select)
        return self.attribute or (in_path[1] if in_path else "")

    @cached_property
    def gives_url(self) -> bool:
        """Whether it reads an attribute that holds an address."""
        return bool(_LINK_ATTRIBUTE.fullmatch(self.attribute_name))


class Matches(ABC):
    """The parts of a page that become rows.

    A selector that does not suit the page raises ValueError.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def every(self, pick: Pick) -> list[list[Any]]:
        """For each match, all the values that are found."""

    def first(self, pick: Pick) -> list[Any]:
        """For each match, the first value that is found, or None."""
        return [values[0] if values else None for values in self.every(pick)]


class ChainedMatches(Matches):
    """The matches of several documents, one after the other."""

    def __init__(self, parts: list[Matches]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def every(self, pick: Pick) -> list[list[Any]]:
        return [values for part in self._parts for values in part.every(pick)]

    def first(self, pick: Pick) -> list[Any]:
        return [value for part in self._parts for value in part.first(pick)]
