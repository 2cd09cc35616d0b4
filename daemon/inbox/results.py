"""Between the parsers and the store: documents go out as jobs, and results come back as rows."""

from decimal import Decimal

import msgspec

from daemon.common.logs import log
from daemon.inbox import forgetting
from daemon.inbox.archive import Archive
from daemon.inbox.unfinished import hand_over
from daemon.parse_pool.base import ParseOutcome, ParseRequest
from parsers.document import Scan
from parsers.formats.containers import Unpacked
from parsers.result import MONEY_FIELDS, Bill, Result
from store.bills import queries, words
from store.bills.documents import Documents, contents, open_documents
from store.bills.tables import ENTERED, OWNER
from store.projection.derived import Store
from store.tables import Row

_OF_DOCUMENT = "supplier_code", "status", "problems", "parser", "parser_version"


def request_for(store: Store, document: str) -> ParseRequest | None:
    """What a parser needs of a stored document, or None if its bytes are gone."""
    if not (stored := contents.for_parsing(store, document)):
        return None
    name, content, pages = stored
    scan = Scan(msgspec.json.decode(pages, type=dict[int, str])) if pages else None
    return ParseRequest(name, content, scan=scan)


def record(
    store: Store, archive: Archive, outcomes: list[tuple[str, ParseOutcome]], faults: list[OSError]
) -> list[Row]:
    """Log the outcomes, and move files to match.

    Returns the documents that are still there, and those that came out of them.
    """
    if not outcomes:
        return []
    with store.locks.hold(OWNER, wait=True):
        with open_documents(store) as documents:
            ids = [id_ for id_, _ in outcomes]
            for id_, outcome in outcomes:
                if row := documents.get(id_):  # else it was forgotten or superseded meanwhile
                    ids += _record(store, documents, archive, row, outcome)
        recorded = list(filter(None, map(documents.get, dict.fromkeys(ids))))
        archive.decisions.save(store, documents.bills.decisions.changed)
        if documents.holds_forgotten:
            contents.scrub(store)
        for row in recorded:
            try:
                archive.arrange(row)
            except OSError as error:
                faults.append(error)
    for bill_id, problem in documents.bills.doubts.items():
        log.warning("inbox: bill %s: review: %s", bill_id, problem)
    return recorded


def _record(
    store: Store, documents: Documents, archive: Archive, row: Row, outcome: ParseOutcome
) -> list[str]:
    """Log one document's outcome, and return the ids of the documents that it held."""
    if isinstance(outcome, Unpacked):
        if not contents.has(store, row["id"]):  # one of them was forgotten meanwhile
            return []
        members = documents.unpack(row | {"parser": outcome.kind}, outcome.files)
        status = "review" if outcome.problems else "parsed"
        row |= {"status": status, "problems": outcome.problems, "parser": outcome.kind}
        row = documents.record(
            row, [], hand_over(store, documents, archive, row, len(outcome.files))
        )
        if row["id"] in documents.holds_forgotten:
            forgetting.empty(store, documents, archive, row, members)
        return [member["id"] for member in members]
    if isinstance(outcome, Scan):
        if not outcome.fault:
            contents.put_scan(store, row["id"], outcome.pages, outcome.boxes)
    elif isinstance(outcome, Result):
        if outcome.words:
            words.put(store, row["id"], outcome.words, {bill.page or 1 for bill in outcome.bills})
        if row["parser"] == ENTERED and queries.any_decided(store, row["bill_ids"]):
            return []  # what a person has typed stands
        if outcome.status == "other" and documents.bills.any_approved(row["bill_ids"]):
            return []  # a person has said that it is a bill
        row |= {name: getattr(outcome, name) for name in _OF_DOCUMENT}
        superseded = hand_over(store, documents, archive, row, len(outcome.bills))
        documents.record(row, [as_row(bill) for bill in outcome.bills], superseded)
    else:
        documents.defer(row, outcome.lane, outcome.problem)
    return []


def as_row(bill: Bill) -> Row:
    """The columns of `bill_versions` that the bill itself gives."""
    row: Row = msgspec.to_builtins(bill)
    lines = row.pop("line_items")
    for name in MONEY_FIELDS:
        row[f"{name}_cents"] = _cents(row.pop(name))
    for line in lines:
        line["amount_cents"] = _cents(line.pop("amount"))
    debit = None if bill.direct_debit is None else int(bill.direct_debit)
    return row | {"lines": lines, "direct_debit": debit}


def _cents(amount: str | None) -> int | None:
    return None if amount is None else int(Decimal(amount) * 100)
