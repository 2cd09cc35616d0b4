"""The interface that each kind of file implements."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from parsers.document import Document, Scan
from parsers.errors import ParseFailure
from parsers.result import Result

Contents = Sequence[Document | Result]
"""Pages for a supplier's parser, or bills that need none and have yet to be checked."""


@dataclass(frozen=True)
class Member:
    """A file inside another."""

    name: str
    read: Callable[[int], bytes]
    """Gives at most so many bytes, or raises ParseFailure."""
    is_cover_letter: bool = False
    """Whether it is the text of a mail with attachments, which is seldom a bill itself."""

    @classmethod
    def failing(cls, name: str, cause: str) -> "Member":
        """One that cannot be read, so that it is named among its container's problems."""

        def read(most: int) -> bytes:
            raise ParseFailure(cause)

        return cls(name, read)


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """How to recognise one kind of file, to tell whether it is whole, and to read it."""

    name: str
    opening: re.Pattern[bytes]
    suffixes: tuple[str, ...]
    check_whole: Callable[[bytes], None] = lambda content: None
    """Raises Incomplete if more bytes may be on their way."""
    has_end_marker: Callable[[bytes], bool] = lambda content: True
    read: Callable[[bytes, Scan | None], Contents] | None = None
    members: Callable[[bytes], Iterator[Member]] | None = None
    """A container has this in place of `read`."""
