"""The steps from an empty file to today's format."""

from importlib.resources import files

from sqlite_utils import Database, Migrations

from store.schema import APPLICATION_ID, GUARDS

migrations = Migrations("spejl")


@migrations()
def initial(db: Database) -> None:
    db.executescript(files("store").joinpath("schema.sql").read_text(encoding="utf-8"))
    for trigger in GUARDS.values():
        db.execute(trigger)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")
