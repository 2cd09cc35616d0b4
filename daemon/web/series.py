"""A column of one scraped row as numbers over time, also where the job stored it as text."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from babel.numbers import get_decimal_symbol

from daemon.web.plots import Point
from parsers.values import read_number
from store.log.feed import Event
from store.tables import Row

_LARGEST = 1e15
_DEFAULT_LOCALE = "en_US"
# Beside kroner or euros, a point before three digits parts thousands.
_CONTINENTAL = re.compile(r"(?=.*\d\.\d{3}).*(kr|dkk|sek|nok|eur|€)", re.IGNORECASE)


def read(
    events: Sequence[Event], column: str, neighbours: Sequence[Row], locale: str | None
) -> list[Point]:
    """A point for each change of the column, or none if it has never held a number.

    A point has no value while the row is gone, or holds something else, such as "Sold out".
    """
    values = [event.new.get(column) if event.new else None for event in events]
    mark = _decimal_mark(values, [row.get(column) for row in neighbours], locale)
    points: list[Point] = []
    for event, value in zip(events, values, strict=True):
        number = _number(value, mark)
        if number != (points[-1].value if points else None):
            at = datetime.fromisoformat(event.occurred_at or event.recorded_at)
            points.append(Point(at, number, value if isinstance(value, str) else ""))
    return points


def _decimal_mark(own: Sequence[Any], others: Sequence[Any], locale: str | None) -> str:
    """The mark that reads the most values. `1.299` fits both, so other signs must then decide."""
    likely = "," if any(_CONTINENTAL.match(str(value)[:40]) for value in own) else "."
    if locale not in (None, _DEFAULT_LOCALE):
        likely = get_decimal_symbol(locale.replace("-", "_"))

    def fit(mark: str) -> tuple[int, ...]:
        counts = (sum(_number(value, mark) is not None for value in some) for some in (own, others))
        return *counts, mark == likely

    return max(".,", key=fit)


def _number(value: Any, mark: str) -> float | None:
    if isinstance(value, str):
        value = read_number(value, mark) if len(value) < 40 else None
    elif not isinstance(value, int | float):
        return None
    return round(float(value), 9) if value is not None and abs(value) < _LARGEST else None
