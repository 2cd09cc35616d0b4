"""Whether a bill's cost is proven, in which case it counts although other fields are missing."""

from msgspec.structs import replace

from parsers.checks import net_and_tax_agree
from parsers.result import Bill, Result, numbered

UNPROVEN = "current_charges: no sum on the bill confirms it"
_DETAILS = "account_number", "due_date", "period_start", "period_end", "tax", "usage", "usage_unit"
# None of these changes what a bill costs, or whether it is a debt.
_DISPENSABLE = {
    *("usage", "usage_unit", "meter_number", "metering_point", "service_address"),
    *("account_number", "period_start", "period_end", "due_date", "autopay_date", "supplier_name"),
}


def has_own_proof(bill: Bill) -> bool:
    """Whether a bill has figures that confirm its charges. The checks have compared them."""
    has_balance = bill.balance_forward is not None or bill.previous_balance is not None
    has_sum = bill.line_items or (has_balance and bill.amount_due is not None)
    return bool(net_and_tax_agree(bill) or (has_sum and bill.current_charges is not None))


def compare(bill: Bill, read: Bill, *, fill_in: bool) -> bool:
    """Whether the reader's bill proves a template's total. If it disproves it, that is a problem.

    With `fill_in`, a proven bill also gets the details that its template does not read.
    """
    if bill.total is None or bill.role == "reminder":
        return False
    doubt = _doubt_of_cost(read)
    is_due = abs(bill.total) == abs(read.amount_due or 0)
    if not doubt and abs(bill.total) == abs(read.current_charges or 0):
        for field in (name for name in _DETAILS if fill_in and getattr(bill, name) is None):
            if (value := getattr(read, field)) is not None:
                setattr(bill, field, value)
                bill.problems = [each for each in bill.problems if not each.startswith(field)]
        return True
    if doubt:
        bill.problems += [doubt] if is_due and "net plus tax" in doubt else []
    elif not is_due:
        bill.problems.append("current_charges: the bill's own sums give another total")
    elif read.balance_forward and bill.balance_forward is None and bill.previous_balance is None:
        bill.problems.append(
            "amount_due: it includes an old balance that the template does not read"
        )
    return False


def take_prepaid(bill: Bill, read: Bill) -> None:
    """Give a template's bill the prepaid amount that it does not read, if its total is before it.

    Otherwise a settlement would count on top of its bills on account.
    """
    if not _doubt_of_cost(read) and read.prepaid and bill.total == read.current_charges:
        bill.current_charges, bill.prepaid = read.current_charges, read.prepaid


def _doubt_of_cost(read: Bill) -> str | None:
    return next((each for each in read.problems if each.startswith("current_charges")), None)


def excuse(bill: Bill) -> None:
    """Turn a proven bill's problems with empty, dispensable fields into what it `lacks`."""
    fields = [problem.partition(":")[0] for problem in bill.problems]
    lacking = [name for name in fields if name in _DISPENSABLE and getattr(bill, name) is None]
    bill.lacks = list(dict.fromkeys([*bill.lacks, *lacking]))
    bill.problems = [
        p for p, name in zip(bill.problems, fields, strict=True) if name not in lacking
    ]


def restated(result: Result) -> Result:
    """A checked result with the statuses and problems that its bills now call for."""
    if not result.bills:
        return result
    for bill in result.bills:
        bill.status = "review" if bill.problems else "parsed"
    problems = numbered("bill", [bill.problems for bill in result.bills])
    return replace(result, status="review" if problems else "parsed", problems=problems)
