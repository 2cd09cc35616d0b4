"""Which of the versions that share an invoice number are one bill.

The answer depends only on what the documents say, never on the order in which they came.
"""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from store.bills.merging.versions import (
    ELECTRONIC,
    PRINTED,
    SUPPLEMENT,
    authority,
    first_id,
    is_reminder,
    rank,
    totals,
)
from store.bills.numbers import Index, agree, comparable
from store.tables import Row

_REPRINT_DAYS = 14  # how far a printed copy may be dated from its e-invoice
_STATEMENT_DAYS = 180  # how far a utility statement may be dated from its invoice


class Marks(NamedTuple):
    """What tells two bills with one number apart. Credit notes may have a series of their own."""

    account: str | None
    start: str | None
    end: str | None
    side: str | None


class Group:
    """The versions of one bill: its `primary` ones, which share an id, and their other forms."""

    def __init__(self, version: Row) -> None:
        self.versions = [version]
        self.primary = [version]
        self.marks = marks(version)

    def add(self, version: Row) -> None:
        self.versions.append(version)
        self.primary.append(version)
        self.marks = Marks(*(a or b for a, b in zip(self.marks, marks(version), strict=True)))

    def meets(self, others: list[Row]) -> bool:
        """Whether it has a version from the same document as one of these."""
        return any(v["document_id"] == o["document_id"] for v in self.versions for o in others)


def group(versions: list[Row], *, across_documents: bool) -> list[Group]:
    """Sort versions with one number into bills.

    Across documents, two versions from one document stay apart, as they were found to differ.
    """
    if len(versions) == 1:
        return [Group(versions[0])]

    return _with_other_forms(_editions(versions, across_documents), across_documents)


def _editions(versions: list[Row], across_documents: bool) -> list[Group]:
    """Group the versions that have the same supplier code."""
    groups: list[Group] = []
    by_id: Index[Group] = Index()
    for version in sorted(versions, key=_most_telling_first):
        key = first_id(version), authority(version) == SUPPLEMENT, is_reminder(version)
        fitting = [
            each
            for each in by_id.get(key, marks(version).account)
            if _is_edition_of(version, each) and not (across_documents and each.meets([version]))
        ]
        if fitting:
            max(fitting, key=lambda each: _shares_total([version], each.primary)).add(version)
        else:
            groups.append(Group(version))
            by_id.add(key, marks(version).account, groups[-1])
    return groups


def _with_other_forms(groups: list[Group], across_documents: bool) -> list[Group]:
    """Join printed copies to their e-invoices, and reminders and statements to either."""
    bills: list[Group] = []
    for level in ELECTRONIC, PRINTED, SUPPLEMENT:
        higher = list(bills)
        for each in (each for each in groups if authority(each.primary[0]) == level):
            fitting = [
                bill
                for bill in higher
                if _is_form_of(each, bill) and not (across_documents and bill.meets(each.versions))
            ]
            if fitting:
                max(fitting, key=lambda bill: _closeness(each, bill)).versions += each.versions
            else:
                bills.append(each)
    return bills


def marks(version: Row) -> Marks:
    is_credit = version.get("role") == "credit" or (
        version.get("kind") and (version["current_charges_cents"] or 0) < 0
    )
    account = comparable(version["account_number"])
    side = "credit" if is_credit else "invoice"
    return Marks(account, version["period_start"], version["period_end"], side)


def _most_telling_first(version: Row) -> tuple[object, ...]:
    known = tuple(mark or "" for mark in marks(version))
    day = version["bill_date"] or "9999"
    return -authority(version), known.count(""), day, known, version["document_id"]


def _is_edition_of(version: Row, bill: Group) -> bool:
    """Whether a version with a bill's supplier and number is that bill, or a new edition of it.

    A number alone proves nothing, since suppliers use their numbers again. The date or the period
    must be the same too.
    """
    own = marks(version)
    if not all(map(agree, own, bill.marks)):
        return False
    if any(agree(version["bill_date"], other["bill_date"]) for other in bill.primary):
        return True
    is_invoice = own.side == "invoice" and not is_reminder(version)
    return is_invoice and own.end is not None and own.end == bill.marks.end


def _is_form_of(each: Group, bill: Group) -> bool:
    """Whether these are a printed copy of a bill, a plain reminder of it, or its utility statement.

    A template's supplier code need not be the e-invoice's, and it may spell the account otherwise.
    """
    first, is_same_total = max(each.primary, key=rank), _shares_total(each.primary, bill.versions)
    is_same_day = any(
        one["bill_date"] and one["bill_date"] == other["bill_date"]
        for one in each.primary
        for other in bill.primary
    )
    is_same_supplier = any(first_id(first) == first_id(other) for other in bill.versions)
    if is_reminder(first):
        is_same_account = agree(each.marks.account, bill.marks.account) or any(
            each.marks.account == marks(other).account for other in bill.versions
        )
        is_plain = is_same_total and all(v["status"] == "parsed" for v in each.primary)
        is_later = (first["bill_date"] or "9999") >= (bill.primary[0]["bill_date"] or "")
        return is_plain and is_later and is_same_account and bill.marks.side == "invoice"
    if authority(first) == SUPPLEMENT:
        if is_same_supplier:
            return _days_apart(each.primary, bill.primary) <= _STATEMENT_DAYS
        return is_same_day and (is_same_total or authority(bill.primary[0]) == PRINTED)
    if bill.marks.side == "credit":  # on paper its amounts may have no sign
        is_same_total = is_same_total or _shares_total(each.primary, bill.primary, sign=-1)
    is_same_period = each.marks.end is not None and each.marks.end == bill.marks.end
    is_reprint = _days_apart(each.primary, bill.primary) <= _REPRINT_DAYS and all(
        map(agree, each.marks[:3], bill.marks[:3])
    )
    return is_same_total and (
        is_same_day
        or (is_same_period and each.marks.account == bill.marks.account)
        or (is_reprint and bool(first["bill_date"]))
    )


def _closeness(each: Group, bill: Group) -> tuple[bool, int, bool, bool, str]:
    return (
        each.marks.account == bill.marks.account,
        -_days_apart(each.primary, bill.primary),
        _shares_total(each.primary, bill.primary),
        each.marks.side == bill.marks.side,
        bill.primary[0]["document_id"],
    )


def _shares_total(ones: Iterable[Row], others: Iterable[Row], sign: int = 1) -> bool:
    theirs = {sign * total for other in others for total in totals(other)}
    return any(totals(one) & theirs for one in ones)


def _days_apart(ones: list[Row], others: list[Row]) -> int:
    one, other = ones[0]["bill_date"], others[0]["bill_date"]
    return abs((date.fromisoformat(one) - date.fromisoformat(other)).days) if one and other else 0
