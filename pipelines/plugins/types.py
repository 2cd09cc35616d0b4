"""Gives a value its type, in a form that SQL can sum and sort."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from decimal import Decimal
from math import isfinite
from typing import Any, cast

from babel import Locale

from parsers.tables import NumberCell
from pipelines.definitions.columns import TypeOptions, ValueType
from pipelines.definitions.schema import Text
from pipelines.errors import RunFailed
from pipelines.java.dates import read_locale, read_zone
from pipelines.java.regexes import search
from pipelines.plugins.base import Converter
from pipelines.plugins.numbers import HasScale, NotANumber, NumberReader
from pipelines.plugins.times import TimeReader
from pipelines.records import Row, Value
from pipelines.runtime.context import Context, Run
from pipelines.runtime.job import Job, Task
from pipelines.selectors.json_matches import PlainNumber
from pipelines.selectors.text import JoinedText

_DASHES = ("-", "--", "\u2013", "\u2014")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1", "ja", "sand"), 1)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "off", "0", "nej", "falsk"), 0)
_AMBIGUOUS = re.compile(r"[^\d$£]*[1-9]\d{0,2}[.,]\d{3}[^\d$£]*")
_ONLY_ENGLISH = re.compile(r"\d\.\d\d?(?![\d.,])|\.\d{4}|\b0\.\d|\d{4}\.\d|,\d{3}[.,]\d")
_LARGEST_INTEGER = 2**63 - 1
_SAFE_DIGITS = 18
_THREE_DIGITS = re.compile(r"[.,]\d{3}")
_FOOTNOTE = re.compile(r"(?<=[^\s*†‡])(?: ?\[[\w ]{1,20}\]|[*†‡]){1,9}\Z")
_MARKS = ("]", "*", "†", "‡")
_EXACT = PlainNumber, NumberCell

_ENGLISH, _DANISH = Locale("en", "US"), Locale("da", "DK")

NAMED_NULL: Any = object()
"""Stands for a text that `missing` names. The page says that there is no value, so none is lost."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in place of a value that cannot be read. `cause` is to follow the quoted value."""

    value: object
    cause: str


class ValueReader:
    """Gives a column's values their type. Making one raises ValueError if the options are wrong."""

    def __init__(self, options: TypeOptions, job_locale: str | None, zone: tzinfo = UTC) -> None:
        self._type, self._match, self._scale = options.type, options.match, options.scale
        if options.scale and options.type not in ("number", "integer"):
            raise ValueError("`scale` is for the types number and integer")
        missing = [options.missing] if isinstance(options.missing, str) else options.missing
        is_text = options.type in (None, "text")
        self._missing = {text.strip().casefold() for text in missing} - {""}
        self._nulls = {"", *(() if is_text else _DASHES)}
        self._has_own_locale = options.locale is not None
        name = options.locale or job_locale
        locale = read_locale(name) if name else None
        self._has_locale = locale is not None
        self._convert: Callable[[str], Value] = str
        if options.type in ("date", "datetime"):
            zone = read_zone(options.timezone) if options.timezone else zone
            times = TimeReader(locale, options.pattern, zone)
            self._convert = times.read_date if options.type == "date" else times.read_time
        elif options.pattern or options.timezone:
            raise ValueError(
                "`pattern` and `timezone` are for the types date and datetime; "
                "`match` takes a part of a text"
            )
        elif options.type == "boolean":
            self._convert = _boolean
        elif not is_text:
            self._numbers = NumberReader(locale or _ENGLISH, options.scale)
            self._convert = self._number
        elif options.locale and not options.type:
            raise ValueError("`locale` needs a `type`, such as number or date")

    def read(self, values: Sequence[Any]) -> list[Any]:
        """Reads one column of a page: texts, or whatever JSON holds. Some may give Unreadable."""
        if self._convert is str and not (self._match or self._missing):
            return [value or None if type(value) is str else self._read(value) for value in values]
        ambiguous: dict[int, str] = {}
        if self._convert == self._number:
            try:
                whole = "".join(values)
            except TypeError:
                whole = "".join([value if isinstance(value, str) else "?" for value in values])
            is_bare = whole.isdecimal() and all(values) and max(map(len, values)) <= _SAFE_DIGITS
            is_plain = not (self._match or self._missing or self._scale)
            if is_bare and is_plain and set(map(type, values)) == {str}:
                return list(map(int if self._type == "integer" else float, values))
            if not self._has_locale and _THREE_DIGITS.search(whole):
                ambiguous = self._ambiguous(values)
        read: list[Any] = []
        for value in values:
            try:
                read.append(self._read(value))
            except (ValueError, OverflowError) as error:
                read.append(Unreadable(value, str(error)))
        for index, cause in ambiguous.items():
            read[index] = Unreadable(values[index], cause)
        return read

    def _read(self, value: Any) -> Value:
        if type(value) is not str:
            if isinstance(value, str):
                return self._read_annotated(value)
            if value is None:
                return None
            if type(value) in (int, float) and not self._match and isfinite(value):
                if self._type in ("number", "integer"):
                    return self._as_number_type(self._numbers.scaled(str(value)))
                if self._type is None and abs(value) <= _LARGEST_INTEGER:
                    return value  # type: ignore[no-any-return]
            if type(value) is bool and self._type is None:
                return int(value)
            if isinstance(value, dict | list) and self._convert is not str and not self._match:
                raise ValueError("is not a single value")
            value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        text = self._part(value) if self._match or value.endswith(_MARKS) else value.strip()
        if self._missing and self._missing & {text.casefold(), value.strip().casefold()}:
            return cast(Value, NAMED_NULL)
        return None if text in self._nulls else self._convert(text)

    def _read_annotated(self, value: str) -> Value:
        """Reads a text that knows more of itself than it shows, such as where its elements meet."""
        if isinstance(value, NumberCell) and self._type != "text" and not self._match:
            return self._read(str(value) if str(value) in self._missing else value.number)
        if isinstance(value, JoinedText) and value.plain and self._convert is not str:
            return self._read(value.plain)
        text = self._part(str(value))
        if self._convert == self._number and text.casefold() not in self._missing:
            if isinstance(value, JoinedText) and any(joint in text for joint in value.joints):
                raise ValueError("is not a number, but parts of several elements; select one")
            is_overruled = self._has_own_locale and _AMBIGUOUS.fullmatch(text)
            if isinstance(value, PlainNumber) and text == value and not is_overruled:
                return self._as_number_type(self._numbers.scaled(text))
        return self._read(str(value))

    def _part(self, text: str) -> str:
        if self._match:
            found = search(self._match, text)
            text = found[found.re.groups and 1] or "" if found else ""
        return text.strip() if self._convert is str else _FOOTNOTE.sub("", text.strip())

    def _number(self, text: str) -> Value:
        try:
            written = self._numbers.read(text)
        except ValueError as error:
            advice = "narrow its `match`" if self._match else "take the number with `match`"
            if not any(map(str.isdigit, text)):
                advice = "add it to `missing`" if self._missing else "list it under `missing`"
            elif isinstance(error, HasScale) and self._scale != "words":
                advice = f"apply the word with `scale: words`, or {advice}"
            elif isinstance(error, NotANumber) and (readings := _readings(text)):
                advice = readings if self._has_locale else f"give its `locale`, as {readings}"
            raise ValueError(f"{error}; {advice}") from None
        return self._as_number_type(written)

    def _as_number_type(self, written: str) -> Value:
        if self._type == "number":
            return float(written) + 0.0  # Which makes -0.0 plain zero.
        if len(written) <= _SAFE_DIGITS and written.isdecimal():
            return int(written)
        number = Decimal(written)
        if number != number.to_integral_value():
            raise ValueError("is not a whole number")
        if abs(number) > _LARGEST_INTEGER:
            raise ValueError("is too large for an integer; use `type: text`")
        return int(number)

    def _ambiguous(self, values: Sequence[Any]) -> dict[int, str]:
        """By index, the cause to refuse such as `1.234`, unless its column is plainly English."""
        shown = (v if isinstance(v, str) and not isinstance(v, _EXACT) else "" for v in values)
        texts = [self._part(getattr(text, "plain", None) or text) for text in shown]
        if any(map(_ONLY_ENGLISH.search, texts)):
            return {}
        return {
            index: f"could be read two ways; give its `locale`, as {readings}"
            for index, text in enumerate(texts)
            if _AMBIGUOUS.fullmatch(text) and not (self._type == "integer" and "," in text)
            if (readings := _readings(text))
        }


def _readings(text: str) -> str:
    """What the text means with a decimal point and with a decimal comma, for a message."""
    readings = []
    for locale in _ENGLISH, _DANISH:
        with suppress(ValueError):
            number = Decimal(NumberReader(locale).read(text)).normalize()
            readings.append(f"{number:f} in {locale}")
    return f"it is {' and '.join(readings)}" if readings else ""


def _boolean(text: str) -> int:
    with suppress(KeyError):
        return _BOOLEANS[text.casefold()]
    raise ValueError("is neither true nor false")


def quoted(value: object, run: Run) -> str:
    """A page's value in backticks for a message, shortened and without secrets."""
    text = run.variables.hide(str(value))
    return f"`{text[:80]}{'…' * (len(text) > 80)}`"


class TypeConverterOptions(TypeOptions, kw_only=True):
    """`item` names the value, and the rest are a column's type options."""

    item: Text
    type: ValueType


class TypeConverter(Converter):
    """Reads the value that `item` names as a column with a `type` is read."""

    options: TypeConverterOptions  # type: ignore[assignment]

    def check(self, job: Job, task: Task) -> None:
        super().check(job, task)
        ValueReader(self.options, job.locale)

    def start(self, run: Run) -> None:
        self._reader = ValueReader(self.options, run.job.locale, run.host.timezone)

    def apply(self, row: Row, context: Context) -> None:
        name = self.options.item
        value = None if row.values[name] in context.run.job.blanks else row.values[name]
        [row.values[name]] = [read] = self._reader.read([value])
        if isinstance(read, Unreadable):
            raise RunFailed(f"`{name}`: {quoted(value, context.run)} {read.cause}")
        if row.values[name] is NAMED_NULL:
            row.values[name] = None
            context.named_nulls[row.axes[0].name if row.axes else "", name] += 1
