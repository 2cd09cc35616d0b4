"""Bringing the bills of an older format up to date."""

from store.bills.documents import make_tables
from store.bills.tables import OWNER
from store.extracts.chunks import Progress
from store.projection.derived import Store


def upgrade_bills(store: Store, progress: Progress) -> None:
    """Add the tables, columns and view that the file lacks. It may be run again after a kill."""
    with store.locks.hold(OWNER, wait=True):
        make_tables(store)
