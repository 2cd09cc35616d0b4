"""The index by which a bill or a document is found from the words on its pages.

It is outside the log, like the bytes that it is made from, so that `forget` can erase it.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from store.listing import contains
from store.sqlite.connection import Database

_WORDS, _INDEX = "spejl_document_words", "spejl_document_words_index"
_SCHEMA = (
    f"""CREATE TABLE {_WORDS} (
        number INTEGER PRIMARY KEY, document_id TEXT, page INTEGER, words TEXT,
        UNIQUE (document_id, page)
    )""",
    f"""CREATE VIRTUAL TABLE {_INDEX} USING fts5(
        words, content = {_WORDS}, content_rowid = number, detail = none, columnsize = 0
    )""",
)


def make_tables(store: Database) -> None:
    if not store.exists(_WORDS):
        with store.write():
            for statement in _SCHEMA:
                store.execute(statement)


def put(store: Database, document: str, pages: Sequence[str], starts: Collection[int]) -> None:
    """Index a document's pages. Each bill gets those from the page that it `starts` on."""
    firsts = sorted({1, *starts})
    wanted = [
        (first, " ".join(pages[first - 1 : following - 1]))
        for first, following in zip(firsts, [*firsts[1:], len(pages) + 1], strict=True)
    ]
    query = f"SELECT page, words FROM {_WORDS} WHERE document_id = ? ORDER BY page"
    if (stored := store.execute(query, [document]).fetchall()) == wanted:
        return
    if stored:
        erase(store, document)
    for page, words in wanted:
        row = store.execute(f"INSERT INTO {_WORDS} VALUES (NULL, ?, ?, ?)", [document, page, words])
        store.execute(f"INSERT INTO {_INDEX} (rowid, words) VALUES (?, ?)", [row.lastrowid, words])


def erase(store: Database, document: str) -> None:
    """Take a document's words out. Traces of them stay until `scrub`."""
    ours = f"FROM {_WORDS} WHERE document_id = ?"
    for row in store.execute(f"SELECT number, words {ours}", [document]).fetchall():
        store.execute(f"INSERT INTO {_INDEX} ({_INDEX}, rowid, words) VALUES ('delete', ?, ?)", row)
    store.execute(f"DELETE {ours}", [document])


def scrub(store: Database) -> None:
    """Write the index anew, since deleting from it only adds a note of each word."""
    store.execute(f"INSERT INTO {_INDEX} ({_INDEX}) VALUES ('optimize')")


def places_of(store: Database, word: str, values: list[Any]) -> str:
    """SQL for the `document_id` and `page` where a word is, whole or as the start of one.

    It adds its parameters to `values`.
    """
    *parts, last = [f'"{part}"' for part in re.findall(r"[^\W_]+", word[:100])] or [""]
    if not (last and store.exists(_WORDS)):
        return "SELECT NULL AS document_id, NULL AS page WHERE 0"
    values.append(" ".join([*parts, last if last[-2].isdigit() else f"{last}*"]))
    found = f"SELECT rowid FROM {_INDEX} WHERE {_INDEX} MATCH ?"
    # The index has the parts of a word such as 12-34, but not whether they stand together.
    is_whole = contains("words", re.sub(r"^\W+|\W+$", "", word), values) if parts else "1"
    return f"SELECT document_id, page FROM {_WORDS} WHERE number IN ({found}) AND {is_whole}"
