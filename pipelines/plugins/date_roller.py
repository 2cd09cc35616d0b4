"""Reads a date leniently, sets some of its fields, and writes it: `Dec '16` to `2016-12-31`.

`roll` is a space-separated list of FIELD=how, where FIELD is one of java.util.Calendar's and `how`
is `ceil`, `floor`, `round` or a number. The other options are DateFormater's.
"""

import re

from pipelines.context import Context
from pipelines.definitions.schema import Text
from pipelines.errors import suggest
from pipelines.java.calendar_fields import FIELDS, Field, set_field
from pipelines.plugins.date_formater import DateFormater, DateFormaterOptions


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
