"""The file format: its identity, its version, and the triggers that guard the log."""

import re
from pathlib import Path

APPLICATION_ID = int.from_bytes(b"spjl")
FORMAT_VERSION = 2


def script(version: int) -> str:
    """The SQL that a format adds to the one before it."""
    return Path(__file__).with_name(f"format{version}.sql").read_text(encoding="utf-8")


def stand_ins(version: int) -> str:
    """SQL for empty, temporary copies of the tables that a file of an older format lacks."""
    later = "".join(map(script, range(version + 1, FORMAT_VERSION + 1)))
    tables = re.findall(r"^CREATE (TABLE .*?;)$", later, re.DOTALL | re.MULTILINE)
    return "".join(f"CREATE TEMP {table}" for table in tables)


_PUBLISHED = "EXISTS (SELECT 1 FROM log_batches WHERE draft = {row}.id >> 32)"

# INSERT OR REPLACE deletes without firing a delete trigger, so a clash is refused too.
_CLASHES = {
    "log_streams": "id = NEW.id OR (name = NEW.name AND owner = NEW.owner)",
    "log_layouts": "id = NEW.id OR names = NEW.names",
    "log_batches": "id = NEW.id OR draft = NEW.draft",
    "log_declarations": "id = NEW.id OR (stream = NEW.stream AND batch = NEW.batch)",
}


def _guard(table: str, statement: str, when: str = "1") -> tuple[str, str]:
    name = f"{table}_refuse_{statement.lower()}"
    # ABORT would make every insert keep a statement journal.
    refusal = f"RAISE({'FAIL' if statement == 'INSERT' else 'ABORT'}, 'the log is append-only')"
    event = f"BEFORE {statement} ON {table} WHEN {when}"
    return name, f"CREATE TRIGGER {name} {event} BEGIN SELECT {refusal}; END"


GUARDS = dict(
    [
        *(_guard(table, "UPDATE") for table in (*_CLASHES, "log_positions", "log_entries")),
        *(_guard(table, "DELETE") for table in (*_CLASHES, "log_positions")),
        *(
            _guard(table, "INSERT", f"EXISTS (SELECT 1 FROM {table} WHERE {clash})")
            for table, clash in _CLASHES.items()
        ),
        # The entries of a draft that was never published may be discarded.
        _guard("log_entries", "DELETE", _PUBLISHED.format(row="OLD")),
        _guard("log_entries", "INSERT", _PUBLISHED.format(row="NEW")),
    ]
)
