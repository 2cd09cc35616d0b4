"""Settlements and final invoices, whose figures include what earlier bills have counted already.

A prepaid amount is not always on an earlier bill: a purchase may simply have been paid by card.
So an earlier bill is deducted only on evidence: it is named, it says that it is on account, or it
lies within the settlement's period and the amounts add up.
"""

from dataclasses import dataclass
from itertools import combinations, islice, takewhile

from store.bills.ledger.entry import DEPOSIT_DAYS, SHORTEST_SETTLED, Entry, listed
from store.bills.ledger.references import Book
from store.bills.numbers import Index

_ROUNDING = 5  # cents
_IN_ADVANCE_DAYS = 62  # how long before its period a bill on account may be dated
_MOST_COMBINED = 10  # bills, among which every combination is tried
_MOST_PLAIN = 20  # the latest bills, which an invoice with no period may deduct unnamed
_KWH = {"kwh": 1, "mwh": 1000, "gwh": 1_000_000}


@dataclass(eq=False)
class _Open:
    """What is left of a bill for a later one to deduct."""

    entry: Entry
    day: int
    cents: int
    usage: float
    is_advance: bool
    part_of: "_Open | None" = None
    """Set if this is only the part of a bill that is on account for the next period."""
    is_deducted: bool = False


class _Earlier:
    """The open bills so far, in their order of issue."""

    def __init__(self) -> None:
        self._all: Index[_Open] = Index()
        self._advances: Index[_Open] = Index()

    def add(self, bill: _Open) -> None:
        self._all.add(bill.entry.group, bill.entry.meter, bill)
        if bill.is_advance:
            for key in bill.entry.group, bool(bill.entry.account):
                self._advances.add(key, None, bill)

    def near(self, entry: Entry) -> list[_Open]:
        """Those of an entry's account and meter that it may settle, by their dates and periods."""
        has_period = bool(entry.start and entry.end)
        since = entry.day - DEPOSIT_DAYS
        if entry.start and entry.end:
            since = entry.start - _IN_ADVANCE_DAYS
        bills = {} if has_period else dict.fromkeys(self._advances.get(entry.group, None))
        for of_meter in self._all.lists(entry.group, entry.meter):
            latest = islice(reversed(of_meter), None if has_period else _MOST_PLAIN)
            bills |= dict.fromkeys(takewhile(lambda e: e.day >= since - _IN_ADVANCE_DAYS, latest))
        parts = (_part_for(entry, each) for each in bills if each.entry.is_like(entry))
        found = [each for each in parts if each and each.day >= since - _IN_ADVANCE_DAYS]
        return sorted((each for each in found if _period(each) or each.day >= since), key=_order)

    def advances(self, entry: Entry) -> list[_Open]:
        """The bills on account that an entry may settle, whatever their meters and periods."""
        others = (
            self._advances.get(not entry.account, None) if entry.prepaid != entry.charged else ()
        )
        bills = [each for each in others if entry.may_settle_across(each.entry)]
        bills += (e for e in self._advances.get(entry.group, None) if e.entry.may_be_from(entry))
        since = entry.day - DEPOSIT_DAYS
        return sorted(
            (each for each in bills if each.day >= since and not each.is_deducted), key=_order
        )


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
            # So does one that was issued after its period had ended.
            is_advance = entry.on_account == entry.charged and not entry.prepaid
            day = min(first.day, entry.end) if is_advance and entry.end else first.day
            timeline.append((day, bool(entry.prepaid), entry))
    earlier = _Earlier()
    by_entry: dict[Entry, _Open] = {}
    for day, _, entry in sorted(timeline, key=lambda each: each[:2]):
        named = [by_entry[bill] for bill in book.named_by(entry) if bill in by_entry]
        named = [each for each in named if not each.is_deducted]
        found = (
            _by_prepaid(entry, named, earlier) if entry.prepaid > 0 else _by_period(entry, earlier)
        )
        _settle(entry, found)
        by_entry[entry] = left = _after_credits(entry, day)
        is_paid_purchase = entry.prepaid == entry.charged and not (entry.end or left.is_advance)
        if (left.cents > 0 or left.usage) and not is_paid_purchase:
            earlier.add(left)


def _by_prepaid(entry: Entry, named: list[_Open], earlier: _Earlier) -> list[_Open]:
    """The bills that an entry's prepaid amount is for. If that is not certain, it gets a doubt."""
    if entry.prepaid == entry.charged <= entry.on_account:  # an advance, paid at once
        return []
    found, is_sure = _prepaid_on(entry, named, earlier.near(entry))
    if is_sure and (rest := entry.prepaid - _sum(found)) > _ROUNDING:
        taken = {each.part_of or each for each in found}
        further = [each for each in earlier.advances(entry) if each not in taken]
        if more := _adding_up(further, rest):
            is_job = entry.start and entry.end and entry.end - entry.start < SHORTEST_SETTLED
            is_deposit = all(e.entry.group == entry.group and not _period(e) for e in more)
            found, is_sure = [*found, *more], bool(is_job and is_deposit and rest < entry.charged)
    if is_sure:
        return found
    if entry.is_cancelled:
        return []
    entry.ask(
        f"its prepaid amount may be for {listed([each.entry for each in found])}: approve "
        "it if so, or else set prepaid to 0"
    )
    return found


def _by_period(entry: Entry, earlier: _Earlier) -> list[_Open]:
    """The bills on account within the period of an entry that has no prepaid amount.

    Its total may be only what remains to be paid, and then just their usage is said twice.
    If it may include their amounts too, it gets a doubt.
    """
    if not (entry.start and entry.end) or entry.on_account > 0:
        return []
    if entry.end - entry.start < SHORTEST_SETTLED and not entry.on_account:
        return []
    found = [
        each
        for each in earlier.near(entry)
        if _is_within(each, entry) and _is_on_account(each, entry)
        if entry.on_account or each.entry.supplier == entry.supplier
    ]
    is_small_due = entry.bill.current_charges_cents is None and entry.charged < _sum(found)
    if entry.on_account < 0 or entry.charged < 0 or is_small_due or not _sum(found):
        return found
    if not entry.is_cancelled:
        entry.ask(
            f"it covers the period of {listed([each.entry for each in found])}: approve it "
            "if all are owed, or else set prepaid to what it includes of them"
        )
    return []


def _settle(entry: Entry, found: list[_Open]) -> None:
    """Deduct from an entry what these bills have counted, and close them as far as it goes."""
    counted = [each for each in found if each.entry.counts]
    entry.link("settles", *(each.entry for each in counted))
    entry.deducted = rest = min(max(entry.prepaid, 0), _sum(counted))
    if counted and entry.prepaid > 0 and abs(entry.prepaid - rest) <= _ROUNDING:
        entry.deducted = entry.prepaid
    entry.deducted_usage += sum(_usage_in_unit(each, entry) for each in counted)
    for each in found if entry.counts else ():
        # A deposit may be spread over several invoices.
        left = each.cents - rest if each in counted and entry.prepaid > 0 else 0
        rest -= min(rest, each.cents) if each in counted else 0
        source = each.part_of or each
        source.cents, source.usage, source.is_deducted = left, 0, left <= _ROUNDING


def _prepaid_on(entry: Entry, named: list[_Open], near: list[_Open]) -> tuple[list[_Open], bool]:
    """Which of these bills an entry's prepaid amount is for, and whether that is certain."""
    prepaid, is_paid = entry.prepaid, entry.prepaid == entry.charged
    near = [each for each in near if (each.part_of or each) not in named]
    within = [each for each in near if _is_within(each, entry)]
    on_account = [each for each in near if _is_on_account(each, entry)]
    evident = [*named, *(each for each in on_account if each in within)]
    outside = [each for each in on_account if each not in within]
    # Any of these is proof if it adds up to the prepaid amount. A bill that is paid in full may
    # equal an earlier one by chance.
    choices = [evident, named, [*named, *filter(_period, within)]]
    deposits = _adding_up(outside, prepaid - _sum(evident))
    choices += [] if is_paid and not evident else [[*evident, *deposits], [*named, *within]]
    for found in choices:
        if found and abs(_sum(found) - prepaid) <= _ROUNDING:
            return found, True
    plain = [each for each in near if each not in on_account]
    # A bill that is paid in full needs no explanation, so what merely lies near it is no suspect.
    suspects = deposits if is_paid else [*outside, *(each for each in plain if each in within)]
    if named and evident == named and _sum(named) > prepaid:
        return named, True
    # Some of its bills on account have not arrived, and it counts for those too.
    is_ours = all(each.entry.supplier == entry.supplier for each in evident)
    if evident and is_ours and _sum(evident) < prepaid and not suspects and not is_paid:
        return evident, True
    found = [*evident, *(_adding_up(plain, prepaid - _sum(evident)) or suspects)]
    return found, not found


def _part_for(entry: Entry, each: _Open) -> _Open | None:
    """An earlier bill, its part on account for the entry's period, or None if it is no use."""
    other, period = each.entry, _period(each)
    is_rival = other.prepaid and other.end and (other.start, other.end) == (entry.start, entry.end)
    if each.is_deducted or (is_rival and not other.is_cancelled):
        return None
    if entry.start and entry.end and period and not _is_within(each, entry):
        if 0 < other.on_account < each.cents:
            return _Open(other, each.day, other.on_account, 0, True, each)
        if period[1] <= entry.start or period[0] >= entry.end:
            return None
    return each


def _order(each: _Open) -> tuple[object, ...]:
    return each.entry.order


def _period(each: _Open) -> tuple[int, int] | None:
    end = None if each.part_of else each.entry.end
    return (each.entry.start or end, end) if end else None


def _is_within(each: _Open, entry: Entry) -> bool:
    """Whether an earlier bill's period, or else its date, is within an entry's period."""
    start, end = _period(each) or (each.day, each.day)
    return bool(
        entry.start and entry.end and entry.start <= start and entry.start < end <= entry.end
    )


def _is_on_account(each: _Open, entry: Entry) -> bool:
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
