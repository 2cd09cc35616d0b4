"""Writes a job for a page, as YAML, and says what is in doubt about it."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import yaml

from parsers.tables import NumberCell
from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web
from pipelines.proposing.choice import choice_by, main_choice, main_fields, values_of
from pipelines.proposing.column_types import Options, locale_of, options_for
from pipelines.proposing.examples import Example
from pipelines.proposing.listing import Field, Listing
from pipelines.proposing.paging import find_next
from pipelines.records import Page

_IDENTIFIER = re.compile(r"(?i)(?:\w*_)?(?:id|guid|uuid|sku|key|code|isbn|ean|slug|nr|no)")
_TIME = re.compile(r"(?i)(?:\w*_)?(?:date|year|aar|år|utc|timestamp)")
_ADDRESS = re.compile(r"(?i)link|url|href|loc")
_TOTAL = re.compile(r"(?i)(?:total|sum|i alt):?")
_FRAGILE = re.compile(r":nth-|(?:> .*){3}")


class Draft(NamedTuple):
    """A job's YAML, and what the user should check in it."""

    text: str
    doubts: list[str]


def draft_job(page: Page, url: str, shown: Mapping[str, str], extra: Mapping[str, Any]) -> Draft:
    """A job for the page at `url`. `shown` has the values of one row, and `extra` more keys.

    Raises RunFailed if the page has no such row, or no rows at all.
    """
    locale = locale_of(page)
    examples = {name: Example(name, text, locale) for name, text in shown.items()}
    choice = choice_by(page, list(examples.values())) if examples else main_choice(page)
    if choice is None:
        what = "none of the examples is" if examples else "no list, table or product is"
        advice = "; if scripts build it, add --browser" * (page.is_html and "browser" not in extra)
        raise RunFailed(f"{what} on the page{advice}")
    listing, count, doubts = choice.listing, len(choice.values[0]), choice.doubts
    found = dict(zip(choice.fields, choice.values, strict=True))
    columns = {f.name: _column(f, found[f], examples.get(f.name), locale, doubts) for f in found}
    has_total = count > 2 and any(_TOTAL.fullmatch(c.text) for c in listing.cells(len(listing) - 1))
    if where := has_total and _without_total(found, columns):
        found = {field: values[:-1] for field, values in found.items()}
    # In JSON-stat, a dimension that has one category today may have more tomorrow.
    codes = [name for name in columns if name.endswith("_code") and listing.format == "jsonstat"]
    key = (not examples and codes) or _key(found, columns)
    if count > 1 and examples and not key:
        key = _key_with_more_columns(page, listing, found, columns)
    following, on_paging = find_next(page, url, count) if count > 1 else (None, None)

    absent = (name for name in shown if name not in columns)
    doubts += [f"`{name}` is left out: no row has `{shown[name]}`" for name in absent]
    doubts += filter(None, [listing.doubt, on_paging])
    if _FRAGILE.search(listing.each or ""):
        doubts.append("the rows are found by their position, which may not last")
    if has_total and not where:
        doubts.append("the last row is a total; `where` can leave it out")
    if count > 1 and not key:
        doubts.append("no column tells the rows apart, so the job has no `key`")

    is_default = listing.each in ("$", "$[*]") and not page.is_html
    job = {"url": url, **extra, "format": listing.format, "each": not is_default and listing.each}
    job |= {
        "locale": _common_locale(columns),
        "columns": columns,
        "where": where,
        "next": following,
    }
    lines = [f"# Unsure: {' '.join(doubt.split())}." for doubt in doubts]
    for name, value in (job | {"key": key[0] if len(key) == 1 else key}).items():
        if name == "columns":
            lines += ["columns:", *(f"  {yaml_line(n, _shortest(o))}" for n, o in columns.items())]
        elif value:
            # A saved page's next one is seldom saved beside it.
            lines.append("# " * (name == "next" and not is_web(url)) + yaml_line(name, value))
    return Draft("\n".join(lines) + "\n", doubts)


def _column(
    field: Field, values: list[Any], example: Example | None, locale: str | None, doubts: list[str]
) -> Options:
    """A column's options. What is unsure about it is added to `doubts`."""
    select = [field.select, field.fallback] if field.fallback else field.select
    options: Options = {"select": select, "attribute": field.attribute}
    if not field.picks[0].gives_url:
        options |= options_for(field.name, values, example, locale, doubts)
    if example and (filled := sum(map(_is_filled, values))) * 2 < len(values):
        doubts.append(f"`{field.name}` has a value in only {filled:,} of {len(values):,} rows")
    if example and _FRAGILE.search(field.select) and not field.select.startswith("td"):
        doubts.append(f"`{field.name}` is found by its position, which may not last")
    if field.select.startswith("concat(") and (not example or "." in values):
        doubts.append(f"`{field.name}` takes raised digits as decimals, and needs them in each row")
    return {name: value for name, value in options.items() if value}


def _without_total(found: Mapping[Field, list[Any]], columns: Mapping[str, Options]) -> str | None:
    """A `where` by a column of text in which only the last row says `Total`, or is empty."""
    for field, (*others, last) in found.items():
        if "type" not in columns[field.name] and last not in others:
            if _TOTAL.fullmatch(str(last)):
                return f"`{field.name}` IS NOT '{last}'"
            if not last and all(others):
                return f"`{field.name}` IS NOT NULL"
    return None


def _common_locale(columns: Mapping[str, Options]) -> str | None:
    """Moves the commonest locale from the columns to the job. Any other stays with its column."""
    typed = [options for options in columns.values() if "type" in options]
    counts = Counter(options["locale"] for options in typed if "locale" in options)
    common = max(counts, key=counts.__getitem__, default=None)
    for options in typed if common else ():
        if (
            options.setdefault("locale", "en_US" if options["type"] == "number" else common)
            == common
        ):
            del options["locale"]
    return common


def _key(found: Mapping[Field, list[Any]], columns: Mapping[str, Options]) -> list[str]:
    """The fewest columns that tell the rows apart. An amount is what changes, and never serves."""
    rows = [row for row in zip(*found.values(), strict=True) if any(map(_is_filled, row))]
    values = dict(zip((field.name for field in found), zip(*rows, strict=True), strict=False))

    def may_serve(name: str) -> bool:
        is_number = columns.get(name, {}).get("type") in ("number", "integer")
        is_number = is_number or isinstance(values[name][0], int | float | NumberCell)
        is_named = bool(_IDENTIFIER.fullmatch(name) or _TIME.fullmatch(name))
        return is_named or not (is_number or name in ("image", "status"))

    def rank(name: str) -> int:
        if not _ADDRESS.fullmatch(name):
            return 0 if _IDENTIFIER.fullmatch(name) else 2
        # A query that does not tell the links apart may well be another on the next visit.
        links = set(map(str, values[name]))
        paths = {link.partition("?")[0] for link in links}
        return 3 if len(paths) == len(links) and paths.isdisjoint(links) else 1

    ranked = sorted(values, key=rank)
    names, distinct = list(filter(may_serve, ranked))[:10], len(set(map(repr, rows)))
    for size in range(1, len(names) + 1 if len(names) < 7 else 4):
        for key in combinations(names, size):
            keys = list(zip(*(values[name] for name in key), strict=True))
            is_filled = all(any(map(_is_filled, parts)) for parts in keys)
            # Rows that are alike in their link and several values are one that is shown twice.
            is_link = len(found) > 2 and any(map(_ADDRESS.fullmatch, key))
            if is_filled and len(set(map(repr, keys))) == (distinct if is_link else len(rows)):
                return list(key)
    return []


def _key_with_more_columns(
    page: Page, listing: Listing, found: Mapping[Field, list[Any]], columns: dict[str, Options]
) -> list[str]:
    """A key with the help of an id or a link that no example shows, which is added to `columns`."""
    fields = (field for field in main_fields(listing) if field.name not in columns)
    more = [f for f in fields if any(p.fullmatch(f.name) for p in (_IDENTIFIER, _TIME, _ADDRESS))]
    values = values_of(page, listing, [*found, *more])
    key = _key(dict(zip([*found, *more], values, strict=False)), columns)
    for field in (field for field in more if field.name in key):
        columns[field.name] = _column(field, [], None, None, [])
    return key


def _is_filled(value: Any) -> bool:
    return value not in (None, "")


def _shortest(options: Options) -> Any:
    return options["select"] if list(options) == ["select"] else options


def yaml_line(name: str, value: Any) -> str:
    """One key on one line, in the manual's style."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{k}: {written(v)}" for k, v in value.items()) + " }"
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        value = str(value) if isinstance(value, str) else value
        style = '"' if "'" in str(value) or "\n" in str(value) else None
        dumped = yaml.safe_dump(
            [value], default_flow_style=True, default_style=style, allow_unicode=True, width=1e9
        )
        return dumped.strip()[1:-1]

    is_plain = name in ("url", "each") and re.fullmatch(
        r"[\w$./](?:(?!: | #)[ -~])*(?<![: ])", value
    )
    return f"{written(name)}: {value if is_plain else written(value)}"
