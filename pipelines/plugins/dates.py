"""The plugins that convert dates."""

import re
from collections.abc import Iterable
from datetime import datetime

from pipelines.definitions.schema import Text
from pipelines.errors import suggest
from pipelines.java.calendar_fields import FIELDS, Field, set_field
from pipelines.java.dates import DatePattern
from pipelines.plugins.base import Converter, ConverterOptions
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task


class DateFormaterOptions(ConverterOptions):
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


def _target(field: Field, how: str) -> int:
    if how == "round":
        how = "floor" if field.value <= field.highest / 2 else "ceil"
    if how in ("floor", "ceil"):
        return field.lowest if how == "floor" else field.highest
    return int(how)
