"""Reads a date with `inPattern` and writes it with `outPattern`. The name is spelt as Scoopi's.

`inPattern` may hold alternatives, separated by `|`. A date without a zone is in the run's.
`locale` is the language of month and day names, and defaults to the setting of that name.
"""

from collections.abc import Iterable
from datetime import datetime

from pipelines.context import Context, Run
from pipelines.definitions.schema import Text
from pipelines.java.dates import DatePattern
from pipelines.job import Job, Task
from pipelines.plugins.base import Converter, ConverterOptions


class DateFormaterOptions(ConverterOptions):
    in_pattern: Text
    out_pattern: Text
    locale: Text | None = None


class DateFormater(Converter):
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
