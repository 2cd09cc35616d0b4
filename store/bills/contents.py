"""The bytes of dropped documents, by their hash, and the text that OCR has read in them."""

from collections.abc import Mapping

from store.sqlite.connection import Database
from store.state.page_cache import PageCache
from store.tables import as_json


def put(store: Database, document: str, content: bytes) -> None:
    store.execute("INSERT OR IGNORE INTO document_contents VALUES (?, ?)", [document, content])


def get(store: Database, document: str) -> bytes | None:
    content: bytes | None = store.value(
        "SELECT content FROM document_contents WHERE id = ?", [document]
    )
    return content


def for_parsing(store: Database, document: str) -> tuple[str, bytes, str | None] | None:
    """Its name, its bytes, and the JSON of what OCR has read in it."""
    found: tuple[str, bytes, str | None] | None = store.execute(
        "SELECT file_name, content, pages FROM documents JOIN document_contents USING (id)"
        " LEFT JOIN spejl_document_texts USING (id) WHERE id = ?",
        [document],
    ).fetchone()
    return found


def put_text(store: Database, document: str, pages: Mapping[int, str]) -> None:
    store.execute(
        "INSERT OR REPLACE INTO spejl_document_texts VALUES (?, ?)", [document, as_json(pages)]
    )


def has(store: Database, document: str) -> bool:
    return bool(store.value("SELECT 1 FROM document_contents WHERE id = ?", [document]))


def erase(store: Database, document: str) -> None:
    """A pipeline that fetched the document has a copy in the page cache."""
    if content := get(store, document):
        PageCache(store).erase(content)
    for table in "document_contents", "spejl_document_texts":
        store.execute(f"DELETE FROM {table} WHERE id = ?", [document])


def scrub(store: Database) -> bool:
    """Empty the WAL, which still has erased bytes. False if a reader is in the way."""
    return store.checkpoint(wait=True) is None
