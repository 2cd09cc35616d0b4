"""Pages that pipelines have fetched, and a summary of each job's last run.

This is disposable state, outside the log.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

import msgspec

from store.sqlite.connection import Database
from store.state import stored_pages
from store.tables import as_json
from store.times import stamp

KEPT_FOR = timedelta(days=100)
_SUMMARY = "summary:"


class PageCache:
    """Stores fetched pages by key, and each job's summary."""

    def __init__(self, store: Database) -> None:
        self._store = store

    def get(self, key: str) -> tuple[bytes, Mapping[str, str]] | None:
        query = "SELECT content, metadata FROM spejl_pages WHERE key = ?"
        page = self._store.execute(query, [key]).fetchone()
        return (page[0], msgspec.json.decode(page[1])) if page else None

    def put(self, key: str, content: bytes, metadata: Mapping[str, str]) -> None:
        page = [key, stamp(), as_json(dict(metadata)), content]
        with self._store.write():
            self._store.execute("INSERT OR REPLACE INTO spejl_pages VALUES (?, ?, ?, ?)", page)

    def summary(self, job: str) -> bytes | None:
        found = self.get(_SUMMARY + job)
        return found[0] if found else None

    def put_summary(self, job: str, content: bytes) -> None:
        """Store a job's summary. It is never pruned, since a job may run once a year."""
        if content != self.summary(job):
            self.put(_SUMMARY + job, content, {})

    def discard(self, is_unwanted: Callable[[str], bool]) -> None:
        """Remove each page whose key or metadata is unwanted."""
        with self._store.write():
            for key, about in self._store.execute(
                "SELECT key, metadata FROM spejl_pages"
            ).fetchall():
                if is_unwanted(key) or is_unwanted(about):
                    self._store.execute("DELETE FROM spejl_pages WHERE key = ?", [key])

    def erase(self, content: bytes) -> None:
        """Remove every page with this content, as when a document is forgotten."""
        with self._store.write():
            stored_pages.erase(self._store, content)
            same = "length(content) = length(?1) AND content = ?1"
            self._store.execute(f"DELETE FROM spejl_pages WHERE {same}", [content])

    def prune(self) -> None:
        """Remove the pages that are older than KEPT_FOR."""
        with self._store.write():
            oldest = stamp(datetime.now(UTC) - KEPT_FOR)
            old = "stored_at < ? AND key NOT GLOB ?"
            self._store.execute(f"DELETE FROM spejl_pages WHERE {old}", [oldest, f"{_SUMMARY}*"])
