"""Matching an address that comes in parts, as from a spreadsheet's columns."""

import re
from collections.abc import Sequence

from store.addresses.match import Match, Matcher

_LETTER_APART = re.compile(r"^([^,]*,? [0-9]+), ([A-Za-z])(?=,|$)")
# A spreadsheet may write a house number as 4.0, and a postcode as 9.998.
_FORMATTED_NUMBER = re.compile(r"\A([0-9]{1,4})(?:[., \xa0]([0-9]{3}))?(?:[.,]00?)?\Z")
_NUMBER = re.compile(r"[0-9]{1,3}(?![0-9])")
_NUMBER_AFTER_WORD = re.compile(rf"[^\W\d]\W*{_NUMBER.pattern}")


def match_parts(matcher: Matcher, parts: Sequence[str]) -> Match:
    if len(parts) == 1:
        return matcher.match(parts[0])
    parts = [_FORMATTED_NUMBER.sub(r"\1\2", part) for part in parts]
    # A house number's letter often has a column of its own.
    found = matcher.match(_LETTER_APART.sub(r"\1\2", ", ".join(filter(None, parts))))
    return Match("uncertain", found.address) if found.is_sure and _lacks_number(parts) else found


def _lacks_number(parts: Sequence[str]) -> bool:
    """Where the house number is left empty, a floor or a door would pass for it."""
    return any(
        not parts[place - 1]
        and _NUMBER.match(parts[place])
        and not _NUMBER_AFTER_WORD.search(" ".join(parts[:place]))
        and any(parts[:place])
        for place in range(1, len(parts))
    )
