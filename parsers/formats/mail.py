"""A saved e-mail, or a winmail.dat: the attachments, pictures and text that could be a bill."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from parsers.document import MAX_DOCUMENTS, refuse_above
from parsers.errors import ParseFailure
from parsers.formats import image, pdf, tnef
from parsers.formats.base import FileFormat, Member
from parsers.text import decode_text

if TYPE_CHECKING:
    from email.message import Message

TEXT_NAME = "message.txt"
"""The name of a mail's own text, as a file in it."""

_OPENING = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?(?:From \S.*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+){1,200}?"
    rb"(?:MIME-Version:|Content-Type: *multipart/)"
)
_ENCODING = "Content-Transfer-Encoding"
_BOUNDARY = re.compile(rb'(?i)boundary="?([^";\r\n]+)')
# Signatures, keys, invitations, contact cards, delivery reports and a Mac's resource forks.
_NO_BILL_TYPE = re.compile(
    r"\w+/(?:x-)?(?:(?:pkcs7|pgp)-signature|pgp-keys|calendar|ics|vcard|directory|applefile"
    r"|rfc822-headers|delivery-status|disposition-notification)"
)
_NO_BILL_SUFFIXES = ".p7s", ".ics", ".vcf", ".ico"
_NO_BILL_OPENING = re.compile(rb"BEGIN:V(?:CARD|CALENDAR)|-----BEGIN PGP (?:SIGNATURE|PUBLIC KEY)")
# Exchange makes such attachments of the text that follows a file, as Apple Mail places them.
_REST_OF_TEXT = re.compile(r"ATT\d{5}\.(?:txt|html?)")
_AMOUNT = re.compile(r"\d[.,](?:\d\d\b|-)")
_BLOCKS = "br, p, div, tr, li, h1, h2, h3, h4, h5, h6"


class _File(NamedTuple):
    name: str
    content: bytes
    content_type: str = ""
    content_id: str = ""
    is_attached: bool = False


@dataclass
class _Mail:
    """One message, from MIME or from a winmail.dat."""

    texts: list[str] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    files: list[_File] = field(default_factory=list)
    forwarded: list["_Mail"] = field(default_factory=list)
    faults: list[Member] = field(default_factory=list)

    def add_mime(self, part: "Message") -> "_Mail":
        kind = part.get_content_type()
        if part.is_multipart():
            inner: Any = [] if _NO_BILL_TYPE.fullmatch(kind) else part.get_payload()
            for each in inner:
                if kind.startswith("message/"):
                    self.forwarded.append(_Mail().add_mime(each))
                else:
                    self.add_mime(each)
            return self
        if encoding := part[_ENCODING]:  # Python leaves it encoded if a space follows
            part.replace_header(_ENCODING, encoding.strip())
        content: Any = part.get_payload(decode=True)
        name, is_attached = part.get_filename(), part.get_content_disposition() == "attachment"
        is_text = kind in ("text/plain", "text/html") and not pdf.FORMAT.opening.match(content)
        if is_text and (_REST_OF_TEXT.fullmatch(name) if name else not is_attached):
            text = _decoded(content, part.get_content_charset("utf-8"))
            (self.html if kind == "text/html" else self.texts).append(text)
        else:
            name = name or f"attachment.{part.get_content_subtype()}"
            content_id = str(part.get("Content-ID", "")).strip("<> ")
            self.add_file(_File(name, content, kind, content_id, is_attached))
        return self

    def add_file(self, file: _File) -> None:
        """A winmail.dat holds the rest of this same mail."""
        try:
            if tnef.OPENING.match(file.content):
                self.add_tnef(file.content)
            else:
                self.files.append(file)
        except ParseFailure as failure:
            self.faults.append(Member.failing(file.name, str(failure)))

    def add_tnef(self, content: bytes) -> "_Mail":
        message = tnef.decode(content)
        self.texts = self.texts if "".join(self.texts).strip() else [message.text]
        self.html.append(message.html)
        for name, attached, content_id in message.attachments:
            if tnef.OPENING.match(attached):
                self.forwarded.append(mail := _Mail())
                mail.add_file(_File(name, attached))
                if mail == _Mail(texts=[""], html=[""]):
                    cause = "its text is in Outlook's own format; save it as PDF"
                    mail.faults.append(Member.failing(name, cause))
            else:
                self.files.append(_File(name, attached, content_id=content_id))
        return self

    def members(self) -> list[Member]:
        """The text comes first, so that an attachment with the same bill outranks it."""
        shown, linked, text = read_html("\n".join(self.html))
        plain = "\n".join(self.texts).strip()
        if plain and (_AMOUNT.search(plain) or not _AMOUNT.search(text)):  # else a mere stand-in
            text = plain
        found = [*self.faults]
        has_attachments = bool(found)
        for file in filter(_could_be_a_bill, self.files):
            is_embedded = file.content_id in shown or bool(file.content_id and not file.is_attached)
            is_picture = image.is_picture(file.content, file.content_type)
            is_link = file.content_id in linked
            if not (is_picture and image.is_decoration(file.content, is_embedded, is_link)):
                found.append(Member(file.name, io.BytesIO(file.content).read))
                has_attachments |= not (is_picture and is_embedded)
        forwarded = [member for mail in self.forwarded for member in mail.members()]
        found += forwarded
        if not text or (found and not _AMOUNT.search(text)):
            return found
        is_cover = has_attachments or bool(forwarded)
        return [Member(TEXT_NAME, io.BytesIO(text.encode()).read, is_cover), *found]


def _could_be_a_bill(file: _File) -> bool:
    """A PDF or XML counts whatever it is called, since senders mislabel their files."""
    return bool(pdf.FORMAT.opening.match(file.content) or b"<?xml" in file.content[:10]) or not (
        _NO_BILL_TYPE.fullmatch(file.content_type)
        or file.name.lower().endswith(_NO_BILL_SUFFIXES)
        or _NO_BILL_OPENING.match(file.content)
    )


def _decoded(content: bytes, charset: str) -> str:
    """Mailers confuse ASCII, UTF-8 and Windows-1252, so only other charsets are believed."""
    from w3lib.encoding import resolve_encoding, to_unicode

    is_usual = resolve_encoding(charset) in (None, "utf-8", "cp1252")
    return decode_text(content) if is_usual else to_unicode(content, charset)


def read_html(html: str) -> tuple[set[str], set[str], str]:
    """The content ids of the pictures that it shows, those of them that are links, and its text."""
    if not html.strip():
        return set(), set(), ""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(" ".join(html.split()))
    shown, linked = (
        {
            unquote(node.attributes["src"] or "")[4:]
            for node in page.css(f"{within} [src^='cid:' i]")
        }
        for within in ("", "a[href]")
    )
    page.strip_tags(["head", "style", "script"])
    for node in page.css(f"{_BLOCKS}, td, th"):
        node.insert_after("  " if node.tag in ("td", "th") else "\n")
    return shown, linked, page.text().strip()


def _members(content: bytes) -> Iterator[Member]:
    from email import message_from_bytes, policy
    from email.errors import CloseBoundaryNotFoundDefect

    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = decode_text(content).encode()
    refuse_above(5 * MAX_DOCUMENTS, content.count(b"\n--") // 2, "parts in a mail")
    try:
        if tnef.OPENING.match(content):
            return iter(_Mail().add_tnef(content).members())
        mail = message_from_bytes(content.lstrip(b"\xef\xbb\xbf \r\n"), policy=policy.default)
        found = _Mail().add_mime(mail).members()
    except (RecursionError, ValueError, LookupError, AttributeError, TypeError):
        raise ParseFailure("the mail is damaged") from None
    if any(isinstance(each, CloseBoundaryNotFoundDefect) for each in mail.defects):
        found.append(Member.failing("the rest", "the mail is cut short"))
    return iter(found)


def _has_end_marker(content: bytes) -> bool:
    boundary = _BOUNDARY.search(content)
    return bool(boundary and b"--%b--" % boundary[1] in content)


FORMAT = FileFormat(
    name="mail",
    opening=_OPENING,
    suffixes=(".eml",),
    has_end_marker=_has_end_marker,
    members=_members,
)
WINMAIL = FileFormat(
    name="mail",
    opening=tnef.OPENING,
    suffixes=(),
    check_whole=tnef.check_whole,
    has_end_marker=lambda content: False,
    members=_members,
)
