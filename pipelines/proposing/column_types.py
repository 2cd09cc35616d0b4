"""Finds the options that read a column's values: its type, locale, and what to make of odd ones."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from parsers.tables import NumberCell
from pipelines.definitions.columns import TypeOptions, ValueType
from pipelines.plugins.types import Unreadable, ValueReader
from pipelines.proposing.examples import LOCALES, WHOLE, Example, fold, looks_numeric, reader
from pipelines.proposing.outline import MONEY
from pipelines.records import Page

Options = dict[str, Any]

_JUDGED = 2000  # So many of a column's distinct values decide.
_CODE = re.compile(
    r"(?i)(?:\A|_)(?:id|sku|ean|gtin\d*|isbn|upc|zip|post(?:code|nr)|phone|code|version)\Z"
)
_AMOUNT = re.compile("(?i)pri[cs]|cost|amount|total|rate|bel[oø]")


def locale_of(page: Page) -> str | None:
    """The locale that a page says that it is in."""
    said = re.search(
        rb"""(?:<html[^>]*\blang=["']?|<language>)([A-Za-z]{2})(?:[-_]([A-Za-z]{2})\b)?""",
        page.content[:20_000],
    )
    if said:
        language = said[1].decode().lower().replace("no", "nb")
        likely = get_global("likely_subtags").get(language, "").rpartition("_")[2]
        for territory in (said[2] or b"").decode().upper(), likely:
            with suppress(ValueError, UnknownLocaleError):
                return (
                    f"{language}_{territory}" if Locale.parse(f"{language}_{territory}") else None
                )
    return None


def options_for(
    name: str, column: list[Any], example: Example | None, locale: str | None, doubts: list[str]
) -> Options:
    """A column's options but for its selector. `locale` is the page's own, if it tells."""
    values = list({str(v): v for v in column if v not in (None, "")}.values())[:_JUDGED]
    shown = max(values, key=lambda v: example.fit(_text(v))) if example and values else None
    options: Options = {}
    if example and example.fit(_text(shown)) < WHOLE:
        if pattern := _pattern(_text(shown), example, values):
            options["match"] = pattern
            part = ValueReader(TypeOptions(match=pattern), None).read
            values, [shown] = list(filter(None, part(values))), part([shown])
        else:
            doubts.append(f"`{name}` holds more than its example: `{_text(shown)[:80]}`")
    texts = [v for v in values if isinstance(v, str) and type(v) is not NumberCell]
    if not texts:
        is_fraction = any(type(getattr(v, "number", v)) is float for v in values)
        return options | ({"type": "number"} if is_fraction else {})
    for kind in _kinds(name, list(map(_text, values)), example):
        if found := _typed(name, kind, values, (example, shown), locale, doubts):
            return options | found
    if example and example.numbers and not _is_code(name, texts):
        doubts.append(f"`{name}` is left as text, since too many of its values are no numbers")
    return options


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower()


def _is_code(name: str, texts: list[str]) -> bool:
    return bool(_CODE.search(name)) or any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)


def _kinds(name: str, texts: list[str], example: Example | None) -> list[ValueType]:
    """The types worth trying."""
    dated = [text for text in texts if re.search(r"\d\D+\d.*\d\d|[^\W\d]{3}.*\d{4}", text)]
    if (example and example.days) or (
        len(dated) * 2 > len(texts) and not (example and example.numbers)
    ):
        has_time = sum(bool(re.search(r"\d:\d\d", text)) for text in texts) * 2 > len(texts)
        kinds: list[ValueType] = ["datetime" if has_time else "date"]
    else:
        kinds = []
    units = Counter(re.sub(r"[\d\W]", "", text) for text in texts)
    is_uniform = len(units) <= 1 + len(texts) // 4 or all(map(MONEY.search, texts))
    is_numeric = (
        example.numbers
        if example
        else is_uniform and sum(map(looks_numeric, texts)) * 5 >= len(texts) * 3
    )
    return [*kinds, "number"] if is_numeric and not _is_code(name, texts) else kinds


def _typed(
    name: str,
    kind: ValueType,
    values: list[Any],
    sample: tuple[Example | None, Any],
    own_locale: str | None,
    doubts: list[str],
) -> Options | None:
    """The options with the locale that reads most values, unless too many are left unread."""
    (example, shown), tried = sample, []
    meant: set[Any] = (example.numbers if kind == "number" else example.days) if example else set()
    is_sure = own_locale and (kind == "number" or own_locale != "en_US")  # `en` may be British.
    usual: tuple[str, ...] = LOCALES
    if kind != "number":  # Only a date with slashes may well have its month first.
        usual = ("en_US", "en_GB", *LOCALES) if "/" in str(values[0]) else ("en_GB", *LOCALES)
    for locale in dict.fromkeys([own_locale or usual[0], *usual]):
        for scale in (None, "words") if kind == "number" else (None,):
            read = reader(kind, locale, scale).read(values)
            [own] = reader("date" if kind == "datetime" else kind, locale, scale).read([shown])
            odd = [v.value for v in read if type(v) is Unreadable]
            # `1.299` alone is far more often in thousands than in thousandths.
            is_whole = not own_locale and all(type(v) is not float or v % 1 == 0 for v in read)
            rank = bool(meant) and type(own) is not Unreadable and own in meant, -len(odd), is_whole
            tried.append((rank, locale, scale, read, odd))
            if not odd:
                break
        if is_sure and tried[0][0][:2] == (bool(meant), 0):
            break
    rank, locale, scale, read, odd = max(tried, key=lambda entry: entry[0])
    words = [text for text in odd if isinstance(text, str) and not re.search(r"\d", text)]
    if len(odd) == len(values) or len(odd) - len(words[:5]) > len(values) * (
        0.4 if example else 0.1
    ):
        return None
    numbers = [value for value in read if type(value) is float]
    is_amount = _AMOUNT.search(name) or any(MONEY.search(str(value)) for value in values)
    has_point = any(re.search(r"[.,]\d\d?\b", str(value)) for value in values)
    if kind == "number" and not (is_amount or has_point or any(n % 1 for n in numbers)):
        kind = "integer"
    options: Options = {"type": kind, "scale": scale, "missing": words[:5]}
    if locale == own_locale or reader(kind, None, scale).read(values) != read:
        options["locale"] = locale
    other = next((e for e in tried if e[0][:2] == rank[:2] and _known(e[3]) != _known(read)), None)
    if other and not (is_sure and locale == own_locale):
        doubts.append(f"`{name}` is read as {locale}, but {other[1]} would give other values")
    if left := [text for text in odd if text not in words[:5]]:
        options["unreadable"] = "warn"
        doubts.append(f"`{name}` has values that are stored as null, such as `{str(left[0])[:80]}`")
    return options


def _known(read: list[Any]) -> list[Any]:
    return [None if type(value) is Unreadable else value for value in read]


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
        patterns += [f"{start if before else '^'}(.+?){end if after else '$'}"] * bool(start or end)
    for pattern in patterns:
        [own, *others] = ValueReader(TypeOptions(match=pattern), None).read([text, *values])
        if fold(str(own)) == fold(part[0]) and sum(map(bool, others)) * 5 >= len(values) * 4:
            return pattern
    return None


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
