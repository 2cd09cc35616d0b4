"""Settlements and final invoices, whose figures include what earlier bills have counted already.

A prepaid amount is not always on an earlier bill: a purchase may simply have been paid by card.
So an earlier bill is deducted only on evidence: it is named, it says that it is on account, or it
lies within the settlement's period and the amounts add up.
"""

from dataclasses import dataclass
from itertools import combinations, takewhile

from store.bills.ledger.entry import SHORTEST_SETTLED, Entry, listed
from store.bills.ledger.references import Book
from store.bills.numbers import Index

_ROUNDING = 5  # cents
_IN_ADVANCE_DAYS = 62  # how long before its period a bill on account may be dated
_DEPOSIT_DAYS = 730  # how long before the final invoice a deposit may be
_MOST_COMBINED = 10  # bills, among which every combination is tried
_KWH = {"kwh": 1, "mwh": 1000, "gwh": 1_000_000}


@dataclass(eq=False)
class _Open:
    """What is left of a bill for a later one to deduct."""

    entry: Entry
    day: int
    cents: int
    usage: float
    is_advance: bool
    whole: "_Open | None" = None
    """For the part of a bill that is on account for the next period: the whole bill."""
    is_deducted: bool = False


def deduct(book: Book) -> None:
    """Go through the bills in their order of issue, and deduct from each what it settles."""
    by_id = {entry.id: entry for entry in book.entries}
    timeline = []
    for entry in book.entries:
        is_refund = entry.charged < 0 < (entry.bill.usage or 0)
        if (entry.charged > 0 or is_refund or entry.prepaid > 0 or entry.on_account < 0) and not (
            entry.doubt or entry.bill.role == "reminder" or "replaced_by" in entry.related
        ):
            first = entry  # a corrected bill on account keeps its place before the settlement
            while "replaces" in first.related and not entry.prepaid:
                first = by_id[first.related["replaces"][0]]
            timeline.append((first.day, bool(entry.prepaid), entry))
    earlier: Index[_Open] = Index()
    by_entry: dict[Entry, _Open] = {}
    for day, _, entry in sorted(timeline, key=lambda each: each[:2]):
        named = [by_entry[bill] for bill in book.named_by(entry) if bill in by_entry]
        _settle(entry, [each for each in named if not each.is_deducted], earlier)
        by_entry[entry] = left = _after_credits(entry, day)
        is_paid_purchase = entry.prepaid == entry.charged and not (entry.end or left.is_advance)
        if (left.cents > 0 or left.usage) and not is_paid_purchase:
            earlier.add(entry.group, entry.meter, left)


def _settle(entry: Entry, named: list[_Open], earlier: Index[_Open]) -> None:
    if entry.prepaid > 0:
        if entry.prepaid == entry.charged <= entry.on_account:  # an advance, paid at once
            return
        found, is_sure = _prepaid_on(entry, named, _nearby(entry, earlier))
        if not is_sure and entry.is_cancelled:
            return
        if not is_sure:
            entry.ask(
                f"its prepaid amount may be for {listed([each.entry for each in found])}: approve "
                "it if so, or else set prepaid to 0"
            )
    elif entry.on_account <= 0 and entry.start and entry.end:
        if entry.end - entry.start < SHORTEST_SETTLED and not entry.on_account:
            return
        found = [
            e for e in _nearby(entry, earlier) if _is_within(e, entry) and _is_marked(e, entry)
        ]
        found = [
            each
            for each in found
            if entry.on_account or (_period(each) and each.entry.supplier == entry.supplier)
        ]
        # If its total is only what remains to be paid, just the usage is said twice.
        is_remainder = entry.on_account < 0 or entry.bill.current_charges_cents is None
        if not (is_remainder or entry.charged < 0) and any(each.cents for each in found):
            if not entry.is_cancelled:
                entry.ask(
                    f"it covers the period of {listed([each.entry for each in found])}: approve it "
                    "if all are owed, or else set prepaid to what it includes of them"
                )
            return
    else:
        return
    counted = [each for each in found if each.entry.counts]
    entry.relate("settles", *(each.entry for each in counted))
    entry.deducted = rest = min(max(entry.prepaid, 0), sum(each.cents for each in counted))
    if entry.prepaid > 0 and abs(entry.prepaid - rest) <= _ROUNDING:
        entry.deducted = entry.prepaid
    entry.deducted_usage = sum(_usage_in_unit(each, entry) for each in counted)
    for each in found if entry.counts else ():
        # A deposit may be spread over several invoices.
        left = each.cents - rest if each in counted and entry.prepaid > 0 else 0
        rest -= min(rest, each.cents) if each in counted else 0
        source = each.whole or each
        source.cents, source.usage, source.is_deducted = left, 0, left <= _ROUNDING


def _prepaid_on(entry: Entry, named: list[_Open], nearby: list[_Open]) -> tuple[list[_Open], bool]:
    """The earlier bills that an entry's prepaid amount is for, and whether that is certain."""
    prepaid, is_paid = entry.prepaid, entry.prepaid == entry.charged
    nearby = [each for each in nearby if (each.whole or each) not in named]
    within = [each for each in nearby if _is_within(each, entry)]
    marked = [each for each in nearby if _is_marked(each, entry)]
    known = [*named, *(each for each in marked if each in within)]
    loose = [each for each in marked if each not in within]
    proofs = [
        known,
        named,
        [*named, *filter(_period, within)],
        [*known, *_adding_up(loose, prepaid - _sum(known))],
        [] if is_paid else [*named, *within],
    ]
    for found in proofs:
        if found and abs(_sum(found) - prepaid) <= _ROUNDING:
            return found, True
    unmarked = [each for each in nearby if each not in marked]
    # A bill that is paid in full needs no explanation, so what merely lies near it is no suspect.
    suspects = [] if is_paid else [*loose, *(each for each in unmarked if each in within)]
    if named and known == named and _sum(named) > prepaid:
        return named, True
    # Some of its bills on account have not arrived, and it counts for those too.
    is_ours = all(each.entry.supplier == entry.supplier for each in known)
    if known and is_ours and _sum(known) < prepaid and not suspects and not is_paid:
        return known, True
    found = [*known, *(_adding_up(unmarked, prepaid - _sum(known)) or suspects)]
    return found, not found


def _nearby(entry: Entry, earlier: Index[_Open]) -> list[_Open]:
    """The earlier bills that an entry may settle, going by their dates and periods."""
    start, end = (entry.start, entry.end) if entry.start and entry.end else (None, None)
    since = start - _IN_ADVANCE_DAYS if start else entry.day - _DEPOSIT_DAYS
    found = []
    for bills in earlier.lists(entry.group, entry.meter):
        for each in takewhile(lambda each: each.day >= since - _IN_ADVANCE_DAYS, reversed(bills)):
            other = each.entry
            is_rival = (
                other.prepaid and other.end and other.end == entry.end and other.start == start
            )
            if (
                each.is_deducted
                or not other.is_like(entry)
                or (is_rival and not other.is_cancelled)
            ):
                continue
            period = _period(each)
            if start and period and not _is_within(each, entry):
                if 0 < each.entry.on_account < each.cents:
                    each = _Open(each.entry, each.day, each.entry.on_account, 0, True, each)
                elif period[1] <= start or period[0] >= (end or 0):
                    continue
            if _period(each) or each.day >= since:
                found.append(each)
    return sorted(found, key=lambda each: each.entry.order)


def _period(each: _Open) -> tuple[int, int] | None:
    end = None if each.whole else each.entry.end
    return (each.entry.start or end, end) if end else None


def _is_within(each: _Open, entry: Entry) -> bool:
    """Whether an earlier bill's period, or else its date, is within an entry's period."""
    start, end = _period(each) or (each.day, each.day)
    return bool(
        entry.start and entry.end and entry.start <= start and entry.start < end <= entry.end
    )


def _is_marked(each: _Open, entry: Entry) -> bool:
    """Whether an earlier bill is on account, or charges for usage that the entry states again."""
    return each.is_advance or bool(entry.start and _period(each) and _usage_in_unit(each, entry))


def _usage_in_unit(each: _Open, entry: Entry) -> float:
    """An earlier bill's usage in the unit of the entry, or 0 if the two cannot be compared."""
    theirs, ours = each.entry.unit, entry.unit
    if entry.bill.usage is None or not (theirs == ours or (theirs in _KWH and ours in _KWH)):
        return 0
    return each.usage * _KWH.get(theirs or "", 1) / _KWH.get(ours or "", 1)


def _sum(bills: list[_Open]) -> int:
    return sum(each.cents for each in bills)


def _adding_up(bills: list[_Open], cents: int) -> list[_Open]:
    """Some of the latest bills whose sum is this amount, or else all if theirs is, or else none."""
    latest = [each for each in bills if each.cents <= cents + _ROUNDING][-_MOST_COMBINED:]
    choices = (c for size in range(1, len(latest) + 1) for c in combinations(latest, size))
    for choice in choices if _sum(latest) >= cents - _ROUNDING else ():
        if abs(sum(each.cents for each in choice) - cents) <= _ROUNDING:
            return list(choice)
    return bills if abs(_sum(bills) - cents) <= _ROUNDING else []


def _after_credits(entry: Entry, day: int) -> _Open:
    """Let a bill's credit notes take back only what the bill itself counts, and say what is left.

    When a settlement is credited, what it deducted is left, for the next settlement to deduct.
    """
    left = _Open(entry, day, entry.charged, entry.bill.usage or 0, entry.on_account > 0)
    deducted = entry.deducted
    for credit, share in entry.credits:
        given_back = min(max(-credit.prepaid, 0), deducted)
        credit.deducted -= given_back
        deducted -= given_back
        left.cents += given_back - share
        left.usage += (credit.bill.usage or 0) if credit.unit == entry.unit else 0
    if entry.is_cancelled:
        counted = (entry.bill.usage or 0) - entry.deducted_usage
        left.usage, left.is_advance = entry.deducted_usage, entry.prepaid > 0
        credited = [c for c, _ in entry.credits if c.bill.usage and c.unit == entry.unit]
        if credited:  # they state its whole usage, or only the part that it added
            extra = sum(credit.bill.usage or 0 for credit in credited) + counted
            credited[0].deducted_usage += extra if entry.deducted_usage else 0
        else:
            entry.deducted_usage += counted
    return left
