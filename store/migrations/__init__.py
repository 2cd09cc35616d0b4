"""The file's format: recognising it, and the steps from an empty file to today's."""

import re
import shlex
from pathlib import Path

from store.bills import spending
from store.bills.tables import OWNER as INBOX
from store.errors import StoreError
from store.extracts.chunks import Progress
from store.log.check import guards
from store.maintenance.rebuild import refresh_derived
from store.projection.derived import Store
from store.sqlite.connection import peek

APPLICATION_ID = int.from_bytes(b"spjl")
FORMAT_VERSION = 2


def format_version(path: Path) -> int:
    """0 if the file holds nothing yet. Refuses what is not ours to open."""
    if not path.exists():
        return 0
    application, version, objects, has_log = peek(
        path,
        "SELECT * FROM pragma_application_id, pragma_user_version,"
        " (SELECT count(*), max(name = 'log_batches') FROM sqlite_master)",
    )
    if has_log and not application:
        (steps,) = peek(path, "SELECT count(*) FROM _sqlite_migrations")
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


def migrate(store: Store, progress: Progress) -> None:
    # Slow to import, and seldom needed.
    from sqlite_utils import Migrations

    from store.bills.documents import make_tables

    steps = Migrations("spejl")

    @steps()
    def initial(_: object) -> None:
        store.db.executescript(_script(1))
        store.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        store.execute("PRAGMA user_version = 1")

    @steps()
    def format_2(_: object) -> None:
        store.db.executescript(_script(2))

    store.execute("PRAGMA page_size = 8192")
    with store.write():
        steps.apply(store.db)
        for trigger in guards(store).values():
            store.execute(trigger.replace("TRIGGER", "TRIGGER IF NOT EXISTS", 1))
    store.set_up_writing()
    # The version comes last, so that a migration that is killed here is taken up again.
    refresh_derived(store, progress)
    if store.exists("bills"):
        with store.locks.hold(INBOX, wait=True):
            make_tables(store)
    with store.write():
        store.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _script(version: int) -> str:
    """The SQL that a format adds to the one before it."""
    return Path(__file__).with_name(f"format{version}.sql").read_text(encoding="utf-8")


def add_stand_ins(store: Store, version: int) -> None:
    """Give a reader empty, temporary copies of the tables that an older format lacks."""
    store.is_migrated = False
    later = "".join(map(_script, range(version + 1, FORMAT_VERSION + 1)))
    for name, rest in re.findall(r"^CREATE TABLE (\w+)(.*?;)$", later, re.DOTALL | re.MULTILINE):
        if not store.exists(name):
            store.execute(f"CREATE TEMP TABLE {name}{rest}")
    if store.exists("bills") and not store.exists(spending.VIEW):
        spending.add_view(store, temporary=True)
    for derived in store.derived.values():
        for name, definition in derived.indexes.items():
            if not store.exists(name):
                store.execute(definition.format(f"temp.{name}"))
