"""The largest input that is read. A real bill is under 1 MB, 10 pages and 50,000 characters."""

from parsers.errors import ParseFailure

MAX_BYTES = 25_000_000
MAX_DOCUMENTS = 2_000
MAX_PAGES = 500
MAX_CHARACTERS = 2_000_000
MAX_NESTING = 32


def refuse_above(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise ParseFailure(f"over the limit of {limit:,} {things}")
