"""The bytes of dropped documents, by their hash, and the text that OCR has read in them."""

from collections.abc import Mapping, Sequence

from store.bills import words
from store.sqlite.connection import Database
from store.state.page_cache import PageCache
from store.tables import as_json


def put(store: Database, document: str, content: bytes) -> None:
    """Store a document's bytes, unless they are there."""
    store.execute("INSERT OR IGNORE INTO document_contents VALUES (?, ?)", [document, content])


def get(store: Database, document: str) -> bytes | None:
    """A document's bytes, or None if they were erased."""
    content: bytes | None = store.value(
        "SELECT content FROM document_contents WHERE id = ?", [document]
    )
    return content


def for_parsing(store: Database, document: str) -> tuple[str, bytes, str | None] | None:
    """A document's name, its bytes, and the JSON of what OCR has read in it."""
    found: tuple[str, bytes, str | None] | None = store.execute(
        "SELECT file_name, content, pages FROM documents JOIN document_contents USING (id)"
        " LEFT JOIN spejl_document_texts USING (id) WHERE id = ?",
        [document],
    ).fetchone()
    return found


def put_scan(
    store: Database,
    document: str,
    pages: Mapping[int, str],
    boxes: Mapping[int, Sequence[Sequence[int]]],
) -> None:
    """Keep the text that OCR has read on each page, and the boxes of its words."""
    store.execute(
        "INSERT OR REPLACE INTO spejl_document_texts VALUES (?, ?, ?)",
        [document, as_json(pages), as_json(boxes)],
    )


def scan(store: Database, document: str) -> str | None:
    """What `put_scan` was given, as a JSON object of `pages` and `boxes`."""
    found: str | None = store.value(
        "SELECT json_object('pages', json(pages), 'boxes', json(ifnull(boxes, '{}')))"
        " FROM spejl_document_texts WHERE id = ?",
        [document],
    )
    return found


def has(store: Database, document: str) -> bool:
    return bool(store.value("SELECT 1 FROM document_contents WHERE id = ?", [document]))


def erase(store: Database, document: str) -> None:
    """Delete a document's bytes, text and words, and any copy in the page cache."""
    if content := get(store, document):
        PageCache(store).erase(content)
    for table in "document_contents", "spejl_document_texts":
        store.execute(f"DELETE FROM {table} WHERE id = ?", [document])
    words.erase(store, document)


def scrub(store: Database) -> bool:
    """Clear what is erased out of the index and the WAL. False if a reader is in the way."""
    with store.write():
        words.scrub(store)
    return store.checkpoint(wait=True) is None
