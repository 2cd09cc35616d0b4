"""Lengths of time such as 1h30m, and schedules: an interval, or a line as crontab means it."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Protocol

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(
    r"(\d{1,9}(?:\.\d{1,9})?) ?"
    r"(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)
_LONGEST = timedelta(days=3660)


class Duration(timedelta):
    """A length of time, as a setting spells it: `30s`, `5m` or `1h30m`."""

    @classmethod
    def parse(cls, text: str) -> "Duration":
        words = " ".join(text.lower().split())
        if not words or _PART.sub("", words):
            raise ValueError(f'{text!r} is not a length of time, such as "30s", "5m" or "1h"')
        seconds = sum(
            float(number) * _SECONDS.get(unit, _SECONDS[unit[0]])
            for number, unit in _PART.findall(words)
        )
        if not 0 < seconds <= _LONGEST.total_seconds():
            raise ValueError(f"{text!r} must be more than zero and at most ten years")
        return cls(seconds=seconds)


def roughly(length: timedelta) -> str:
    """A length of time in one unit, such as `3 h`."""
    seconds = max(0, int(length.total_seconds()))
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_DAYS_SEARCHED = 41 * 366  # the longest wait for 29 February on a given weekday


class _Rule(Protocol):
    def after(self, moment: datetime, zone: tzinfo) -> datetime: ...


class Schedule:
    """When something runs: at an interval such as `5m`, or by a line of crontab."""

    def __init__(self, text: str) -> None:
        line = _SHORTHANDS.get(text.strip().lower(), text.lower())
        is_cron = "*" in line or len(line.split()) >= 5
        self.text = text
        self.is_interval = not is_cron
        self._rule: _Rule = _Cron(line) if is_cron else _Interval(Duration.parse(text))
        self._rule.after(datetime.now(UTC), UTC)  # refuses a line that never fires

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def after(self, moment: datetime, zone: tzinfo) -> datetime:
        """The first time that is later than `moment`, in UTC."""
        return self._rule.after(moment.astimezone(UTC), zone)


@dataclass(frozen=True)
class _Interval:
    length: timedelta

    def after(self, moment: datetime, zone: tzinfo) -> datetime:
        return moment + self.length


class _Cron:
    """A line of crontab. APScheduler's own reading differs in weekdays, days and summer time."""

    def __init__(self, line: str) -> None:
        fields = line.split()
        if len(fields) != 5:
            raise ValueError(f"{line!r} needs five fields: minute, hour, day, month, weekday")
        minute, hour, day, month, weekday = fields
        self._line = line
        self._minutes = _values(minute, 0, 59)
        self._hours = _values(hour, 0, 23)
        self._days = _values(day, 1, 31)
        self._months = _values(month, 1, 12, _MONTHS)
        self._weekdays = {number % 7 for number in _values(weekday, 0, 7, _WEEKDAYS)}
        self._either_day = not (day.startswith("*") or weekday.startswith("*"))
        self._fixed_time = not (minute.startswith("*") or hour.startswith("*"))

    def after(self, moment: datetime, zone: tzinfo) -> datetime:
        today = moment.astimezone(zone).date()
        for day in (today + timedelta(days=n) for n in range(_DAYS_SEARCHED)):
            if self._runs_on(day) and (later := [t for t in self._times(day, zone) if t > moment]):
                return min(later)
        raise ValueError(f"{self._line!r} never fires")

    def _runs_on(self, day: date) -> bool:
        matches = day.day in self._days, day.isoweekday() % 7 in self._weekdays
        return day.month in self._months and (any(matches) if self._either_day else all(matches))

    def _times(self, day: date, zone: tzinfo) -> set[datetime]:
        # In the hour that comes twice in autumn, only jobs with a wildcard time run again.
        return {
            datetime.combine(day, time(hour, minute, fold=fold), zone).astimezone(UTC)
            for hour in self._hours
            for minute in self._minutes
            for fold in ((0,) if self._fixed_time else (0, 1))
        }


def _values(field: str, lowest: int, highest: int, names: tuple[str, ...] = ()) -> set[int]:
    def number(word: str) -> int:
        if word in names:
            return names.index(word) + lowest
        if not (word.isdecimal() and lowest <= int(word) <= highest):
            raise ValueError(f"{word!r} in the cron field {field!r} is not {lowest} to {highest}")
        return int(word)

    values: set[int] = set()
    for part in field.split(","):
        span, slash, step = part.partition("/")
        start, dash, end = span.partition("-")
        first = lowest if span == "*" else number(start)
        last = number(end) if dash else highest if span == "*" or slash else first
        if names is _WEEKDAYS and last == 0 < first:
            last = 7  # fri-sun
        if first > last or (slash and not (step.isdecimal() and int(step))):
            raise ValueError(f"{part!r} in the cron field {field!r} is not a range")
        values.update(range(first, last + 1, int(step or 1)))
    return values
