"""Views that show only some sources' part of the log, so that the API sees no private data."""

import re

from store import log
from store.sqlite.connection import Database

UNLIMITED = ("log_positions",)
"""Tables that hold nothing private, and so need no view."""


def views(store: Database, sources: tuple[str, ...], derived: tuple[str, ...]) -> dict[str, str]:
    """A query to take the place of `events` and of each table. `derived` names streams."""
    is_shown = f"(owner IN {sources} OR owner = '{log.DERIVED}' AND name IN {derived})"
    streams = f"(SELECT id FROM main.log_streams WHERE {is_shown})"
    # A + keeps a condition from steering the query that reads the view to another index. Each
    # reads a column other than the rowid, or an authorizer would not be told which view is reading.
    limits = {
        "log_streams": is_shown,
        "log_declarations": f"+stream IN {streams}",
        "log_entries": f"+stream IN {streams}",
        "log_batches": f"+source IN {sources}",
        "log_previous": "fields != '' AND (SELECT stream FROM main.log_entries WHERE id = t.id)"
        f" IN {streams}",
        "log_transactions": f"(SELECT source FROM main.log_batches WHERE id = batch) IN {sources}",
        "log_layouts": f"""EXISTS (
            SELECT 1 FROM main.log_declarations AS d WHERE +stream IN {streams} AND NOT EXISTS (
                SELECT lower(value) FROM json_each(t.names)
                EXCEPT SELECT lower(key) FROM json_each(d.columns)
            )
        )""",
    }
    queries = {
        name: f"SELECT * FROM main.{name} AS t WHERE {limit}"
        for name, limit in limits.items()
        if store.exists(name)
    }
    events = store.value("SELECT sql FROM sqlite_master WHERE name = 'events'")
    events = re.sub(r"\blog_", "main.log_", events[events.index("SELECT") :])
    return {**queries, "events": f"{events} AND {is_shown}"}
