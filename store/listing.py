"""Leafing through a table a page at a time, with a search for words in its columns."""

import re
from typing import Any, NamedTuple

from store.sqlite.connection import Database
from store.tables import Row, Table, quote, quote_all

PAGE = 50
MOST_WORDS = 8
_RUNS = 10


class Listing(NamedTuple):
    """One page of rows."""

    rows: list[Any]
    page: int = 1
    has_more: bool = False
    total: int | None = None
    """The rows on all pages, if they have been counted."""
    size: int = PAGE

    @classmethod
    def of(cls, rows: list[Row], page: int) -> "Listing":
        return cls(rows[:PAGE], page, len(rows) > PAGE)

    @classmethod
    def out_of(cls, rows: list[Any], page: int, total: int, size: int = PAGE) -> "Listing":
        return cls(rows, page, page * size < total, total, size)


def table_rows(store: Database, table: Table, text: str, page: int) -> Listing:
    """A page of the rows that have every word of the text, in key order."""
    if not store.exists(table.name):
        return Listing([])
    values: list[Any] = []
    terms = [
        any_contains([quote(name) for name in list(table.columns)[:100]], word, values)
        for word in text.split()[:MOST_WORDS]
    ]
    found = f"FROM {quote(table.name)} WHERE {' AND '.join(terms) or 1}"
    rows = store.rows(
        f"SELECT * {found} ORDER BY {quote_all(table.key)} {page_limit(page)}", values
    )
    return Listing.out_of(list(rows)[:PAGE], page, store.value(f"SELECT count(*) {found}", values))


def pipeline_runs(store: Database, pipeline: str, page: int) -> Listing:
    """A page of a pipeline's runs, the newest first."""
    if not store.exists("pipeline_runs"):
        return Listing([])
    found = "FROM pipeline_runs WHERE pipeline = ?"
    query = f"SELECT * {found} ORDER BY started_at DESC LIMIT {_RUNS} OFFSET {(page - 1) * _RUNS}"
    total = store.value(f"SELECT count(*) {found}", [pipeline])
    return Listing.out_of(list(store.rows(query, [pipeline])), page, total, _RUNS)


def bills_by_address(store: Database) -> dict[str, int]:
    """The number of bills that are linked to each address, by its id."""
    query = "SELECT address_id, count(*) FROM bills WHERE address_id IS NOT NULL GROUP BY 1"
    return dict(store.execute(query)) if store.exists("bills") else {}


def any_contains(columns: list[str], word: str, values: list[Any]) -> str:
    """SQL for whether one of the columns has a word. It adds its parameters to `values`."""
    return f"({' OR '.join(contains(column, word, values) for column in columns)})"


def contains(column: str, word: str, values: list[Any]) -> str:
    """SQL for whether a column has a word in any letter case. LIKE alone knows only A to Z."""
    word = word[:100]
    values.append("%{}%".format(re.sub(r"[^ -~]", "_", re.sub(r"[%_\\]", r"\\\g<0>", word))))
    if word.isascii() and word.isprintable():
        return rf"{column} LIKE ? ESCAPE '\'"
    either_case = (
        f"[{c.lower()}{c.upper()}]" if c.isalpha() else f"[{c}]" if c in "*?[" else c for c in word
    )
    values.append(f"*{''.join(either_case)}*")
    return rf"{column} LIKE ? ESCAPE '\' AND {column} GLOB ?"


def page_limit(page: int) -> str:
    """The LIMIT clause for a page. One row too many shows that there is another page."""
    return f"LIMIT {PAGE + 1} OFFSET {(page - 1) * PAGE}"
