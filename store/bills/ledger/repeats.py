"""Bills that may charge again for what an earlier bill has charged for."""

from collections import defaultdict

from store.bills.ledger.entry import Entry, listed
from store.bills.ledger.references import REUSE_DAYS, Book
from store.bills.numbers import Index, agree, comparable


def find(book: Book) -> None:
    """Put each such bill under review. Those that are cancelled or replaced play no part."""
    by_period: Index[Entry] = Index()
    unnumbered: dict[object, list[Entry]] = defaultdict(list)
    by_number: Index[Entry] = Index()
    for entry in book.entries:
        is_void = entry.is_cancelled or "replaced_by" in entry.related
        if is_void or entry.bill.role == "reminder" or not entry.charged:
            continue
        day = entry.group, entry.supplier, entry.day, entry.charged
        period = entry.group, entry.end, None if entry.account else entry.meter
        rivals = [e for e in by_period.get(period, entry.meter) if _is_reissue(entry, e)]
        namesakes = [e for e in by_number.get(entry.number, entry.account) if _may_be(entry, e)]
        if first := next((e for e in (*rivals, *namesakes) if e.end and entry.end), None):
            entry.ask(f"may be issued twice: the same account and period are billed in {first.id}")
        elif copy := next(filter(entry.is_like, unnumbered[day] if not entry.end else ()), None):
            entry.ask(f"may be issued twice: {copy.id} has the same date and total, and no number")
        elif namesakes:
            entry.ask(f"may be issued twice: {namesakes[0].id} has the same number")
        else:
            if entry.end and entry.charged > 0 and (entry.account or entry.meter):
                by_period.add(period, entry.meter, entry)
            if not (entry.number or entry.end):
                unnumbered[day].append(entry)
            if entry.number:
                by_number.add(entry.number, entry.account, entry)
            if named := [bill for bill in book.named_by(entry) if _may_replace(entry, bill)]:
                entry.ask(
                    f"it names {listed(named)}: approve it if both are owed, or else dismiss the "
                    "one that is not"
                )


def _is_reissue(entry: Entry, other: Entry) -> bool:
    """Whether a bill with the same period as an earlier one charges for the same thing."""
    is_alike = (
        entry.is_like(other) and agree(entry.start, other.start) and agree(entry.unit, other.unit)
    )
    # A settlement may cover the same period as the bill on account that it deducts.
    is_settlement = (
        entry.prepaid and not other.prepaid
    ) or entry.on_account < 0 <= other.on_account
    is_same_supplier = entry.supplier == other.supplier or entry.charged == other.charged
    places = (comparable(each.bill.service_address) for each in (entry, other))
    is_elsewhere = entry.charged != other.charged and entry.bill.kind == other.bill.kind
    is_elsewhere = is_elsewhere and not agree(*places)
    return (
        is_alike and is_same_supplier and entry.charged > 0 and not (is_settlement or is_elsewhere)
    )


def _may_be(entry: Entry, other: Entry) -> bool:
    """Whether a bill with the same number as an earlier one may be a new edition of it."""
    is_copy = entry.supplier != other.supplier and entry.account and entry.account == other.account
    is_same_side = (entry.charged > 0) == (other.charged > 0)
    if not (entry.first_id == other.first_id or is_copy) or not is_same_side:
        return False
    if not (entry.is_like(other) and agree(entry.unit, other.unit)):
        return False
    if entry.end and other.end:  # a period often starts on the day on which the last one ended
        start = max(entry.start or entry.end, other.start or other.end)
        overlaps = entry.end == other.end or start < min(entry.end, other.end)
        return overlaps and entry.account == other.account
    return entry.day - other.day < REUSE_DAYS


def _may_replace(entry: Entry, named: Entry) -> bool:
    """Whether a plain invoice names an earlier one for no reason that either of them shows."""
    has_reason = entry.bill.role or entry.prepaid or entry.on_account or named.on_account
    has_own_period = entry.end and named.end and entry.end != named.end
    is_owed = entry.charged > 0 and named.charged > 0 and not named.credits
    return is_owed and not (has_reason or has_own_period or "replaced_by" in named.related)
