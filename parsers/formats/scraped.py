"""A scraper's JSON: one document, or a list of them."""

import re
from decimal import Decimal
from typing import Any

import msgspec

from parsers.document import MAX_DOCUMENTS, MAX_NESTING, Document, refuse_above
from parsers.errors import Incomplete, ParseFailure
from parsers.formats.base import FileFormat
from parsers.text import decode_text

# With room for a byte order mark, and for the zeros of UTF-16.
_JSON_OPENING = re.compile(rb'[\xef\xbb\xbf\xfe\xff]{0,3}[\s\0]*(?:\[[\s\0]*)?\{[\s\0]*"')
_UNFINISHED_NUMBER = tuple("-+.eE")  # the decoder calls these malformed, not truncated
_JSON = msgspec.json.Decoder(float_hook=Decimal)
_JSON_SYNTAX_ONLY = msgspec.json.Decoder(msgspec.Raw)


def read(content: bytes) -> list[Document]:
    """The documents in a scraper's JSON."""
    return _read_scraped(_decode_json(content, _JSON))


def check_whole(content: bytes) -> None:
    """Raise Incomplete if the JSON is cut short, and ParseFailure if it is malformed."""
    _decode_json(content, _JSON_SYNTAX_ONLY)


def _decode_json(content: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    text = decode_text(content).rstrip("\0")
    try:
        return decoder.decode(text)
    except RecursionError:
        raise ParseFailure(f"over the limit of {MAX_NESTING} levels of JSON nesting") from None
    except ArithmeticError:
        raise ParseFailure("the JSON holds a number that is out of range") from None
    except msgspec.DecodeError as error:
        is_at_end = str(error).endswith(f"(byte {len(text.encode())})")
        if "truncated" in str(error) or (is_at_end and text.endswith(_UNFINISHED_NUMBER)):
            raise Incomplete("the JSON is cut short") from None
        detail = str(error).removeprefix("JSON is malformed: ")
        raise ParseFailure(f"the file is not valid JSON: {detail}") from None


def _read_scraped(decoded: object) -> list[Document]:
    entries = decoded if isinstance(decoded, list) else [decoded]
    if not entries:
        raise ParseFailure("the JSON list holds no document")
    refuse_above(MAX_DOCUMENTS, len(entries), "documents in a file")
    _check_nesting(decoded)
    documents = []
    for number, entry in enumerate(entries, 1):
        try:
            documents.append(Document.from_scraped(entry))
        except ParseFailure as failure:
            if len(entries) == 1:
                raise
            raise ParseFailure(f"document {number}: {failure}") from None
    return documents


def _check_nesting(decoded: object) -> None:
    level = [decoded]
    depth = 0
    while containers := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        refuse_above(MAX_NESTING, depth, "levels of JSON nesting")
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]


FORMAT = FileFormat(
    name="json",
    opening=_JSON_OPENING,
    suffixes=(".json",),
    check_whole=check_whole,
    read=lambda content, scan: read(content),
)
