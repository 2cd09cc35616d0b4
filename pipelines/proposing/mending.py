"""Proposes a selector in place of one that has broken, by the values of the last good rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from statistics import mean
from typing import Any

from selectolax.lexbor import SelectolaxError

from pipelines.definitions.columns import Column, PageFormat
from pipelines.errors import RunFailed
from pipelines.plugins.types import NAMED_NULL, Unreadable, ValueReader
from pipelines.proposing import documents
from pipelines.proposing.choice import choice_by, main_choice
from pipelines.proposing.draft import yaml_line
from pipelines.proposing.elements import Elements, WholePage, main_lists
from pipelines.proposing.examples import Example
from pipelines.proposing.listing import SAMPLE, Field, Listing
from pipelines.proposing.outline import Outline, Place
from pipelines.records import Page
from pipelines.selectors.base import Pick
from pipelines.steps.matching import find_matches

_ROWS_TRIED, _CELLS_TRIED, _LEAST_LIKENESS = 5, 6, 0.3


def new_each(page: Page, rows: Sequence[Mapping[str, Any]]) -> str | None:
    """Advice on `each` and the columns, from one of these rows that the page still has."""
    best = None
    for row in rows[:: len(rows) // _ROWS_TRIED + 1]:
        shown = {name: _shown(value) for name, value in row.items() if value is not None}
        choice = choice_by(page, [Example(name, text) for name, text in shown.items() if text])
        if choice and len(choice.listing) > 1 and (not best or choice.score > best.score):
            best = choice
            if len(best.fields) == len(shown):
                break
    if best and best.listing.each:
        columns = ", ".join(f"`{field.name}` at {_written(field)}" for field in best.fields)
        found = f"{len(best.values[0]):,} rows with {columns}"
        return f"try `{yaml_line('each', best.listing.each)}`, which has {found}"
    if (main := main_choice(page)) and len(main.listing) > 1 and main.listing.each:
        return f"none of the last rows is on the page, whose main list is `{main.listing.each}`"
    return None


def new_selector(
    page: Page,
    place: tuple[str | None, PageFormat | None],
    column: Column,
    reader: ValueReader,
    old: Sequence[Any],
    others: Sequence[Pick],
) -> str | None:
    """Advice on a column, whose values were `old`. `place` has the job's `each` and `format`.

    The values may have changed too, so the best selector is the one whose values are most like
    them, and that does not find what one of the `others` does.
    """

    @cache
    def likeness(text: Any) -> float:
        return _likeness(reader.read([text])[0], known, sample)

    def values(pick: Pick) -> list[Any]:
        with suppress(RunFailed, ValueError):
            found = find_matches(page, place[0], [pick], place[1], documents.MAX_ROWS).first(pick)
            return [value if isinstance(value, str | int | float) else None for value in found]
        return []

    known, sample = set(old), old[:: len(old) // 10 + 1]
    taken, best = [values(pick) for pick in others], None
    attribute = column.picks[0].attribute_name
    if column.picks[0].gives_url:  # The stored links are absolute.
        known, sample = set(), [re.sub(r"\A\w+://[^/]*", "", str(link)) for link in sample]
    for listing in _listings(page, place[0]):
        rows = range(0, len(listing), len(listing) // 3 + 1)
        for row in rows:
            used = {str(column[row]) for column in taken if row < len(column)}
            cells = [
                c for c in listing.cells(row) if (c.is_shown or attribute) and c.text not in used
            ]
            cells = [
                c for c in cells if not (isinstance(c.place, Place) and c.place.node.is_struck)
            ]
            for cell in sorted(cells, key=lambda c: -likeness(c.text))[:_CELLS_TRIED]:
                field = listing.field(row, cell) if likeness(cell.text) > _LEAST_LIKENESS else None
                if field and any(found := values(field.picks[0])) and found not in taken:
                    # A column of zeros is like any that had a zero, so variety counts too.
                    distinct = list(dict.fromkeys(found[:SAMPLE]))
                    variety = min(len(distinct) / len(set(old[:SAMPLE])), 1)
                    score = mean(map(likeness, found[:SAMPLE])) + (field.quality + variety) / 10
                    # An element that holds the value's own may come to hold other numbers.
                    score -= 0.05 * (type(cell.place) is Place and bool(cell.place.node.children))
                    best = max(
                        best or (0, "", ""),
                        (score, _written(field), next(filter(None, found))),
                        key=lambda b: b[0],
                    )
    if not best or best[0] < _LEAST_LIKENESS:
        return None
    now, before = str(best[2])[:80], _shown(old[0])[:80]
    return f"try {best[1]}, which finds `{now}` where the last good run had `{before}`"


def _listings(page: Page, each: str | None) -> Iterable[Listing]:
    """The listings whose fields may suit the rows of `each`."""

    def in_html(outline: Outline) -> list[Listing]:
        with suppress(SelectolaxError, IndexError):  # `each` may be XPath.
            rows = outline.find(each.rpartition(">> ")[2]) if each else []
            return [Elements(outline, rows, rows[0]) if each else WholePage(outline)]
        return list(main_lists(outline))

    found = [*documents.listings(page, in_html), *documents.hidden_listings(page, in_html)]
    return sorted(
        found,
        key=lambda listing: (
            not isinstance(listing, Elements),
            listing.each != each,
            -listing.weight,
        ),
    )[:4]


def _likeness(value: Any, known: set[Any], sample: Sequence[Any]) -> float:
    """1 for one of the old values, and less for one that is only near them in size or spelling."""
    if value is None or value is NAMED_NULL or type(value) is Unreadable:
        return 0
    if value in known or str(value) in known:
        return 1
    if isinstance(value, str):
        shape = re.sub(r"\d", "0", value[:100])
        shapes = (re.sub(r"\d", "0", str(other)[:100]) for other in sample)
        return 0.8 * max(SequenceMatcher(None, shape, other).ratio() for other in shapes)
    sizes = (sorted([abs(value), abs(other)]) for other in sample if type(other) in (int, float))
    return 0.25 + 0.55 * max((low / (high or 1) for low, high in sizes), default=0)


def _shown(value: Any) -> str:
    return f"{value:.15g}" if type(value) is float else str(value)


def _written(field: Field) -> str:
    attribute = f" with `attribute: {field.attribute}`" * bool(field.attribute)
    return f"`{field.select or '.'}`{attribute}"
