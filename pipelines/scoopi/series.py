"""One item's series of rows: every combination of indexes, each resolved from left to right."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import prod

from pipelines.definitions.schema import blame
from pipelines.definitions.settings import Settings
from pipelines.errors import RunFailed
from pipelines.records import Row
from pipelines.runtime.context import Context
from pipelines.scoopi.data_def import Axis, DataDef, Getter
from pipelines.scoopi.placeholders import SelectorTemplate
from pipelines.selectors.base import Queries
from pipelines.selectors.markup_matches import is_xpath
from pipelines.selectors.xpath import XPathQueries

Query = tuple[str, str]  # A block and a selector.

# A list may have headings or advertisements among its entries, so one miss is not its end.
LONGEST_GAP = 25

_GETTERS: dict[str, Callable[[Context], str]] = {
    "document.getFromDate": lambda c: c.run.date_time_text(c.loaded_page.fetched_at),
    "configs.getRunDateTime": lambda c: c.run.date_time_text(c.run.time),
    "configs.getRunDateTimeText": lambda c: c.run.date_time_text(c.run.time),
    "configs.getRunDate": lambda c: c.run.time.date().isoformat(),
    "configs.getRunDateText": lambda c: c.settings.dates().format(c.run.time),
    "document.getUrl": lambda c: c.shown_url,
    "document.getName": lambda c: c.locator.name,
    "document.getGroup": lambda c: c.locator.group,
}


class IndexCounter:
    """Counts through the axes' ranges, the last axis fastest."""

    def __init__(self, axes: Sequence[Axis], max_open_range: int) -> None:
        self._axes = axes
        self._max_open_range = max_open_range
        self._lasts = [axis.last for axis in axes]
        self._next = [axis.first for axis in axes]
        self._varying = [n for n, axis in enumerate(axes) if axis.last != axis.first][::-1]
        self._last_hits = {n: axis.first for n, axis in enumerate(axes) if axis.ends_with_list}

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        has_more = True
        while has_more:
            current = tuple(self._next)
            has_more = self._advance()
            yield current

    def close(self, position: int) -> None:
        """Ends an open range at the next row's index, which can be one too late, as in Scoopi."""
        if self._lasts[position] is None:
            self._lasts[position] = self._next[position]

    def hit(self, position: int, index: int) -> None:
        """The list has an entry at this index, so its open range goes on."""
        axis = self._axes[position]
        if index - axis.first >= self._max_open_range:
            raise self._endless(axis, "no end of its list")
        self._last_hits[position] = index

    def _endless(self, axis: Axis, missed: str) -> RunFailed:
        limit = f"{self._max_open_range:,} indexes (parser.maxOpenRange)"
        return RunFailed(f"`{axis.name}` met {missed} in {limit}")

    def _advance(self) -> bool:
        for position in self._varying:
            axis, last = self._axes[position], self._lasts[position]
            if position in self._last_hits:
                # The hits are known only up to the row before the current one.
                last = self._last_hits[position] + LONGEST_GAP + 2
                if self._next[position] >= last:
                    self._last_hits[position] = axis.first
            elif last is None and self._next[position] - axis.first >= self._max_open_range:
                raise self._endless(axis, "no `breakAfter` value")
            if last is None or self._next[position] < last:
                self._next[position] += 1
                return True
            self._next[position] = axis.first
        return False


class Series:
    """Makes the rows of one item. Raises DefinitionError if a placeholder refers to nothing."""

    def __init__(self, data_def: DataDef, axes: tuple[Axis, ...]) -> None:
        self._axes = axes
        self._names = [axis.name for axis in axes]
        self._query_source = data_def.source.section("query")
        self._templates: dict[int, tuple[SelectorTemplate, SelectorTemplate]] = {}
        for position, axis in enumerate(axes):
            if axis.constant is None and axis.selector:
                with blame(self._query_source.where("block")):
                    block = SelectorTemplate(data_def.query.block, axes, position)
                with blame(self._selector_place(axis)):
                    self._templates[position] = (
                        block,
                        SelectorTemplate(axis.selector, axes, position),
                    )
        self._plans: dict[tuple[int, ...], list[Query | None]] = {}
        # The axes that decide if a row is found: the fact or, if it has no selector, any with one.
        fact = len(axes) - 1
        self._decisive = [fact] if fact in self._templates else list(self._templates)
        # For each range that ends with its list, the axes whose queries have its index.
        self._lists = {
            position: [
                n for n, pair in self._templates.items() if any(t.uses(position) for t in pair)
            ]
            for position, axis in enumerate(axes)
            if axis.ends_with_list
        }
        for position, users in self._lists.items():
            if not users:
                raise axes[position].source.error(
                    "indexRange",
                    f"the range of `{axes[position].name}` never ends, since no selector has its "
                    "index; use the index, or give the range a last one",
                )

    @cached_property
    def queries_past_the_end(self) -> list[Query]:
        """The queries for the entry after the last of each closed range."""
        queries = []
        for position, axis in enumerate(self._axes):
            if axis.options.index_range and axis.last is not None:
                indexes = [each.first for each in self._axes]
                indexes[position] = axis.last + 1
                queries += [
                    (block.fill(indexes, []), selector.fill(indexes, []))
                    for block, selector in self._templates.values()
                    if block.uses(position) or selector.uses(position)
                    if not (block.needs_values or selector.needs_values)
                ]
        return list(dict.fromkeys(queries))

    def fits(self, queries: Queries) -> bool:
        """Whether the page's lists end within their closed ranges."""
        return not any(queries.has_text(*query) for query in self.queries_past_the_end)

    @property
    def least_rows(self) -> int:
        return prod(axis.last - axis.first + 1 for axis in self._axes if axis.last is not None)

    def check(self, language: type[Queries]) -> None:
        indexes = [axis.first for axis in self._axes]
        for position, (block, selector) in self._templates.items():
            with blame(self._query_source.where("block")):
                _check(language, block, indexes)
            with blame(self._selector_place(self._axes[position])):
                _check(language, selector, indexes)

    def rows(self, queries: Queries, context: Context) -> Iterator[Row]:
        axes, settings = self._axes, context.settings
        counter = IndexCounter(axes, settings.max_open_range)
        answers: dict[Query | None, str | None] = {None: None}
        # This loop runs for every value of every page, so what it needs is looked up first.
        steps = [
            (n, a.constant, a.script, a.options.break_after, a.prefix, n in self._decisive)
            for n, a in enumerate(axes)
        ]
        numbers = context.task.number_names
        names, lists, ask = self._names, self._lists, queries.value
        for indexes in counter:
            values: list[str | None] = []
            found = not self._decisive
            hits = []
            plan = self._plans.get(indexes) or self._plan(indexes)
            for position, constant, script, breaks, prefix, is_decisive in steps:
                if constant is not None:
                    values.append(constant)
                    continue
                value = self._run_script(script, indexes, values, context) if script else None
                if value is None:
                    query = plan[position] or self._query(position, indexes, values)
                    if query in answers:
                        value = answers[query]
                    elif query:
                        value = answers[query] = ask(*query)
                    if numbers and query and names[position] in numbers:
                        queries.refuse_joined_numbers(*query)
                if breaks and _breaks(axes[position], value, indexes[position]):
                    counter.close(position)
                if value is not None:
                    if lists and value.strip():
                        hits.append(position)
                    value = prefix + value
                    found = found or is_decisive
                values.append(value)
            if axes[-1].constant is None:
                values[-1] = _fact_text(values[-1], settings)
            if not lists or self._is_in_lists(hits, indexes, counter):
                yield Row(dict(zip(names, values, strict=False)), axes, found)

    def _is_in_lists(self, hits: list[int], indexes: Sequence[int], counter: IndexCounter) -> bool:
        """Whether each open range has an entry at this row's index."""
        with_entry = [n for n, users in self._lists.items() if any(hit in users for hit in hits)]
        for position in with_entry:
            counter.hit(position, indexes[position])
        return len(with_entry) == len(self._lists)

    def _plan(self, indexes: tuple[int, ...]) -> list[Query | None]:
        """Each axis's query, where the indexes alone decide it and so all pages can share it."""
        plan: list[Query | None] = [None] * len(self._axes)
        for position, (block, selector) in self._templates.items():
            if not (block.needs_values or selector.needs_values):
                plan[position] = self._query(position, indexes, [])
        self._plans[indexes] = plan
        return plan

    def _query(
        self, position: int, indexes: Sequence[int], values: Sequence[str | None]
    ) -> Query | None:
        if position not in self._templates:
            return None
        block, selector = self._templates[position]
        return block.fill(indexes, values), selector.fill(indexes, values)

    def _run_script(
        self, script: Getter, indexes: Sequence[int], values: list[str | None], context: Context
    ) -> str | None:
        if script.key is None:
            return _GETTERS[script.getter](context)
        key = SelectorTemplate(script.key, self._axes, len(values)).fill(indexes, values)
        return context.run.setting_text(key)

    def _selector_place(self, axis: Axis) -> str:
        return (self._query_source if axis.kind == "fact" else axis.source).where("selector")


def _check(language: type[Queries], template: SelectorTemplate, indexes: list[int]) -> None:
    """Checks a selector with a number and then a word for each value from the page.

    One must parse.
    """
    try:
        language.check(template.fill(indexes, ["1"] * len(indexes)))
    except ValueError:
        selector = template.fill(indexes, ["value"] * len(indexes))
        try:
            language.check(selector)
        except ValueError as error:
            if language is XPathQueries or not is_xpath(selector):
                raise
            raise ValueError(
                f"{error}; for XPath, set `defs.defaultSteps` to `htmlUnitDefault`"
            ) from None


def _breaks(axis: Axis, value: str | None, index: int) -> bool:
    if value is None:
        raise RunFailed(
            f"`{axis.name}` has `breakAfter` ({', '.join(axis.options.break_after)}), "
            f"but nothing was found at index {index}"
        )
    return value in axis.options.break_after


def _fact_text(value: str | None, settings: Settings) -> str:
    if value is None or value.strip().lower() == "null":
        return settings.not_found
    return settings.blank if settings.replace_blank and not value.strip() else value
