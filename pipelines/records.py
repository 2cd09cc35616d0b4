"""What passes from step to step: locators, pages and rows."""

import gzip
import re
import zlib
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from io import BytesIO
from typing import Any, TypeAlias
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from pipelines.definitions.settings import MAX_PAGE_BYTES
from pipelines.errors import RunFailed
from pipelines.scoopi.data_def import Axis
from pipelines.selectors.html import Element, parse_document, parse_html
from pipelines.selectors.json_matches import parse_json
from pipelines.selectors.xml import is_xml, parse_xml

Value: TypeAlias = str | int | float | bytes | None

_BASE_TAG = re.compile("<base", re.IGNORECASE)


class Reach(IntEnum):
    """How far a URL may lead, given who wrote it. Each level includes those before it."""

    PUBLIC = 1  # from a public site: public addresses
    PRIVATE = 2  # from a private site: any address
    FOLDER = 3  # from a local page: files under the configuration's folder too
    ANYWHERE = 4  # from the job itself


@dataclass(frozen=True)
class Locator:
    """A page to fetch, under the `name` that its rows get, for the tasks of `group` to read.

    `reach` is how far `url` may lead. If `may_be_gone`, a missing page is only a warning.
    """

    name: str
    group: str
    url: str
    reach: Reach = Reach.ANYWHERE
    may_be_gone: bool = False


@dataclass(frozen=True)
class Page:
    """A fetched document. `url` is where it was found, after any redirects.

    `fetched_at` is the start of the run that fetched it, `content_type` is the HTTP header, `reach`
    is how far its links may lead, and `max_bytes` is how large gzipped `content` may become.
    `next_link` is the next page by the header `Link`. `earlier` has the contents that a browser
    showed before this one, as it turned pages or, if `is_scrolled`, went down a virtual list.
    """

    url: str
    content: bytes
    fetched_at: datetime
    content_type: str = ""
    reach: Reach = Reach.PUBLIC
    max_bytes: int = MAX_PAGE_BYTES
    next_link: str = ""
    earlier: tuple[bytes, ...] = ()
    is_scrolled: bool = False

    @property
    def states(self) -> list["Page"]:
        """The page as it was at each time that a browser read it, which is once for most pages."""
        return [*(replace(self, content=content, earlier=()) for content in self.earlier), self]

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()

    @property
    def encoding(self) -> str:
        return self._decoded[0]

    @property
    def text(self) -> str:
        """The content, unpacked if it is gzipped, and decoded as a browser would."""
        return self._decoded[1]

    @cached_property
    def is_xml(self) -> bool:
        is_named_xml = not self.media_type and self.url.lower().endswith((".xml", ".xml.gz"))
        return is_xml(self.text, "text/xml" if is_named_xml else self.media_type)

    @property
    def is_html(self) -> bool:
        """Whether it is HTML by its content. Servers give PDFs and error pages the wrong type."""
        start = self.content[:1024].removeprefix(BOM_UTF8).lstrip()
        return start.startswith(b"<") and not self.is_xml

    @cached_property
    def html(self) -> Element:
        """The root element, parsed once for all the tasks that read the page."""
        return parse_xml(self.text) if self.is_xml else parse_html(self.text)

    @cached_property
    def document(self) -> LexborHTMLParser:
        """The page as selectolax's tree, which is quicker than `html` but answers only CSS."""
        return parse_document(self.text)

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text)

    @cached_property
    def base_url(self) -> str:
        """Where the page's relative links start."""
        is_parsed = "html" in vars(self)
        if not (is_parsed or (_BASE_TAG.search(self.text) and self.text.lstrip().startswith("<"))):
            return self.url
        base = self.html.find("head/base[@href]")
        try:
            return self.url if base is None else urljoin(self.url, base.get("href", "").strip())
        except ValueError:
            return self.url

    @cached_property
    def unpacked(self) -> bytes:
        content = self.content
        if content.startswith(b"\x1f\x8b"):
            try:
                content = gzip.GzipFile(fileobj=BytesIO(content)).read(self.max_bytes + 1)
            except (OSError, EOFError, zlib.error) as error:
                raise RunFailed(f"the gzipped page is damaged: {error}") from None
            if len(content) > self.max_bytes:
                raise RunFailed(
                    f"unpacked, the page is larger than {self.max_bytes:,} bytes (loader.maxBytes)"
                )
        return content

    @cached_property
    def _decoded(self) -> tuple[str, str]:
        return html_to_unicode(self.content_type, self.unpacked)


@dataclass(slots=True)
class Row:
    """Values by name, in output order.

    A parser's row has the item, dims and fact that made it in `axes`, and `found` is false if
    its fact was not on the page.
    """

    values: dict[str, Value]
    axes: tuple[Axis, ...] = ()
    found: bool = True
