"""Chooses the listing and the columns that fit the examples or, with none, the page's main ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import log2
from typing import Any

from pipelines.errors import RunFailed
from pipelines.proposing import documents
from pipelines.proposing.elements import Elements, WholePage, lists_around, main_lists
from pipelines.proposing.examples import Example, fold
from pipelines.proposing.listing import Cell, Field, Listing
from pipelines.proposing.outline import Outline
from pipelines.records import Page
from pipelines.runtime.columns import sql_name
from pipelines.steps.matching import find_matches

_HITS_TRIED, _LISTINGS_TRIED, _CELLS_TRIED, _MOST_COLUMNS = 8, 6, 3, 40
_FAINT = 6  # A listing of less weight than this is unlikely to be what the page is for.


@dataclass
class Choice:
    """A listing's columns, with the values that they find."""

    listing: Listing
    fields: list[Field]
    values: list[list[Any]]
    score: float = 0
    doubts: list[str] = field(default_factory=list)


def values_of(page: Page, listing: Listing, fields: Sequence[Field]) -> list[list[Any]]:
    """Each field's values, as a job would find them. Nothing if it would fail."""
    picks = [each.pick for each in fields]
    try:
        matches = find_matches(page, listing.each or "", picks, listing.format, documents.MAX_ROWS)
        return [matches.first(pick) for pick in picks]
    except (RunFailed, ValueError):
        return []


def main_choice(page: Page) -> Choice | None:
    """The page's main list, table or product."""

    def in_html(outline: Outline) -> Iterable[Listing]:
        return [*main_lists(outline), WholePage(outline)]

    found = list(documents.listings(page, in_html))
    if max((listing.weight for listing in found), default=0) < _FAINT:
        found += documents.hidden_listings(page, in_html)
    found.sort(key=lambda listing: -listing.weight)
    for number, listing in enumerate(found[:_LISTINGS_TRIED]):
        fields = _named(listing.main_fields()[:_MOST_COLUMNS])
        if fields and any(map(any, values := values_of(page, listing, fields))):
            choice = Choice(listing, fields, values)
            rivals = (r for r in found[number + 1 :] if not 0.8 < len(r) / len(listing) < 1.25)
            if (rival := next(rivals, None)) and rival.weight > listing.weight * 0.7:
                other = f"`{rival.each or 'table'}`, with {len(rival):,}"
                choice.doubts.append(f"the rows could also be {other}; an --example would decide")
            elif isinstance(listing, Elements) and listing.weight < _FAINT:
                choice.doubts.append("the page has no clear list; an --example would help")
            return choice
    return None


def choice_by(page: Page, examples: Sequence[Example]) -> Choice | None:
    """The listing that has a row with most of the examples, and the columns that they are in."""

    def has_all(cells: list[Cell]) -> bool:
        return all(any(example.fit(cell.text) for cell in cells) for example in present)

    def in_html(outline: Outline) -> Iterator[Listing]:
        cells = outline.cells(outline.root)
        hits = {example: [c for c in cells if example.fit(c.text)] for example in examples}
        present[:] = [example for example in examples if hits[example]]
        for example in dict.fromkeys(
            [*present[:1], *sorted(present, key=lambda e: len(hits[e]))[:1]]
        ):
            best = sorted(hits[example], key=lambda cell: -_fit(example, cell))
            yield from lists_around(outline, best[:_HITS_TRIED], has_all)
        yield WholePage(outline)

    present: list[Example] = []
    best = _best(page, documents.listings(page, in_html), examples)
    if not best or len(best.fields) < len(examples) or best.doubts or len(best.listing) == 1:
        hidden = _best(page, documents.hidden_listings(page, in_html), examples)
        best = hidden if hidden and (not best or hidden.score > best.score + 0.2) else best
    return best


def _best(page: Page, found: Iterable[Listing], examples: Sequence[Example]) -> Choice | None:
    ranked = []
    for listing in found:
        rows = [listing.model_row] if isinstance(listing, Elements) else range(len(listing))
        fit, row = _best_row(listing, rows, examples)
        if fit:
            ranked.append((fit + listing.preference + _for_rows(len(listing)), row, listing))
    ranked.sort(key=lambda entry: -entry[0])
    singles = [entry for entry in ranked[_LISTINGS_TRIED:] if len(entry[2]) == 1][:2]
    choices = (
        _judged(page, each, row, examples) for _, row, each in ranked[:_LISTINGS_TRIED] + singles
    )
    return max(filter(None, choices), key=lambda choice: choice.score, default=None)


def _best_row(
    listing: Listing, rows: Iterable[int], examples: Sequence[Example]
) -> tuple[float, int]:
    best = 0.0, 0
    for row in rows:
        cells = list(listing.cells(row))
        fit = sum(max((_fit(example, cell) for cell in cells), default=0) for example in examples)
        best = (fit, row) if fit > best[0] else best
        if fit > 1.93 * len(examples):
            break
    return best


def _fit(example: Example, cell: Cell) -> float:
    """Above 1 for any fit, since finding one more example outweighs all else."""
    fit = example.fit(cell.text)
    return fit and 1 + fit - 0.08 * (not cell.is_shown)


def _for_rows(count: int) -> float:
    return 0.45 + min(log2(count), 8) / 20 if count > 1 else 0


def _judged(page: Page, listing: Listing, row: int, examples: Sequence[Example]) -> Choice | None:
    """The best field for each example in that row, and how well they serve for all the rows."""
    cells, choice, score = list(listing.cells(row)), Choice(listing, [], []), listing.preference
    rivals: dict[str, Field] = {}
    taken: list[Cell] = []
    for example in examples:
        fitting = sorted(
            (c for c in cells if example.fit(c.text)), key=lambda c: (c in taken, -_fit(example, c))
        )
        options = [
            (_fit(example, c) + f.quality / 2 + _for_name(example, f) - 0.3 * (c in taken), c, f)
            for c in fitting[: _CELLS_TRIED if isinstance(listing, Elements) else None]
            if (f := listing.field(row, c))
        ]
        options.sort(key=lambda option: -option[0])
        if options:
            value, cell, best = options[0]
            score += value + 0.6 * (len(listing) == 1 and "h1" in best.select + best.name)
            taken.append(cell)
            choice.fields.append(replace(best, name=example.name))
            if options[1:] and options[1][0] > value - 0.03:
                rivals[example.name] = options[1][2]
    if (
        not (values := values_of(page, listing, [*choice.fields, *rivals.values()]))
        or not values[0]
    ):
        return None
    choice.values = values[: len(choice.fields)]
    by_name = {each.name: column for each, column in zip(choice.fields, values, strict=False)}
    for (name, rival), column in zip(rivals.items(), values[len(choice.fields) :], strict=True):
        pairs = ((str(a), str(b)) for a, b in zip(column, by_name[name], strict=True))
        if sum(a not in b and b not in a for a, b in pairs) * 5 > len(column):
            choice.doubts.append(
                f"`{name}` could also be `{rival.select}`; try another row's values"
            )
    whole = sum(
        map(
            all,
            zip(
                *(_fitting(e, by_name[e.name]) for e in examples if e.name in by_name), strict=True
            ),
        )
    )
    is_flat = len({str(found) for found in zip(*choice.values, strict=True)}) == 1
    is_list = whole > 1 and not is_flat
    share = whole / len(values[0])
    choice.score = score + (
        _for_rows(whole) * (0.5 + share / 2) if is_list else -0.3 * (len(values[0]) > 1)
    )
    choice.score -= len(listing.each or "") / 2000
    return choice


def _fitting(example: Example, column: list[Any]) -> list[bool]:
    """For each row, whether it has a value of the example's kind."""
    return [
        v not in (None, "") and (not example.numbers or bool(re.search(r"\d", str(v))))
        for v in column
    ]


def _for_name(example: Example, found: Field) -> float:
    name, words = fold(example.name), re.findall(r"[^\W_]+", fold(f"{found.name} {found.select}"))
    return 0.1 * (name in words) + 0.05 * (fold(found.name) == name)


def _named(fields: list[Field]) -> list[Field]:
    """The fields with distinct names that suit SQL."""
    named: dict[str, Field] = {}
    for each in fields:
        name = base = sql_name(
            re.sub(r"(?<=[a-z])(?=[A-Z])|\[0\]", "_", each.name).replace("_.", "."), "column"
        )
        while name in named:
            name = f"{base}_{sum(other.startswith(base) for other in named) + 1}"
        named[name] = replace(each, name=name)
    return list(named.values())
