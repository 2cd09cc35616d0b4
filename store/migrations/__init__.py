"""The file's format: recognising it, and the steps from an empty file to today's."""

import re
import shlex
from pathlib import Path

from store.errors import StoreError
from store.log.check import GUARDS
from store.sqlite.connection import Database, peek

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


def migrate(store: Database) -> None:
    from sqlite_utils import Migrations  # slow to import, and seldom needed

    steps = Migrations("spejl")

    @steps()
    def initial(_: object) -> None:
        store.db.executescript(";".join([_script(1), *GUARDS.values()]))
        store.execute(f"PRAGMA application_id = {APPLICATION_ID}")

    @steps()
    def format_2(_: object) -> None:
        store.db.executescript(_script(2))
        store.execute("PRAGMA user_version = 2")

    store.execute("PRAGMA page_size = 8192")
    with store.write():
        steps.apply(store.db)


def _script(version: int) -> str:
    """The SQL that a format adds to the one before it."""
    return Path(__file__).with_name(f"format{version}.sql").read_text(encoding="utf-8")


def stand_ins(version: int) -> str:
    """SQL for empty, temporary copies of the tables that a file of an older format lacks."""
    later = "".join(map(_script, range(version + 1, FORMAT_VERSION + 1)))
    tables = re.findall(r"^CREATE (TABLE .*?;)$", later, re.DOTALL | re.MULTILINE)
    return "".join(f"CREATE TEMP {table}" for table in tables)
