"""What a kind of file must tell of itself."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from parsers.document import Document, Scan
from parsers.result import Result

Contents = Sequence[Document | Result]
"""Pages for a supplier's parser, or bills that need none and have yet to be checked."""


@dataclass(frozen=True)
class Member:
    """A file inside another."""

    name: str
    read: Callable[[int], bytes]
    """Gives at most so many bytes, or raises ParseFailure."""


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    opening: re.Pattern[bytes]
    suffixes: tuple[str, ...]
    is_binary: bool = False
    """Its opening then counts for more than a file's name."""
    check_whole: Callable[[bytes], None] = lambda content: None
    """Raises Incomplete if more bytes may be on their way."""
    has_end_marker: Callable[[bytes], bool] = lambda content: True
    read: Callable[[bytes, Scan | None], Contents] | None = None
    members: Callable[[bytes], Iterator[Member]] | None = None
    """A container has this in place of `read`."""
