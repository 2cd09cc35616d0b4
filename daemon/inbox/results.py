"""Recording what the parsers gave, and moving each document's files to match."""

from daemon.inbox.archive import Archive
from daemon.inbox.ledger import open_documents
from daemon.inbox.tables import OWNER
from daemon.parsing.base import Outcome
from store.database import Store
from store.tables import Row


def record(
    store: Store, archive: Archive, outcomes: list[tuple[str, Outcome]], faults: list[OSError]
) -> list[Row]:
    """Returns the documents, apart from any that were forgotten meanwhile."""
    if not outcomes:
        return []
    with store.locks.hold(OWNER, wait=True):
        with open_documents(store) as ledger:
            documents = [row for outcome in outcomes if (row := ledger.record(*outcome))]
        for document in documents:
            try:
                archive.arrange(document)
            except OSError as error:
                faults.append(error)
    return documents
