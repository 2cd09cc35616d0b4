"""Dates and times as pages, feeds and APIs write them. What could mean two things is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, tzinfo

from babel import Locale

from parsers.values import date_readings
from pipelines.java.dates import DatePattern, field_names, read_zone

_LONGEST = 100
_ENGLISH = Locale("en", "US")
_CLOCK = re.compile(
    r"""(?:,?[ ]|(?<=\d)T)(?:(?:-|at|kl\.?|um)[ ]?)?
    (?P<hour>\d\d?)(?P<mark>[:.])(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?
    (?:[ ]?(?P<half>[ap])\.?m\.?)?
    (?:[ ]?(?P<zone>(?:GMT|UTC)?[+-]\d\d?:?(?:\d\d)?|[A-Z]{1,4}))?(?:[ ]\(\w+\))?\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_WEEKDAY = re.compile(r"([^\W\d_]+)\.?,? ")
_SHORT_NUMBERS = re.compile(r"\d\d?\W+\d\d?\W+\d\d")
_EPOCH = re.compile(r"(?!(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d\Z)\d{9,10}(?:\.\d+)?|(1\d{12})")


class TimeReader:
    """Reads dates and times in one locale, or by a pattern. A time without a zone is in `zone`."""

    def __init__(self, locale: Locale | None, pattern: str | None, zone: tzinfo) -> None:
        self._zone = zone
        self._advice = "give its `pattern`" if locale else "give its `locale` or `pattern`"
        self._months = (
            {"sept": 9} | field_names(_ENGLISH, "M") | field_names(locale or _ENGLISH, "M")
        )
        self._days = field_names(_ENGLISH, "E") | field_names(locale or _ENGLISH, "E")
        short = locale.date_formats["short"].pattern if locale else ""
        self._is_day_first = (
            short.index("d") < short.index("M") if short[:1] in ("d", "M") else None
        )
        written = pattern.split("|") if pattern else []
        self._patterns = [DatePattern(each.strip(), str(locale or _ENGLISH)) for each in written]
        for each in self._patterns:
            each.check_readable()
            if not re.search("[yYu]", each.pattern) or "%" in each.pattern:
                raise ValueError(f"the pattern `{each.pattern}` needs a year, as in dd.MM.yyyy")

    def read_date(self, text: str) -> str:
        """The day as the page has it, whatever its zone, as `2026-03-04`."""
        return self._read(text).date().isoformat()

    def read_time(self, text: str) -> str:
        """The time in ISO 8601 and UTC, so that the texts sort as the times do."""
        moment = self._read(text)
        is_local = moment.tzinfo is self._zone and not _EPOCH.fullmatch(text)
        if is_local and moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(
                f"comes twice or never in {self._zone}, as the clocks change; "
                "select a time in UTC, and give its `timezone`"
            )
        has_fraction = moment.microsecond or re.search(r":\d\d[.,]\d|\A\d{13}\Z", text)
        written = moment.astimezone(UTC).isoformat(
            "T", "milliseconds" if has_fraction else "seconds"
        )
        return written.replace("+00:00", "Z")

    def _read(self, text: str) -> datetime:
        for pattern in self._patterns:
            with suppress(ValueError):
                return pattern.parse(text, datetime.now(self._zone))
        if self._patterns:
            raise ValueError(f"does not fit the pattern `{self._patterns[0].pattern}`")
        if epoch := _EPOCH.fullmatch(text):
            return datetime.fromtimestamp(float(text) / (1000 if epoch[1] else 1), self._zone)
        try:
            moment = datetime.fromisoformat(re.sub(r"( \d\d)\.(\d\d)\Z", r"\1:\2", text))
        except ValueError:
            moment = self._written_out(" ".join(text.split()))
        return moment if moment.tzinfo else moment.replace(tzinfo=self._zone)

    def _written_out(self, text: str) -> datetime:
        unknown = ValueError(f"is not a date that spejl knows; {self._advice}")
        if len(text) > _LONGEST:
            raise unknown
        clock = _CLOCK.search(text)
        text = text[: clock.start() if clock else None].lower()
        if (weekday := _WEEKDAY.match(text)) and weekday[1] in self._days:
            text = text[weekday.end() :]
        text = re.sub(r"\A(?:den|d\.) ?", "", text)
        if self._is_day_first is None and _SHORT_NUMBERS.fullmatch(text):
            raise unknown  # Any of the three may be the year.
        days = date_readings(text, self._is_day_first, self._months)
        if len(days) > 1:
            readings = " or ".join(map(str, sorted(days)))
            raise ValueError(f"could be {readings}; {self._advice}")
        if not days:
            raise unknown
        midnight = datetime.combine(days.pop(), time())
        return _with_clock(midnight, clock) if clock else midnight


def _with_clock(day: datetime, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    try:
        return day.replace(
            hour=hour,
            minute=int(clock["minute"]),
            second=int(clock["second"] or 0),
            microsecond=int((clock["part"] or "").ljust(6, "0")[:6]),
            tzinfo=read_zone(clock["zone"]) if clock["zone"] else None,
        )
    except ValueError as error:
        raise ValueError(f"is not a time: {error}") from None
