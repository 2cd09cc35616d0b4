"""The mailbox: fetching new mail over IMAP, and handing each message to the inbox.

`fetch.py` decides what is new, and `imap.py` talks to the server. What `status` needs is here.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from store.sqlite.connection import Database
from store.state import health
from store.state.health import Health

NAME = "mailbox"
"""Its name in `status`, in the log, and as a secret."""


def record_success(store: Database, *, has_news: bool) -> None:
    """Note a poll that worked. So that one with no news writes nothing, it only touches a file."""
    if last := health.read(store).get(NAME):
        with suppress(PermissionError):  # it is another account's
            _polled(store).touch()
            if not (has_news or last.error):
                return
    health.record(store, NAME)


def last_poll(store: Database) -> Health | None:
    """How the last poll went, and when."""
    last = health.read(store).get(NAME)
    if not last or last.error or not _polled(store).exists():
        return last
    at = max(last.attempted_at, datetime.fromtimestamp(_polled(store).stat().st_mtime, UTC))
    return replace(last, attempted_at=at, succeeded_at=at)


def _polled(store: Database) -> Path:
    return Path(f"{store.path}-locks", ".mailbox polled")
