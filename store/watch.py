"""Learning which rows a piece of work changed, from triggers that only this connection has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from store.database import Store
from store.tables import quote, quote_all

Changes = Callable[[], list[tuple[str, str]]]


@contextmanager
def watching(
    store: Store, tables: Mapping[str, tuple[Sequence[str], Sequence[str]]]
) -> Iterator[Changes]:
    """For each table, give the columns to note and further columns whose change counts.

    The function yielded lists each changed table with a temporary table, which holds the noted
    columns from before and after each change. Use it inside a transaction, whose rollback tidies.
    """
    notes = {name: quote(f"spejl_changed_{name}") for name in tables}
    triggers = []
    for name, (noted, compared) in tables.items():
        store.execute(f"CREATE TEMP TABLE {notes[name]} ({quote_all(noted)})")
        old, new = _row("OLD", noted), _row("NEW", noted)
        differs = f"{_row('OLD', [*noted, *compared])} IS NOT {_row('NEW', [*noted, *compared])}"
        for event, when, values in (
            ("INSERT", "1", new),
            ("DELETE", "1", old),
            ("UPDATE", differs, f"{old}, {new}"),
        ):
            triggers.append(quote(f"spejl_watch_{name}_{event}"))
            store.execute(
                f"CREATE TEMP TRIGGER {triggers[-1]} AFTER {event} ON main.{quote(name)}"
                f" WHEN {when} BEGIN INSERT INTO {notes[name]} VALUES {values}; END"
            )
    yield lambda: [pair for pair in notes.items() if store.value(f"SELECT 1 FROM {pair[1]}")]
    for trigger in triggers:
        store.execute(f"DROP TRIGGER {trigger}")
    for table in notes.values():
        store.execute(f"DROP TABLE {table}")


def _row(side: str, columns: Sequence[str]) -> str:
    return f"({', '.join(f'{side}.{quote(name)}' for name in columns)})"
