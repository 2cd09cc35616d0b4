"""What the commands and the pages do for a person, beyond a decision's own event."""

from collections.abc import Collection, Mapping
from contextlib import closing, suppress

from daemon.common.config import Config
from daemon.inbox import corrections, learning, reparsing, results
from daemon.inbox.archive import Archive
from daemon.parse_pool.pool import LocalPool
from parsers import reader
from parsers.result import Bill
from store.bills import queries
from store.bills.review import decisions
from store.bills.review.decisions import BillState
from store.bills.tables import ENTERED
from store.projection.derived import Store
from store.tables import Row


def follow_up(store: Store, config: Config, bill_ids: Collection[str]) -> None:
    """After decisions about these bills: keep them in the archive, and let the reader learn."""
    Archive(config).decisions.save(store, bill_ids)
    ids = {id_ for bill_id in bill_ids for id_ in queries.documents_of_bill(store, bill_id)}
    documents = [row for id_ in ids if (row := queries.document(store, id_))]
    if any(row["parser"] in learning.TEACHING for row in documents):
        learning.update(store, config)
    # A document is the parsers' again once what was typed in for it is undone.
    undone = [
        r
        for r in documents
        if r["parser"] == ENTERED and not queries.any_decided(store, r["bill_ids"])
    ]
    if undone:
        reparsing.reparse(store, config, undone)


def enter(
    store: Store, config: Config, document: Row, typed: Mapping[str, str], who: str
) -> BillState:
    """Make a bill of typed values, for a document that gave none. Raises WrongFields."""
    values = corrections.read_all(typed)
    with closing(LocalPool(config.parsers)) as pool:
        found = reader.supplier_in(learning.pages_of(store, pool, document["id"]))
    named = found._replace(name=values.get("supplier_name") or found.name)
    blank = results.as_row(Bill(supplier_code=document["supplier_code"] or named.code))
    version = blank | {"supplier_name": named.name} | values
    state = decisions.enter(store, document["id"], version, values, who, corrections.checker(typed))
    return _filed(store, config, document, state)


def file_as_other(store: Store, config: Config, document: Row, who: str) -> BillState:
    """Say that a document is no bill. That is logged as a blank bill that is dismissed."""
    state = decisions.enter(store, document["id"], results.as_row(Bill()), None, who)
    return _filed(store, config, document, state)


def _filed(store: Store, config: Config, document: Row, state: BillState) -> BillState:
    with suppress(OSError):  # the daemon's next start tries again
        Archive(config).arrange(queries.document(store, document["id"]) or document)
    follow_up(store, config, [state.id])
    return state
