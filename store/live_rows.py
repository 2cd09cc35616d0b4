"""Reading a whole table as it stands."""

from collections.abc import Iterator
from typing import Any

from store.database import Store
from store.tables import quote


def live_rows(store: Store, table: str) -> Iterator[dict[str, Any]]:
    """Nothing if the table does not exist. Read it to the end before writing."""
    if store.exists(table):
        cursor = store.execute(f"SELECT * FROM {quote(table)}")
        names = [column[0] for column in cursor.description]
        yield from (dict(zip(names, values, strict=True)) for values in cursor)
