"""Finds the options that read a column's values: its type, locale, and what to make of odd ones."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from parsers.tables import NumberCell
from pipelines.definitions.columns import TypeOptions, ValueType
from pipelines.plugins.types import Unreadable, ValueReader
from pipelines.proposing.examples import LOCALES, WHOLE, Example, fold, looks_numeric, reader
from pipelines.proposing.outline import MONEY
from pipelines.records import Page

Options = dict[str, Any]

_SAMPLE = 100  # So many of a column's values decide its locale.
_LANGUAGE = re.compile(r"""(?:<html[^>]*\blang=["']?|<language>)([A-Za-z]{2})\b(?:[-_](\w\w)\b)?""")
_DECIMAL_OR_MONEY = re.compile(MONEY.pattern + r"|[.,]\d\d?\b")
_CODE = re.compile(
    r"(?i)(?:\A|_)(?:id|sku|ean|gtin\d*|isbn|upc|zip|post(?:code|nr)|phone|code|version|name|title"
    r"|image|file)\Z"
)
_FOOTNOTED = re.compile(r"[^\[]*[^\[\s](?:\[(?:\d\d?|[a-z]|note \d+)\])+")
_IN_UTC = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)|(?:utc|gmt)(?![a-z])")
_AMOUNT = re.compile("(?i)pri[cs]|cost|amount|total|rate|bel[oø]")


def locale_of(page: Page) -> str | None:
    """The locale that a page says that it is in."""
    if said := _LANGUAGE.search(page.content[:20_000].decode("latin-1")):
        language = said[1].lower().replace("no", "nb")
        likely = get_global("likely_subtags").get(language, "").rpartition("_")[2]
        for name in f"{language}_{said[2] or likely}", f"{language}_{likely}":
            with suppress(ValueError, UnknownLocaleError):
                return str(Locale.parse(name))
    return None


def options_for(
    name: str, column: list[Any], example: Example | None, locale: str | None, doubts: list[str]
) -> Options:
    """A column's options but for its selector. `locale` is the page's own, if it tells."""
    values = list({str(v): v for v in column if v not in (None, "")}.values())
    shown = _shown(values, example)
    options: Options = {}
    if example and example.is_in_hundredths(_text(shown)):
        doubts.append(f"`{name}` is taken to be in hundredths, since the page has `{shown}`")
        return {"type": "number", "scale": 0.01}
    if example and example.fit(_text(shown)) < WHOLE:
        if pattern := _pattern(_text(shown), example, values[:_SAMPLE]):
            options["match"] = pattern
            values = list(filter(None, ValueReader(TypeOptions(match=pattern), None).read(values)))
        else:
            doubts.append(f"`{name}` holds more than its example: `{_text(shown)[:80]}`")
    texts = [v for v in values if isinstance(v, str) and type(v) is not NumberCell]
    if not (texts or (example and example.days)):
        is_fraction = any(type(getattr(v, "number", v)) is float for v in values)
        return options | ({"type": "number"} if is_fraction else {})
    for kind in _kinds(name, list(map(_text, values[:_SAMPLE])), example):
        if found := _typed(name, kind, values, example, locale):
            doubts += found[1]
            is_utc = kind == "datetime" and _IN_UTC.search(name)
            return options | found[0] | ({"timezone": "UTC"} if is_utc else {})
    marked = [_FOOTNOTED.fullmatch(text) for text in texts if "[" in text]
    if marked and all(marked) and not options:
        options["match"] = r"^[^\[]+"
    if example and example.numbers and not _is_code(name, texts):
        doubts.append(f"`{name}` is left as text, since too many of its values are no numbers")
    return options


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower()


def _is_code(name: str, texts: list[str]) -> bool:
    return bool(_CODE.search(name)) or any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)


def _kinds(name: str, texts: list[str], example: Example | None) -> list[ValueType]:
    """The types worth trying."""

    def share(pattern: str) -> float:
        return sum(bool(re.search(pattern, text)) for text in texts) / len(texts)

    is_dated = share(r"\d\D+\d.*\d\d|[^\W\d]{3}.*\d{4}") > 0.5
    if example:
        is_dated, is_numeric = (
            bool(example.days or (is_dated and not example.numbers)),
            bool(example.numbers),
        )
    else:
        units = {re.sub(r"[\d\W]", "", text) for text in texts if looks_numeric(text)}
        is_uniform = len(units) <= 1 + len(texts) // 4 or share(MONEY.pattern) > 0.5
        is_numeric = is_uniform and sum(map(looks_numeric, texts)) >= len(texts) / 2
    kinds: list[ValueType] = ["datetime" if share(r"\d:\d\d") > 0.5 else "date"] * is_dated
    return [*kinds, "number"] if is_numeric and not _is_code(name, texts) else kinds


class _Reading(NamedTuple):
    """What a locale and a scale make of a sample of a column. A higher `rank` is better."""

    rank: tuple[bool, int, bool]
    locale: str
    scale: str | None
    values: list[Any]


def _readings(
    kind: ValueType, sample: list[Any], meant: set[Any], shown: Any, own_locale: str | None
) -> Iterator[_Reading]:
    """Each locale's reading, the likeliest first. The example `shown` should read as `meant`."""
    usual: tuple[str, ...] = LOCALES
    if kind != "number":  # Only a date with slashes may well have its month first.
        usual = ("en_US", "en_GB", *LOCALES) if "/" in str(sample[0]) else ("en_GB", *LOCALES)
    for locale in dict.fromkeys([own_locale or usual[0], *usual]):
        for scale in (None, "words") if kind == "number" else (None,):
            read = [_known(value) for value in reader(kind, locale, scale).read(sample)]
            [own] = reader("date" if kind == "datetime" else kind, locale, scale).read([shown])
            # `1.299` alone is far more often in thousands than in thousandths.
            is_whole = not own_locale and all(type(v) is not float or v % 1 == 0 for v in read)
            rank = _known(own) in meant, -read.count(None), is_whole
            yield _Reading(rank, locale, scale, read)
            if None not in read:
                break


def _known(value: Any) -> Any:
    return None if type(value) is Unreadable else value


def _typed(
    name: str, kind: ValueType, values: list[Any], example: Example | None, own_locale: str | None
) -> tuple[Options, list[str]] | None:
    """The options that read most values, and any doubts. None if too many are left unread."""
    sample = values[:: len(values) // _SAMPLE + 1]
    meant: set[Any] = (example.numbers if kind == "number" else example.days) if example else set()
    tried = list(_readings(kind, sample, meant, _shown(values, example), own_locale))
    best, doubts = max(tried, key=lambda reading: reading.rank), []
    read = reader(kind, best.locale, best.scale).read(values)
    odd = [str(value.value) for value in read if type(value) is Unreadable]
    words = [text for text in odd if not re.search(r"\d", text)][:5]
    left = [text for text in odd if text not in words]
    if len(odd) == len(values) or len(left) > len(values) * (0.4 if example else 0.1):
        return None
    is_amount = _AMOUNT.search(name) or any(_DECIMAL_OR_MONEY.search(str(v)) for v in sample)
    if kind == "number" and not (is_amount or any(type(v) is float and v % 1 for v in read)):
        kind = "integer"
    options: Options = {"type": kind, "scale": best.scale, "missing": words}
    if (
        best.locale == own_locale
        or list(map(_known, reader(kind, None, best.scale).read(sample))) != best.values
    ):
        options["locale"] = best.locale
    is_told = best.locale == own_locale and ("date" not in kind or own_locale != "en_US")
    rivals = (r for r in tried if r.rank[:2] == best.rank[:2] and r.values != best.values)
    if not is_told and (rival := next(rivals, None)):  # A page in `en` may well be British.
        doubts.append(f"`{name}` is read as {best.locale}, but {rival.locale} gives other values")
    if left:
        options["unreadable"] = "warn"
        doubts.append(f"`{name}` has values that are stored as null, such as `{left[0][:80]}`")
    return options, doubts


def _shown(values: list[Any], example: Example | None) -> Any:
    """The value that the example was taken from."""
    if not (example and values):
        return None
    likely = (value for value in values if example.text in _text(value))
    fits = (value for value in chain(likely, values) if example.fit(_text(value)) > WHOLE)
    return next(fits, None) or max(values, key=lambda value: example.fit(_text(value)))


def _pattern(text: str, example: Example, values: list[Any]) -> str | None:
    """A `match` that takes the example out of its text, by words that most rows have there."""
    parts = re.finditer(
        r"-?\d(?:[\d.,]*\d)?" if example.numbers else re.escape(example.text), text, re.I
    )
    if not (part := next((p for p in parts if example.fit(p[0]) > WHOLE), None)):
        return None
    before, after = text[: part.start()], text[part.end() :]
    lead = re.search(r"(?:[^\W\d]+[^\w\s]*|[^\w\s]+) ?\Z", before)
    tail = re.match(r" ?(?:[^\w\s]+|[^\W\d]+)", after)
    start, end = (_escaped(found[0]) if found else "" for found in (lead, tail))
    if example.numbers:
        number = r"(-?\d(?:[\d.,]*\d)?)"
        patterns = [number + end.removesuffix("s")] * bool(end) + [start + number] * bool(start)
        patterns += [number, rf"{number}\D*$"]
    else:
        shape = re.sub(r"\d+", r"\\d+", re.sub(r"[^\W\d]+", "\0", _escaped(part[0])))
        patterns = [f"({shape.replace(chr(0), '[^ ]+')})"] * bool(example.days)
        patterns += [r"^[^\[]+"] * after.startswith("[")  # A footnote's mark.
        patterns += [f"{start if before else '^'}(.+?){end if after else '$'}"] * bool(start or end)
    for pattern in patterns:
        [own, *others] = ValueReader(TypeOptions(match=pattern), None).read([text, *values])
        if fold(str(own)) == fold(part[0]) and sum(map(bool, others)) * 5 >= len(values) * 4:
            return pattern
    return None


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
