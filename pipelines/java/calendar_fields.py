"""The fields of java.util.Calendar, which DateRoller's `roll` sets. Weeks start on Sunday."""

from calendar import isleap, monthrange
from collections.abc import Callable
from datetime import MAXYEAR, datetime, timedelta
from typing import NamedTuple

from pipelines.java.dates import first_of_month


class Field(NamedTuple):
    """A field at one moment: its value, its bounds, and one step of it in time or in months."""

    value: int
    lowest: int
    highest: int
    step: timedelta | int


_DAY, _WEEK, _HOUR = timedelta(days=1), timedelta(weeks=1), timedelta(hours=1)


def _month_length(moment: datetime) -> int:
    return monthrange(moment.year, moment.month)[1]


def _day_of_month(moment: datetime) -> Field:
    return Field(moment.day, 1, _month_length(moment), _DAY)


def _day_of_year(moment: datetime) -> Field:
    return Field(moment.timetuple().tm_yday, 1, 365 + isleap(moment.year), _DAY)


def _week(moment: datetime, day: Field, *, count_partial: bool) -> Field:
    days_before_first = (moment.isoweekday() - day.value + 1) % 7
    weeks, days_over = divmod(day.highest + days_before_first, 7)
    highest = weeks + bool(count_partial and days_over)
    return Field((day.value + days_before_first + 6) // 7, 1, highest, _WEEK)


def _weekday_in_month(moment: datetime) -> Field:
    nth = (moment.day + 6) // 7
    return Field(nth, 1, nth + (_month_length(moment) - moment.day) // 7, _WEEK)


FIELDS: dict[str, Callable[[datetime], Field]] = {
    "YEAR": lambda t: Field(t.year, 1, MAXYEAR, 12),
    "MONTH": lambda t: Field(t.month - 1, 0, 11, 1),
    "WEEK_OF_YEAR": lambda t: _week(t, _day_of_year(t), count_partial=False),
    "WEEK_OF_MONTH": lambda t: _week(t, _day_of_month(t), count_partial=True),
    "DATE": _day_of_month,
    "DAY_OF_MONTH": _day_of_month,
    "DAY_OF_YEAR": _day_of_year,
    "DAY_OF_WEEK": lambda t: Field(t.isoweekday() % 7 + 1, 1, 7, _DAY),
    "DAY_OF_WEEK_IN_MONTH": _weekday_in_month,
    "AM_PM": lambda t: Field(t.hour // 12, 0, 1, 12 * _HOUR),
    "HOUR": lambda t: Field(t.hour % 12, 0, 11, _HOUR),
    "HOUR_OF_DAY": lambda t: Field(t.hour, 0, 23, _HOUR),
    "MINUTE": lambda t: Field(t.minute, 0, 59, timedelta(minutes=1)),
    "SECOND": lambda t: Field(t.second, 0, 59, timedelta(seconds=1)),
    "MILLISECOND": lambda t: Field(t.microsecond // 1000, 0, 999, timedelta(milliseconds=1)),
}


def set_field(moment: datetime, field: Field, value: int) -> datetime:
    """A value out of bounds overflows into the next larger field, as in Java."""
    steps = value - field.value
    if isinstance(field.step, timedelta):
        return moment + steps * field.step
    into_month = moment - first_of_month(moment.year, moment.month, moment.tzinfo)
    return (
        first_of_month(moment.year, moment.month + steps * field.step, moment.tzinfo) + into_month
    )
