"""A checked copy of one state of the file."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from store.errors import StoreError
from store.extracts.chunks import Progress, no_progress
from store.sqlite.connection import Database


def write_backup(store: Database, target: Path, progress: Progress = no_progress) -> None:
    """Copy one state of the database. `target` appears only once it is whole and on disk."""
    if os.path.lexists(target):
        raise StoreError(f"{target} exists already, and a backup never replaces a file")
    if not target.parent.is_dir():
        raise StoreError(f"there is no folder {target.parent}")
    partial = target.with_name(f".{target.name}.partial")
    partial.unlink(missing_ok=True)
    partial.touch(mode=0o640)
    try:
        # It leaves free pages out, and makes one file with no WAL, which can be read anywhere.
        with store.interruptible(lambda: progress(target.name, "writing", 0)):
            store.execute("VACUUM main INTO ?", [str(partial)])
        progress(target.name, "checking", 0)
        with closing(sqlite3.connect(partial)) as copy:
            if (fault := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise StoreError(f"{store.path} is damaged, so no backup was made: {fault}")
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)
