"""A bill's date, its due date and its period."""

import calendar
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from functools import cache
from statistics import median_high

from parsers.languages import words
from parsers.reader.sheet import MONTH, Sheet, Value, has_words, says

Period = tuple[date, date]

_METER = re.compile(rf"(?i)\b{words('meter')}")
_HEAD_ROWS = 25
_LONGEST_PERIOD, _LONGEST_GRACE = 800, 25  # days


def bill_date(sheet: Sheet, periods: list[Value[Period]], *, is_later: bool) -> Value[date] | None:
    """The date with the best label, or else a lone one near the top, as in a letter.

    A credit note or a reminder `is_later` than its invoice, whose date it may print too.
    """

    middle = median_high([day.value for day in sheet.dates] or [date.min])

    def score(day: Value[date]) -> float:
        labels = _labels(day)
        if not day.lead and says(day.row_label, "reading") and not says(day.beside, "date"):
            return 0
        if any(says(label, "bill_date") for label in labels[:1]):
            return 5 - 3 * says(labels[0], "other_date")
        if labels and says(labels[0], "order_date"):  # a shop's receipt may have no other
            return 0.2 * (len({each.value for each in sheet.dates}) == 1)
        if labels and says(labels[0], "due_date", "due", "other_date", "period_start", "period"):
            return 0
        if labels and _ends_with("period_end").match(labels[0]):
            return 0
        if any(says(label, "bill_date") for label in labels):
            return 4.5
        if (middle - day.value).days > _LONGEST_PERIOD:  # in the small print
            return 0.1
        is_plain = len(day.cell.text) < 50 and any(
            _ends_with("date").search(label) for label in labels[:1]
        )
        if day.row > _HEAD_ROWS:
            return is_plain / 2
        has_title = says(day.lead, "invoice", "credit", "reminder") and not says(day.lead, "refers")
        return 2 * is_plain + has_title / 2 + (not day.tail) + (len(day.lead) < 40) - 0.5

    scores = {day: score(day) for day in _lone(sheet, periods)}
    if is_later and (labelled := [day for day in scores if scores[day] > 3]):
        return max(labelled, key=lambda day: day.value)
    return max((day for day in scores if scores[day] > 0), key=scores.__getitem__, default=None)


def due_date(sheet: Sheet, periods: list[Value[Period]], issued: date | None) -> date | None:
    """The first date from the bill's own that is labelled as due, or its last day of grace."""
    lone = _lone(sheet, periods)
    labelled = [
        day
        for day in lone
        if any(says(label, "due_date", "due") for label in _labels(day)[:1])
        if not (says(_labels(day)[0], "bill_date") or (issued and day.value < issued))
    ]
    told = (day for day in lone if says(day.lead[-70:], "due_date", "due"))
    labelled = labelled or [day for day in told if issued and day.value >= issued]
    grace = (day for day in labelled if (day.value - labelled[0].value).days <= _LONGEST_GRACE)
    labelled = [day for day in grace if says(day.beside, "last_day")] or labelled
    best = min(labelled, key=lambda day: len(day.cell.text) > 50, default=None)
    # An earlier date in the same sentence is the last for a cash discount.
    return max(day.value for day in labelled if day.row == best.row) if best else None


def _labels(day: Value[date]) -> list[str]:
    """The label beside a date, without any earlier value, and the one above; a known one first."""
    beside = re.split(r"\d{4}\b", day.beside)[-1] if day.lead else day.beside
    if not day.lead and re.search(r"\d", beside) and not says(beside, "due_date"):
        beside = ""
    found = [label for label in (beside, day.above) if has_words(label) or label == "d."]
    return sorted(
        found, key=lambda label: not says(label, "bill_date", "date", "due_date", "other_date")
    )


def _lone(sheet: Sheet, periods: list[Value[Period]]) -> list[Value[date]]:
    ends = {(period.row, place) for period in periods for place in (period.start, period.end)}
    return [d for d in sheet.dates if not {(d.row, d.start), (d.row, d.end)} & ends]


@cache
def _ends_with(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<!\w){words(key)}[ .:]*$")


def billed_period(
    sheet: Sheet, periods: list[Value[Period]], issued: date | None, *, settles: bool
) -> Period | None:
    """The period that the bill charges for, and not last year's or the next one on account."""
    counts = Counter(each.value for each in periods)

    def score(each: Value[Period]) -> float:
        start, end = each.value
        label = each.lead[-35:] if has_words(each.lead) else each.row_label
        label = label if says(label, "period", "other_time") else f"{label} {each.above}"
        is_ahead = issued is not None and (end - issued).days > 7
        is_old = issued is not None and (issued - end).days > 300
        return (
            2 * says(label, "period")
            + 2 * bool(re.search(r"\d[./ -]+\w+[./ -]+\d\d", each.text))
            + min(counts[each.value], 3) / 2
            + min((end - start).days, 366) / 500
            - 5 * says(label, "other_time", "prepaid", "old_balance", "last_bill")
            - 4 * (is_ahead and settles)
            - 4 * is_old
            - min(each.row / 100, 0.5)
        )

    best = max(periods, key=score, default=None)
    if best and score(best) > 1.5:
        return best.value if says(f"{best.beside} {best.above}", "period") else _span(best, periods)
    return _from_and_to(sheet, issued) or (best.value if best and score(best) > 0 else None)


def _span(best: Value[Period], periods: list[Value[Period]]) -> Period:
    """A period together with those that follow it in the next rows, as when a price has changed."""
    start, end = best.value
    for each in periods:
        is_listed = 0 < each.row - best.row <= 12 and not says(each.row_label, "on_account")
        if (
            is_listed
            and (each.value[0] - end).days in (0, 1)
            and each.row_label[:4] == best.row_label[:4]
        ):
            end = each.value[1]
    return start, end


def _from_and_to(sheet: Sheet, issued: date | None) -> Period | None:
    """Two dates with labels of their own, or else the dates of two meter readings."""

    def labelled(key: str) -> list[date]:
        pattern = _ends_with(key)
        return [
            d.value
            for d in sheet.dates
            if any(map(pattern.search, (d.beside, d.heading or d.above)))
        ]

    starts, ends, last = labelled("period_start"), labelled("period_end"), issued or date.min
    while starts[1:] and ends[1:] and (starts[1] - ends[0]).days in (0, 1) and ends[1] <= last:
        del starts[1], ends[0]  # the next row goes on from it, as when the meter was changed
    if not (starts and ends):  # a sentence about the period, with two dates in it
        rows = Counter(day.row for day in sheet.dates if says(day.lead, "period"))
        told = [day.value for day in sheet.dates if rows[day.row] == 2]
        starts, ends = told[:1], told[1:2]
    if not (starts and ends):
        read = [day.value for day in sheet.dates if _is_of_reading(day)]
        starts, ends = sorted(read[:2])[:1], sorted(read[:2])[1:]
    return (starts[0], ends[0]) if starts and ends and _is_period(starts[0], ends[0]) else None


def _is_of_reading(day: Value[date]) -> bool:
    """Whether a date is labelled as a reading's, or is in the first rows of a meter's table."""
    headings = day.sheet.lines[max(0, day.row - 2) : day.row] if not day.row_label else ()
    return says(f"{day.row_label} {day.above}", "reading") or any(
        says(line[:120], "reading") or _METER.search(line) for line in headings
    )


def _is_period(start: date, end: date) -> bool:
    return 0 < (end - start).days < _LONGEST_PERIOD


def periods_in(sheet: Sheet) -> list[Value[Period]]:
    """Every period that is printed: as two dates, or as months, a quarter or a year."""
    found = [*_between_dates(sheet)]
    taken = {each.row for each in found}
    found += (each for each in _named_periods(sheet) if each.row not in taken)
    return [each for each in found if _is_period(*each.value)]


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    until = rf" {{0,3}}(?:--|[-\u2013\u2014→]|\.\.|{words('until')}) {{0,3}}"
    short_start = (
        rf"(?<![\w.,/-])(?:(?P<day>\d\d?)(?:\.|er)?(?:[ /-]?(?P<month>\d\d?|{MONTH})\.?)?"
        rf"|(?P<name>{MONTH}) (?P<nth>\d\d?)){until}$"
    )
    named = (
        rf"(?<![\w.,/-])(?:(?:(?P<quarter>[1-4])\.? ?{words('quarter')}|Q(?P<q>[1-4]))[ ,/]{{1,2}}"
        rf"|(?:(?P<first>{MONTH})(?: (?P<first_year>20\d\d))?{until})?(?P<last>{MONTH}) "
        rf"|(?P<whole>{words('settlement')}) +)(?P<year>20\d\d)(?![\d/-]|[.,]\d)"
    )
    a, b, c = (re.compile(pattern, re.IGNORECASE) for pattern in (until, short_start, named))
    return a, b, c


def _between_dates(sheet: Sheet) -> Iterator[Value[Period]]:
    """Such as `1.1.2026 - 31.1.2026`, `1.-31. januar 2026` or `July 1 to July 31, 2026`."""
    until, short_start, _ = _patterns()
    for before, last in zip([None, *sheet.dates], sheet.dates, strict=False):
        line, end = sheet.lines[last.row], last.value
        if before and before.row == last.row and until.fullmatch(line, before.end, last.start):
            yield Value((before.value, end), sheet, last.row, before.start, last.end)
        elif before and before.row + 1 == last.row and until.fullmatch(_across(before, last)):
            yield Value((before.value, end), sheet, before.row, before.start, before.end)
        elif found := short_start.search(line, max(0, last.start - 30), last.start):
            day, month = found["day"] or found["nth"], found["month"] or found["name"]
            if month and month.isdigit():
                text = f"{day}/{month}/"
            else:
                text = f"{day} {month or calendar.month_abbr[end.month]} "
            starts = (sheet.read_day(f"{text}{year}") for year in (end.year, end.year - 1))
            if start := next((start for start in starts if start and start < end), None):
                yield Value((start, end), sheet, last.row, found.start(), last.end)


def _across(first: Value[date], last: Value[date]) -> str:
    """The words between two dates that a line break parts."""
    return f"{first.tail} {last.lead}"


def _named_periods(sheet: Sheet) -> Iterator[Value[Period]]:
    in_dates = {(day.row, day.end) for day in sheet.dates}
    for row, line in enumerate(sheet.lines):
        for found in _patterns()[2].finditer(line) if "20" in line else ():
            year = int(found["year"])
            if found["last"]:
                last = sheet.read_day(f"1 {found['last']} {year}")
                first = sheet.read_day(f"1 {found['first']} {found['first_year'] or year}") or last
            else:
                quarter = int(found["quarter"] or found["q"] or 0)
                first, last = (
                    date(year, max(3 * quarter - 2, 1), 1),
                    date(year, 3 * quarter or 12, 1),
                )
            if first and last and (row, found.end()) not in in_dates:
                end = last.replace(day=calendar.monthrange(year, last.month)[1])
                start = found.start("year") if found["whole"] else found.start()
                yield Value((first, end), sheet, row, start, found.end())
