"""What a bill says was used, and on which meter."""

import re
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import combinations

from parsers.reader.dates import Period
from parsers.reader.sheet import UNIT, Sheet, Value, has_words, says

_UNIT = re.compile(UNIT)
_UNIT_AFTER = re.compile(rf" {{0,25}}({UNIT})(?! ?/)")
_UNIT_IN_LABEL = re.compile(rf"(?<![/\d])(?<!\d )(?<!pr\. )(?<!per )\b({UNIT})")
_SPELLINGS = {
    unit.lower(): unit for unit in ("kWh", "MWh", "GWh", "GJ", "Nm3", "therms", "CCF", "gallons")
}
_AXIS = re.compile(r"[^\W\d]{3}\.?(?: ?'?\d\d)?|20\d\d(?:/\d\d)?|[QK]\d(?: \d+)?")
_LEAST_SCORE = 2


def usage_of(sheet: Sheet, period: Period | None) -> tuple[Decimal, str] | None:
    """The quantity that is labelled as usage, is charged for, or lies between two readings."""
    years = {str(day.year) for day in period or ()}
    rows = defaultdict(list)
    for figure in sheet.figures:
        rows[figure.row].append(figure.value)
    priced = {amount.row for amount in sheet.amounts}
    dated = {day.row for day in sheet.dates if period and day.value == period[1]}
    year_cells = [each for each in sheet.figures if re.fullmatch(r"20\d\d", each.cell.text)][:50]
    listed = Counter[tuple[Decimal, str]]()
    printed = {figure.value for figure in sheet.figures}
    labelled: dict[tuple[Decimal, str], float] = defaultdict(float)
    charged: dict[tuple[Decimal, str], list[int]] = defaultdict(list)
    for figure in sheet.figures if _UNIT.search(sheet.text) else ():
        if not (figure.value and (unit := unit_of(figure))) or _is_in_chart(figure):
            continue
        label = figure.row_label if says(figure.row_label, "usage") else ""
        label = label or f"{figure.row_label} {figure.heading} {figure.tail[:30]}"
        over = (
            c.text for c in year_cells if 0 < figure.row - c.row < 5 and abs(c.end - figure.end) < 4
        )
        context = " ".join([figure.row_label, figure.heading, *over])
        named_years = set(re.findall(r"\b20\d\d\b", context))
        if says(context, "other_time") or (years and named_years and not named_years & years):
            continue
        if _is_charged(figure.value, rows[figure.row]):
            charged[figure.value, unit].append(figure.row)
        elif figure.row in priced or figure.row in dated:  # with an amount but no rate, or a period
            listed[figure.value, unit] += 1
        if says(label, "usage") and not says(figure.heading, "reading"):
            key, is_total = (figure.value, unit), says(label, "total")
            labelled[key] = max(
                labelled[key],
                3 + is_total / 2 - says(label, "reading") - (not figure.tail and not figure.beside),
            )

    def score(key: tuple[Decimal, str]) -> float:
        value, unit = key
        parts = {part for part, own in (*charged, *listed) if own == unit and part < value}
        is_pair = any(value - part in parts - {part} for part in parts)
        is_sum = is_pair or (len(parts) > 1 and sum(parts) == value)
        is_difference = any(each + value in printed for each in printed if each > value)
        is_charged = (
            2 + min(len(charged[key]), 5) / 1.5 - 0.4
            if key in charged
            else min(listed[key] + 0.5, 2) * (key in listed)
        )
        # Heat is also measured by the water that carries it.
        is_energy = unit in ("MWh", "GJ")
        return labelled.get(key, 0) + is_charged + 4 * is_sum + is_difference / 2 + 1.5 * is_energy

    best = max([*labelled, *charged, *listed], key=score, default=None)
    return best if best and score(best) >= _LEAST_SCORE else None


def unit_of(figure: Value[Decimal]) -> str | None:
    """The metered unit after a figure, or else in its column's heading or its label."""
    found = _UNIT_AFTER.match(figure.sheet.lines[figure.row], figure.end)
    if not found and figure.text == figure.cell.text:
        label = figure.beside if has_words(figure.beside) else ""
        found = _UNIT_IN_LABEL.search(figure.heading) or _UNIT_IN_LABEL.search(label)
    if not found:
        return None
    unit = found[1].lower().replace("³", "3").replace("kbm", "m3")
    return _SPELLINGS.get(unit) or _SPELLINGS.get(f"{unit}s", unit)


def _is_in_chart(figure: Value[Decimal]) -> bool:
    """Whether a bare figure stands over a row of months or years, as on the bar of a chart."""
    for cells in figure.sheet.cells[figure.row + 1 : figure.row + 9] if not figure.tail else ():
        axis = [cell for cell in cells if _AXIS.fullmatch(cell.text)]
        if len(axis) > 3 and axis[0].start - 4 <= figure.start <= axis[-1].end:
            return True
    return False


def _is_charged(quantity: Decimal, row: list[Decimal]) -> bool:
    """Whether a row has a rate, in units or in cents, that takes a quantity to a later amount."""
    pairs = (pair for pair in combinations(row[-8:], 2) if pair[0] != quantity and pair[1] > 0)
    return any(
        abs(quantity * rate / scale - amount) <= amount / 100 and (rate != 1 or amount == row[-1])
        for rate, amount in pairs
        for scale in (1, 100)
    )
