"""Small reads of the live tables, for the code that feeds them."""

from typing import Any

from store import log
from store.database import Store
from store.layouts import Layouts
from store.projector import live_columns
from store.tables import Table, quote, quote_all


def keys_up_to(store: Store, table: Table, column: str, limit: Any) -> list[dict[str, Any]]:
    """The keys of the rows where `column` is at most `limit`."""
    if not store.exists(table.name):
        return []
    query = f"SELECT {quote_all(table.key)} FROM {quote(table.name)} WHERE {quote(column)} <= ?"
    return [dict(zip(table.key, key, strict=True)) for key in store.execute(query, [limit])]


def rows(
    store: Store, table: Table, order: str, limit: int = -1, **equal: Any
) -> list[dict[str, Any]]:
    """Rows as they were logged, where each named column has the given value unless that is None.

    `order` is a column, with a minus in front for descending order.
    """
    stream = log.streams(store).get(table.name)
    if stream is None or not store.exists(table.name):
        return []
    wanted = {name: value for name, value in equal.items() if value is not None}
    keys = store.execute(
        f"SELECT {quote_all(table.key)} FROM {quote(table.name)}"
        f" WHERE {' AND '.join(f'{quote(name)} = ?' for name in wanted) or 1}"
        f" ORDER BY {quote(order.lstrip('-'))} {'DESC' if order.startswith('-') else ''} LIMIT ?",
        [*wanted.values(), limit],
    )
    layouts, last_id = Layouts(store), log.last_entry_id(store, stream.owner)
    logged_keys = [table.key_of(dict(zip(table.key, key, strict=True))) for key in keys]
    entries = (log.newest_entry(store, stream.id, key, last_id) for key in logged_keys)
    return [layouts.row(e[2], e[4]) for e in entries if e and e[3] != log.DELETE]


def counts(store: Store, table: Table, column: str) -> dict[Any, int]:
    if not store.exists(table.name):
        return {}
    query = f"SELECT {quote(column)}, count(*) FROM {quote(table.name)} GROUP BY 1"
    return dict(store.execute(query))


def distinct(store: Store, table: Table, column: str, *, unless: str) -> list[Any]:
    """A column's values in the rows where the column `unless` is null."""
    if not store.exists(table.name):
        return []
    where = f"{quote(column)} IS NOT NULL AND {quote(unless)} IS NULL"
    query = f"SELECT DISTINCT {quote(column)} FROM {quote(table.name)} WHERE {where}"
    return [value for (value,) in store.execute(query)]


def combinations(
    store: Store, table: str, *columns: str, unless: tuple[str, Any]
) -> set[tuple[Any, ...]]:
    """The values that the columns have together, in rows where another column is not that value."""
    if not {*columns, unless[0]} <= live_columns(store, table).keys():
        return set()
    where = f"{quote(unless[0])} IS NOT ?"
    query = f"SELECT DISTINCT {quote_all(columns)} FROM {quote(table)} WHERE {where}"
    return set(store.execute(query, [unless[1]]))
