"""Linking bills to addresses that came after them, as a follower of the register's batches.

The inbox's cursor holds the last batch that it has linked, and is published with the links. So
whoever calls `link_bills` next does what a crash left undone.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from store import log
from store.addresses.match.matcher import Matcher
from store.addresses.table.indexes import STREETS
from store.bills import queries
from store.bills.documents import make_tables, open_documents
from store.bills.tables import OWNER
from store.projection.derived import Store
from store.register import ORIGINS


def link_bills(store: Store, *, recheck: bool = False) -> None:
    """Match the addresses of unlinked bills, if the register has changed or `recheck` is set."""
    if recheck and store.exists("bills"):  # after a rebuild, which leaves the tables no indexes
        with store.locks.hold(OWNER, wait=True):
            make_tables(store)
    if not (store.exists(STREETS) and store.exists("addresses") and queries.has_bills(store)):
        return
    # Read before the addresses are, so that a batch published meanwhile is still owed.
    newest = max(log.last_batch_with_events(store, origin.source) for origin in ORIGINS)
    if newest <= _linked(log.cursor(store, OWNER)) and not recheck:
        return
    sure_id = cache(Matcher(store).sure_id)

    def matched(unlinked: Iterable[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
        for text, *owner in unlinked:
            store.check_stop()
            if address_id := sure_id(text):
                yield *owner, text, address_id

    versions = list(matched(queries.unlinked_versions(store)))
    corrections = list(matched(queries.unlinked_corrections(store)))
    with open_documents(store) as documents:
        for link in versions:
            documents.bills.link(*link)
        for link in corrections:
            documents.bills.decisions.link(*link)
        documents.cursor["linked"] = max(newest, _linked(documents.cursor))


def _linked(cursor: dict[str, int] | None) -> int:
    return cursor.get("linked", 0) if cursor else 0
