"""Makes one row of each match, with named columns, from HTML, XML, JSON or CSV."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from pipelines.definitions.columns import Column, PageFormat, read_columns
from pipelines.definitions.schema import Options, Problems, Text, blame
from pipelines.errors import RunFailed, SelectorFailed
from pipelines.holds.summary import FEW, ROWS
from pipelines.plugins.types import NAMED_NULL, Unreadable, ValueReader, quoted
from pipelines.records import Page, Value
from pipelines.runtime.blocks import Block
from pipelines.runtime.columns import sql_name
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task
from pipelines.selectors.base import Matches, Pick
from pipelines.selectors.json_matches import as_plain_number
from pipelines.steps.base import Parser
from pipelines.steps.matching import (
    check_pick,
    check_selector,
    find_matches,
    format_by_name,
    link_url,
)

RowValues = dict[str, Any]

_VALUES_NAMED = 100
_MARKS = {type(NAMED_NULL), Unreadable}
_COMPARED_TO_NUMBER = r'"?\s*(?:[<>=!]+|between|(?:not )?in\s*\()\s*-?\d'


class _OddValue(NamedTuple):
    column: Column
    row: int
    value: Unreadable


class ColumnParserOptions(Options):
    """The job's `columns`, `each`, `format` and `where`."""

    columns: Any
    each: Text | None = None
    format: PageFormat | None = None
    where: Text | None = None


class ColumnParser(Parser):
    """Makes a row of each match, except one in which no column finds anything, such as headings."""

    options: ColumnParserOptions

    @cached_property
    def columns(self) -> list[Column]:
        return read_columns(self.options.columns, self.place_of("columns"))

    def declared_columns(self) -> dict[str, bool]:
        return {column.name: column.options.compare for column in self.columns}

    def check(self, job: Job, task: Task) -> None:
        each, kind = self.options.each, self.options.format
        urls = [locator.url for locator in job.groups[task.group].locators]
        if kind is None and any(re.search(r"(?i)\.(?:xlsx|zip)\b", url) for url in urls):
            kind = "csv"  # `each` names a sheet or a file, and only that can tell what it holds.
        elif kind is None and not each and len(named := set(map(format_by_name, urls))) == 1:
            kind = named.pop()
        if each and kind != "csv":
            with blame(self.place_of("each")):
                check_selector(each, "json" if kind == "json" else "html")
        if each and kind in (None, "html"):
            kind = "json" if each.rpartition(">> ")[2].startswith("$") else "html"
        problems = Problems()
        for column in self.columns:
            with problems.collect(), blame(column.place):
                ValueReader(column.options, job.locale)
                if column.link:
                    check_pick(column.link, kind)
                is_elsewhere = column.link or column.options.start == "page"
                is_known = not is_elsewhere or (kind in ("html", "xml") and ">>" not in str(each))
                for pick in column.picks:
                    check_pick(pick, kind if is_known else None)
        problems.raise_any()

    def start(self, run: Run) -> None:
        columns, locale = self.columns, run.job.locale
        self._readers = {c: ValueReader(c.options, locale, run.host.timezone) for c in columns}
        self._typed = [c for c in columns if c.options.missing or c.options.type]
        self._own = [c for c in columns if c.picks and not c.link and c.options.start == "row"]
        self._shared = [c for c in columns if not c.link and c not in self._own]
        self._linked = {
            link: [other for other in columns if other.link == link]
            for column in columns
            if (link := column.link)
        }
        self._picks = [*(pick for column in self._own for pick in column.picks), *self._linked]
        self._details: dict[tuple[str, str], RowValues | None] = {}
        self.pages_without: dict[str, Page] = {}
        """For each column and for ROWS, the first page that had next to none."""

    def run(self, page: Page, context: Context) -> Block:
        if page.earlier:
            states = [self._rows(state, context) for state in page.states]
            block = _merged(states, context.run.job.key if page.is_scrolled else ())
        else:
            block = self._rows(page, context)
        if not (self.options.where or self._has_marks(block)):
            return block
        unreadable = self._replace_marks(block, context)
        context.all_rows.append(block)
        verdicts = self._test(block, context) if self.options.where else [1] * len(block)
        # A row that the condition is sure to drop may hold anything.
        self._report([each for each in unreadable if verdicts[each.row] != 0], len(block), context)
        if not self.options.where:
            context.all_rows.clear()
        return block.where([verdict == 1 for verdict in verdicts])

    def preview(self, page: Page, context: Context) -> list[tuple[object, ...]]:
        """The rows' raw values, with the key's columns first. No link is followed."""
        each, kind, limit = self.options.each, self.options.format, context.settings.max_rows
        columns = [c for c in self.columns if c.options.start == "row"]
        columns.sort(key=lambda column: column.name not in context.run.job.key)
        picks = [pick for c in columns for pick in ([c.link] if c.link else c.picks)]
        matches = find_matches(page, each, picks, kind, limit)
        rows = zip(*map(matches.first, picks), strict=True)
        # A page that is one row is the same row, whatever its values.
        return [row if each or kind == "table" else ("page", *row) for row in rows]

    def _rows(self, page: Page, context: Context) -> Block:
        """The rows of a page. Some values may still be NAMED_NULL or Unreadable."""
        each, kind, limit = self.options.each, self.options.format, context.settings.max_rows
        try:
            matches = find_matches(page, each or "", self._picks, kind, limit)
        except SelectorFailed as failure:
            self.pages_without.setdefault(failure.column, page)
            raise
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
        is_single = count == 1 and (each is None or any(c.picks for c in self._shared))
        has_missing = any(column.options.missing for column in self._typed)
        nulls = (None, NAMED_NULL) if has_missing and not is_single else (None,)
        left_out = failed | _empty_rows(table, count, nulls)
        if len(left_out) == count:
            self.pages_without.setdefault(ROWS, page)
        elif self._shared:
            shared = self._single(self._shared, page, context)
            table |= {name: [value] * count for name, value in shared.items()}
        block = Block({c.name: table.get(c.name, ()) for c in self.columns}, [True] * count)
        return block.where([n not in left_out for n in range(count)]) if left_out else block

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
                values = self._single(columns, page, context) if page else nulls
                strict = [c for c in columns if c.options.unreadable == "fail"]
                odd = [_OddValue(c, 0, values[c.name]) for c in strict]
                self._report([each for each in odd if type(each.value) is Unreadable], 1, context)
                self._details[key] = values
        return self._details[key]

    def _single(self, columns: Sequence[Column], page: Page, context: Context) -> RowValues:
        """The values of constants, and of columns that start at a whole page."""
        values = {c.name: self._readers[c].read([c.options.value])[0] for c in columns}
        if picks := [pick for column in columns for pick in column.picks]:
            whole = find_matches(page, None, picks, None, context.settings.max_rows)
            for column in (column for column in columns if column.picks):
                values[column.name] = next(iter(self._values(column, whole, page, context)), None)
        return values

    def _values(self, column: Column, matches: Matches, page: Page, context: Context) -> list[Any]:
        read, found = self._readers[column].read, list[Any]()
        for pick in column.picks:
            if column.options.all:
                more = [_prepared(pick, hits, page, context) for hits in matches.every(pick)]
            else:
                more = _prepared(pick, matches.first(pick), page, context)
            if found:
                more = [b if a in (None, "", []) else a for a, b in zip(found, more, strict=True)]
            found = more
        values = [_as_array(read(hits)) for hits in found] if column.options.all else read(found)
        is_blank = None in values[:3] and values.count(None) * 10 >= len(values) * 9
        if is_blank or (values and type(values[0]) is Unreadable):
            self.pages_without.setdefault(column.name, page)
        return values

    def _has_marks(self, block: Block) -> bool:
        columns = (block.columns[column.name] for column in self._typed)
        return any(not _MARKS.isdisjoint(map(type, values)) for values in columns)

    def _replace_marks(self, block: Block, context: Context) -> list[_OddValue]:
        """Makes null of each value that `missing` names or that is unreadable. Gives the latter."""
        unreadable = []
        for column in self._typed:
            values: Sequence[Any] = block.columns[column.name]
            odd = [_OddValue(column, n, v) for n, v in enumerate(values) if type(v) is Unreadable]
            # A few odd values are no sign that the site has changed, and hold no run.
            excused = values.count(NAMED_NULL) + len(odd) * (len(odd) < FEW)
            context.named_nulls["", column.name] += excused
            block.columns[column.name] = [None if type(v) in _MARKS else v for v in values]
            unreadable += odd
        return unreadable

    def _test(self, block: Block, context: Context) -> list[Any]:
        """What `where` gives for each row."""
        condition, names = self.options.where or "", names_in_sql(block.columns)
        if context.run.host.evaluate is None:
            raise RunFailed("`where` needs SQLite, and there is none")
        for name, column in names.items():
            is_compared = re.search(rf"(?i)\b{re.escape(name)}{_COMPARED_TO_NUMBER}", condition)
            if is_compared and str in map(type, block.columns[column]):
                raise RunFailed(
                    f"`where` ({self.place_of('where')}) compares the text `{name}` with a number; "
                    "give the column a `type`, or put the number in single quotes"
                )
        rows = zip(*(block.columns[column] for column in names.values()), strict=True)
        return context.run.host.evaluate(condition, list(names), rows)

    def _report(self, unreadable: list[_OddValue], rows: int, context: Context) -> None:
        """Names each distinct value once, in a warning or an error as its column asks."""
        failures, warnings, seen = list[str](), list[str](), set[tuple[str, str]]()
        for column, row, odd in unreadable:
            if (column.name, value := quoted(odd.value, context.run)) not in seen:
                seen.add((column.name, value))
                where = f"row {row + 1}, column `{column.name}` ({column.place})"
                told = failures if column.options.unreadable == "fail" else warnings
                told.append(f"{where}: {value} {odd.cause}")
        context.run.warnings += [f"{context.shown_url}: stored as null: {w}" for w in warnings]
        if failures:
            more = len(failures) - _VALUES_NAMED
            shown = failures[:_VALUES_NAMED] + [f"and {more:,} more values"] * (more > 0)
            cause = "; ".join([*shown, "`unreadable: warn` would store null instead"])
            # If a column that was sound has odd numbers in every row, its selector may have broken.
            digits = Counter(c.name for c, _, odd in unreadable if re.search(r"\d", str(odd.value)))
            broken = [name for name in digits if digits[name] == rows and context.run.host.baseline]
            raise SelectorFailed(cause, broken[0]) if broken else RunFailed(cause)


def names_in_sql(columns: Iterable[str]) -> dict[str, str]:
    """The columns by the names that `where` may use: as they are written, and as in the table."""
    return {name.lower(): own for own in columns for name in (sql_name(own, "column"), own)}


def _merged(states: list[Block], key: Sequence[str]) -> Block:
    """The rows of a page's states. One that the state before had too comes once."""
    names, rows = list(states[0].columns), list[tuple[Value, ...]]()
    places = [n for n, name in enumerate(names) if {name, sql_name(name, "column")} & set(key)]
    earlier: dict[str, list[int]] = {}
    for state in states:
        numbers = defaultdict(list)
        for row in state.tuples():
            identity = repr([row[n] for n in places] or row)
            number = earlier[identity].pop(0) if earlier.get(identity) else len(rows)
            rows[number : number + 1] = [row]
            numbers[identity].append(number)
        earlier = numbers
    return Block(
        {name: [row[n] for row in rows] for n, name in enumerate(names)}, [True] * len(rows)
    )


def _prepared(pick: Pick, found: list[Any], page: Page, context: Context) -> list[Any]:
    if pick.gives_url:
        return _absolute(found, context.run.shown(page.base_url))
    is_for_programs = pick.attribute_name == "content"  # Of microdata or Open Graph.
    return list(map(as_plain_number, found)) if is_for_programs else found


def _as_array(values: Sequence[Any]) -> Any:
    if odd := [value for value in values if type(value) is Unreadable]:
        return odd[0]
    if filled := [value for value in values if value not in (None, NAMED_NULL)]:
        return json.dumps(filled, ensure_ascii=False)
    return NAMED_NULL if NAMED_NULL in values else None


def _empty_rows(table: dict[str, list[Value]], count: int, nulls: tuple[object, ...]) -> set[int]:
    if not table or any(not any(map(values.__contains__, nulls)) for values in table.values()):
        return set()
    return {n for n in range(count) if all(values[n] in nulls for values in table.values())}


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
