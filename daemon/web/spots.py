"""Finding the values on a document's pages, so that a person can point at them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from daemon.web.originals import Spot
from parsers.document import PAGE_UNITS, Box, plain_text
from parsers.languages import currency_of
from parsers.reader.sheet import CURRENCY, CURRENCY_SYMBOLS, UNIT, Sheet, Value

MOST_PAGES = 20
_MOST_ROWS = 2000


@dataclass
class Page:
    """A page's text, with the boxes of its words unless it is shown as text."""

    text: str
    boxes: list[Box] | None = None

    def __post_init__(self) -> None:
        if self.boxes is not None:
            self.text = plain_text(self.text)

    def box(self, start: int, end: int) -> Box:
        """The box around a stretch of one line."""
        if self.boxes is None:
            return self._box_in_text(start, end)
        x1, y1, x4, y4 = self._edge(start, 0)
        x2, y2, x3, y3 = self._edge(end - 1, 1)
        return x1, y1, x2, y2, x3, y3, x4, y4

    @cached_property
    def _words(self) -> list[tuple[int, int]]:
        return [word.span() for word in re.finditer(r"\S+", self.text)]

    def _edge(self, index: int, side: int) -> list[int]:
        """The top and bottom of a character's left (0) or right (1) edge, within its word's box."""
        assert self.boxes
        word = max(bisect_right(self._words, index, key=lambda span: span[0]) - 1, 0)
        (start, end), box = self._words[word], self.boxes[word]
        share = min((index + side - start) / (end - start), 1)
        return [
            round(box[a] + share * (box[b] - box[a])) for a, b in ((0, 2), (1, 3), (6, 4), (7, 5))
        ]

    @cached_property
    def _grid(self) -> tuple[float, float]:
        """The width and height of a character, when the text fills its page in a fixed pitch."""
        lines = self.text.removesuffix("\n").split("\n")
        return PAGE_UNITS / max(map(len, lines)), PAGE_UNITS / len(lines)

    def _box_in_text(self, start: int, end: int) -> Box:
        (width, height), row = self._grid, self.text.count("\n", 0, start)
        margin = self.text.rfind("\n", 0, start) + 1
        left, right = round((start - margin) * width), round((end - margin) * width)
        top, bottom = round(row * height), round((row + 1) * height)
        return left, top, right, top, right, bottom, left, bottom


def find(pages: Mapping[int, Page]) -> list[Spot]:
    """The values on pages, which are given by their place among the sheets that are shown."""
    # A Sheet leaves out lines with no words and widens a `|`, which would shift the places.
    lines = (
        (number, line)
        for number in sorted(pages)[:MOST_PAGES]
        for line in re.finditer(".+", pages[number].text.replace("|", "¦"))
        if re.search(r"[^\W_]", line[0][:400])
    )
    rows = list(islice(lines, _MOST_ROWS))
    spots = []
    for kind, typed, value in _values(Sheet(["\n".join(line[0] for _, line in rows)])):
        number, line = rows[value.row]
        box = pages[number].box(line.start() + value.start, line.start() + value.end)
        spots.append(Spot(kind, typed, number, box))
    return spots


def _values(sheet: Sheet) -> Iterator[tuple[str, str, Value[Any]]]:
    """Each value with its kind, and spelled so that it can be read in one way only."""
    taken = {(each.row, n) for each in sheet.amounts for n in range(each.start, each.end)}
    # A whole amount may have neither cents nor a currency, but then nothing follows it.
    whole = (each for each in sheet.figures if not (each.tail or each.lead.endswith("-")))
    bare = [each for each in whole if (each.row, each.start) not in taken and each.value < 10**6]
    for amount in *sheet.amounts, *bare:
        if amount.value == round(amount.value, 2):
            yield "amount", f"{amount.value:.2f}", amount
    yield from (("figure", _unambiguous(each.value), each) for each in sheet.figures)
    yield from (("date", str(each.value), each) for each in sheet.dates)
    yield from (("code", each.value, each) for each in sheet.codes)
    yield from (("text", each.value.replace("¦", "|"), each) for each in sheet.texts)
    crowns = code if (code := currency_of(sheet.language) or "").endswith("K") else ""
    names = CURRENCY_SYMBOLS | {"kr": crowns, "kr.": crowns}
    for kind, pattern in ("currency", CURRENCY), ("usage_unit", UNIT):
        for row, match in sheet.find(re.compile(pattern)):
            if name := names.get(match[0], match[0].replace("³", "3")):
                yield kind, name, Value(name, sheet, row, *match.span())


def _unambiguous(number: Decimal) -> str:
    """Three decimals would be taken for thousands, so they get a fourth."""
    return f"{number:.4f}" if number.as_tuple().exponent == -3 else f"{number:f}"
