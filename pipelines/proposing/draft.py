"""Writes a job for a page, as YAML, and says what is in doubt about it."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import yaml

from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web
from pipelines.proposing.choice import Choice, choice_by, main_choice
from pipelines.proposing.column_types import Options, locale_of, options_for
from pipelines.proposing.examples import Example
from pipelines.proposing.paging import find_next
from pipelines.records import Page

_IDENTIFIER = re.compile(r"(?i)(?:\w*_)?(?:id|guid|uuid|sku|key|code|isbn|ean|slug)")
_ADDRESS = re.compile(r"(?i)link|url|href|loc")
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
        raise RunFailed(f"{what} on the page; if scripts build it, add --browser")
    doubts, columns = [*choice.doubts, *filter(None, [choice.listing.doubt])], dict[str, Options]()
    for field, values in zip(choice.fields, choice.values, strict=True):
        example = examples.get(field.name)
        options = {"select": field.select, "attribute": field.attribute}
        if not field.pick.gives_url:
            options |= options_for(field.name, values, example, locale, doubts)
        columns[field.name] = {name: value for name, value in options.items() if value}
        if example and (filled := sum(v not in (None, "") for v in values)) * 2 < len(values):
            doubts.append(f"`{field.name}` has a value in only {filled:,} of {len(values):,} rows")
        if _FRAGILE.search(field.select) and not field.select.startswith("td"):
            doubts += [f"`{field.name}` is found by its position, which may not last"] * bool(
                example
            )
    doubts += [
        f"`{name}` is left out: no row has `{shown[name]}`" for name in shown if name not in columns
    ]

    count = len(choice.values[0])
    each = (
        None if choice.listing.each in ("$", "$[*]") and not page.is_html else choice.listing.each
    )
    job = {"url": url, **extra, "format": choice.listing.format, "each": each}
    job |= {"locale": _common_locale(columns), "columns": columns}
    following, doubt = find_next(page, url, count) if count > 1 else (None, None)
    job |= {"next": following, "key": _key(choice, columns)}
    doubts += filter(None, [doubt])
    if not job["key"] and count > 1:
        doubts.append("no column tells the rows apart, so the job has no `key`")
    lines = [f"# Unsure: {' '.join(doubt.split())}." for doubt in doubts]
    for name, value in job.items():
        if name == "columns":
            lines += ["columns:", *(f"  {_line(n, _shortest(o))}" for n, o in columns.items())]
        elif value:
            # A saved page's next one is seldom saved beside it.
            lines.append("# " * (name == "next" and not is_web(url)) + _line(name, value))
    return Draft("\n".join(lines) + "\n", doubts)


def _common_locale(columns: Mapping[str, Options]) -> str | None:
    """Moves the commonest locale from the columns to the job, unless that would change one."""
    typed = [options for options in columns.values() if "type" in options]
    counts = Counter(options["locale"] for options in typed if "locale" in options)
    if not counts:
        return None
    [(common, _)] = counts.most_common(1)
    for options in typed:
        if (
            options.setdefault("locale", common if options["type"] == "integer" else "en_US")
            == common
        ):
            del options["locale"]
    return str(common)


def _key(choice: Choice, columns: Mapping[str, Options]) -> str | list[str] | None:
    """The fewest columns that tell the rows apart. An amount is what changes, and never serves."""
    rows = list({repr(row): row for row in zip(*choice.values, strict=True) if any(row)}.values())
    values = dict(zip(columns, zip(*rows, strict=True), strict=False))

    def rank(name: str) -> int | None:
        kind = columns[name].get("type")
        is_number = kind in ("number", "integer") or not isinstance(values[name][0], str | None)
        if _IDENTIFIER.fullmatch(name):
            return 0
        if is_number:
            return (
                3 if re.search(r"(?i)year|(?:\A|_)(?:aar|år|nr|no|number|time)\Z", name) else None
            )
        return None if name in ("image", "status") else 1 if _ADDRESS.fullmatch(name) else 2

    ranked = sorted((r, n, name) for n, name in enumerate(values) if (r := rank(name)) is not None)
    names = [name for _, _, name in ranked][:10]
    if choice.listing.format == "jsonstat":
        names = [name for name in names if name.endswith("_code")] or names
    for size in range(1, len(names) + 1 if len(names) < 7 else 4):
        for key in combinations(names, size):
            found = list(zip(*(values[name] for name in key), strict=True))
            if len(set(map(repr, found))) == len(rows) and all(map(any, found)):
                return key[0] if size == 1 else list(key)
    return None


def _shortest(options: Options) -> Any:
    return options["select"] if list(options) == ["select"] else options


def _line(name: str, value: Any) -> str:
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
