"""Scoopi's plugins that convert dates, and the fields of java.util.Calendar that they set."""

import re
from calendar import isleap, monthrange
from collections.abc import Callable, Iterable
from datetime import MAXYEAR, datetime, timedelta
from typing import NamedTuple

from pipelines.definitions.schema import Text
from pipelines.errors import suggest
from pipelines.java.dates import DatePattern, first_of_month
from pipelines.plugins.base import Converter, ConverterOptions
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task


class CalendarField(NamedTuple):
    """A field at one moment: its value, its bounds, and one step of it in time or in months."""

    value: int
    lowest: int
    highest: int
    step: timedelta | int


_DAY, _WEEK, _HOUR = timedelta(days=1), timedelta(weeks=1), timedelta(hours=1)


def _month_length(moment: datetime) -> int:
    return monthrange(moment.year, moment.month)[1]


def _day_of_month(moment: datetime) -> CalendarField:
    return CalendarField(moment.day, 1, _month_length(moment), _DAY)


def _day_of_year(moment: datetime) -> CalendarField:
    return CalendarField(moment.timetuple().tm_yday, 1, 365 + isleap(moment.year), _DAY)


def _week(moment: datetime, day: CalendarField, *, count_partial: bool) -> CalendarField:
    """The week of the month or the year. Weeks start on Sunday."""
    days_before_first = (moment.isoweekday() - day.value + 1) % 7
    weeks, days_over = divmod(day.highest + days_before_first, 7)
    highest = weeks + bool(count_partial and days_over)
    return CalendarField((day.value + days_before_first + 6) // 7, 1, highest, _WEEK)


def _weekday_in_month(moment: datetime) -> CalendarField:
    nth = (moment.day + 6) // 7
    return CalendarField(nth, 1, nth + (_month_length(moment) - moment.day) // 7, _WEEK)


FIELDS: dict[str, Callable[[datetime], CalendarField]] = {
    "YEAR": lambda t: CalendarField(t.year, 1, MAXYEAR, 12),
    "MONTH": lambda t: CalendarField(t.month - 1, 0, 11, 1),
    "WEEK_OF_YEAR": lambda t: _week(t, _day_of_year(t), count_partial=False),
    "WEEK_OF_MONTH": lambda t: _week(t, _day_of_month(t), count_partial=True),
    "DATE": _day_of_month,
    "DAY_OF_MONTH": _day_of_month,
    "DAY_OF_YEAR": _day_of_year,
    "DAY_OF_WEEK": lambda t: CalendarField(t.isoweekday() % 7 + 1, 1, 7, _DAY),
    "DAY_OF_WEEK_IN_MONTH": _weekday_in_month,
    "AM_PM": lambda t: CalendarField(t.hour // 12, 0, 1, 12 * _HOUR),
    "HOUR": lambda t: CalendarField(t.hour % 12, 0, 11, _HOUR),
    "HOUR_OF_DAY": lambda t: CalendarField(t.hour, 0, 23, _HOUR),
    "MINUTE": lambda t: CalendarField(t.minute, 0, 59, timedelta(minutes=1)),
    "SECOND": lambda t: CalendarField(t.second, 0, 59, timedelta(seconds=1)),
    "MILLISECOND": lambda t: CalendarField(
        t.microsecond // 1000, 0, 999, timedelta(milliseconds=1)
    ),
}


def set_field(moment: datetime, field: CalendarField, value: int) -> datetime:
    """Sets a calendar field.

    A value out of bounds overflows into the next larger one, as in Java.
    """
    steps = value - field.value
    if isinstance(field.step, timedelta):
        return moment + steps * field.step
    into_month = moment - first_of_month(moment.year, moment.month, moment.tzinfo)
    return (
        first_of_month(moment.year, moment.month + steps * field.step, moment.tzinfo) + into_month
    )


class DateFormaterOptions(ConverterOptions):
    """The patterns to read and write a date with, and their language."""

    in_pattern: Text
    out_pattern: Text
    locale: Text | None = None


class DateFormater(Converter):
    """Reads a date with `inPattern` and writes it with `outPattern`. The name is spelt as Scoopi's.

    `inPattern` may hold alternatives, separated by `|`. A date without a zone is in the run's.
    `locale` is the language of month and day names, and defaults to the setting of that name.
    """

    options: DateFormaterOptions

    def check(self, job: Job, task: Task) -> None:
        super().check(job, task)
        self._compile(job)

    def start(self, run: Run) -> None:
        self._compile(run.job)

    def convert(self, value: str, context: Context) -> str:
        # Scoopi heeds only the last alternative, so that one is tried first.
        return self.writer.format(self.read(value, reversed(self.readers), context.run.time))

    def read(
        self, value: str, readers: Iterable[DatePattern], now: datetime, *, lenient: bool = False
    ) -> datetime:
        failures = []
        for reader in readers:
            try:
                return reader.parse(value, now, lenient=lenient)
            except ValueError as error:
                failures.append(str(error))
        raise ValueError(f"{self.options.item}: {'; '.join(failures)}")

    def _compile(self, job: Job) -> None:
        locale = self.options.locale or job.settings.locale
        alternatives = self.options.in_pattern.split("|")
        self.readers = [DatePattern(pattern.strip(), locale) for pattern in alternatives]
        self.writer = DatePattern(self.options.out_pattern, locale)
        for reader in self.readers:
            reader.check_readable()


class DateRollerOptions(DateFormaterOptions, kw_only=True):
    """DateFormater's options, and the fields to set in `roll`."""

    roll: Text

    def __post_init__(self) -> None:
        self.rolls()

    def rolls(self) -> list[tuple[str, str]]:
        rolls = []
        for written in re.sub(r"\s*=\s*", "=", self.roll).split():
            name, _, how = written.partition("=")
            if name.upper() not in FIELDS:
                raise ValueError(f"`roll` has the unknown field `{name}`{suggest(name, FIELDS)}")
            if not re.fullmatch(r"ceil|floor|round|-?\d{1,6}", how.lower()):
                raise ValueError(f"`roll` sets {name} to ceil, floor, round or a number")
            rolls.append((name.upper(), how.lower()))
        return rolls


class DateRoller(DateFormater):
    """Reads a date leniently, sets some of its fields, and writes it: `Dec '16` to `2016-12-31`.

    `roll` is a space-separated list of FIELD=how, where FIELD is one of java.util.Calendar's and
    `how` is `ceil`, `floor`, `round` or a number. The other options are DateFormater's.
    """

    options: DateRollerOptions

    def convert(self, value: str, context: Context) -> str:
        now = context.run.time
        moment = self.read(value, self.readers, now, lenient=True).astimezone(now.tzinfo)
        for name, how in self.options.rolls():
            field = FIELDS[name](moment)
            moment = set_field(moment, field, _target(field, how))
        return self.writer.format(moment)


def _target(field: CalendarField, how: str) -> int:
    if how == "round":
        how = "floor" if field.value <= field.highest / 2 else "ceil"
    if how in ("floor", "ceil"):
        return field.lowest if how == "floor" else field.highest
    return int(how)
