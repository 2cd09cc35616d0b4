"""Between the parsers and the store: documents go out as jobs, and results come back as rows."""

from decimal import Decimal

import msgspec

from daemon.common.logs import log
from daemon.inbox.archive import Archive
from daemon.inbox.unfinished import hand_over
from daemon.parse_pool.base import Outcome, ParseRequest
from parsers.result import MONEY_FIELDS, Bill, Result
from store.bills import contents
from store.bills.documents import Documents, open_documents
from store.bills.tables import OWNER
from store.projection.derived import Store
from store.tables import Row

_OF_DOCUMENT = "supplier_code", "status", "problems", "parser", "parser_version"


def request_for(store: Store, document: str) -> ParseRequest | None:
    stored = contents.with_name(store, document)
    return ParseRequest(*stored) if stored else None


def record(
    store: Store, archive: Archive, outcomes: list[tuple[str, Outcome]], faults: list[OSError]
) -> list[Row]:
    """Log the outcomes, and move files to match. Returns the documents that are still there."""
    if not outcomes:
        return []
    with store.locks.hold(OWNER, wait=True):
        with open_documents(store) as documents:
            for id_, outcome in outcomes:
                if row := documents.get(id_):  # else it was forgotten or superseded meanwhile
                    _record(store, documents, archive, row, outcome)
            recorded = [row for id_, _ in outcomes if (row := documents.get(id_))]
        for row in recorded:
            try:
                archive.arrange(row)
            except OSError as error:
                faults.append(error)
    for bill_id, problem in documents.bills.repeated.items():
        log.warning("inbox: bill %s: review: %s", bill_id, problem)
    return recorded


def _record(
    store: Store, documents: Documents, archive: Archive, row: Row, outcome: Outcome
) -> None:
    if isinstance(outcome, Result):
        row |= {name: getattr(outcome, name) for name in _OF_DOCUMENT}
        superseded = hand_over(store, documents, archive, row, len(outcome.bills))
        documents.record(row, [as_row(bill) for bill in outcome.bills], superseded)
    else:
        documents.defer(row, outcome.lane, outcome.problem)


def as_row(bill: Bill) -> Row:
    """The columns of `bill_versions` that the bill itself gives."""
    row: Row = msgspec.to_builtins(bill)
    lines = row.pop("line_items")
    for name in MONEY_FIELDS:
        row[f"{name}_cents"] = _cents(row.pop(name))
    for line in lines:
        line["amount_cents"] = _cents(line.pop("amount"))
    return row | {"lines": lines}


def _cents(amount: str | None) -> int | None:
    return None if amount is None else int(Decimal(amount) * 100)
