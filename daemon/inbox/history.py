"""A bill's history, with the versions that never won."""

from daemon.inbox.tables import BILL_VERSIONS, BILLS
from store import feed
from store.database import Store
from store.tables import Row, same_row


def bill_history(store: Store, bill_id: str) -> list[feed.Event]:
    events = feed.history(store, BILLS.name, [bill_id])
    shown = {(event.batch, event.data["document_id"]) for event in events}
    last: dict[str, Row] = {}
    for event in feed.group_history(store, BILL_VERSIONS.name, bill_id):
        document = event.data["document_id"]
        is_dropped_again = same_row(event.data, last.pop(document, {}), ignoring={"arrival"})
        if event.operation != "delete":
            last[document] = event.data
            if not is_dropped_again and (event.batch, document) not in shown:
                events.append(event)
    return sorted(events, key=lambda event: event.position)
