"""Small reads of the live tables, for the code that feeds them."""

from typing import Any

from store.database import Store
from store.tables import Table, quote, quote_all


def keys_up_to(store: Store, table: Table, column: str, limit: Any) -> list[dict[str, Any]]:
    """The keys of the rows where `column` is at most `limit`."""
    if not store.exists(table.name):
        return []
    query = f"SELECT {quote_all(table.key)} FROM {quote(table.name)} WHERE {quote(column)} <= ?"
    return [dict(zip(table.key, key, strict=True)) for key in store.execute(query, [limit])]
