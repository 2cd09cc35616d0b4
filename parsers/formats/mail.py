"""A saved e-mail: its attachments or, with none, its own text."""

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from parsers.document import MAX_DOCUMENTS, decode_text, refuse_above
from parsers.errors import ParseFailure
from parsers.formats import image
from parsers.formats.base import Format, Member

if TYPE_CHECKING:
    from email.message import EmailMessage

_OPENING = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?(?:From \S.*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+){1,200}?"
    rb"(?:MIME-Version:|Content-Type: *multipart/)"
)
_ENCODING = "Content-Transfer-Encoding"
_BOUNDARY = re.compile(rb'(?i)boundary="?([^";\r\n]+)')
_NEVER_A_BILL = re.compile(
    r"(?i)signature$|pgp-keys|calendar|vcard|delivery-status|\.(?:p7s|asc|ics|vcf|gif|svg|ico)$"
)
# The shorter side, in pixels. Logos are smaller, and banners within the text too.
_SMALLEST_PAGE = 400
_SMALLEST_PAGE_IN_TEXT = 800
_BLOCKS = "br", "p", "div", "tr", "li", "h1", "h2", "h3", "h4"


def _has_end_marker(content: bytes) -> bool:
    boundary = _BOUNDARY.search(content)
    return bool(boundary and b"--%b--" % boundary[1] in content)


def _members(content: bytes) -> Iterator[Member]:
    from email import message_from_bytes, policy
    from email.errors import CloseBoundaryNotFoundDefect

    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = decode_text(content).encode()
    refuse_above(5 * MAX_DOCUMENTS, content.count(b"\n--") // 2, "parts in a mail")
    try:
        mail = message_from_bytes(content.lstrip(b"\xef\xbb\xbf \r\n"), policy=policy.default)
        is_cut_short = any(isinstance(each, CloseBoundaryNotFoundDefect) for each in mail.defects)
        found = list(_files(mail))
    except (RecursionError, ValueError, LookupError, AttributeError, TypeError):
        raise ParseFailure("the mail is damaged") from None
    for name, data in found:
        yield Member(name, io.BytesIO(data).read)
    if is_cut_short:
        yield Member("the rest", _missing)


def _missing(most: int) -> bytes:
    raise ParseFailure("the mail is cut short")


def _files(mail: "EmailMessage") -> list[tuple[str, bytes]]:
    attached, in_text = [], []
    bodies: dict[str, list[str]] = {}
    for part in mail.walk():  # this goes into forwarded mails too
        if encoding := part[_ENCODING]:  # Python leaves it encoded if a space follows
            part.replace_header(_ENCODING, encoding.strip())
        name, kind, data = (
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        if not isinstance(data, bytes) or any(map(_NEVER_A_BILL.search, (kind, name or ""))):
            continue
        is_attached = part.get_content_disposition() == "attachment"
        if kind in ("text/plain", "text/html") and not (name or is_attached):
            bodies[kind] = [*bodies.get(kind, ()), _text(part, data)]
            continue
        file = name or f"attachment.{part.get_content_subtype()}", data
        if not (kind.startswith("image/") or image.FORMAT.opening.match(data)):
            attached.append(file)
        elif part["Content-ID"] and not is_attached:
            in_text += [file] * (image.shorter_side(data) >= _SMALLEST_PAGE_IN_TEXT)
        elif image.shorter_side(data) >= _SMALLEST_PAGE:
            attached.append(file)
    text = "\n".join(bodies.get("text/plain", ())).strip()
    text = text or "\n".join(map(_without_markup, bodies.get("text/html", ()))).strip()
    return attached or in_text or [("message.txt", text.encode())] * bool(text)


def _text(part: "EmailMessage", data: bytes) -> str:
    try:
        return data.decode(part.get_content_charset("utf-8"))
    except (LookupError, UnicodeError):
        return decode_text(data)


def _without_markup(html: str) -> str:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(" ".join(html.split()), "lxml")
    for element in page.find_all([*_BLOCKS, "td", "th"]):
        element.append("\n" if element.name in _BLOCKS else "  ")
    return page.get_text()


FORMAT = Format(
    name="mail",
    opening=_OPENING,
    suffixes=(".eml",),
    has_end_marker=_has_end_marker,
    members=_members,
)
