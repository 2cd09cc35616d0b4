"""A bill as the ledger sees it: what it prints, and what other bills turn out to mean for it."""

from datetime import date
from typing import Any, Literal

import msgspec
from msgspec import Struct

from store.bills.numbers import agree, comparable
from store.bills.tables import FURTHER
from store.tables import Row

Relation = Literal[
    "credits", "cancels", "cancelled_by", "replaces", "replaced_by", "settles", "reminds_of"
]
_LEAST_IMPLIED = 100  # cents: a smaller gap between the charges and the amount due is rounding
SHORTEST_SETTLED = 45
"""In days. A bill for a shorter period, with nothing prepaid, settles no other."""
DEPOSIT_DAYS = 730
"""How long before the final invoice a deposit may be."""
_UNDATED = date.max.toordinal()


class Stored(Struct, array_like=True, gc=False):
    """The columns of `bills` that the ledger reads."""

    id: str
    supplier_code: str | None
    status: str
    kind: str | None
    role: str | None
    bill_number: str | None
    refers_to: str | None
    account_number: str | None
    meter_number: str | None
    metering_point: str | None
    service_address: str | None
    bill_date: date | None
    period_start: date | None
    period_end: date | None
    currency: str | None
    usage: float | None
    usage_unit: str | None
    charged_cents: int | None
    current_charges_cents: int | None
    amount_due_cents: int | None
    previous_balance_cents: int | None
    balance_forward_cents: int | None
    prepaid_cents: int | None
    on_account_cents: int | None
    decision: str | None
    mailed: int | None
    payee: str | None
    lacks: str | list[str] | None

    @classmethod
    def of(cls, bill: Row) -> "Stored":
        return msgspec.convert(
            [bill.get(name) for name in cls.__struct_fields__], cls, strict=False
        )


class Entry:
    """A bill in the ledger. Amounts are in cents, and days are ordinals."""

    def __init__(self, bill: Stored, is_sound: bool) -> None:
        self.bill, self.id, self.supplier = bill, bill.id, bill.supplier_code
        self.is_sound = is_sound
        """Its own checks have passed, or a person has approved it."""
        self.overruled: list[str] = []
        """The doubts that a person has settled."""
        self.number, self.account = comparable(bill.bill_number), comparable(bill.account_number)
        self.names = [n for n in map(comparable, (bill.refers_to or "").split(", ")) if n]
        self.meter = comparable(bill.metering_point or bill.meter_number)
        self.unit = bill.usage_unit and bill.usage_unit.lower()
        self.start = bill.period_start and bill.period_start.toordinal()
        self.end = bill.period_end and bill.period_end.toordinal()
        self.day = bill.bill_date.toordinal() if bill.bill_date else self.end or _UNDATED
        self.charged, self.on_account = bill.charged_cents or 0, bill.on_account_cents or 0
        self.prepaid = _implied(bill) if bill.prepaid_cents is None else bill.prepaid_cents

        self.deducted = 0
        self.deducted_usage = 0.0
        """With `deducted`: what is left out of its figures, because other bills count it."""
        self.doubt: str | None = None
        self.related: dict[Relation, list[str]] = {}
        self.credits: list[tuple[Entry, int]] = []
        """The credit notes for it, each with the positive amount that is for this bill."""

    @property
    def order(self) -> tuple[Any, ...]:
        """The order of issue: by date, and within a day by number, 9 before 10."""
        first_id = self.first_id
        return self.day, len(first_id), first_id, self.end or 0, self.start or 0, self.id

    @property
    def first_id(self) -> str:
        return self.id.partition(FURTHER)[0]

    @property
    def group(self) -> tuple[str, str | None]:
        """What it shares with the bills that it can relate to without naming them.

        One account's bills may come under two supplier codes: a template's and the e-invoices'.
        """
        return (self.account, None) if self.account else ("", self.supplier)

    @property
    def is_plain(self) -> bool:
        """Whether it can bear only on bills with the same period, as most bills can.

        Any other has a `related` that is not null, by which its whole group is known to be needed.
        """
        is_short = not (self.start and self.end) or self.end - self.start < SHORTEST_SETTLED
        is_linked = self.bill.role or self.names or FURTHER in self.id
        is_identified = self.number or self.end
        return (
            bool(is_short and is_identified)
            and self.charged >= 0
            and not (is_linked or self.prepaid or self.on_account)
        )

    @property
    def counts(self) -> bool:
        return self.is_sound and not self.doubt and "replaced_by" not in self.related

    @property
    def credited(self) -> int:
        return sum(share for _, share in self.credits)

    @property
    def is_cancelled(self) -> bool:
        """Whether credit notes have taken back all that it asks to be paid."""
        payable = self.charged - self.prepaid
        return bool(self.credits) and (self.credited >= self.charged or self.credited == payable)

    def may_be_from(self, other: "Entry") -> bool:
        """Whether the two can have one supplier: by their codes, or since only one is printed."""
        return self.supplier == other.supplier or bool(self.bill.kind) != bool(other.bill.kind)

    def is_like(self, other: "Entry") -> bool:
        """Whether the two can be for one service, since nothing that both print differs."""
        return (
            self.may_be_from(other)
            and agree(self.meter, other.meter)
            and agree(self.bill.currency, other.bill.currency)
        )

    def may_settle_across(self, advance: "Entry") -> bool:
        """Whether it may deduct a bill on account, although only one of them prints an account."""
        return (
            bool(self.account) != bool(advance.account)
            and self.may_be_from(advance)
            and 0 < advance.on_account <= (self.bill.prepaid_cents or 0) != self.charged
            and self.day - advance.day in range(DEPOSIT_DAYS)
        )

    def follow(self, decision: Row) -> None:
        """Take in what a person has decided about it."""
        self.overruled = decision["problems"]
        typed = (decision["corrections"] or {}).get("current_charges_cents")
        if self.prepaid > 0 and typed is not None and typed == self.bill.amount_due_cents:
            self.prepaid, self.on_account = 0, -self.prepaid  # the person has deducted it already

    def link(self, relation: Relation, *others: "Entry") -> None:
        """Note its relation to other bills, for the column `related`."""
        if others:
            self.related.setdefault(relation, []).extend(other.id for other in others)

    def ask(self, doubt: str) -> bool:
        """Put it under review, and return True, unless a person has settled this very doubt."""
        if doubt not in self.overruled:
            self.doubt = self.doubt or doubt
        return doubt not in self.overruled

    def columns(self) -> Row:
        """The ledger's columns of `bills`."""
        return {
            "deducted_cents": self.deducted or None,
            "deducted_usage": round(self.deducted_usage, 6) or None,
            "related": self.related or (None if self.is_plain else {}),
            "doubt": self.doubt,
        }

    def applied_to(self, bill: Row) -> Row:
        """The effective bill with the ledger's columns, and with the status that they call for."""
        bill = bill | self.columns()
        if "replaced_by" in self.related:
            return bill | {"status": "replaced"}
        if self.doubt:
            return bill | {"status": "review", "problems": [*bill["problems"], self.doubt]}
        return bill


def _implied(bill: Stored) -> int:
    """What must have been prepaid, if less is due than is charged and no balance explains that."""
    charges, due = bill.current_charges_cents, bill.amount_due_cents
    has_balance = (bill.previous_balance_cents, bill.balance_forward_cents) != (None, None)
    if has_balance or charges is None or due is None or abs(charges - due) < _LEAST_IMPLIED:
        return 0
    if "later_instalments" in (bill.lacks or ()):
        return 0
    return charges - due if (charges > due) == (charges > 0) else 0


def listed(entries: list[Entry]) -> str:
    """The ids of a few entries, for the text of a doubt."""
    ids = ", ".join(entry.id for entry in entries[:3])
    return f"{ids} and {len(entries) - 3} more" if len(entries) > 3 else ids
