"""The steps from an empty file to today's format."""

from sqlite_utils import Database, Migrations

from store.schema import APPLICATION_ID, GUARDS, script

migrations = Migrations("spejl")


@migrations()
def initial(db: Database) -> None:
    db.executescript(script(1))
    for trigger in GUARDS.values():
        db.execute(trigger)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


@migrations()
def format_2(db: Database) -> None:
    db.executescript(script(2))
    db.execute("PRAGMA user_version = 2")
