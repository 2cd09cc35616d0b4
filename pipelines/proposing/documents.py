"""Finds the listings in a document of any format, and in the documents that it holds."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import StringIO
from itertools import chain
from typing import Any

from parsers import tables
from pipelines.definitions.columns import PageFormat
from pipelines.errors import RunFailed
from pipelines.proposing import css
from pipelines.proposing.examples import looks_numeric
from pipelines.proposing.listing import Listing, Records
from pipelines.proposing.outline import SUBJECTS, Outline
from pipelines.records import Page
from pipelines.selectors.archives import Archive, is_zip
from pipelines.selectors.html import Element
from pipelines.selectors.html_tables import Grid, HeadingRow, read_table
from pipelines.selectors.json_matches import Embedded
from pipelines.selectors.json_stat import datasets, read_dataset
from pipelines.selectors.markup_matches import json_scripts
from pipelines.selectors.scripts import literals
from pipelines.selectors.text import whole_text
from pipelines.steps import matching

InHtml = Callable[[Outline], Iterable[Listing]]
"""Picks the listings worth judging among an HTML page's elements."""

MAX_ROWS = 100_000
_HEADINGS = "thead td, th + th, td + th:last-child"
_CONTROL = re.compile(r"[\0-\x08]")
_HTML = re.compile(r"<[a-z][^<>]*>.*</[a-z]", re.DOTALL)
_DEEPEST, _LEAF_DEPTH, _MOST_LEAVES, _MOST_KEYS = 14, 5, 150, 300


def listings(page: Page, in_html: InHtml) -> Iterator[Listing]:
    """The listings that a page shows, and those in its JSON-LD."""
    if is_zip(page.unpacked):
        yield from _in_archive(page, in_html)
    elif page.unpacked.startswith(b"%PDF") or _CONTROL.search(page.text[:999]):
        raise RunFailed("the page is not HTML, XML, JSON, CSV, a workbook or a zip")
    elif matching.is_script(page):
        yield from _in_scripts([page.text], page, in_html)
    elif (kind := matching.format_of(page)) == "csv":
        yield from _in_grid(_read_csv(matching.csv_text(page)), None)
    elif kind == "xml":
        yield from _in_xml(page.html[0][0])
    elif kind == "html":
        outline = Outline(page.document)
        yield from in_html(outline)
        yield from _in_tables(outline)
        yield from _in_json_ld(page, in_html)
    elif found := datasets(page.json):
        yield from _in_grid(read_dataset(found[0], MAX_ROWS), None, "jsonstat")
    else:
        yield from _JsonWalk(page, in_html).listings("$", [page.json])


def hidden_listings(page: Page, in_html: InHtml) -> Iterator[Listing]:
    """The listings in an HTML page's scripts and attributes, from which it may be built."""
    if is_zip(page.unpacked) or matching.format_of(page) != "html":
        return
    scripts = [s.text() for s in page.document.css("script:not([type*=json])")]
    yield from _within("script", _in_scripts(scripts, page, in_html))
    by_name = defaultdict(list)
    for node in page.document.css("*"):
        for name, value in node.attributes.items():
            if value and value.startswith(('{"', "[{")) and re.fullmatch(r"[a-z][\w-]*", name):
                with suppress(ValueError, RecursionError):
                    by_name[name].append(json.loads(value))
    for name, values in by_name.items():
        yield from _within(f"//@{name}", _JsonWalk(page, in_html).listings("$", values))


def _within(selector: str, found: Iterable[Listing]) -> Iterator[Listing]:
    for listing in found:
        if listing.selector or listing.format == "table":
            listing.prefix = f"{selector} >> {listing.prefix}"
            yield listing


def _in_archive(page: Page, in_html: InHtml) -> Iterator[Listing]:
    archive = Archive(page.unpacked, page.max_bytes)
    if archive.is_workbook:
        for name, grid in (sheets := archive.sheets()).items():
            yield from _in_grid(grid, name if len(sheets) > 1 else None)
        return
    for name in archive.names:
        with suppress(RunFailed):
            for listing in listings(matching.archived_page(page, archive, name), in_html):
                if len(archive.names) > 1:  # A file's name often has the day in it.
                    listing.prefix = f"{re.sub('[0-9]{4}[0-9_-]*', '*', name)} >> {listing.prefix}"
                yield listing


def _read_csv(text: str) -> Grid:
    """Reads CSV with the delimiter that splits most of the first rows alike."""
    file = StringIO(text, newline="")

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in tables.first_rows(file, delimiter) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    delimiter = max(tables.DELIMITERS, key=regularity)
    return [row for _, row in tables.csv_rows(file, delimiter, strict=False)]


def _in_grid(grid: Grid, each: str | None, kind: PageFormat | None = None) -> Iterator[Records]:
    """The rows below the headings, which are the first row that is about as full as any."""
    filled = [sum(map(bool, row)) for row in grid[: tables.HEADER_ROWS]]
    top = next((n for n, count in enumerate(filled) if count > max(filled) / 2), len(grid))
    headings = [heading.strip() for heading in grid[top]] if top < len(grid) else []
    counts = Counter(map(tables.fold_heading, headings))
    selectors = [
        text
        if text and counts[tables.fold_heading(text)] == 1 and ">>" not in text
        else str(number)
        for number, text in enumerate(headings, 1)
    ]
    body = (row for row in grid[top + 1 :] if any(row) and type(row) is not HeadingRow)
    if rows := [{s: v for s, v in zip(selectors, row, strict=False) if v} for row in body]:
        records = Records(each, rows, kind)
        records.names = {s: h or f"column_{s}" for s, h in zip(selectors, headings, strict=True)}
        yield records


def _in_tables(outline: Outline) -> Iterator[Listing]:
    """The tables that have headings. One needs a selector only if another has the same."""
    found = []
    for table in outline.find("table:not(:has(table))"):
        with suppress(RunFailed):
            grid = read_table(table.raw)
            if outline.find(_HEADINGS, table) or _starts_with_headings(grid):
                found += [(table, grid, each) for each in _in_grid(grid, None, "table")]
    headings = Counter(tuple(records.names) for _, _, records in found)
    for table, grid, records in found:
        if len(found) > 1:
            own = (s for cost, s in css.steps(table, is_single=True) if cost < 1.5)
            each = next((s for s in own if outline.find(s) == [table]), None)
            is_needed = headings[tuple(records.names)] > 1 or "1" in records.names
            [records] = _in_grid(grid, each if is_needed else None, "table")
        is_minor = table.is_aside or max(map(len, chain(*grid[:10]))) < 4  # Such as a calendar.
        records.weight = min(len(records.names), 5) * records.rank * (0.2 if is_minor else 1.6)
        records.preference = 0.15
        yield records


def _starts_with_headings(grid: Grid) -> bool:
    """Whether the first row of plain cells has words or years above columns of numbers."""
    top, *rows = [row for row in grid[:12] if sum(map(bool, row)) > 1] or [[]]
    numeric = {n for row in rows for n, text in enumerate(row) if looks_numeric(text)}
    is_cornered = top[:1] == [""] and all(row[0] for row in rows[1:])
    words = [not looks_numeric(text) for text in top if text]
    return len(rows) > 1 and bool(numeric) and (all(words) or is_cornered)


def _in_json_ld(page: Page, in_html: InHtml) -> Iterator[Listing]:
    by_path = defaultdict(list)
    for block in Embedded(json_scripts(page.document)):
        graph = block.get("@graph") if type(block) is dict else None
        for thing in graph if type(graph) is list else [block]:
            kind = thing.get("@type") if type(thing) is dict else None
            first = kind[0] if type(kind) is list and kind else kind
            test = f"@['@type']{'[0]' * (first is not kind)}=='{first}'"
            by_path[f"$[?{test}]" if kind else "$"].append(thing)
    for path, things in by_path.items():
        for listing in _JsonWalk(page, in_html).listings(path, things):
            if listing.selector == path and len(things) == 1 and SUBJECTS.search(path):
                lacks_price = "Product" in path and "price" not in str(things[0]).lower()
                listing.weight, listing.preference = 50 if lacks_price else 100, 0.7
            elif "Breadcrumb" in path or "ItemList" not in path:
                listing.weight /= 10
            yield listing


def _in_scripts(scripts: list[str], page: Page, in_html: InHtml) -> Iterator[Listing]:
    by_path = defaultdict(list)
    for name, value in (literal for script in scripts for literal in literals(script)):
        by_path[f"${_step(name)}" if name else "$"].append(value)
    for path, values in by_path.items():
        found = _JsonWalk(page, in_html).listings(path, values)
        yield from (listing for listing in found if listing.selector not in ("$", "$[*]"))


class _JsonWalk:
    """Makes a listing of each list and object in JSON, and looks into texts that are HTML."""

    def __init__(self, page: Page, in_html: InHtml) -> None:
        self._page, self._in_html = page, in_html

    def listings(
        self, path: str, values: list[Any], outer: list[Any] | None = None, depth: int = 0
    ) -> Iterator[Listing]:
        """`values` are all that the path finds, and `outer` has the object that each is in."""
        if depth > _DEEPEST or not values:
            return
        pairs = list(zip(values, outer or [None] * len(values), strict=True))
        objects = [value for value in values if type(value) is dict]
        if path.endswith("*]") or (objects and (len(values) == 1 or depth == 0)):
            yield self._records(path, pairs)
        if (
            len(values) == 1
            and type(values[0]) is list
            and {dict, list} <= set(map(type, values[0]))
        ):
            for number, part in enumerate(values[0][:_MOST_KEYS]):  # Such as a head and the rows.
                yield from self.listings(f"{path}[{number}]", [part], None, depth + 1)
            return
        entries = [(entry, o) for value, o in pairs if type(value) is list for entry in value]
        yield from self.listings(
            f"{path}[*]", [e for e, _ in entries], [o for _, o in entries], depth + 1
        )
        if len(values) == 1 and type(values[0]) is str and _HTML.search(values[0]):
            inner = matching.nested_page(self._page, values[0], "")
            with suppress(RunFailed):
                yield from _within(path, listings(inner, self._in_html))
        if len(objects) == 1:
            yield from _side_by_side(path, objects[0])
            if _is_keyed(objects[0]):
                yield Records(f"{path}.*", [{"#": k} | _leaves(v) for k, v in objects[0].items()])
                if len(objects[0]) > 20:
                    return
        by_name = defaultdict(list)
        for holder in objects:
            for name, value in holder.items():
                if type(value) in (dict, list) or len(objects) == 1:
                    by_name[name].append((value, holder))
        for name, held in list(by_name.items())[:_MOST_KEYS]:
            inside = [value for value, _ in held], [holder for _, holder in held]
            yield from self.listings(path + _step(name), *inside, depth + 1)

    def _records(self, path: str, pairs: list[tuple[Any, Any]]) -> Records:
        around = {
            id(holder): {f"../{s}": text for s, text in _leaves(holder, 1).items()}
            for holder in {id(holder): holder for _, holder in pairs if holder}.values()
        }
        records = Records(path, [_leaves(v) | around.get(id(holder), {}) for v, holder in pairs])
        # An object by itself is a last resort, and a list within each row is seldom the point.
        records.weight /= (1 if path.endswith("*]") else 3) * 3 ** max(path.count("*") - 1, 0)
        return records


def _step(name: str) -> str:
    escaped = json.dumps(name, ensure_ascii=False)[1:-1].replace('\\"', '"').replace("'", "\\'")
    return f".{name}" if re.fullmatch(r"[^\W\d]\w*", name) else f"['{escaped}']"


def _leaves(value: Any, depth: int = _LEAF_DEPTH, path: str = "") -> dict[str, str]:
    """The texts and numbers in a value, by their paths. Of an inner list, only the first few."""
    if type(value) not in (dict, list):
        text = value if isinstance(value, str) else json.dumps(value)
        return {path.removeprefix(".") or "$": text} if value not in (None, "") else {}
    leaves: dict[str, str] = {}
    entries = value.items() if type(value) is dict else enumerate(value[: 3 if path else 30])
    for name, entry in entries if depth else ():
        if len(leaves) < _MOST_LEAVES:
            leaves |= _leaves(
                entry, depth - 1, path + (f"[{name}]" if type(name) is int else _step(str(name)))
            )
    return leaves


def _is_keyed(value: dict[str, Any]) -> bool:
    """Whether an object is a list by names, such as rates by their currency."""
    shapes = {
        tuple(v)[:3] if type(v) is dict else isinstance(v, int | float) for v in value.values()
    }
    return len(value) > 2 and len(shapes) == 1 and shapes != {False}


def _side_by_side(path: str, value: dict[str, Any]) -> Iterator[Records]:
    """Lists of one length, such as times and temperatures, as the columns of a table."""
    lists = {
        k: v for k, v in value.items() if type(v) is list and v and type(v[0]) not in (dict, list)
    }
    length = max(map(len, lists.values()), default=0)
    first, *others = [name for name, entries in lists.items() if len(entries) == length] or [""]
    if others and length > 1:
        names = {"$": first} | {f"../{_step(name).removeprefix('.')}[#]": name for name in others}
        rows = [{s: str(lists[name][n]) for s, name in names.items()} for n in range(length)]
        records = Records(f"{path}{_step(first)}[*]", rows)
        records.names = names
        yield records


def _in_xml(root: Element) -> Iterator[Listing]:
    """Each kind of element as a listing. A row also has the attributes of the element around it."""
    by_path: dict[tuple[str, ...], list[Element]] = {(_tag(root),): [root]}
    paths = list(by_path)
    for path in paths:
        for child in (child for element in by_path[path] for child in element.iterchildren("*")):
            if (inner := (*path, _tag(child))) not in by_path:
                paths.append(inner)
            by_path.setdefault(inner, []).append(child)
    for path, elements in by_path.items():
        if len(elements) == 1 and not (len(elements[0]) or elements[0].attrib):
            continue
        # The shortest end of the path that no other has.
        ends = (path[-n:] for n in range(1, len(path) + 1))
        end = next((e for e in ends if sum(other[-len(e) :] == e for other in paths) == 1), None)
        each = f"//{'/'.join(end)}" if end else f"/{'/'.join(path)}"
        rows = [_xml_leaves(element) | _around(element) for element in elements]
        records = Records(path[-1] if end == path[-1:] and ":" not in each else each, rows)
        records.names = {select: select for select in rows[0] if "[" not in select}
        records.weight /= 1 if len(rows) > 1 else 5
        yield records


def _around(element: Element) -> dict[str, str]:
    parent = element.getparent()
    attributes = parent.items() if parent is not None else ()
    return {f"../@{name}": text for name, text in attributes if "{" not in name}


def _tag(element: Element) -> str:
    name = str(element.tag).rpartition("}")[2]
    return f"{element.prefix}:{name}" if element.prefix else name


def _xml_leaves(element: Element, path: str = "", depth: int = 3) -> dict[str, str]:
    """The texts and attributes in an element, by their XPaths."""
    leaves = {f"{path}@{name}": text for name, text in element.items() if "{" not in name}
    if not len(element) and (text := whole_text(element, True)):
        is_hidden = "/" not in path[:-1] and path and _is_shadowed(element)
        leaves[f"./{path[:-1]}" if is_hidden else path[:-1] or "."] = text
    seen: Counter[str] = Counter()
    for child in element.iterchildren("*") if depth else ():
        seen[tag := _tag(child)] += 1
        if name := child.get("name"):
            leaves |= _xml_leaves(child, f"{path}{tag}[@name={name!r}]/", depth - 1)
        elif seen[tag] <= 3:
            leaves |= _xml_leaves(
                child, f"{path}{tag}{f'[{seen[tag]}]' * (seen[tag] > 1)}/", depth - 1
            )
    return leaves


def _is_shadowed(element: Element) -> bool:
    """Whether CSS would find another element of its name first, deeper in the same row."""
    return next(element.getparent().iterdescendants(str(element.tag))) is not element  # type: ignore[union-attr]
