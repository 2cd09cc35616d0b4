"""A copy of every decision in the archive, so that a restore does not undo what people did.

A decision is the one input that cannot be fetched again. Each is a JSON file in
`archive/decisions`, and is only ever read from there, since anyone may drop a file in the inbox.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from daemon.common.errors import describe
from daemon.common.logs import counted, log
from daemon.inbox.deposit import write_draft
from store.bills import queries
from store.bills.review import replay
from store.projection.derived import Store
from store.tables import Row

SUFFIX = ".decision"


class _Record(msgspec.Struct):
    bill_id: str
    number: int
    decision: Literal["approved", "corrected", "dismissed", "undone"]
    decided_by: str
    decided_at: str
    corrections: dict[str, Any] | None
    problems: list[str] | None
    seen: list[dict[str, Any]] | None
    documents: list[str]
    entered: list[dict[str, Any]]


class DecisionFiles:
    """The folder `decisions` in the archive."""

    def __init__(self, archive: Path) -> None:
        self._folder = archive / "decisions"
        self._waiting: list[Row] = []

    def save(self, store: Store, bill_ids: Collection[str]) -> None:
        """Write these bills' decisions. What cannot be written now is written by `catch_up`."""
        try:
            for record in replay.records(store, bill_ids):
                file, content = self._folder / _name(record), msgspec.json.encode(record)
                if not (file.exists() and file.read_bytes() == content):
                    write_draft(self._folder, content).rename(file)
        except OSError as error:
            log.warning("a decision is not in the archive yet: %s", describe(error))

    def catch_up(self, store: Store) -> None:
        """Save the decisions that the folder lacks, and read those that the database lacks."""
        stored = {_name(row): row["bill_id"] for row in queries.decision_times(store)}
        files = {file.name: file for file in self._folder.glob(f"*{SUFFIX}")}
        self.save(store, {stored[name] for name in stored.keys() - files.keys()})
        self._waiting = [r for _, r in _read(files[name] for name in files.keys() - stored.keys())]
        self.replay(store)

    def replay(self, store: Store) -> int:
        """Make the decisions that `catch_up` has read, whose bills are back, and count them."""
        made, self._waiting = replay.replay(store, self._waiting)
        if made:
            log.info("inbox: %s restored from the archive", counted(made, "decision"))
        return made

    def erase(self, documents: Collection[str]) -> list[Path]:
        """Delete the files of the decisions about these documents' bills."""
        found = _read(self._folder.glob(f"*{SUFFIX}"))
        files = [file for file, record in found if set(record["documents"]) & set(documents)]
        for file in files:
            file.unlink()
        return files

    def has(self, name: str, content: bytes | None) -> bool:
        """Whether the folder has this very file."""
        with suppress(OSError):
            return (self._folder / name).read_bytes() == content
        return False


def documents_in(content: bytes | None) -> list[str]:
    """The ids of the documents that a decision's file is about, or none if it is no such file."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(content or b"", type=_Record).documents
    return []


def _name(record: Row) -> str:
    digest = hashlib.sha256(os.fsencode(record["bill_id"])).hexdigest()[:12]
    return f"{re.sub(r'[^0-9T]', '', record['decided_at'])}-{digest}{SUFFIX}"


def _read(files: Iterable[Path]) -> Iterator[tuple[Path, Row]]:
    for file in files:
        try:
            yield file, msgspec.to_builtins(msgspec.json.decode(file.read_bytes(), type=_Record))
        except (OSError, msgspec.DecodeError):
            log.warning("inbox: %s cannot be read as a decision", file)
