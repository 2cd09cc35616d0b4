"""Turning the bytes of a user's file into text."""

import re
from codecs import BOM_UTF8

from parsers.errors import ParseFailure

_CONTROL_CODE = re.compile("[\x01-\x08]")
_NOT_TEXT = "the file is neither a PDF nor text; save text as UTF-8"


def decode_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16 with a byte order mark, or Windows-1252. Refuse what is not text.

    ftfy tries these in a fixed order. A statistical detector would take a short Danish text for
    a Baltic one.
    """
    from ftfy import guess_bytes  # slow to import, and most commands read no text

    try:
        text, encoding = guess_bytes(content.removeprefix(BOM_UTF8))
    except UnicodeDecodeError:
        raise ParseFailure(_NOT_TEXT) from None
    if not encoding.startswith("utf-8") and (not text or _CONTROL_CODE.search(text)):
        raise ParseFailure(_NOT_TEXT)
    return text
