"""The triggers that keep the log append-only, and a check that it is whole."""

from collections.abc import Iterator

from store import log
from store.sqlite.connection import Database

_PUBLISHED = "EXISTS (SELECT 1 FROM log_batches WHERE draft = {row}.id >> 32)"

# INSERT OR REPLACE deletes without firing a delete trigger, so a clash is refused too.
_CLASHES = {
    "log_streams": "id = NEW.id OR (name = NEW.name AND owner = NEW.owner)",
    "log_layouts": "id = NEW.id OR names = NEW.names",
    "log_batches": "id = NEW.id OR draft = NEW.draft",
    "log_transactions": "txid = NEW.txid OR batch = NEW.batch",
    "log_previous": "id = NEW.id",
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


def faults(store: Database) -> Iterator[str]:
    """A line for each missing trigger, gap in the positions, or batch that has lost entries."""
    triggers = dict(store.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"))
    for name in GUARDS.keys() - triggers.keys():
        yield f"log: the trigger {name} is gone"
    batches = store.execute(
        """
        SELECT id, first_position, last_position, (
            SELECT count(*) FROM log_entries
            WHERE id >= draft << ?1 AND id < (draft + 1) << ?1
        )
        FROM log_batches ORDER BY id
        """,
        [log.DRAFT_SHIFT],
    )
    position = 0
    for batch, first, last, entries in batches:
        if first != position + 1:
            yield f"log: batch {batch} starts at position {first}, not {position + 1}"
        if entries != last - first + 1:
            yield f"log: batch {batch} has {entries} of its {last - first + 1} events"
        position = last
