"""The templates, and how they spell values."""

import re
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup, escape

from daemon.common.logs import counted
from daemon.common.timing import roughly
from daemon.output.spelling import figure, money
from store.tables import BLOB_TAG

_LONGEST_CELL = 300


def link(page: str, /, **parameters: object) -> str:
    """All pages are in one folder, so a link is relative. Ids hold slashes, and go in the query."""
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{page}?{query}" if query else page


def day(value: date | str | None) -> str:
    if not value:
        return ""
    parsed = date.fromisoformat(str(value)[:10])
    return f"{parsed.day}\N{NO-BREAK SPACE}{parsed:%b\N{NO-BREAK SPACE}%Y}"


def month(value: str | None) -> str:
    return f"{date.fromisoformat(f'{value}-01'):%b %Y}" if value else ""


@jinja2.pass_context
def moment(context: Context, value: datetime | str, clock: str = "%H:%M") -> str:
    """In the configured time zone."""
    local = _as_time(value).astimezone(context["request"].config.timezone)
    return f"{day(local.date())}, {local:{clock}}"


def relative(value: datetime | str) -> str:
    ahead = _as_time(value) - datetime.now(UTC)
    return f"in {roughly(ahead)}" if ahead.total_seconds() > 0 else f"{roughly(-ahead)} ago"


def _as_time(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def cell(value: Any, is_whole: bool = False) -> str:
    """A scraped value, which can be anything. In a list, a long one is cut."""
    if isinstance(value, dict) and BLOB_TAG in value:
        return counted(len(value[BLOB_TAG]) // 2, "byte")
    if isinstance(value, bytes):
        return counted(len(value), "byte")
    text = "" if value is None else str(value)
    return text if is_whole or len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def prose(message: str) -> Markup:
    """A message that was worded for a terminal, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("daemon.web"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
TEMPLATES.globals["link"] = link
TEMPLATES.filters["number"] = figure
for each in cell, counted, day, moment, money, month, prose, relative:
    TEMPLATES.filters[each.__name__] = each
