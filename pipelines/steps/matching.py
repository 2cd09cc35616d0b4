"""Finds the matches on a page of any kind, and the pages that their links lead to."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from parsers.errors import ParseFailure
from parsers.text import decode_text
from pipelines.definitions.columns import PageFormat
from pipelines.errors import RunFailed
from pipelines.fetch.urls import resolve_link
from pipelines.records import Page
from pipelines.runtime.context import Context
from pipelines.selectors import markup_matches
from pipelines.selectors.base import Matches, Pick
from pipelines.selectors.grid_matches import GridMatches, read_csv
from pipelines.selectors.html import parse_html
from pipelines.selectors.html_tables import read_table
from pipelines.selectors.json_matches import Embedded, JsonMatches, check_path
from pipelines.selectors.markup_matches import ElementMatches, HtmlMatches, json_scripts
from pipelines.selectors.xml import parse_xml

_FIRST_SIGN = re.compile(r"\s*(.?)")
_SUFFIX = re.compile(r"\.(html?|json|csv|tsv)(?:\.gz)?\Z", re.IGNORECASE)
_BINARY = {
    b"PK\x03\x04": "a zip or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook or the like",
    b"%PDF": "a PDF",
}
_BY_SUFFIX: dict[str, PageFormat] = {"htm": "html", "html": "html", "json": "json"}


def format_by_name(url: str) -> PageFormat | None:
    """The format that the URL's suffix stands for, if any."""
    suffix = _SUFFIX.search(urlsplit(url).path)
    return _BY_SUFFIX.get(suffix[1].lower(), "csv") if suffix else None


def format_of(page: Page) -> PageFormat:
    """A page's format by its content, type and name.

    Servers call all sorts of things HTML or text.
    """
    sign = _FIRST_SIGN.match(page.text)
    first = sign[1] if sign else ""
    if first == "<":
        return "xml" if page.is_xml else "html"
    named = format_by_name(page.url)
    if re.search("csv|separated-values", page.media_type) or named == "csv":
        return "csv"
    if first in ("{", "[") or page.media_type.endswith("json") or named == "json":
        return "json"
    return "html" if "html" in page.media_type or named == "html" else "csv"


def find_matches(
    page: Page, each: str | None, picks: Sequence[Pick], kind: PageFormat | None, max_rows: int
) -> Matches:
    """The parts of a page that `each` selects. Without it the page is one, or in CSV each row."""
    if binary := _BINARY.get(page.unpacked[:4]):
        raise RunFailed(f"the page is {binary}, and selectors read HTML, XML, JSON or CSV")
    found = kind or format_of(page)
    is_json_path = each is not None and each.startswith("$")
    if found == "json":
        return JsonMatches.of(page.json, each)
    if found == "csv":
        if each and not kind and page.text.strip():
            raise RunFailed(f"the page is CSV or plain text, in which `{each}` can find nothing")
        return GridMatches([read_csv(_csv_text(page), picks)], picks, max_rows)
    if found == "table":
        as_cells = any(pick.attribute or pick.is_link for pick in picks)
        tables = _in_html(page, each or "table").tables()
        grids = (read_table(table, as_cells=as_cells) for table in tables)
        return GridMatches(grids, picks, max_rows)
    if any(pick.across for pick in picks):
        raise RunFailed("`across` is for CSV, or for an HTML table with `format: table`")
    if is_json_path:
        return JsonMatches.of(Embedded(json_scripts(page.document)), each)
    if found == "xml":
        return ElementMatches(page.html if page.is_xml else parse_xml(page.text), each, True)
    return _in_html(page, each)


def _in_html(page: Page, each: str | None) -> HtmlMatches:
    root = cache(lambda: parse_html(page.text) if page.is_xml else page.html)
    return HtmlMatches(lambda: page.document, root, each)


def _csv_text(page: Page) -> str:
    """Decodes CSV. Excel saves it in Windows-1252, which servers call UTF-8 or give no charset."""
    try:
        return decode_text(page.unpacked) if page.encoding == "utf-8" else page.text
    except ParseFailure:
        raise RunFailed("the page is not text") from None


def check_selector(selector: str, kind: PageFormat | None) -> None:
    """Raises ValueError if the selector does not parse.

    With no `kind`, a plain word always does.
    """
    if kind in ("csv", "table"):
        return
    if kind == "json" or selector.startswith(("$.", "$[")):
        check_path(selector or "$")
    elif kind or selector.startswith(("/", "./")):
        markup_matches.check_selector(selector)


def values_on(page: Page, pick: Pick, context: Context, each: str | None = None) -> list[Any]:
    """All that a pick finds on a page, or within the matches of `each`."""
    matches = find_matches(page, each, [pick], None, context.settings.max_rows)
    found = (value for values in matches.every(pick) for value in values)
    flat = (v for value in found for v in (value if type(value) is list else [value]) if v != "")
    return [str(value) if isinstance(value, str) else value for value in flat]


def link_url(link: object, page: Page, context: Context) -> str | None:
    """Where a value from a page leads, if anywhere."""
    if type(link) not in (str, int) or not (text := str(link).strip()) or text.startswith("#"):
        return None
    return resolve_link(text, page, context.run.job.base, has_prefix=False)
