"""Giving the file's free pages back to the file system."""

import logging
import shutil
import sqlite3
from collections.abc import Callable
from functools import partial

from store.extracts.chunks import Progress
from store.sqlite.connection import Database
from store.tables import quote

_PAGES_FREED_AT_ONCE = 2000
_COPIES_IN_VACUUM = 2.2  # one in the temporary folder and one in the WAL, with a margin


def shrink(store: Database, progress: Progress) -> None:
    """Give free pages back, some megabytes to a transaction, turning on auto-vacuum if need be."""
    report = partial(progress, store.path.name, "shrinking", 0)
    if not store.value("PRAGMA auto_vacuum"):
        _vacuum(store, report)
    while store.value("PRAGMA auto_vacuum") and store.value("PRAGMA freelist_count"):
        report()
        with store.write():
            # Python steps a pragma once, and each step frees one page.
            for _ in range(min(store.value("PRAGMA freelist_count"), _PAGES_FREED_AT_ONCE)):
                store.execute("PRAGMA incremental_vacuum(1)").close()


def _vacuum(store: Database, report: Callable[[], None]) -> None:
    """Turn on auto-vacuum, which takes a copy of the whole file, unless that could do harm."""
    pages = store.value("PRAGMA page_count") - store.value("PRAGMA freelist_count")
    needed = _COPIES_IN_VACUUM * pages * store.value("PRAGMA page_size")
    if needed < shutil.disk_usage(store.path.parent).free and not _would_renumber_rows(store):
        store.execute("PRAGMA auto_vacuum = INCREMENTAL")
        try:
            with store.interruptible(report):
                store.vacuum()
        except sqlite3.OperationalError as error:  # such as a full temporary folder
            logging.getLogger("spejl").warning("the file keeps its size: %s", error)


def _would_renumber_rows(store: Database) -> bool:
    """Whether VACUUM would change rowids, as it does in a table with neither key nor index."""
    keyless = store.execute(
        "SELECT name FROM pragma_table_list AS t WHERE schema = 'main' AND type = 'table'"
        " AND name NOT GLOB 'sqlite_*' AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name))"
        " AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)"
    ).fetchall()
    has_gaps = "SELECT min(_rowid_) != 1 OR max(_rowid_) != count(*) FROM main.{}"
    return any(store.value(has_gaps.format(quote(name))) for (name,) in keyless)
