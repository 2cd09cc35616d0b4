"""The file's format: recognising it, and the steps from an empty or older file to today's.

No other package knows an older format.
"""

import logging
import re
import shlex
import sqlite3
from pathlib import Path

from store.errors import NameTaken, StoreError
from store.extracts.chunks import Progress
from store.log.check import GUARDS
from store.migrations import derived
from store.migrations.pipelines import hide_url_secrets
from store.projection.derived import Store
from store.sqlite.connection import peek

APPLICATION_ID = int.from_bytes(b"spjl")
FORMAT_VERSION = 3


def format_version(path: Path) -> int:
    """The file's format, or 0 if it holds nothing yet. Refuses a foreign or newer file."""
    if not path.exists():
        return 0
    application, version, objects, has_log = peek(
        path,
        "SELECT * FROM pragma_application_id, pragma_user_version,"
        " (SELECT count(*), max(name = 'log_batches') FROM sqlite_master)",
    )
    if has_log and not application:
        (steps,) = peek(path, "SELECT sum(migration_set = 'spejl') FROM _sqlite_migrations")
        raise StoreError(
            f"{path} has spejl's tables but not its mark, which `sqlite3 .dump` leaves "
            f"out. To put it back: sqlite3 {shlex.quote(str(path))} "
            f"'PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {steps}'"
        )
    if application != APPLICATION_ID and (application or version or objects):
        raise StoreError(f"{path} is not a spejl database, and was left untouched")
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, and this spejl reads up to {FORMAT_VERSION}; "
            "install a newer spejl"
        )
    return int(version)


def refuse_old_format(path: Path, version: int | None = None) -> None:
    """Raise StoreError if the file, whose `version` may be known, needs a migration."""
    if 0 < (version := version or format_version(path)) < FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, from an older spejl; run `spejl upgrade` to bring it "
            f"to format {FORMAT_VERSION}"
        )


def migrate(store: Store, progress: Progress) -> None:
    """Bring an empty or older file to today's format.

    The version is written last, and every step may be repeated, so that a migration that was
    killed is taken up again.
    """
    if not (version := store.value("PRAGMA user_version")):
        store.execute("PRAGMA page_size = 8192")
        store.execute("PRAGMA auto_vacuum = INCREMENTAL")
        with store.write():  # in one step, or a reader could take the new file for an old one
            _run_scripts(store)
            store.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        store.set_up_writing()
        return
    logging.getLogger("spejl").info("upgrading %s to format %d", store.path, FORMAT_VERSION)
    derived.check_names(store)
    with store.write():
        _run_scripts(store)
    store.set_up_writing()
    derived.start_feeds(store)
    if version == 1:
        derived.recompute(store, progress)
    derived.renew_address_indexes(store, progress)
    if store.exists("bills"):
        from store.migrations.bills import upgrade_bills  # slow to import, and seldom needed

        upgrade_bills(store, progress)
    hide_url_secrets(store)
    with store.write():
        store.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _run_scripts(store: Store) -> None:
    """Run each format's SQL that the file has not had yet."""
    from sqlite_utils import Migrations  # slow to import, and seldom needed

    steps = Migrations("spejl")
    for version in range(1, FORMAT_VERSION + 1):
        script = Path(__file__).with_name(f"format{version}.sql").read_text(encoding="utf-8")
        name = "initial" if version == 1 else f"format_{version}"
        steps(name=name)(lambda db, script=script: db.executescript(script))
    triggers = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
    wanted = GUARDS | dict(store.execute(triggers))  # a view that is replaced loses its triggers
    try:
        steps.apply(store.db)
    except sqlite3.OperationalError as error:
        if taken := re.search(r"(\w+) already exists|already an? \w+ named (\w+)", str(error)):
            raise NameTaken(taken[1] or taken[2]) from None
        raise
    present = dict(store.execute(triggers))
    for name, sql in wanted.items():
        if name not in present:
            store.execute(sql)
