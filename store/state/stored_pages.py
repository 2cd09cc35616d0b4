"""The pages of pipelines' runs, kept so that a job can read them again. They are outside the log.

A content is compressed, and stored once however many runs and jobs had it. It stays for as long as
some job has a use for it, and a use is as old as that job's latest run with the content.
"""

import sys
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from store.errors import StoreError
from store.sqlite.connection import Database
from store.times import stamp

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BUFFER_BYTES = 4 << 20
_ROW_BYTES = 200  # What a content takes in its rows and indexes, beside its own size.
_OVER_THE_LIMIT = """
    SELECT max(used_at) FROM (
        SELECT used_at, sum(size) OVER (ORDER BY used_at DESC) AS total
        FROM spejl_page_uses WHERE job = ?
    ) WHERE total > ?"""


class StoredRun(NamedTuple):
    """A run whose pages are stored. `manifest` is the digest of the content that lists them."""

    fetched_at: str
    run_id: str
    manifest: bytes
    is_taken: bool
    """Its rows are in the job's table."""
    failed_with: str | None
    """The job's definition, as it last failed on these pages."""


class StoredPages:
    """One job's stored runs. Use it under the job's lock."""

    def __init__(self, store: Database, job: str) -> None:
        self._store, self._job = store, job
        self._compressor = zstd.ZstdCompressor(level=1)
        self._unwritten: dict[bytes, bytes] = {}
        self._unwritten_bytes = 0

    def add(self, fetched_at: str, content: bytes) -> bytes:
        """Keep a content for the run of that time, and return its digest."""
        digest = sha256(content).digest()
        if digest not in self._unwritten:
            packed = self._compressor.compress(content, zstd.ZstdCompressor.FLUSH_FRAME)
            self._unwritten[digest] = packed
            self._unwritten_bytes += len(packed)
            if self._unwritten_bytes > _BUFFER_BYTES:
                self._write(fetched_at)
        return digest

    def add_run(self, run: StoredRun, days: int) -> None:
        with self._store.write():
            self._write(run.fetched_at)
            self._store.execute(
                f"REPLACE INTO spejl_page_runs (job, days, {', '.join(run._fields)})"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                [self._job, days, *run],
            )

    def update(self, run: StoredRun) -> None:
        with self._store.write():
            self._store.execute(
                "UPDATE spejl_page_runs SET is_taken = ?, failed_with = ?"
                " WHERE job = ? AND fetched_at = ?",
                [run.is_taken, run.failed_with, self._job, run.fetched_at],
            )

    def runs(self, *, since_last_taken: bool = False) -> list[StoredRun]:
        """The runs, oldest first."""
        query = f"SELECT {', '.join(StoredRun._fields)} FROM spejl_page_runs WHERE job = ?"
        runs = []
        for row in self._store.execute(f"{query} ORDER BY fetched_at DESC", [self._job]):
            if (run := StoredRun(*row)).is_taken and since_last_taken:
                break
            runs.append(run)
        return runs[::-1]

    def content(self, digest: bytes) -> bytes:
        query = "SELECT content FROM spejl_page_contents WHERE digest = ?"
        try:
            return zstd.decompress(self._store.value(query, [digest]) or b"")
        except zstd.ZstdError:
            raise StoreError("a stored page has been erased or damaged") from None

    def prune(self, days: int, max_bytes: int) -> None:
        """Remove this job's oldest runs that are past either limit, and any job's old ones."""
        with self._store.write():
            total = "SELECT total(size) FROM spejl_page_uses WHERE job = ?"
            if self._store.value(total, [self._job]) > max_bytes:
                self._remove(self._job, self._store.value(_OVER_THE_LIMIT, [self._job, max_bytes]))
            latest = "SELECT job, days, max(fetched_at) FROM spejl_page_runs GROUP BY job"
            limits = {job: days for job, days, _ in self._store.execute(latest)}
            for job, limit in (limits | {self._job: days}).items():
                self._remove(job, stamp(datetime.now(UTC) - timedelta(limit)))

    def _write(self, fetched_at: str) -> None:
        pages, connection = self._unwritten.items(), self._store.connection
        uses = [
            (digest, self._job, fetched_at, len(packed) + _ROW_BYTES) for digest, packed in pages
        ]
        with self._store.write():
            connection.executemany("INSERT OR IGNORE INTO spejl_page_contents VALUES (?, ?)", pages)
            connection.executemany("REPLACE INTO spejl_page_uses VALUES (?, ?, ?, ?)", uses)
        self._unwritten, self._unwritten_bytes = {}, 0

    def _remove(self, job: str, until: str) -> None:
        execute = self._store.execute
        execute("DELETE FROM spejl_page_runs WHERE job = ? AND fetched_at <= ?", [job, until])
        unused = "DELETE FROM spejl_page_uses WHERE job = ? AND used_at <= ? RETURNING digest"
        self._store.connection.executemany(
            "DELETE FROM spejl_page_contents WHERE digest = ?1"
            " AND NOT EXISTS (SELECT 1 FROM spejl_page_uses WHERE digest = ?1)",
            execute(unused, [job, until]).fetchall(),
        )


def erase(store: Database, content: bytes) -> None:
    """Remove a content from all runs, as when a document is forgotten."""
    store.execute("DELETE FROM spejl_page_contents WHERE digest = ?", [sha256(content).digest()])
