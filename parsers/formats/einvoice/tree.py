"""XML, read safely, and searched by the names of direct children whatever their prefixes."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache

from lxml import etree

from parsers.errors import ParseFailure
from parsers.pages import words_of
from parsers.text import decode_text
from parsers.values import read_date

_DECIMAL = re.compile(r"[+-]?(?:[0-9]{1,20}\.?[0-9]{0,30}|\.[0-9]{1,30})")
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:[TZ+-].*|\d{4,6})?")
_LONGEST_TEXT = 500
_UNMARKED_UTF_16 = {b"<\0": "utf-16le", b"\0<": "utf-16be"}
# Other declarations prove nothing, since an editor that saves anew leaves them as they were.
_RARE_ENCODING = re.compile(
    rb"(?i)<\?xml[^>]*encoding=.(?!utf|iso-8859-1\b|\w+-(?:ascii|1252))([\w-]+)"
)


class Node:
    """A path is like `Party/PartyName/Name`, and a step may name several, as `Name|Description`."""

    __slots__ = "_element", "problems"

    def __init__(self, element: etree._Element, problems: list[str]) -> None:
        self._element = element
        self.problems = problems
        """The values that could not be read, in all of its document."""

    @property
    def name(self) -> str:
        return etree.QName(self._element).localname

    @property
    def namespace(self) -> str:
        return etree.QName(self._element).namespace or ""

    def outermost(self, *names: str) -> Iterator["Node"]:
        """At any depth, each as a document of its own."""
        tags = [f"{{*}}{name}" for name in names]
        for element in self._element.iter(*tags):
            if next(element.iterancestors(*tags), None) is None:
                yield Node(element, [])

    def all(self, path: str) -> list["Node"]:
        return [Node(element, self.problems) for element in self._find(path)]

    def first(self, *paths: str) -> "Node":
        """An empty node if there is none, so that what is asked of it is missing too."""
        found = next((element for path in paths for element in self._find(path)), _NOTHING)
        return Node(found, self.problems)

    def __bool__(self) -> bool:
        return self._element is not _NOTHING

    def attribute(self, name: str) -> str:
        return self._element.get(name, "").strip().upper()

    def text(self) -> str:
        return self._element.text or ""

    def words(self) -> str:
        """The words of all that it holds, but for the files that are embedded in it."""
        texts = (each.text or "" for each in self._element.iter() if not each.get("mimeCode"))
        return words_of(" ".join(text[: 10 * _LONGEST_TEXT] for text in texts))

    def get(self, *paths: str) -> str | None:
        """The first text that is not blank, on one line. With no path, its own."""
        for path in paths or ("",):
            for element in self._find(path):
                if (text := " ".join((element.text or "").split())) and text.lower() != "n/a":
                    return text[:_LONGEST_TEXT]
        return None

    def number(self, *paths: str) -> Decimal | None:
        if (text := self.get(*paths)) is None:
            return None
        if _DECIMAL.fullmatch(text):
            return Decimal(text)
        self.problems.append(f"{self.first(*paths or ('',)).name}: not a number like 1234.50")
        return None

    def day(self, *paths: str) -> date | None:
        if (text := self.get(*paths)) is None:
            return None
        parts = _DATE.fullmatch(text)
        if not (day := read_date("-".join(parts.groups()) if parts else text)):
            self.problems.append(f"{self.first(*paths).name}: not a date like 2026-03-31")
        return day

    def _find(self, path: str) -> list[etree._Element]:
        found = [self._element]
        for tags in _steps(path):
            found = [child for element in found for child in element.iterchildren(*tags)]
        return found


_NOTHING = etree.Element("nothing")


@cache
def _steps(path: str) -> list[list[str]]:
    return [[f"{{*}}{name}" for name in step.split("|")] for step in path.split("/") if step]


def parse(content: bytes) -> Node:
    """The XML's root. Raises ParseFailure, with a message that does not quote the document."""
    declared = _RARE_ENCODING.match(content)
    encoding = declared[1].decode() if declared else _UNMARKED_UTF_16.get(content[:2])
    try:
        text = content.decode(encoding) if encoding else decode_text(content)
    except (LookupError, UnicodeError):
        raise ParseFailure("the XML is not in the encoding that it declares") from None
    if "<!ENTITY" in text:
        raise ParseFailure("the XML declares entities, which no e-invoice does")
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        huge_tree=True,  # an embedded PDF is one long text
        remove_comments=True,
        remove_pis=True,
    )
    try:
        return Node(etree.fromstring(text.strip("\0\ufeff \t\r\n").encode(), parser), [])
    except etree.XMLSyntaxError as error:
        line, column = error.position
        raise ParseFailure(f"the XML is malformed at line {line}, column {column}") from None
