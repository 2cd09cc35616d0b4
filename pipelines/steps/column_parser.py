"""Makes one row of each match, with named columns, from HTML, XML, JSON or CSV."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import urljoin, urlsplit

from pipelines.definitions.columns import Column, PageFormat, read_columns
from pipelines.definitions.schema import Options, Problems, Text, blame
from pipelines.errors import RunFailed
from pipelines.plugins.types import NAMED_NULL, Unreadable, ValueReader, quoted
from pipelines.records import Page, Value
from pipelines.runtime.blocks import Block
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task
from pipelines.selectors.base import Matches
from pipelines.selectors.json_matches import as_plain_number
from pipelines.steps.base import Parser
from pipelines.steps.matching import (
    check_selector,
    find_matches,
    format_by_name,
    format_of,
    link_url,
)

RowValues = dict[str, Value]


class ColumnParserOptions(Options):
    """The job's `columns`, `each` and `format`."""

    columns: Any
    each: Text | None = None
    format: PageFormat | None = None


class ColumnParser(Parser):
    """Makes a row of each match, except one in which no column finds anything, such as headings."""

    options: ColumnParserOptions

    def declared_columns(self) -> dict[str, bool]:
        return {column.name: column.options.compare for column in self._read_columns()}

    def check(self, job: Job, task: Task) -> None:
        each, kind = self.options.each, self.options.format
        if each and kind != "csv":
            with blame(self.place_of("each")):
                check_selector(each, "json" if kind == "json" else "html")
        if kind is None:
            kind = _expected_format(each, job, task)
        elif kind == "html" and each and each.startswith("$"):
            kind = "json"
        problems, columns = Problems(), self._read_columns()
        for column in columns:
            with problems.collect(), blame(column.place):
                ValueReader(column.options, job)
                if column.link:
                    check_selector(column.link.select, kind)
                is_elsewhere = column.link or column.options.start == "page"
                is_known = not is_elsewhere or kind in ("html", "xml")
                check_selector(column.pick.select, kind if is_known else None)
        problems.raise_any()

    def start(self, run: Run) -> None:
        columns = self._read_columns()
        self._names = [column.name for column in columns]
        self._with_missing = {column.name for column in columns if column.options.missing}
        self._readers = {c: ValueReader(c.options, run.job, run.host.timezone) for c in columns}
        self._own = [c for c in columns if not c.link and c.options.start == "row"]
        self._of_page = [c for c in columns if not c.link and c.options.start == "page"]
        self._linked = {
            link: [other for other in columns if other.link == link]
            for column in columns
            if (link := column.link)
        }
        self._picks = [*(column.pick for column in self._own), *self._linked]
        self._details: dict[tuple[str, str], RowValues | None] = {}

    def run(self, page: Page, context: Context) -> Block:
        each, kind, limit = self.options.each, self.options.format, context.settings.max_rows
        if each is None and (kind or format_of(page)) == "json":
            each = "$"
        matches = find_matches(page, each, self._picks, kind, limit)
        if len(matches) > limit:
            raise RunFailed(f"the page has more than {limit:,} rows (parser.maxRows)")
        count = len(matches)
        table = {column.name: self._values(column, matches, page, context) for column in self._own}
        failed: set[int] = set()
        for link, columns in self._linked.items():
            urls = (link_url(written, page, context) for written in matches.first(link))
            details = [self._follow(url, columns, context) for url in urls]
            failed.update(number for number, values in enumerate(details) if values is None)
            table |= {c.name: [(each or {}).get(c.name) for each in details] for c in columns}
        # A page that is one product is still a row when its only value says `Sold out`.
        is_single = count == 1 and (each is None or bool(self._of_page))
        nulls = (None, NAMED_NULL) if self._with_missing and not is_single else (None,)
        left_out = failed | _empty_rows(table, count, nulls)
        if self._of_page and len(left_out) < count:
            shared = self._single(self._of_page, page, context)
            table |= {name: [value] * count for name, value in shared.items()}
        for name in table.keys() & self._with_missing:
            kept = (value for number, value in enumerate(table[name]) if number not in left_out)
            context.named_nulls["", name] += sum(value is NAMED_NULL for value in kept)
            table[name] = [None if value is NAMED_NULL else value for value in table[name]]
        block = Block({name: table.get(name, ()) for name in self._names}, [True] * count)
        return block.where([n not in left_out for n in range(count)]) if left_out else block

    def preview(self, page: Page, context: Context) -> list[tuple[object, ...]]:
        """The rows' raw values, with the key's columns first. No link is followed."""
        each, kind, limit = self.options.each, self.options.format, context.settings.max_rows
        columns = [c for c in self._read_columns() if c.options.start == "row"]
        columns.sort(key=lambda column: column.name not in context.run.job.key)
        picks = [column.link or column.pick for column in columns]
        matches = find_matches(page, each, picks, kind, limit)
        rows = zip(*map(matches.first, picks), strict=True)
        # A page that is one row is the same row, whatever its values.
        return [row if each or kind == "table" else ("page", *row) for row in rows]

    def _follow(self, url: str | None, columns: list[Column], context: Context) -> RowValues | None:
        """A linked page's values, or None if it failed, which leaves the stored row alone."""
        nulls: RowValues = {column.name: None for column in columns}
        if url is None:
            return nulls
        key = url, columns[0].name
        if key not in self._details:
            self._details[key] = None
            with context.run.attempt(context.run.shown(url)):
                page = context.load_linked(url)
                self._details[key] = self._single(columns, page, context) if page else nulls
        return self._details[key]

    def _single(self, columns: Sequence[Column], page: Page, context: Context) -> RowValues:
        """The values of columns that start at a whole page."""
        picks = [column.pick for column in columns]
        whole = find_matches(page, None, picks, None, context.settings.max_rows)
        return {c.name: next(iter(self._values(c, whole, page, context)), None) for c in columns}

    def _values(
        self, column: Column, matches: Matches, page: Page, context: Context
    ) -> list[Value]:
        if not column.options.all:
            return self._typed(column, matches.first(column.pick), page, context)
        lists = (
            [v for v in self._typed(column, found, page, context, number) if v is not None]
            for number, found in enumerate(matches.every(column.pick), 1)
        )
        return list(map(_as_array, lists))

    def _typed(
        self, column: Column, found: list[Any], page: Page, context: Context, row: int = 0
    ) -> list[Value]:
        if column.pick.gives_url:
            found = _absolute(found, context.run.shown(page.base_url))
        elif column.pick.attribute_name == "content":  # Of microdata or Open Graph.
            found = list(map(as_plain_number, found))
        try:
            return self._readers[column].read(found)
        except Unreadable as error:
            value = quoted(found[error.index], context.run)
            where = f"row {row or error.index + 1}, column `{column.name}` ({column.place})"
            raise RunFailed(f"{where}: {value} {error}") from None

    def _read_columns(self) -> list[Column]:
        return read_columns(self.options.columns, self.place_of("columns"))


def _as_array(values: Sequence[Value]) -> Value:
    if filled := [value for value in values if value is not NAMED_NULL]:
        return json.dumps(filled, ensure_ascii=False)
    return values[0] if values else None


def _empty_rows(table: dict[str, list[Value]], count: int, nulls: tuple[object, ...]) -> set[int]:
    if not table or any(not any(map(values.__contains__, nulls)) for values in table.values()):
        return set()
    return {n for n in range(count) if all(values[n] in nulls for values in table.values())}


def _expected_format(each: str | None, job: Job, task: Task) -> PageFormat | None:
    if each:
        return "json" if each.startswith("$") else "html"
    named = {format_by_name(locator.url) for locator in job.groups[task.group].locators}
    return named.pop() if len(named) == 1 else None


def _absolute(links: list[Any], base: str) -> list[Any]:
    parts = urlsplit(base)
    root = f"{parts.scheme}://{parts.netloc}"

    def joined(link: str) -> str:
        if link[0] == "/" and link[1:2] != "/" and "/." not in link and link.isprintable():
            return root + link  # The usual kind, at a tenth of the cost.
        try:
            return urljoin(base, link)
        except ValueError:
            return link

    return [joined(link) if link and isinstance(link, str) else link for link in links]
