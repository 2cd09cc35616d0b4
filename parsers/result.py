"""What parsing gives. Encoded as JSON, a `Result` is what `spejl parse` prints."""

from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

Status = Literal["parsed", "review", "failed", "other"]
Role = Literal["credit", "correction", "reminder"]

MONEY_FIELDS = (
    "amount_due",
    "current_charges",
    "previous_balance",
    "payments",
    "balance_forward",
    "account_balance",
    "cost_delivery",
    "cost_supply",
    "tax",
    "prepaid",
    "net",
    "on_account",
)
DATE_FIELDS = ("bill_date", "due_date", "period_start", "period_end", "autopay_date")


class LineItem(Struct):
    """One row of a bill's charges."""

    description: str
    amount: Decimal
    quantity: Decimal | None = None
    unit: str | None = None
    rate: Decimal | None = None


class Bill(Struct, kw_only=True):
    """One bill as printed. None means that the document does not show the field."""

    supplier_code: str | None = None
    status: Literal["parsed", "review"] = "parsed"
    problems: list[str] = []
    lacks: list[str] = []  # the fields that should have been there, though it counts without them

    kind: Literal["invoice", "credit_note", "statement", "reminder"] | None = (
        None  # of an e-invoice
    )
    role: Role | None = None  # what it does to an earlier invoice, printed or electronic
    supplier_name: str | None = None
    vat_number: str | None = None  # the supplier's, such as DK12345674
    account_number: str | None = None
    bill_number: str | None = None
    refers_to: str | None = None  # the numbers of the invoices that it is about, parted by ", "
    meter_number: str | None = None
    metering_point: str | None = None
    service_address: str | None = None

    bill_date: date | None = None
    due_date: date | None = None
    autopay_date: date | None = None
    period_start: date | None = None
    period_end: date | None = None

    currency: str | None = None
    previous_balance: Decimal | None = None  # the last bill's amount, before payments
    payments: Decimal | None = None  # negative
    balance_forward: Decimal | None = None  # after payments
    current_charges: Decimal | None = None
    amount_due: Decimal | None = None
    account_balance: Decimal | None = None  # the credit, when the bill shows 0.00 due
    cost_delivery: Decimal | None = None
    cost_supply: Decimal | None = None
    tax: Decimal | None = None  # included in the current charges
    prepaid: Decimal | None = None  # paid on account, and so deducted from the amount due
    net: Decimal | None = None  # the current charges without tax
    on_account: Decimal | None = None  # charged on account, or if negative deducted, in its lines

    payment_line: str | None = None  # a Danish FI-kort's, as +71<000000000000117+12345674<
    iban: str | None = None
    bank_account: str | None = None  # any branch's code, a space, and the number
    payment_reference: str | None = None
    direct_debit: bool | None = None

    usage: Decimal | None = None
    usage_unit: str | None = None
    line_items: list[LineItem] = []
    page: int | None = None  # where it starts in a file with several bills, from 1

    @property
    def total(self) -> Decimal | None:
        """The current charges or, if the bill prints none, the amount due."""
        return self.amount_due if self.current_charges is None else self.current_charges

    def negate(self) -> None:
        """Turn the sign of what it charges, as for a credit note that is written with none."""
        for name in "current_charges", "amount_due", "tax", "net", "prepaid", "usage":
            if value := getattr(self, name):
                setattr(self, name, -value)
        for item in self.line_items:
            item.amount, item.quantity = 0 - item.amount, item.quantity and -item.quantity


class Result(Struct):
    """The outcome for one file. It has bills unless it is `failed` or `other`."""

    supplier_code: str | None
    status: Status
    problems: list[str] = []
    bills: list[Bill] = []
    parser: str | None = None
    parser_version: str | None = None
    words: list[str] | UnsetType = UNSET
    """Of each page, for the index of words. They are never logged or printed."""

    @classmethod
    def failure(cls, cause: str, supplier_code: str | None = None) -> "Result":
        return cls(supplier_code, "failed", [cause])

    def with_problems(self, problems: list[str]) -> "Result":
        """With problems of the document as a whole, which leave its bills as they are."""
        status = "review" if problems and self.status != "failed" else self.status
        return replace(self, status=status, problems=[*self.problems, *problems])

    @classmethod
    def combined(cls, results: list["Result"]) -> "Result":
        """One result for all documents of a file. A failure among good ones means review."""
        if len(results) == 1:
            return results[0]
        statuses: set[Status] = {result.status for result in results} - {"other"} or {"other"}
        codes = {result.supplier_code for result in results if result.supplier_code}
        versions = {result.parser: result.parser_version for result in results if result.parser}
        words: list[str] = []
        for result in results:
            for bill in result.bills if result.words else ():
                bill.page = len(words) + (bill.page or 1)
            words += result.words or ()
        return cls(
            words=words or UNSET,
            supplier_code=codes.pop() if len(codes) == 1 else None,
            status=statuses.pop() if len(statuses) == 1 else "review",
            problems=numbered("document", [result.problems for result in results]),
            bills=[bill for result in results for bill in result.bills],
            parser=", ".join(versions) or None,
            parser_version=", ".join(version or "" for version in versions.values()) or None,
        )


def numbered(noun: str, problems_of_each: list[list[str]]) -> list[str]:
    """One list of problems, prefixed like `bill 2:` when they come from several."""
    if len(problems_of_each) == 1:
        return list(problems_of_each[0])
    return [
        f"{noun} {number}: {problem}"
        for number, problems in enumerate(problems_of_each, 1)
        for problem in problems
    ]


def total_of(items: list[LineItem]) -> Decimal:
    """The sum of the lines' amounts."""
    return sum((item.amount for item in items), Decimal(0))
