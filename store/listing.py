"""Leafing through a table a page at a time, with a search for words in its columns."""

import re
from typing import Any, NamedTuple

from store.sqlite.connection import Database
from store.tables import Row, Table, quote, quote_all

PAGE = 50
MOST_WORDS = 8


class Listing(NamedTuple):
    """One page of rows."""

    rows: list[Row]
    page: int = 1
    has_more: bool = False

    @classmethod
    def of(cls, rows: list[Row], page: int) -> "Listing":
        return cls(rows[:PAGE], page, len(rows) > PAGE)


def table_rows(store: Database, table: Table, text: str, page: int) -> Listing:
    """A page of the rows that have every word of the text, in key order."""
    if not store.exists(table.name):
        return Listing([])
    values: list[Any] = []
    terms = [
        any_contains([quote(name) for name in list(table.columns)[:100]], word, values)
        for word in text.split()[:MOST_WORDS]
    ]
    query = f"""SELECT * FROM {quote(table.name)} WHERE {" AND ".join(terms) or 1}
        ORDER BY {quote_all(table.key)} {page_limit(page)}"""
    return Listing.of(list(store.rows(query, values)), page)


def pipeline_runs(store: Database, pipeline: str, limit: int) -> list[Row]:
    """A pipeline's latest runs, the newest first."""
    query = "SELECT * FROM pipeline_runs WHERE pipeline = ? ORDER BY started_at DESC LIMIT ?"
    return list(store.rows(query, [pipeline, limit])) if store.exists("pipeline_runs") else []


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
