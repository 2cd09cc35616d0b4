"""What a bill costs, what is due, and whether its own arithmetic proves that.

Labels only suggest what each amount is. The cost is proven when the amount due follows from it by
sums that the bill prints, with every prepayment and old balance on the bill accounted for.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, product

from parsers.languages import mention
from parsers.reader.amounts import CARRIED, MOST_TAX, SUMS, ZERO, Amount, Amounts, Total, vat_rate
from parsers.reader.sheet import Sheet, says

NOT_CONFIRMED = "no sum on the bill confirms it"
TAX_DOES_NOT_FIT = "net plus tax is not the total"

# How strongly each kind of label suggests the amount due.
_WEIGHTS = {
    "due": 6,
    "refund": 5,
    "gross": 3.5,
    "total": 3,
    "balance": 2,
    "on_account": 1,
    "payment": 0.5,
}
_EARLIER = "last_bill", "old_balance", "balance"
_VAT_NUMBER, _RATE = re.compile(r"(?:\d ?){8}"), re.compile(r"[\d.,]+ ?%")
_CASH = Decimal("0.50")
_MOST_ADJUSTMENTS, _MOST_CANDIDATES = 7, 4

_Term = tuple[str | None, Decimal]
"""The kind of an amount, and what it adds to the amount due."""


@dataclass
class Money:
    """One reading of a bill's amounts. `prepaid` is positive, although it is taken off."""

    place: Amount
    """Where the amount due is printed."""
    due: Decimal
    cost: Decimal
    prepaid: Decimal = ZERO
    old_balance: Decimal = ZERO
    tax: Decimal | None = None
    lines: list[Amount] = field(default_factory=list)
    used: list[Amount] = field(default_factory=list)
    """The amounts by which the cost and the amount due differ."""
    doubt: str | None = None
    """Why the cost is not proven."""
    is_demanded: bool = False
    """Whether a label asks for the amount due to be paid."""


def read_money(sheet: Sheet, taught: Mapping[Amount, str]) -> Money | None:
    """Work out a bill's amounts. `taught` has the kinds of those that a lesson points to."""
    amounts = Amounts(sheet, taught)
    if not (candidates := _candidates(amounts, taught)):
        return None
    first, *others = candidates
    money = _best_reading(amounts, first) or _by_labels(amounts, first)
    # The likeliest amount may turn out to be only a step on the way to another.
    after = [
        a for a in amounts.all if 0 < a.row - first.row < 7 and amounts.kind[a] in (None, *SUMS)
    ]
    for other in [*others, *after[:_MOST_CANDIDATES]] if first not in taught else ():
        is_open = money.doubt or (money.used and other.row > money.place.row)
        reading = _best_reading(amounts, other) if is_open else None
        if reading and not reading.doubt:
            steps = {abs(reading.cost), *(abs(a.value) for a in _lines_of(amounts, reading))}
            was_step = money.doubt and abs(first.value) in steps and amounts.kind[first] != "due"
            if was_step or (reading.cost == money.cost and {*money.used} < {*reading.used}):
                money = reading
    money.lines = _lines_of(amounts, money)
    money.tax = _tax_of(amounts, money)
    money.is_demanded = any(abs(a.value) == abs(money.due) for a in amounts.of_kind("due"))
    return money


def _tax_of(amounts: Amounts, money: Money) -> Decimal | None:
    """The tax in the cost. A settlement may state only that in what is left to pay."""
    cost, taxes = abs(money.cost), {abs(tax.value) for tax in amounts.of_kind("tax")}
    taxes = taxes - {ZERO} or taxes
    tax = money.tax or amounts.totals.get(cost, Total()).tax
    if not tax and (rows := [a.value for a in money.lines if amounts.kind[a] == "tax"]):
        tax = abs(sum(rows, ZERO))
    rates = {m[0] for a in amounts.of_kind("tax") if a.value and (m := _RATE.search(a.row_label))}
    if not tax and len(rates) == len(taxes) > 1:
        tax = sum(taxes, ZERO)
    if not tax and taxes and (len(taxes) == 1 or 2 * max(taxes) == sum(taxes)):
        tax = max(taxes)  # the only one, or the sum of the others
        if money.prepaid and (rate := vat_rate(abs(money.due) - tax, tax)):
            tax = round(cost * rate / (1 + rate), 2)
    if not taxes and not tax and _is_exempt(amounts, cost):
        return ZERO
    return None if tax and tax > cost * MOST_TAX else tax


def _is_exempt(amounts: Amounts, cost: Decimal) -> bool:
    """Whether all that a bill says of VAT is that there is none, and not of a fee or one item."""
    items = {amount.row for amount in amounts.column if abs(amount.value) != cost}
    items |= {row for row, cells in enumerate(amounts.sheet.cells) if cells[0].text[0] == "*"}
    verdicts = [
        row not in items and mention("exempt").search(line) and not mention("fee").search(line)
        for row, line in enumerate(amounts.sheet.lines)
        if mention("exempt").search(line)
        or (mention("tax").search(line) and not _VAT_NUMBER.search(line))
    ]
    return bool(verdicts) and all(verdicts)


def _candidates(amounts: Amounts, taught: Mapping[Amount, str]) -> list[Amount]:
    """What may be the amount due, the likeliest first: by its label, the slip and the sums."""
    nets = {how.net for total, how in amounts.totals.items() if how.tax and total in amounts.counts}
    parts = {
        abs(a.value) for total, run in amounts.lines.items() for a in run if abs(a.value) < total
    }
    # A table of VAT below the total has a smaller one for each rate.
    first_row = {abs(amount.value): amount.row for amount in reversed(amounts.all)}
    parts |= {
        part
        for total, run in amounts.lines.items()
        for part, how in amounts.totals.items()
        if how.tax and first_row.get(part, 0) > first_row[total] > run[0].row
        if total > part and total - part in amounts.counts
    }
    has_carried = bool(amounts.of_kind(*CARRIED))

    def score(amount: Amount) -> tuple[float, Decimal]:
        value = abs(amount.value)
        label = _WEIGHTS.get(amounts.kind[amount] or "", 0) - (amount in amounts.prose)
        support = (value in amounts.totals) + 2 * amounts.is_on_slip(value)
        support += 10 * (taught.get(amount) == "due")
        against = 2.5 * (value in nets) + 2 * (value in parts) + 3.5 * (not (value or has_carried))
        label += bool(amounts.totals.get(value, Total()).tax and not has_carried) / 2
        return label + support - against + min(amounts.counts[value], 3) / 10, value

    found = [
        amount
        for amount in amounts.all
        if amounts.kind[amount] in _WEIGHTS or abs(amount.value) in amounts.totals
        if amounts.kind[amount] != "no_charge"
    ]
    by_value: dict[Decimal, Amount] = {}
    for amount in sorted(found or amounts.of_kind("net")[-1:], key=score, reverse=True):
        by_value.setdefault(abs(amount.value), amount)
    return list(by_value.values())[:_MOST_CANDIDATES]


def _best_reading(amounts: Amounts, due: Amount) -> Money | None:
    """The first way to arrive at this amount due that nothing goes against, or else the first."""
    readings = []
    for sign in [-1] if due.value < 0 else [-1, 1] if amounts.kind[due] == "refund" else [1, -1]:
        for money in *_by_totals(amounts, due, sign), *_by_rows(amounts, due, sign):
            money.doubt = money.doubt or _objection(amounts, money)
            if not money.doubt:
                return money
            readings.append(money)
    return next(iter(readings), None)


def _by_totals(amounts: Amounts, due: Amount, sign: int) -> Iterator[Money]:
    """Each way in which a proven total and some of the labelled amounts make what is due."""
    is_credit = due.value < 0 or amounts.kind[due] == "refund"
    is_cash = due.value % _CASH == 0 and amounts.kind[due] in ("due", "refund")
    taxed = (total for total, how in amounts.totals.items() if how.tax and is_cash)
    unrounded = next((total for total in taxed if abs(total - abs(due.value)) <= _CASH), None)
    adjustments = _adjustments(amounts)
    for chosen in (c for n in range(len(adjustments) + 1) for c in combinations(adjustments, n)):
        for terms in product(*(_terms(amounts, amount) for amount in chosen)):
            cost = sign * abs(due.value) - sum(value for _, value in terms)
            total = abs(cost) if chosen or abs(cost) in amounts.totals else unrounded
            if total in amounts.totals and (cost > 0 or (cost < 0 and is_credit and not chosen)):
                is_stated = any(a.value == cost for a in amounts.of_kind("total", "gross"))
                money = _reading(due, sign, cost, terms, list(chosen), is_stated=is_stated)
                if all(kind != "on_account" for kind, _ in terms):  # fees and rounding bear no tax
                    money.tax = amounts.totals[total].tax
                yield money


def _adjustments(amounts: Amounts) -> list[Amount]:
    """The labelled amounts that may stand between the cost and what is due, each only once."""
    found = [a for a in amounts.of_kind(*CARRIED, "rounding", "late_fee", "on_account") if a.value]
    distinct: dict[tuple[object, ...], Amount] = {}
    for amount in sorted(
        found, key=lambda a: (a in amounts.prose, amounts.kind[a] == "on_account")
    ):
        first = distinct.setdefault(key := (amounts.kind[amount], abs(amount.value)), amount)
        if (
            0 < amount.row - first.row < 13 and amount.end == first.end
        ):  # one of several equal rates
            distinct[*key, amount.row] = amount
    return list(distinct.values())[:_MOST_ADJUSTMENTS]


def _terms(amounts: Amounts, amount: Amount) -> list[_Term]:
    """What a labelled amount may add to what is due, since its sign need not be printed."""
    kind, value = amounts.kind[amount], amounts.signed(amount)
    if kind == "on_account":
        return [(kind, value), ("prepaid", -value)]
    has_either_sign = kind in ("old_balance", "balance", "rounding")
    return [(kind, value), (kind, -value)] if has_either_sign else [(kind, value)]


def _by_rows(amounts: Amounts, due: Amount, sign: int) -> Iterator[Money]:
    """Each run of rows that makes what is due, where the cost itself may not be printed."""
    for target in [a for a in amounts.column if abs(a.value) == abs(due.value)][:_MOST_CANDIDATES]:
        for run in amounts.runs(target, sign):
            kinds = {amounts.kind[amount] for amount in run}
            apart = CARRIED | ({"on_account"} if "prepaid" in kinds else set())
            used = [amount for amount in run if amounts.kind[amount] in apart]
            lines = [amount for amount in run if amount not in used]
            if not kinds & CARRIED or (cost := sum((line.value for line in lines), ZERO)) <= 0:
                continue
            terms = [(amounts.kind[amount], amounts.signed(amount)) for amount in used]
            money = _reading(due, sign, cost, terms, used)
            taxes = [line for line in lines if amounts.kind[line] == "tax"]
            money.lines, money.tax = lines, sum((tax.value for tax in taxes), ZERO) or None
            prepaid = [amount.row for amount in used if amounts.kind[amount] == "prepaid"]
            if amounts.kind[target] == "net" or (taxes and prepaid and taxes[-1].row > prepaid[0]):
                money.doubt = "a prepayment is deducted before tax"
            elif prepaid and lines[-1].row > prepaid[0]:
                money.doubt = "an amount after the prepayment may be for the next period"
            yield money


def _reading(
    due: Amount,
    sign: int,
    cost: Decimal,
    terms: Sequence[_Term],
    used: list[Amount],
    *,
    is_stated: bool = False,
) -> Money:
    """Share the terms out among the cost, what was prepaid and the old balance.

    A late fee is a cost, unless the bill has an old balance and a cost that `is_stated` without it.
    """

    def of(*kinds: str) -> Decimal:
        return sum((value for kind, value in terms if kind in kinds), ZERO)

    money = Money(due, sign * abs(due.value), cost + of("rounding"), -of("prepaid"), used=used)
    fee = of("late_fee")
    if any(kind in _EARLIER for kind, _ in terms):
        money.old_balance = of(*_EARLIER, "payment") + (fee if is_stated else ZERO)
        money.cost += ZERO if is_stated else fee
    else:  # with no earlier bill beside them, a payment and a fee are for this one
        money.prepaid -= of("payment")
        money.cost += fee
    # A settlement's rate for the next period is counted by the next settlement.
    money.cost += ZERO if money.prepaid else of("on_account")
    return money


def _objection(amounts: Amounts, money: Money) -> str | None:
    """What on the bill goes against a reading, if anything does."""
    due, cost = abs(money.due), abs(money.cost)
    if _is_left_over(amounts, money):
        return "a prepayment or an old balance does not fit in with the other amounts"
    others = {abs(a.value) for a in amounts.of_kind("due") if a not in amounts.prose}
    others -= {cost, *amounts.totals, *(abs(amount.value) for amount in money.used)}
    if max(others, default=ZERO) > due and not money.prepaid:
        return "the bill has several amounts that are said to be due"
    is_net = any(
        how.net == cost and total in amounts.counts for total, how in amounts.totals.items()
    )
    if is_net and not amounts.totals.get(cost, Total()).tax:
        return "it may be without tax"
    lines = money.lines or amounts.lines.get(cost, [])
    taxes = (line.value for line in lines if amounts.kind[line] == "tax")
    if max(taxes, default=ZERO) > cost * MOST_TAX and any(line.value < 0 for line in lines):
        return "its tax is too large for it, so a deduction may be a prepayment"
    taxed = {total for total, how in amounts.totals.items() if how.tax and total in amounts.counts}
    larger = (total - cost for total in taxed if total > cost + _CASH and not money.used)
    if any(rest in taxed or cost not in taxed for rest in larger):
        return "the bill has a larger total with tax"
    if _has_unknown_after_tax(amounts, money, lines):
        return "an amount after the tax may be a prepayment or an old balance"
    return "the sum goes on after its total" if _goes_on(amounts, money.place) else None


def _is_left_over(amounts: Amounts, money: Money) -> bool:
    """Whether the bill has a prepayment, a payment or a balance that a reading does not explain."""
    known = {ZERO, money.prepaid, abs(money.old_balance), *(abs(a.value) for a in money.used)}
    paid = [abs(amount.value) for amount in amounts.of_kind("payment")]
    cleared = {abs(a.value) for a in amounts.of_kind(*_EARLIER)} & {*paid, sum(paid, ZERO)}
    is_summed_up = money.old_balance or any(not a.value for a in amounts.of_kind("old_balance"))

    def is_explained(value: Decimal, kind: str | None) -> bool:
        if kind == "payment" and (cleared or value == abs(money.cost)):  # as on a receipt
            return True
        if kind in ("last_bill", "payment") and is_summed_up:
            return True
        if kind in ("prepaid", "payment"):  # it may be shown in parts too, or without tax
            return value < money.prepaid
        return value in cleared or (kind == "balance" and value == abs(money.due))

    listed = (amount for amount in amounts.of_kind(*CARRIED) if amount not in amounts.prose)
    return not all(
        abs(a.value) in known or is_explained(abs(a.value), amounts.kind[a]) for a in listed
    )


def _has_unknown_after_tax(amounts: Amounts, money: Money, lines: list[Amount]) -> bool:
    """Whether a cost that only its lines prove has an unknown one below a total with tax."""
    if amounts.totals.get(abs(money.cost), Total()).tax:
        return False
    is_past_total = is_past_tax = False
    for line in lines:
        is_taxed = amounts.totals.get(abs(line.value), Total()).tax or amounts.kind[line] == "gross"
        if not (amounts.kind[line] or is_taxed or says(line.row_label, "extra")) and line.value:
            is_large_deduction = (
                line.value * money.cost < 0 and abs(line.value) > abs(money.cost) / 5
            )
            if is_past_total or (is_past_tax and is_large_deduction):
                return True
        is_past_total = is_past_total or bool(is_taxed)
        is_past_tax = is_past_tax or amounts.kind[line] in ("tax", "total")
    return False


def _goes_on(amounts: Amounts, due: Amount) -> bool:
    """Whether the rows after a total add something to it, or take something off."""
    parts = {ZERO, abs(due.value), *amounts.totals.get(abs(due.value), Total())}
    places = [n for n, amount in enumerate(amounts.column) if amount.value == due.value]
    for place in places if amounts.kind[due] not in ("due", "refund") else ():
        row, next_ones = amounts.column[place].row, amounts.column[place + 1 : place + 6]
        after = [a for a in next_ones if abs(a.value) not in parts and a.row - row < 8]
        after = [a for a in after if not amounts.totals.get(abs(a.value), Total()).tax]
        for size in range(1, len(after)) if after and amounts.kind[after[0]] != "net" else ():
            step = sum(amount.value for amount in after[:size])
            if step and abs(after[size].value) in (abs(due.value + step), abs(due.value - step)):
                return True
    return False


def _by_labels(amounts: Amounts, due: Amount) -> Money:
    """The likeliest reading by the labels alone. Only a payment slip can prove it."""
    value = -abs(due.value) if amounts.kind[due] == "refund" else due.value
    prepaid = max((abs(amount.value) for amount in amounts.of_kind("prepaid")), default=ZERO)
    old = next((a.value for a in amounts.of_kind("old_balance") if a not in amounts.prose), ZERO)
    money = Money(due, value, value + prepaid - old, prepaid, old)
    if any(amount.value for amount in amounts.of_kind(*CARRIED)):
        money.doubt = NOT_CONFIRMED
    elif amounts.of_kind("net") and any(tax.value for tax in amounts.of_kind("tax")):
        money.doubt = TAX_DOES_NOT_FIT
    elif not amounts.is_on_slip(abs(value)) or _goes_on(amounts, due):
        money.doubt = NOT_CONFIRMED
    elif any(
        a.value > abs(value) and amounts.kind[a] != "no_charge" and says(a.row_label, "total")
        for a in amounts.all
        if a not in amounts.prose
    ):
        money.doubt = "the bill has a larger total, so this may be an instalment"
    return money


def _lines_of(amounts: Amounts, money: Money) -> list[Amount]:
    """The rows that add up to the cost, with a net amount's own rows in its place."""
    rows = money.lines or amounts.lines.get(abs(money.cost), [])
    finer = (
        amounts.lines.get(abs(a.value), [a]) if amounts.kind[a] == "net" else [a] for a in rows
    )
    return [line for lines in finer for line in lines]
