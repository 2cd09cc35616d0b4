"""Text in columns: cells, side columns, names of charges, and which pages belong to which bill."""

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

_SHORT_NAME = re.compile(
    r"[A-Z][A-Za-z/&-]*(?: (?:[A-Z(&-][A-Za-z/&()-]*|of|to|for|and)){0,5}(?: \d{1,4})?"
)
_SIDE_HEADING = re.compile(
    r"^(?:Contact Information|Important Messages About Your Account|Supply Rate|Demand Profile"
    r"|(?:Electric|Gas) Usage History|Enrollment Information|Billed Demand(?! Ch)"
    r"|(?:(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) ){2,13}"
    r"|www\.\S+|[A-Za-z ]{1,20}: \d{3}-\d{3}-\d{4}) ?"
)
# Needed only where OCR has run the columns together, so that no gap shows where a name starts.
_COMMON_NAME = re.compile(
    r"""(?<!\S)(?:
        (?: Customer(?:\ Service)? | Minimum | Delivery | Distribution(?:\ Energy|\ Demand)?
          | Transition | Transmission | Generation\ Service | Revenue\ Decoupling
          | Distributed\ Solar | Renewable\ (?:Energy|Egy\ Dist) | Electric\ Vehicle
          | LIHEAP\ Enhancement | Net\ Meter\ Recovery | Late\ Payment
        )\ (?:Charges?|Chr?g)
        | Energy\ Efficiency(?:\ (?:Charge|Chg|Prgrms|Programs))?
        | Dist\ Chg(?:\ (?:On|Off)\ Peak)? | Distribution\ Adjustment
        | Basic\ Service\ (?:Fixed|Variable) | (?:Electricity|Gas)\ Supply
        | RE\ Growth\ Program | Paperless\ Bill(?:ing)?\ Credit | (?:Sales|Gross\ Earnings)\ Tax
    )$""",
    re.VERBOSE,
)
_FIGURE = re.compile(r"[-$]{0,2}[\d.,]{1,20} ?(?:%|[A-Za-z]{2,6})?")
_LONGEST_NAME = 80


def cells(line: str) -> list[re.Match[str]]:
    """The phrases of a line. Two or more spaces separate them."""
    return list(_CELL.finditer(line))


def is_side_text(cell: re.Match[str], edge: int) -> bool:
    """Whether a cell belongs to a column left of the one that starts at `edge`."""
    return cell.start() < edge / 2 and cell.end() <= edge


def charge_name(before_figures: str, edge: int) -> str | None:
    """The name that ends a row's text: empty if the row has none, None if it is unreadable.

    `edge` is the column at which the charges start, or 0 if that is not known.
    """
    found = cells(before_figures)
    while found and _FIGURE.fullmatch(found[-1][0]):
        found.pop()
    if not found or is_side_text(found[-1], edge):
        return ""
    cell = found[-1]
    name = _SIDE_HEADING.sub("", cell[0])
    if not name:
        return ""
    if cell.start() < edge / 2 < edge < cell.end() and before_figures[edge - 1] == " ":
        name = before_figures[edge : cell.end()]  # the side column has left a gap of one space
    if len(name) <= _LONGEST_NAME and re.search("[A-Za-z]{2}", name):
        has_columns = "  " in before_figures
        if has_columns or _SHORT_NAME.fullmatch(name):
            return name
    common = _COMMON_NAME.search(name, max(0, len(name) - _LONGEST_NAME))
    return common[0] if common else None


def collapse_gaps(text: str) -> str:
    """The same cells, each two spaces from the next."""
    return _WIDE_GAP.sub("  ", text)


def clean_page(page: str) -> str:
    """The page without blank lines, tabs, or the Markdown tables that some OCR writes."""
    page = page.replace("\t", "  ").replace("\u2013", "-").replace("\u00d7", "x")
    is_marked_up = any(mark in page for mark in _MARKDOWN_MARKS)
    lines = []
    for line in page.split("\n"):
        if is_marked_up:
            line = _without_markdown(line)
        if len(line) > _WIDEST_LAYOUT:
            line = collapse_gaps(line)
        if line := line.rstrip():
            lines.append(line)
    return "\n".join(lines)


def _without_markdown(line: str) -> str:
    if "$" in line and ("|" in line or "\\" in line):
        line = _TEX_STYLE.sub(r"\1", _FORMULA.sub(r"\1", line))
        line = line.replace("\\times", "x").replace("\\$", "$").replace("\\%", "%")
    return f" {line}".replace("**", "").replace(" |", "  ")[1:]


@dataclass(frozen=True)
class BillSplitter:
    """Splits a document into bills, by patterns that belong to one design of bill."""

    header: re.Pattern[str]  # near the top of a page; splits text that has no form feeds
    first_page: re.Pattern[str]
    details: re.Pattern[str]  # on some page of every bill
    identity: tuple[re.Pattern[str], ...]  # each captures a value that one bill repeats

    def split(self, pages: list[str]) -> list[list[str]]:
        """The cleaned pages of each bill."""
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
            # A differing value may be a misread digit, so a new bill also needs a repeated section.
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
        for page in map(clean_page, pages):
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
