"""The name of a charge, told apart from the side column that shares its line."""

import re

from parsers.layout import cells, is_side_text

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
