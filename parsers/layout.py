"""Text in columns: cells, side columns, and which pages belong to which bill."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

_CELL = re.compile(r"\S+(?: \S+)*")
_WIDE_GAP = re.compile("    *")
_WIDEST_LAYOUT = 500
_MARKDOWN_MARKS = ("|", "\\", "**")
_FORMULA = re.compile(r"(?<![\\\w])\$((?:\\.|[^$\\|]){1,120})(?<! )\$(?![\d.])")
_TEX_STYLE = re.compile(r"\\(?:math(?:rm|bf)|text) ?\{~?([^{}]{0,40})\}")


def cells(line: str) -> list[re.Match[str]]:
    """The phrases of a line. Two or more spaces part them."""
    return list(_CELL.finditer(line))


def is_side_text(cell: re.Match[str], edge: int) -> bool:
    """Whether a cell belongs to a column left of the one that starts at `edge`."""
    return cell.start() < edge / 2 and cell.end() <= edge


def squeeze(text: str) -> str:
    """The same cells, each two spaces from the next."""
    return _WIDE_GAP.sub("  ", text)


def tidy(page: str) -> str:
    """The page without blank lines, tabs, or the Markdown tables that some OCR writes."""
    page = page.replace("\t", "  ").replace("\u2013", "-").replace("\u00d7", "x")
    is_marked_up = any(mark in page for mark in _MARKDOWN_MARKS)
    lines = []
    for line in page.split("\n"):
        if is_marked_up:
            line = _without_markdown(line)
        if len(line) > _WIDEST_LAYOUT:
            line = squeeze(line)
        if line := line.rstrip():
            lines.append(line)
    return "\n".join(lines)


def _without_markdown(line: str) -> str:
    if "$" in line and ("|" in line or "\\" in line):
        line = _TEX_STYLE.sub(r"\1", _FORMULA.sub(r"\1", line))
        line = line.replace("\\times", "x").replace("\\$", "$").replace("\\%", "%")
    return f" {line}".replace("**", "").replace(" |", "  ")[1:]


@dataclass(frozen=True)
class Pagination:
    """The marks by which one design of bill is told from the next bill in the same document."""

    header: re.Pattern[str]  # near the top of a page; finds the pages of text with no breaks
    first_page: re.Pattern[str]
    details: re.Pattern[str]  # on some page of every bill
    identity: tuple[re.Pattern[str], ...]  # each captures what is the same throughout a bill

    def split(self, pages: list[str]) -> list[list[str]]:
        """The tidied pages of each bill."""
        bills: list[list[str]] = []
        known: dict[int, str] = {}
        has_first_page = has_details = False
        for page in self._pages(pages):
            is_first = bool(self.first_page.search(page))
            is_details = bool(self.details.search(page))
            found = {
                index: match[1].replace(" ", "")
                for index, pattern in enumerate(self.identity)
                if (match := pattern.search(page))
            }
            differs = any(known.get(index, value) != value for index, value in found.items())
            # A difference alone may be one misread digit, so a part of the bill must recur too.
            if (
                not bills
                or (is_first and (has_first_page or differs))
                or (differs and is_details and has_details)
            ):
                bills.append([])
                known, has_first_page, has_details = {}, False, False
            bills[-1].append(page)
            known = found | known
            has_first_page |= is_first
            has_details |= is_details
        return bills

    def _pages(self, pages: list[str]) -> Iterator[str]:
        for page in map(tidy, pages):
            lines = page.split("\n")
            headers = []
            line_number = position = 0
            for match in self.header.finditer(page):
                line_number += page.count("\n", position, match.start())
                position = match.start()
                headers.append(line_number)
            cuts = [0, *sorted(set(headers))[1:], len(lines)]
            for start, end in pairwise(cuts):
                yield "\n".join(lines[start:end])
