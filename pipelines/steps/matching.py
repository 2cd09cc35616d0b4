"""Finds the matches on a page of any kind, and the pages that their links lead to."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any
from urllib.parse import quote, urlsplit

from parsers.errors import ParseFailure
from parsers.tables import fold_heading
from parsers.text import decode_text
from pipelines.definitions.columns import PageFormat
from pipelines.errors import RunFailed
from pipelines.fetch.urls import resolve_link
from pipelines.records import Page
from pipelines.runtime.context import Context
from pipelines.selectors import markup_matches
from pipelines.selectors.archives import Archive, is_named, is_zip
from pipelines.selectors.base import ChainedMatches, Matches, Pick, split_nested
from pipelines.selectors.grid_matches import GridMatches, read_csv
from pipelines.selectors.html import parse_html
from pipelines.selectors.html_tables import read_table
from pipelines.selectors.json_matches import Embedded, JsonMatches, check_path
from pipelines.selectors.json_stat import datasets, read_dataset
from pipelines.selectors.markup_matches import ElementMatches, HtmlMatches, json_scripts
from pipelines.selectors.xml import parse_xml

_FIRST_SIGN = re.compile(r"\s*(.?)")
_SUFFIX = re.compile(r"\.(html?|json|csv|tsv)(?:\.gz)?\Z", re.IGNORECASE)
_BINARY = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook or the like",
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
    """The parts of a page that `each` selects, in a document of the format `kind`.

    With None the page is one, or in a table each row. An empty `each` means a JSON list's entries.
    """
    matches = _matches(page, each, picks, kind, max_rows)
    return _Nesting(matches, page, max_rows) if any(pick.inner for pick in picks) else matches


def _matches(
    page: Page, each: str | None, picks: Sequence[Pick], kind: PageFormat | None, max_rows: int
) -> Matches:
    if binary := _BINARY.get(page.unpacked[:4]):
        raise RunFailed(f"the page is {binary}, which selectors cannot read")
    if is_zip(page.unpacked):
        return _in_archive(page, each or "", picks, kind, max_rows)
    outer, inner = split_nested(each or "")
    if inner is not None:
        pick = replace(Pick.of(outer), inner=Pick())
        hits = chain.from_iterable(_matches(page, None, [pick], None, max_rows).every(pick))
        documents = (nested_page(page, hit, inner) for hit in hits if hit)
        return ChainedMatches([_matches(d, inner, picks, kind, max_rows) for d in documents])
    found, is_json_path = kind or format_of(page), outer.startswith("$")
    if (is_json_path or kind == "json") and is_script(page):
        return JsonMatches.of(script_data(page), "$" if each == "" else each)
    if found == "jsonstat" or (found == "json" and not (each or kind) and _is_stat(page, picks)):
        if not (sets := datasets(page.json)):
            raise RunFailed("the page is not JSON-stat")
        return GridMatches((read_dataset(one, max_rows) for one in sets), picks, max_rows)
    if found == "json":
        return JsonMatches.of(page.json, "$" if each == "" else each)
    if found == "csv":
        if each and not kind and page.text.strip():
            raise RunFailed(f"the page is CSV or plain text, in which `{each}` can find nothing")
        return GridMatches([read_csv(csv_text(page), picks)], picks, max_rows)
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
        return ElementMatches(
            page.html if page.is_xml else parse_xml(page.text), each or None, True
        )
    return _in_html(page, each or None)


def nested_page(page: Page, value: Any, selector: str) -> Page:
    """A value on a page as a document of its own, of the kind that the selector can read."""
    text = value if isinstance(value, str) else json.dumps(value)
    is_data = selector.startswith("$") and not re.match(r"\s*<[a-zA-Z]", text)
    media_type = "text/javascript" if is_data else "text/html"
    content = text.encode(errors="replace")
    return replace(page, url="", content=content, content_type=f"{media_type}; charset=utf-8")


def is_script(page: Page) -> bool:
    """Whether a page is JavaScript, by its type or name."""
    return page.media_type.endswith("javascript") or page.url.partition("?")[0].endswith(".js")


def script_data(page: Page) -> Any:
    """The JSON that a script is, or else the objects and lists in it."""
    try:
        return page.json
    except RunFailed:
        return Embedded.of_script(page.text)


def _is_stat(page: Page, picks: Sequence[Pick]) -> bool:
    """Whether the page is JSON-stat, and a column names one of its dimensions."""
    dimensions = {fold_heading(name) for one in datasets(page.json) for name in one["dimension"]}
    names = (fold_heading(pick.select or pick.name).removesuffix(" code") for pick in picks)
    return bool(dimensions) and not (dimensions - {"id", "size", "role"}).isdisjoint(names)


def _in_archive(
    page: Page, each: str, picks: Sequence[Pick], kind: PageFormat | None, max_rows: int
) -> Matches:
    """In a workbook `each` names sheets. In a zip of several files it starts with a name."""
    archive = Archive(page.unpacked, page.max_bytes)
    if archive.is_workbook:
        return GridMatches(archive.sheets(each).values(), picks, max_rows)
    pattern, inner = split_nested(each)
    names = [name for name in archive.names if is_named(name, pattern or "*")]
    if not names and len(archive.names) == 1 and inner is None:
        names, inner = archive.names, each
    if not names:
        raise RunFailed(
            f"the zip has no file `{pattern}`; there are {', '.join(archive.names[:30])}"
        )
    files = [archived_page(page, archive, name, len(names)) for name in names]
    if each or len(files) == 1:
        return ChainedMatches([_matches(f, inner or "", picks, kind, max_rows) for f in files])
    if not (tables := [file for file in files if format_by_name(file.url) == "csv"]):
        raise RunFailed(f"the zip has several files; name one in `each`: {', '.join(names[:30])}")
    return GridMatches((read_csv(csv_text(file), picks) for file in tables), picks, max_rows)


def archived_page(page: Page, archive: Archive, name: str, count: int = 1) -> Page:
    """One of `count` files in a zip. They share the limit on what may be unpacked from them."""
    content = archive.read(name)
    if is_zip(content) and not Archive(content, page.max_bytes).is_workbook:
        raise RunFailed(f"{name} is a zip within a zip")
    return Page(quote(name), content, page.fetched_at, max_bytes=page.max_bytes // count)


class _Nesting(Matches):
    """Matches whose picks may go on into the document that a value holds."""

    def __init__(self, matches: Matches, page: Page, max_rows: int) -> None:
        self._matches, self._page, self._max_rows = matches, page, max_rows

    def __len__(self) -> int:
        return len(self._matches)

    def every(self, pick: Pick) -> list[list[Any]]:
        found = self._matches.every(pick)
        if not (inner := pick.inner):
            return found
        return [[v for hit in hits if hit for v in self._within(hit, inner)] for hits in found]

    def first(self, pick: Pick) -> list[Any]:
        return super().first(pick) if pick.inner else self._matches.first(pick)

    def _within(self, value: Any, pick: Pick) -> Iterable[Any]:
        page = nested_page(self._page, value, pick.select)
        kind: PageFormat | None = "json" if is_script(page) else None
        matches = find_matches(page, None, [pick], kind, self._max_rows)
        return chain.from_iterable(matches.every(pick))


def _in_html(page: Page, each: str | None) -> HtmlMatches:
    root = cache(lambda: parse_html(page.text) if page.is_xml else page.html)
    return HtmlMatches(lambda: page.document, root, each)


def csv_text(page: Page) -> str:
    """Decodes CSV. Excel saves it in Windows-1252, which servers call UTF-8 or give no charset."""
    try:
        return decode_text(page.unpacked) if page.encoding == "utf-8" else page.text
    except ParseFailure:
        raise RunFailed("the page is not text") from None


def check_selector(selector: str, kind: PageFormat | None) -> None:
    """Raises ValueError if the selector does not parse.

    With no `kind`, a plain word always does.
    """
    if split_nested(selector)[1] is not None:  # Only the page can tell each part's format.
        return check_pick(Pick.of(selector), None)
    if kind in ("csv", "table", "jsonstat"):
        return None
    if kind == "json" or selector.startswith(("$.", "$[")):
        check_path(selector or "$")
    elif kind or selector.startswith(("/", "./")):
        markup_matches.check_selector(selector)
    return None


def check_pick(pick: Pick, kind: PageFormat | None) -> None:
    """Like `check_selector`, for a pick and those within it."""
    check_selector(pick.select, kind)
    if pick.inner:
        check_pick(pick.inner, None)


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
