"""A bill's history, with the versions that never won."""

from daemon.inbox.tables import BILL_VERSIONS, BILLS
from store import feed
from store.database import Store


def bill_history(store: Store, bill_id: str) -> list[feed.Event]:
    events = feed.history(store, BILLS.name, [bill_id])
    shown = {(event.batch, event.data["document_id"]) for event in events}
    losers = [
        event
        for event in feed.group_history(store, BILL_VERSIONS.name, bill_id)
        if event.operation != "delete" and (event.batch, event.data["document_id"]) not in shown
    ]
    return sorted(events + losers, key=lambda event: event.position)
