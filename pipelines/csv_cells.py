"""Keeps a spreadsheet from running the text of a CSV cell as a formula."""

import re

FORMULA_START = re.compile(r"\s*[=+\-@]")
_DASH_OR_AMOUNT = re.compile(
    r"\s*(-|[+-][.,]?\d([\d.,]| \d{3}\b)*([eE][+-]?\d+)? ?(%|kr\.?|DKK)?|\+\d[\d ]{8,})\s*",
    re.ASCII,
)


def guard_formula(text: str) -> str:
    """Puts an apostrophe before a formula, but not a lone `-`, `-5 kr.` or a phone number."""
    return f"'{text}" if FORMULA_START.match(text) and not _DASH_OR_AMOUNT.fullmatch(text) else text
