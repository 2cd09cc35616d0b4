"""Bills that are about an earlier one: credit notes, corrected invoices and reminders."""

from collections import Counter
from collections.abc import Iterable

from store.bills.ledger.entry import Entry, listed
from store.bills.numbers import Index, agree

REUSE_DAYS = 300
"""After this long, a supplier may have given an invoice's number to another."""


class Book:
    """Entries in their order of issue, and the means to find those that one names."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.order)
        self._by_number = by_number(e for e in self.entries if e.bill.role != "reminder")
        self._first = {entry.group: entry for entry in reversed(self.entries)}
        self._by_end: Index[Entry] = Index()
        for entry in self.entries:
            if entry.end and entry.bill.role != "reminder":
                self._by_end.add((entry.group, entry.end), entry.meter, entry)

    def named_by(self, entry: Entry, *, surely: bool = True) -> list[Entry]:
        """For each number that an entry names, the last bill before it with that number.

        Under another supplier code, only the account can confirm that it is the bill meant.
        """
        found = []
        account = entry.account if surely or entry.bill.role != "correction" else None
        for number in entry.names:
            namesakes = [
                other
                for other in self._by_number.get(number, account)
                if other is not entry and entry.may_be_from(other) and other.day <= entry.day
                if not surely or other.supplier == entry.supplier or other.group == entry.group
            ]
            if namesakes:
                found.append(
                    max(
                        namesakes,
                        key=lambda e: (e.supplier == entry.supplier, e.charged > 0, e.order),
                    )
                )
        return list(dict.fromkeys(found))

    def has_one_before(self, entry: Entry) -> bool:
        """Whether an entry's account has an earlier bill."""
        return self._first[entry.group] is not entry

    def of_period(self, entry: Entry) -> list[Entry]:
        """The other bills of an entry's account, meter and period."""
        return [
            other
            for other in self._by_end.get((entry.group, entry.end), entry.meter)
            if other is not entry and other.is_like(entry) and agree(other.start, entry.start)
            if agree(other.unit, entry.unit)
        ]


def by_number(entries: Iterable[Entry]) -> Index[Entry]:
    index: Index[Entry] = Index()
    for entry in entries:
        index.add(entry.number, entry.account, entry)
    return index


def apply_credits(book: Book) -> None:
    """Find the bills that each credit note is for. One under review makes up for nothing."""
    credits = [e for e in book.entries if e.charged < 0 and e.counts and (e.bill.usage or 0) <= 0]
    by_amount: Index[Entry] = Index()
    for entry in book.entries if credits else ():
        if entry.charged > 0 and entry.bill.role != "reminder":
            for amount in {entry.charged, entry.charged - entry.prepaid}:
                by_amount.add((entry.group, amount), entry.meter, entry)
    sizes = Counter(entry.group for entry in book.entries)
    for credit in sorted(credits, key=lambda credit: not credit.names):
        rest = -credit.charged
        bills = [bill for bill in book.named_by(credit) if bill.charged > 0]
        equal = by_amount.get((credit.group, rest), credit.meter)
        for bill in bills or _unnamed(book, credit, equal):
            if share := min(rest, bill.charged - bill.credited):
                rest -= share
                bill.credits.append((credit, share))
                credit.link("cancels" if bill.is_cancelled else "credits", bill)
                if bill.is_cancelled:
                    bill.link("cancelled_by", *(each for each, _ in bill.credits))
        if credit.prepaid < 0 and not credit.related and sizes[credit.group] > 1:
            credit.ask("it credits a settlement that has not arrived")


def _unnamed(book: Book, credit: Entry, equal: Iterable[Entry]) -> list[Entry]:
    """The bill that a credit note is for, going by its amount or else by its period."""
    fitting = [
        bill
        for bill in equal
        if bill.is_like(credit) and not bill.credits and agree(bill.unit, credit.unit)
        if agree(bill.start, credit.start) and agree(bill.end, credit.end)
        if credit.end or bill.day <= credit.day
    ]
    # Of equal bills, it is most likely for one that was issued again, and otherwise for the last.
    placed = (bill for bill in fitting if bill.account or bill.meter)
    again = [b for b in placed if any(e.charged > 0 and not e.credits for e in book.of_period(b))]
    if fitting:
        return [min(again, key=_order) if again else max(fitting, key=_order)]
    alike = [
        bill for bill in book.of_period(credit) if bill.charged - bill.credited > -credit.charged
    ]
    return sorted(alike, key=_order)[:1]


def _order(entry: Entry) -> tuple[object, ...]:
    return entry.order


def apply_corrections(book: Book, entries: list[Entry]) -> None:
    """Let each corrected invoice replace the bill that it names, or that bill's last correction."""
    successors: dict[Entry, Entry] = {}
    of_absent: dict[object, list[Entry]] = {}  # the first correction of a bill that has not arrived
    for entry in entries:
        if entry.bill.role != "correction" or not entry.is_sound:
            continue
        named = book.named_by(entry) or book.named_by(entry, surely=False)
        # A printed one may name nothing, and then says which bill it means by its period.
        if not named and entry.names in ([], [entry.number]):
            named = [other for other in book.of_period(entry) if other.order < entry.order][-1:]
            if not (named or entry.end or entry.charged < 0) and book.has_one_before(entry):
                entry.ask(
                    "it does not say what it corrects: set refers_to, or approve it to add it"
                )
        elif not named:
            named = of_absent.setdefault((entry.group, entry.supplier, *entry.names), [entry])
        olds = []
        for old in named:
            while old in successors:
                old = successors[old]
            if (
                old is not entry
                and not old.is_cancelled
                and (old.charged < 0) == (entry.charged < 0)
            ):
                olds.append(old)
        if olds and not _is_in_doubt(entry, olds := list(dict.fromkeys(olds))):
            entry.link("replaces", *olds)
            for old in olds:
                old.link("replaced_by", successors.setdefault(old, entry))


def _is_in_doubt(correction: Entry, olds: list[Entry]) -> bool:
    """Whether a person must say if a corrected invoice really stands in for these bills."""
    is_far = any(
        not agree(old.bill.currency, correction.bill.currency)
        or not agree(old.account, correction.account)
        or (old.supplier != correction.supplier and old.group != correction.group)
        or (correction.day - old.day > REUSE_DAYS and not (old.end and old.end == correction.end))
        for old in olds
    )
    is_addition = 0 < abs(2 * correction.charged) < abs(sum(old.charged for old in olds))
    if is_far or is_addition:
        return correction.ask(
            f"it may replace {listed(olds)}: approve it if so, or else clear refers_to"
        )
    if any(old.credits for old in olds):
        return correction.ask(
            f"it replaces {listed(olds)}, which was partly credited: approve it if that credit "
            "still holds, or else dismiss the credit note"
        )
    own, old = correction.bill, olds[0].bill
    is_same = len(olds) == 1 and own.payee in (None, old.payee)
    is_same &= (own.charged_cents, own.amount_due_cents) == (
        old.charged_cents,
        old.amount_due_cents,
    )
    return bool(own.mailed and not is_same) and correction.ask(
        f"it came by mail, and changes the amount or account of {listed(olds)}: approve it if it "
        "is from the supplier, or else dismiss it"
    )


def apply_reminders(book: Book) -> None:
    """Let a reminder count only for what it adds to its invoice, and only if a person agrees.

    A plain reminder of a known invoice never gets here, since it is a version of that invoice.
    """
    claimed: dict[tuple[object, ...], int] = {}
    for reminder in (entry for entry in book.entries if entry.bill.role == "reminder"):
        bills = book.named_by(reminder) or book.named_by(reminder, surely=False)
        bills = bills or [bill for bill in book.of_period(reminder) if bill.charged > 0][-1:]
        key = reminder.group, reminder.supplier, *reminder.names
        asked = sum(bill.bill.amount_due_cents or bill.charged for bill in bills)
        # A second reminder repeats the first one's fee. A smaller amount may be a fee alone.
        owed = asked - sum(bill.credited for bill in bills)
        known = [n for n in (asked, owed, claimed.get(key, 0)) if n <= reminder.charged]
        reminder.deducted = max(known, default=0)
        reminder.link("reminds_of", *bills)
        added = f"{(reminder.charged - reminder.deducted) / 100:,.2f}"
        if bills or key in claimed:
            reminder.deducted_usage = reminder.bill.usage or 0
        if reminder.deducted == reminder.charged:
            continue
        if bills or key in claimed:
            about = listed(bills) or "an invoice"
            reminder.ask(f"a reminder of {about}: approve it to count {added} more, or dismiss it")
        else:
            reminder.ask(
                "a reminder of an invoice that has not arrived: drop the invoice, or approve "
                "the reminder to count it in its place"
            )
        if reminder.counts:
            claimed[key] = reminder.charged
