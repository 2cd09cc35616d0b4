"""The file names of fetched mails, such as `2026-03-31 varme.example 3fa91c2b77d04e55.eml`.

A name says nothing of the subject, since it stays in the log for good.
"""

import hashlib
import re
from contextlib import suppress

_NAME = re.compile(r"(?:^|/)(?:\d{4}-\d\d-\d\d|undated) [a-z0-9.-]+ ([0-9a-f]{16})\.eml(?=/|$)")
_IDENTIFYING = "message-id", "date", "from", "subject"
_LONGEST_HEAD = 200_000


def name_of(message: bytes) -> str:
    """A message's name. It ignores line ends, and the headers that servers add on the way."""
    from email.parser import HeaderParser
    from email.utils import parsedate_to_datetime

    head, _, body = message.replace(b"\r\n", b"\n").partition(b"\n\n")
    headers = HeaderParser().parsestr(head[:_LONGEST_HEAD].decode("latin-1"))
    said = {name: " ".join(headers.get(name, "").split()) for name in _IDENTIFYING}
    digest = hashlib.sha256(f"{said}".encode() + (body.strip() or head)).hexdigest()[:16]
    day = "undated"
    with suppress(ValueError, OverflowError):
        day = str(parsedate_to_datetime(said["date"]).date())
    domains = re.findall(r"@([a-z0-9.-]{1,60})", said["from"].lower())
    return f"{day} {domains[-1] if domains else 'unknown'} {digest}.eml"


def digest_in(file_name: str) -> str | None:
    """The digest in the name of a fetched mail, or of a file in one. Other names have none."""
    found = _NAME.search(file_name)
    return found[1] if found else None
