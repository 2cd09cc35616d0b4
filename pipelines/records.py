"""What passes from step to step: locators, pages and rows."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from typing import TypeAlias
from urllib.parse import urljoin

from pipelines.definitions.data_def import Axis
from pipelines.extract.html import Element, parse_html

Value: TypeAlias = str | int | float | bytes | None


class Reach(IntEnum):
    """How far a URL may lead, given who wrote it. Each level includes those before it."""

    PUBLIC = 1  # from a public site: public addresses
    PRIVATE = 2  # from a private site: any address
    FOLDER = 3  # from a local page: files under the configuration's folder too
    ANYWHERE = 4  # from the job itself


@dataclass(frozen=True)
class Locator:
    """A page to fetch, and the task group that will read it."""

    name: str
    group: str
    url: str
    reach: Reach = Reach.ANYWHERE


@dataclass(frozen=True)
class Page:
    """A fetched document. `url` is where it was found, and `reach` applies to its links."""

    url: str
    content: bytes
    fetched_at: datetime
    content_type: str = ""
    reach: Reach = Reach.PUBLIC

    @cached_property
    def html(self) -> Element:
        """The root element, parsed once for all the tasks that read the page."""
        return parse_html(self.content, self.content_type)

    @cached_property
    def base_url(self) -> str:
        """Where the page's relative links start."""
        base = self.html.find("head/base[@href]")
        return self.url if base is None else urljoin(self.url, base.get("href", "").strip())


@dataclass(slots=True)
class Row:
    """Values by name, in output order.

    A parser's row has the item, dims and fact that made it in `axes`, and `found` is false if
    its fact was not on the page.
    """

    values: dict[str, Value]
    axes: tuple[Axis, ...] = ()
    found: bool = True
