"""The bytes of dropped documents, by their hash."""

from store.sqlite.connection import Database
from store.state.page_cache import PageCache


def put(store: Database, document: str, content: bytes) -> None:
    store.execute("INSERT OR IGNORE INTO document_contents VALUES (?, ?)", [document, content])


def get(store: Database, document: str) -> bytes | None:
    content: bytes | None = store.value(
        "SELECT content FROM document_contents WHERE id = ?", [document]
    )
    return content


def with_name(store: Database, document: str) -> tuple[str, bytes] | None:
    query = (
        "SELECT file_name, content FROM documents JOIN document_contents USING (id) WHERE id = ?"
    )
    found: tuple[str, bytes] | None = store.execute(query, [document]).fetchone()
    return found


def has(store: Database, document: str) -> bool:
    return bool(store.value("SELECT 1 FROM document_contents WHERE id = ?", [document]))


def erase(store: Database, document: str) -> None:
    """A pipeline that fetched the document has a copy in the page cache."""
    if content := get(store, document):
        PageCache(store).erase(content)
    store.execute("DELETE FROM document_contents WHERE id = ?", [document])


def scrub(store: Database) -> bool:
    """Empty the WAL, which still has erased bytes. False if a reader is in the way."""
    return store.checkpoint(wait=True) is None
