"""Chooses the listing and the columns that fit the examples or, with none, the page's main ones."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import log2
from typing import Any

from pipelines.errors import RunFailed
from pipelines.proposing import documents
from pipelines.proposing.elements import Elements, WholePage, lists_around, main_lists
from pipelines.proposing.examples import WHOLE, Example, fold, readings
from pipelines.proposing.listing import Cell, Field, Listing
from pipelines.proposing.outline import Outline, is_price
from pipelines.records import Page
from pipelines.runtime.columns import sql_name
from pipelines.steps.matching import find_matches

_HITS_TRIED, _LISTINGS_TRIED, _CELLS_TRIED, _MOST_COLUMNS = 8, 6, 3, 40
_ROWS_MENDED = 300
_CLOSE = 0.3  # A choice whose score is within this of the best one's is worth a mention.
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
    picks = [pick for each in fields for pick in each.picks]
    try:
        matches = find_matches(page, listing.each or "", picks, listing.format, documents.MAX_ROWS)
        found = (zip(*map(matches.first, each.picks), strict=True) for each in fields)
        return [[hits[-1] if hits[0] in (None, "") else hits[0] for hits in rows] for rows in found]
    except (RunFailed, ValueError):
        return []


def main_choice(page: Page) -> Choice | None:
    """The page's main list, table or product."""

    def in_html(outline: Outline) -> Iterable[Listing]:
        return [*main_lists(outline), WholePage(outline)]

    found = list(documents.listings(page, in_html))
    if max((listing.weight for listing in found), default=0) < _FAINT / 2:
        hidden = documents.hidden_listings(page, in_html)
        is_blank = len(found) < 2  # Else a script's settings could pass for the page's rows.
        found += (each for each in hidden if is_blank or (len(each) > 2 and each.main_fields()[1:]))
    found.sort(key=lambda listing: -listing.weight)
    for number, listing in enumerate(found[:_LISTINGS_TRIED]):
        fields = main_fields(listing)
        if fields and any(map(any, values := values_of(page, listing, fields))):
            choice = Choice(listing, fields, values)
            _add_fallbacks(page, choice)
            rivals = (r for r in found[number + 1 :] if not 0.8 < len(r) / len(listing) < 1.25)
            if (rival := next(rivals, None)) and rival.weight > listing.weight * 0.7:
                doubt = f"the rows could also be {_named(rival)}; an --example would decide"
                choice.doubts.append(doubt)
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
        rarest = sorted(present, key=lambda example: len(hits[example]))
        best: list[Cell] = []
        for example in present[:1] + rarest[:1]:
            best += sorted(hits[example], key=lambda cell: -_fit(example, cell))[:_HITS_TRIED]
        yield from lists_around(outline, best, has_all)
        whole, headings = WholePage(outline), outline.find("h1")
        is_heading = len(headings) == 1 and any(e.fit(headings[0].text) == 1 for e in examples)
        whole.preference = 0.6 * is_heading
        yield whole

    present: list[Example] = []
    best = _best(page, documents.listings(page, in_html), examples)
    if not best or len(best.fields) < len(examples) or best.doubts or len(best.listing) == 1:
        hidden = _best(page, documents.hidden_listings(page, in_html), examples)
        best = hidden if hidden and (not best or hidden.score > best.score + 0.2) else best
    return best


def _best(page: Page, found: Iterable[Listing], examples: Sequence[Example]) -> Choice | None:
    ranked = []
    for listing in found:
        rows = listing.rows_to_search([example.text for example in examples])
        fit, row = _best_row(listing, rows, examples)
        if fit:
            ranked.append((fit + listing.preference + _for_rows(len(listing)), row, listing))
    ranked.sort(key=lambda entry: -entry[0])
    singles = [entry for entry in ranked[_LISTINGS_TRIED:] if len(entry[2]) == 1][:2]
    tried = (
        _judged(page, one, row, examples) for _, row, one in ranked[:_LISTINGS_TRIED] + singles
    )
    if not (choices := sorted(filter(None, tried), key=lambda choice: -choice.score)):
        return None
    best, shown = choices[0], "\n".join(map(str, choices[0].values[0][:_ROWS_MENDED]))
    for rival in (each for each in choices[1:] if each.score > best.score - _CLOSE):
        texts = {str(value) for value in rival.values[0][:_ROWS_MENDED] if value}
        is_alike = len(rival.listing) == len(best.listing)
        if not is_alike and sum(text not in shown for text in texts) * 2 > len(texts) > 2:
            best.doubts.append(f"the rows could also be {_named(rival.listing)}; try another row")
            break
    return best


def _named(listing: Listing) -> str:
    return f"`{listing.each or 'table'}`, with {len(listing):,}"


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
    choice, rivals = Choice(listing, [], [], listing.preference), dict[str, Field]()
    taken: list[Cell] = []
    for example in examples:
        if options := _options(listing, row, example, taken):
            score, cell, best = options[0]
            choice.score += score
            choice.fields.append(replace(best, name=example.name))
            taken.append(cell)
            if options[1:] and options[1][0] > score - 0.03:
                rivals[example.name] = options[1][2]
    values = values_of(page, listing, [*choice.fields, *rivals.values()])
    if not (values and values[0]):
        return None
    choice.values, count = values[: len(choice.fields)], len(values[0])
    _add_fallbacks(page, choice)
    by_name = {f.name: column for f, column in zip(choice.fields, choice.values, strict=True)}
    for (name, rival), column in zip(rivals.items(), values[len(choice.fields) :], strict=True):
        pairs = zip(map(str, column), map(str, by_name[name]), strict=True)
        if sum(a not in b and b not in a for a, b in pairs) * 5 > count:
            choice.doubts.append(f"`{name}` could also be `{rival.select}`; try another row")
    filled = (_filled(e, by_name[e.name]) for e in examples if e.name in by_name)
    whole = sum(map(all, zip(*filled, strict=True)))
    if whole > 1 and len(set(map(repr, zip(*choice.values, strict=True)))) > 1:
        choice.score += _for_rows(whole) * (1 + whole / count) / 2
    elif count > 1:  # These look like rows, but only one has such values.
        choice.score -= 0.3
    # A value in the third of several parts suggests that those parts are the rows.
    choice.score -= 0.5 * any(re.search(r"(?<!td):nth-\S+ ", each.select) for each in choice.fields)
    # If all the values are from around the rows, what holds them is the row.
    choice.score -= 0.5 * all(each.select.startswith("../") for each in choice.fields)
    choice.score -= len(listing.each or "") / 2000 + 0.1 * (count != len(listing))
    return choice


def _add_fallbacks(page: Page, choice: Choice) -> None:
    """Gives a price a second selector for the rows that show it in another way, as on a sale.

    It is a doubt if some rows still have more prices below the chosen one than the others do.
    """
    listing = choice.listing
    if not isinstance(listing, Elements) or len(listing) != len(choice.values[0]):
        return
    for number, (own, values) in enumerate(zip(choice.fields, choice.values, strict=True)):
        sample = [value if isinstance(value, str) else "" for value in values[:_ROWS_MENDED]]
        if own.attribute or not any(map(is_price, sample)) or any(len(v) > 80 for v in sample):
            continue
        prices = [_prices(listing, row) for row in range(len(sample))]
        odd = [row for row, text in enumerate(sample) if text not in (c.text for c in prices[row])]
        for row in odd[:_CELLS_TRIED] if len(odd) < len(sample) else ():
            if prices[row] and (other := listing.field(row, prices[row][0])):
                pair = (other.select, own.select) if values[row] else (own.select, other.select)
                both = replace(own, select=pair[0], fallback=pair[1])
                [mended] = values_of(page, listing, [both]) or [values]
                if all(mended[n] == values[n] for n in set(range(len(sample))) - set(odd)):
                    choice.fields[number], choice.values[number] = both, mended
                    break
        lower = [
            [c.text for c in cells if c.is_shown and 0 < (_amount(c.text) or 0) < chosen]
            for cells, value in zip(prices, choice.values[number], strict=False)
            if (chosen := _amount(str(value)))
        ]
        if any(lower) and not all(lower):
            doubt = f"some rows also show a price below `{own.name}`, such as `{max(lower)[0]}`"
            choice.doubts.append(doubt)


def _prices(listing: Elements, row: int) -> list[Cell]:
    """The prices that a row shows, without those that no longer hold."""
    cells = (c for c in listing.cells(row) if c.is_shown or "text()" in c.place.attribute)
    return [c for c in cells if _amount(c.text) is not None and not c.place.node.is_struck]


@lru_cache(4096)
def _amount(text: str) -> float | None:
    return max(readings(text, "number"), default=None) if is_price(text) else None


def _options(
    listing: Listing, row: int, example: Example, taken: list[Cell]
) -> list[tuple[float, Cell, Field]]:
    """The fields that have the example in that row, each after its score. The best comes first."""
    fits = {
        c: _fit(example, c) - 0.3 * (c in taken) for c in listing.cells(row) if example.fit(c.text)
    }
    cells = sorted(fits, key=lambda cell: -fits[cell])
    if isinstance(listing, Elements):  # Not an element that only holds a better one.
        shown = (cell for cell in cells if cell.is_shown and fits[cell] == fits[cells[0]])
        outer = {node for cell in shown for node in cell.place.node.ancestors()}
        cells = [c for c in cells if not (c.is_shown and c.place.node in outer)]
        if any(
            c.is_shown and example.fit(c.text) > WHOLE for c in cells
        ):  # Nor a `title` or `alt`.
            cells = [c for c in cells if c.is_shown or c.place.attribute in ("content", "datetime")]
        del cells[_CELLS_TRIED:]
    fields = ((cell, listing.field(row, cell)) for cell in cells)
    options = [(fits[c] + f.quality / 2 + _for_name(example, f), c, f) for c, f in fields if f]
    return sorted(options, key=lambda option: -option[0])


def _filled(example: Example, column: list[Any]) -> list[bool]:
    """For each row, whether it has a value of the example's kind."""
    needed = re.compile(r"\d" if example.numbers else r"\S")
    return [value is not None and bool(needed.search(str(value))) for value in column]


def _for_name(example: Example, found: Field) -> float:
    name, words = fold(example.name), re.findall(r"[^\W_]+", fold(f"{found.name} {found.select}"))
    return 0.1 * (name in words) + 0.05 * (fold(found.name) == name)


def main_fields(listing: Listing) -> list[Field]:
    """A listing's main fields, with distinct names that suit SQL."""
    named: dict[str, Field] = {}
    for each in listing.main_fields()[:_MOST_COLUMNS]:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", each.name.replace("[0]", ""))
        base = sql_name(words, "value")
        names = (f"{base}_{number}" if number > 1 else base for number in itertools.count(1))
        name = next(name for name in names if name not in named)
        named[name] = replace(each, name=name)
    return list(named.values())
