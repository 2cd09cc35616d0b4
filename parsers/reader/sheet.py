"""A bill's text as values in their places, each with the labels that stand beside and above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Generic, NamedTuple, TypeVar

from parsers.languages import language_of, mention, words
from parsers.values import read_date, read_number

T = TypeVar("T")

CURRENCY = r"[$€£]|(?<![^\W\d])(?:kr\.?|zł|DKK|NOK|SEK|EUR|USD|GBP|CHF|PLN|CAD|AUD|NZD)(?![^\W\d])"
CURRENCY_SYMBOLS = {"€": "EUR", "£": "GBP", "$": "USD", "zł": "PLN"}
UNIT = r"(?i:[kMG]Wh|GJ|N?m[3³]|kbm|therms?|CCF|gallons)(?!\w)"
MONTH = r"[^\W\d]{3,10}\.?"

_LONGEST_LINE, _MOST_WORDS = 500, 6000
_HEADING_ROWS = 12  # how far above a figure its column's heading may stand
_CELL = re.compile(r"\S+(?: \S+)*")
_LEADERS = re.compile(r"(?:[._·…] ?){3,}|[|\t]")
_DATE = re.compile(
    r"(?:(?<![\w.,/])|(?<=\d\.\.))(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?"
    r"(?:\2|(?<=/\d)[- ]|(?<=/\d\d)[- ])"
    rf"(?:\d{{4}}|\d\d)|\d\d?\. \d\d?\. \d{{4}}|\d\d?(?:\.|st|nd|rd|th|er)?[ -]?(?:de |of )?{MONTH}"
    rf"(?:[ ,-]{{1,2}}(?:de )?\d{{4}}|-\d\d| [23]\d(?![:\w]))"
    rf"|{MONTH} ?\d\d?(?:st|nd|rd|th)? ?,? ?\d{{4}})"
    r"(?![\d/]|[.,]\d)"
)
_WHOLE = r"(?:[1-9]\d{0,2}(?:[.,' ]\d{3})+|\d{1,10})"
_SIGN = r"(?:(?<![\w%)])(?<!\d )(?P<minus>[-\u2013÷] ?))?"
_AMOUNT = re.compile(
    rf"{_SIGN}(?P<open>\()?(?P<before>(?:{CURRENCY}) {{0,2}})?(?P<inner>-)?(?<![\d/:])(?<!\d[.,-])"
    rf"(?P<figure>{_WHOLE}(?P<cents>[.,]\d\d|[,.:]--?)?)(?![\d/]|[.,:]\d)"
    rf"(?P<after> ?(?:{CURRENCY}))?(?P<close>\))?(?P<trailing>-(?!\S)| ?CR\b)?"
)
_NO_MONEY = re.compile(rf" ?(?:%|pct|°|/|øre|öre|ct\b|p\b|GB|MB|kW|kg|m[2²]|{UNIT})", re.IGNORECASE)
_FIGURE = re.compile(rf"(?<![\w.,/]){_WHOLE}(?:[.,]\d{{1,5}})?(?![\d/]|[.,]\d)")
_CODE = re.compile(r"(?<![\w/-])(?:\d{2,5}(?: \d{2,5})+(?![\w.,/-])|[\w/.-]{0,30}\d[\w/.-]{0,30})")
_FILLER = re.compile(
    rf"(?i){CURRENCY}|{UNIT}|\b(?:øre|stk|pcs?|mdr?|x|à|a|pr|år|dage?|days?|timer?|m2|m²|units?)\b"
)
_LETTERS = re.compile(r"[^\W\d_]{2}")


class Cell(NamedTuple):
    """Words with single spaces between them, and the columns that they take up."""

    text: str
    start: int
    end: int


@dataclass(eq=False)
class Value(Generic[T]):
    """A date, an amount or another value, and where it is printed."""

    value: T
    sheet: "Sheet"
    row: int
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.sheet.lines[self.row][self.start : self.end]

    @cached_property
    def cell(self) -> Cell:
        return next(cell for cell in self.sheet.cells[self.row] if cell.end > self.start)

    @cached_property
    def lead(self) -> str:
        """The words before it in its own cell, back to the start of their sentence."""
        return _last_sentence(self.sheet.lines[self.row][self.cell.start : self.start])

    @property
    def tail(self) -> str:
        """The words after it in its own cell."""
        return self.sheet.lines[self.row][self.end : self.cell.end].strip()

    @cached_property
    def beside(self) -> str:
        """The label just before it: in its own cell, or else in the next one to the left."""
        left = [cell.text for cell in self.sheet.cells[self.row] if cell.end <= self.cell.start]
        left = [text for text in (*left, self.lead) if text.strip(" :#")]
        return left[-1] if left else ""

    @cached_property
    def row_label(self) -> str:
        """The nearest words to its left, past any figures: what a table's row is about."""
        left = [cell.text for cell in self.sheet.cells[self.row] if cell.end <= self.cell.start]
        return next(filter(has_words, reversed([*left, self.lead])), "")

    @cached_property
    def above(self) -> str:
        """The label just above it, if it has none in its own cell."""
        if has_words(self.lead):
            return ""
        # In a box, the label may be at the top left and its value at the bottom right.
        over = (
            self.sheet.cells[self.row - 1][-1] if self.row > self.sheet.top_of(self.row) else None
        )
        is_last = self.cell == self.sheet.cells[self.row][-1]
        before = [cell.end for cell in self.sheet.cells[self.row][:-1]]
        if (
            over
            and is_last
            and max(before, default=0) < over.start < self.start
            and not re.search(r"\d", over.text)
        ):
            return _last_sentence(over.text)
        return _last_sentence(self._heading(2))

    @cached_property
    def heading(self) -> str:
        """The heading of its column, past any figures."""
        return "" if has_words(self.lead) else self._heading(_HEADING_ROWS, past_figures=True)

    def _heading(self, rows: int, *, past_figures: bool = False) -> str:
        start, end = self.cell.start, self.cell.end
        for row in range(self.row - 1, max(self.row - rows, self.sheet.top_of(self.row)) - 1, -1):
            # Type is a little wider than a column, so a heading reaches further than its text.
            overlaps = {
                cell: min(end, cell.end + len(cell.text) // 4) - max(start, cell.start)
                for cell in self.sheet.cells[row]
            }
            if (cell := max(overlaps, key=overlaps.__getitem__, default=None)) and overlaps[
                cell
            ] > -2:
                if _LETTERS.search(cell.text) and not (past_figures and cell.text[0].isdigit()):
                    return cell.text
                if not past_figures:
                    break
        return ""


def _last_sentence(text: str) -> str:
    return re.split(r"(?<=[^\W\d]{5})[.!] (?=[A-ZÆØÅ])| [·•] ", text)[-1].strip()


@lru_cache(maxsize=20_000)
def has_words(text: str) -> bool:
    """Whether a text has more than figures, dates, units and currencies."""
    undated = _DATE.sub(lambda found: "" if read_date(found[0]) else found[0], text)
    return bool(_LETTERS.search(_FILLER.sub("", undated)))


@lru_cache(maxsize=50_000)
def says(text: str, *keys: str) -> bool:
    """Whether a label has one of the words under these keys of the languages' files."""
    return bool(text and mention(*keys).search(text[-120:]))


class Sheet:
    """The pages of one bill, as rows of cells."""

    def __init__(self, pages: list[str], *, day_first: bool | None = None) -> None:
        self.lines: list[str] = []
        self._tops: list[int] = []
        for page in _abridged(pages):
            cleaned = (_LEADERS.sub(_blank, line[:_LONGEST_LINE]) for line in page.split("\n"))
            rows = [line for line in cleaned if re.search(r"\w", line)]
            self._tops += [len(self.lines)] * len(rows)
            self.lines += rows
        self.cells = [[Cell(m[0], *m.span()) for m in _CELL.finditer(line)] for line in self.lines]
        self.text = "\n".join(self.lines)
        self.language = language_of(self.text)
        self.day_first = self._day_order() if day_first is None else day_first
        """None if nothing on the bill shows whether 01/02 is in January or February."""

    def top_of(self, row: int) -> int:
        """The first row of the page that a row is on."""
        return self._tops[row]

    def find(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for row, line in enumerate(self.lines):
            for match in pattern.finditer(line):
                yield row, match

    def read_day(self, text: str) -> date | None:
        """A printed date, taken as day first if the bill leaves that open."""
        text = re.sub(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:de|of) | (?=,)", "", text)
        text = re.sub(r"(?<=\d\.) (?=\d)", "", text)
        if self.language == "sv" and re.fullmatch(r"\d\d-\d\d-\d\d", text):  # the year is first
            text = f"20{text}"
        day = read_date(text, day_first=self.day_first is not False) or read_date(text)
        return day if day and 1990 < day.year < 2100 else None

    @cached_property
    def dates(self) -> list[Value[date]]:
        found = ((self.read_day(match[0]), row, match) for row, match in self.find(_DATE))
        return [Value(day, self, row, *match.span()) for day, row, match in found if day]

    @cached_property
    def amounts(self) -> list[Value[Decimal]]:
        """The figures with cents or a currency. On a bill with no cents, any that ends a row."""
        found, whole = [], []
        for row, match in self._outside_dates(_AMOUNT):
            line, figure = self.lines[row], match["figure"].replace(":", ",")
            if _NO_MONEY.match(line, match.end()) and not match["close"]:
                continue
            point = (
                figure[-len(match["cents"])] if match["cents"] else "." if "," in figure else ","
            )
            if (number := read_number(figure, point)) is None:
                continue
            is_negative = match["minus"] or match["inner"] or match["trailing"]
            # A dash with a space on each side parts a text from its amount.
            if (
                match["minus"]
                and match["minus"][-1] == " "
                and re.search(r"\S $", line[: match.start()])
            ):
                is_negative = match["trailing"]
            if match["open"] and match["close"] and point == ".":
                is_negative = True
            amount = Value(-number if is_negative else number, self, row, *match.span())
            if match["cents"] or match["before"] or match["after"]:
                found.append(amount)
            elif amount.text == line.rpartition("  ")[2].strip() and len(figure) < 8:
                is_code = re.search(rf"(?i){words('number', 'page')}\W*$", amount.beside)
                whole += [] if is_code else [amount]
        # Hours and pieces add up too, so something must show that the figures are money.
        is_money = any(says(a.beside, "tax") or re.search(CURRENCY, a.beside) for a in whole)
        if not is_money or any(re.search(r"[.,]\d\d(?!\d)", a.text) for a in found):
            return found
        return sorted([*found, *whole], key=lambda amount: (amount.row, amount.start))

    @cached_property
    def figures(self) -> list[Value[Decimal]]:
        """Every number, read by the decimal mark that the bill's amounts have."""
        found = ((self.read_figure(m[0]), row, m) for row, m in self._outside_dates(_FIGURE))
        return [Value(n, self, row, *match.span()) for n, row, match in found if n is not None]

    @cached_property
    def codes(self) -> list[Value[str]]:
        """The words with a digit in them, such as invoice and account numbers."""
        return [
            Value(match[0].strip(".-/"), self, row, *match.span())
            for row, match in self._outside_dates(_CODE)
        ]

    @cached_property
    def texts(self) -> list[Value[str]]:
        """Each cell, and what follows the colon in one."""
        found = []
        for row, cells in enumerate(self.cells):
            for text, start, end in cells:
                rest = text.partition(": ")[2] or text
                found.append(Value(rest, self, row, max(start, end - len(rest)), end))
        return found

    def read_figure(self, text: str) -> Decimal | None:
        number = read_number(text, self._point)
        return read_number(text, "." if self._point == "," else ",") if number is None else number

    @cached_property
    def _point(self) -> str:
        marks = [m[1] for a in self.amounts if (m := re.search(r"([.,])(?:\d\d|-)(?!\d)", a.text))]
        is_english = self.language == "en"
        return "." if marks.count(".") + is_english / 2 > marks.count(",") else ","

    def _outside_dates(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        lines = list(self.lines)
        for day in self.dates:
            line = lines[day.row]
            lines[day.row] = line[: day.start] + "\0" * (day.end - day.start) + line[day.end :]
        return ((row, match) for row, line in enumerate(lines) for match in pattern.finditer(line))

    def _day_order(self) -> bool | None:
        pairs = re.findall(r"(?<![\d/.-])(\d\d?)([/.-])(\d\d?)\2\d\d", self.text)
        first, second = (any(12 < int(pair[n]) < 32 for pair in pairs) for n in (0, 2))
        if first != second:
            return first
        if self.language != "en" or any(mark == "." for _, mark, _ in pairs):
            return True
        if re.search(r"[£€]|\b(?:GBP|EUR|DKK|AUD|NZD|ABN|VAT|IBAN)\b", self.text):
            return None if "$" in self.text and "ABN" not in self.text else True
        return False if re.search(r"\b[A-Z]{2},? \d{5}\b", self.text) else None


def _abridged(pages: list[str]) -> list[str]:
    """The start and the end of a very long bill. Its middle only itemises."""
    text = "\f".join(pages)
    words = (
        [match.start() for match in re.finditer(r"\S+", text)] if len(text) > _MOST_WORDS else []
    )
    if len(words) <= _MOST_WORDS:
        return pages
    head, tail = text[: words[_MOST_WORDS * 2 // 3]], text[words[-_MOST_WORDS // 3] :]
    return (head.rpartition("\n")[0] + "\f" + tail.partition("\n")[2]).split("\f")


def _blank(match: re.Match[str]) -> str:
    return " " * max(len(match[0]), 2)
