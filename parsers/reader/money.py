"""What a bill costs, what is due, and whether its own arithmetic proves that.

Labels only suggest what each amount is. The cost is proven when the amount due follows from it by
sums that the bill prints, with every prepayment and old balance on the bill accounted for.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import combinations, product

from parsers.reader.sheet import Sheet, Value, has_words, says

ZERO = Decimal(0)
Amount = Value[Decimal]

# In order of precedence, since "Total VAT" is a tax and "Total incl. VAT" is not.
_KINDS = (
    *("no_charge", "prepaid", "old_balance", "last_bill", "payment", "rounding", "late_fee"),
    *("refund", "due", "gross", "net", "tax", "on_account", "total"),
)
_CARRIED = {"prepaid", "old_balance", "last_bill", "payment"}
"""What makes the amount due differ from the cost."""
_SUMS = {"due", "refund", "gross", "total", "net"}
_WEIGHTS = {"due": 6, "refund": 5, "gross": 3.5, "total": 3, "on_account": 1, "payment": 0.5}
_VAT_RATES = [
    Decimal(rate) / 1000
    for rate in (250, 255, 240, 230, 220, 210, 200, 190, 150, 140, 120, 100, 90, 81, 70, 60, 55, 50)
]
_MOST_TAX = Decimal("0.28")
_CENT, _CASH = Decimal("0.01"), Decimal("0.50")
_MOST_AMOUNTS, _MOST_ROWS, _MOST_ADJUSTMENTS = 1500, 80, 7
_PROSE_WORDS = 9


@dataclass
class Money:
    """A bill's amounts. Those that are taken off, such as `prepaid`, are positive."""

    due: Decimal
    cost: Decimal
    doubt: str | None = None
    """Why the cost is not proven."""
    tax: Decimal | None = None
    prepaid: Decimal = ZERO
    old_balance: Decimal = ZERO
    lines: list[Amount] = field(default_factory=list)
    place: Amount | None = None
    """Where the amount due is printed."""


@dataclass
class _Total:
    """An amount with tax that the bill adds up to, by net and tax or by its lines."""

    tax: Decimal | None = None
    net: Decimal | None = None
    lines: list[Amount] = field(default_factory=list)


def read_money(sheet: Sheet, taught: Mapping[Amount, str]) -> Money | None:
    """Work out a bill's amounts. `taught` has the kinds of those that a lesson points to."""
    return _Arithmetic(sheet, taught).solve()


@lru_cache(maxsize=20_000)
def _kind_of(label: str) -> str | None:
    if says(label, "including") and says(label, "tax") and not says(label, "total", "due"):
        return "tax"
    kind = next((kind for kind in _KINDS if says(label, kind)), None)
    if (
        kind == "net"
        and says(label, "tax")
        and re.search(r"%.*(?:\b(?:on|af|auf|aus|von|over|av|sur)\b)", label)
    ):
        return "tax"  # "VAT 20% on net amount"
    return kind


class _Arithmetic:
    def __init__(self, sheet: Sheet, taught: Mapping[Amount, str]) -> None:
        self._sheet, self._taught = sheet, taught
        self._amounts = sheet.amounts[:_MOST_AMOUNTS]
        following = dict(zip(self._amounts, self._amounts[1:], strict=False))
        self._last = [
            a
            for a in self._amounts
            if not (
                (b := following.get(a))
                and b.row == a.row
                and not has_words(sheet.lines[a.row][a.end : b.start])
            )
        ]
        """The amounts that end a row, or that other words follow."""
        self._prose = {a for a in self._amounts if _is_prose(a)}
        last = set(self._last)
        self._kinds = {a: taught.get(a) or self._kind(a, a in last) for a in self._amounts}
        self._counts = Counter(abs(amount.value) for amount in self._amounts)
        self._column = [
            a for a in self._last if a not in self._prose and self._kinds[a] != "no_charge"
        ]
        self._totals: dict[Decimal, _Total] = {}
        self._find_taxed_totals()
        self._find_summed_totals()

    def _kind(self, amount: Amount, is_last: bool) -> str | None:
        label = amount.row_label
        if amount in self._prose or has_words(amount.lead):  # only the words since the last amount
            earlier = [
                a.end for a in self._amounts if a.row == amount.row and a.end <= amount.start
            ]
            since = self._sheet.lines[amount.row][max(earlier, default=0) : amount.start].strip()
            label = min(label, since, key=len) if has_words(since) else label
            tail = re.split(r"[.,;(]\s|\d", amount.tail)[0][:25]
            if (
                amount in self._prose
                and says(tail, "refund", "tax")
                and not says(label, "due", "total")
            ):
                label = tail
        kind = _kind_of(label) if is_last else None
        if not is_last and _kind_of(label) == "no_charge":
            return "no_charge"
        if not kind and (not is_last or not has_words(label)):
            kind = _kind_of(amount.heading if not is_last else amount.above or amount.heading)
            is_item = has_words(label) and kind in _SUMS
            kind = None if is_item or (kind == "total" and not amount.above) else kind
        if not kind and is_last and amount.text == amount.cell.text and len(amount.above) < 40:
            kind = (
                "due"
                if _kind_of(amount.above) == "due" and amount.start - self._label_end(amount) > 15
                else None
            )
        return "prepaid" if kind == "on_account" and amount.value < 0 else kind

    def _label_end(self, amount: Amount) -> int:
        return max(
            (c.end for c in self._sheet.cells[amount.row] if c.end <= amount.start), default=0
        )

    def _of_kind(self, *kinds: str) -> list[Amount]:
        return [amount for amount in self._amounts if self._kinds[amount] in kinds]

    def _find_taxed_totals(self) -> None:
        """Note each amount that is another plus its tax, or that has its tax stated within it."""
        taxes = list(dict.fromkeys(abs(tax.value) for tax in self._of_kind("tax") if tax.value))[
            :12
        ]
        taxes += [sum(some, ZERO) for size in (2, 3) for some in combinations(taxes[:6], size)]
        labelled = {abs(amount.value) for amount in self._of_kind(*_SUMS)}
        for tax, total in product(taxes, self._counts):
            nets = (total - tax + error for error in (0, _CENT, -_CENT))
            net = next((net for net in nets if net in self._counts), None)
            is_within = total in labelled and _is_vat(total - tax, tax)
            if is_within or (net and total / 200 < tax <= net * _MOST_TAX):
                self._totals.setdefault(total, _Total(tax, net))
        # In any language, these three in a row are net, tax and total.
        for n, last in enumerate(self._amounts):
            for one, other in combinations(self._amounts[max(0, n - 5) : n], 2):
                may_be = self._kinds[other] in (None, "tax", "net") and self._kinds[last] != "net"
                if (
                    may_be
                    and one.value + other.value == last.value
                    and _is_vat(one.value, other.value)
                ):
                    self._totals.setdefault(
                        abs(last.value), _Total(abs(other.value), abs(one.value))
                    )

    def _find_summed_totals(self) -> None:
        """Note each amount that is the sum of the lines above or below it, or of other totals."""
        taxed = dict(self._totals)
        for size in 2, 3:
            for parts in combinations(list(taxed)[:12], size):
                if (total := sum(parts, ZERO)) in self._counts:
                    tax = sum((taxed[part].tax or ZERO for part in parts), ZERO)
                    self._totals.setdefault(total, _Total(tax))
        targets = [
            a for a in self._column if self._kinds[a] in _SUMS or abs(a.value) in self._totals
        ]
        self._lines: dict[Decimal, list[Amount]] = {}
        for target in targets[:_MOST_ROWS]:
            plain = (
                run
                for run in self._runs(target)
                if not any(self._kinds[a] in _CARRIED for a in run)
            )
            if run := next(plain, None):
                known = self._lines.setdefault(abs(target.value), run)
                self._lines[abs(target.value)] = max(known, run, key=len)
                if self._kinds[target] != "net":
                    self._totals.setdefault(abs(target.value), _Total())

    def _runs(self, target: Amount, sign: int = 0) -> Iterator[list[Amount]]:
        """The runs of rows next to an amount that add up to it, with or without their subtotals."""
        if target not in self._column or not target.value:
            return
        place = self._column.index(target)
        above, below = (
            self._column[max(0, place - _MOST_ROWS) : place][::-1],
            self._column[place + 1 :][:_MOST_ROWS],
        )
        for rows in above, below:
            aligned = [a for a in rows if abs(a.end - target.end) <= 10]
            for column in (aligned, rows) if aligned != rows else (rows,):
                items = [a for a in column if self._kinds[a] not in _SUMS - {"refund"}]
                subtotals = [a for a in column if self._kinds[a] and self._kinds[a] != "due"]
                untaxed = [a for a in items if self._kinds[a] != "tax"]
                for run in items, column, subtotals, untaxed:
                    total = ZERO
                    for n, amount in enumerate(run):
                        total += self._signed(amount)
                        is_line = n or (
                            self._kinds[amount] in (None, "on_account")
                            and rows is above
                            and has_words(amount.row_label)
                        )
                        if (
                            is_line
                            and amount.value
                            and (
                                total == sign * abs(target.value)
                                if sign
                                else abs(total) == abs(target.value)
                            )
                        ):
                            if (
                                n == 0
                                or sum(bool(a.value) for a in run[: n + 1]) > 1
                                or self._kinds[amount] is None
                            ):
                                yield sorted(run[: n + 1], key=lambda a: a.row)
                            break

    def _signed(self, amount: Amount) -> Decimal:
        """A payment is taken off, whether or not it is printed with a minus."""
        return -abs(amount.value) if self._kinds[amount] in ("prepaid", "payment") else amount.value

    def solve(self) -> Money | None:
        if not (due := self._amount_due()):
            return None
        readings = [*self._by_totals(due), *self._by_rows(due)]
        for money, used in readings:
            money.doubt = money.doubt or self._unexplained(money, due, used)
        money = min(
            (m for m, _ in readings), key=lambda m: bool(m.doubt), default=None
        ) or self._unproven(due)
        money.place = due
        total = self._totals.get(abs(money.cost))
        taxes = {abs(tax.value) for tax in self._of_kind("tax")}
        if money.tax is None:
            money.tax = (
                total.tax if total and total.tax else taxes.pop() if len(taxes) == 1 else None
            )
        if money.tax is not None and money.tax > abs(money.cost) * _MOST_TAX:
            money.tax = None
        money.lines = money.lines or self._lines_of(abs(money.cost))
        return money

    def _lines_of(self, total: Decimal) -> list[Amount]:
        """The rows that add up to a total, with a net amount's rows in its place."""
        lines = self._lines.get(total, [])
        finer = [
            self._lines.get(abs(a.value), [a]) if self._kinds[a] == "net" else [a] for a in lines
        ]
        return [line for rows in finer for line in rows]

    def _amount_due(self) -> Amount | None:
        """The amount with the strongest label, which the slip and the sums speak for."""
        nets = {total.net for total in self._totals.values() if total.tax}
        parts = {
            abs(a.value) for total, run in self._lines.items() for a in run if abs(a.value) < total
        }

        def score(amount: Amount) -> tuple[float, Decimal]:
            value, kind = abs(amount.value), self._kinds[amount] or ""
            is_total = value in self._totals
            weight = _WEIGHTS.get(kind, 0) + 10 * (self._taught.get(amount) == "due")
            return (
                weight
                - (amount in self._prose)
                + is_total
                + 2 * self._is_on_slip(value)
                + min(self._counts[value], 3) / 10
                - 2.5 * (value in nets)
                - 2 * (value in parts)
                - 3.5 * (not value and not self._of_kind(*_CARRIED)),
                value,
            )

        candidates = [
            a for a in self._amounts if self._kinds[a] in _WEIGHTS or abs(a.value) in self._totals
        ]
        candidates = [a for a in candidates if self._kinds[a] != "no_charge"]
        return max(candidates[:200] or self._of_kind("net")[-1:], key=score, default=None)

    def _is_on_slip(self, value: Decimal) -> bool:
        """Whether a payment slip has the amount, perhaps in boxes for kroner and øre."""
        if not hasattr(self, "_slip"):
            lines = self._sheet.lines
            marks = [n for n, line in enumerate(lines) if says(line.strip()[:120], "slip")]
            rows = {row for n in marks for row in range(n - 1, min(n + 12, len(lines))) if row > 8}
            self._slip = [a for a in self._amounts if a.row in rows]
            boxes = re.findall(
                r"(?<!\S)(\d[\d. ]{0,10}?) {1,12}(\d\d)(?!\S)",
                "\n".join(lines[n] for n in sorted(rows)),
            )
            self._boxed = {
                Decimal(f"{re.sub('[. ]', '', whole)}.{cents}") for whole, cents in boxes
            }
        is_repeated = self._counts[value] > 1 and any(abs(a.value) == value for a in self._slip)
        return bool(value) and (is_repeated or value in self._boxed)

    def _signs(self, due: Amount) -> list[int]:
        if due.value < 0:
            return [-1]
        return [-1, 1] if self._kinds[due] == "refund" else [1, -1]

    def _by_totals(self, due: Amount) -> Iterator[tuple[Money, list[Amount]]]:
        """Each way in which a proven total and some of the labelled amounts make what is due."""
        kinds = *_CARRIED, "rounding", "late_fee", "on_account"
        distinct: dict[tuple[object, ...], Amount] = {}
        for amount in sorted(
            self._of_kind(*kinds), key=lambda a: (a in self._prose, self._kinds[a] == "on_account")
        ):
            key = self._kinds[amount], abs(amount.value)
            if amount.value:  # equal rates may follow each other, but a copy is not counted twice
                first = distinct.setdefault(key, amount)
                if (
                    first is not amount
                    and 0 < amount.row - first.row < 13
                    and amount.end == first.end
                ):
                    distinct[*key, amount.row] = amount
        adjustments = list(distinct.values())[:_MOST_ADJUSTMENTS]
        choices = [
            list(c) for size in range(len(adjustments) + 1) for c in combinations(adjustments, size)
        ]
        for chosen, sign in product(choices, self._signs(due)):
            for terms in product(*map(self._readings, chosen)):
                cost = sign * abs(due.value) - sum((value for _, value in terms), ZERO)
                if cost < 0 and (chosen or not (due.value < 0 or self._kinds[due] == "refund")):
                    continue
                is_cash = (
                    due.value % _CASH == 0 and self._kinds[due] in ("due", "refund") and not chosen
                )
                near = (
                    t for t, how in self._totals.items() if how.tax and abs(t - abs(cost)) <= _CASH
                )
                if (cost and abs(cost) in self._totals) or (is_cash and any(near)):
                    yield self._money(sign * abs(due.value), cost, terms), chosen

    def _readings(self, amount: Amount) -> list[tuple[str, Decimal]]:
        """What a labelled amount may add to what is due."""
        kind, value = self._kinds[amount] or "", self._signed(amount)
        if kind == "on_account":
            return [(kind, value), ("prepaid", -value)]
        return (
            [(kind, value), (kind, -value)]
            if kind in ("old_balance", "rounding")
            else [(kind, value)]
        )

    def _by_rows(self, due: Amount) -> Iterator[tuple[Money, list[Amount]]]:
        """Each run of rows that makes what is due, where the cost itself may not be printed."""
        for target, sign in product(
            [a for a in self._column if abs(a.value) == abs(due.value)][:4], self._signs(due)
        ):
            for run in self._runs(target, sign):
                kinds = {self._kinds[amount] for amount in run}
                apart = _CARRIED | {"late_fee"} | ({"on_account"} if "prepaid" in kinds else set())
                used = [amount for amount in run if self._kinds[amount] in apart]
                lines = [amount for amount in run if amount not in used]
                cost = sum((amount.value for amount in lines), ZERO)
                if not (kinds & _CARRIED and cost > 0):
                    continue
                terms = [(self._kinds[amount] or "", self._signed(amount)) for amount in used]
                money = self._money(sign * abs(due.value), cost, terms)
                taxes = [amount for amount in lines if self._kinds[amount] == "tax"]
                money.lines, money.tax = lines, sum((tax.value for tax in taxes), ZERO) or None
                if self._kinds[target] == "net" or (
                    taxes
                    and taxes[-1].row > used[0].row
                    and not kinds & {"last_bill", "old_balance"}
                ):
                    money.doubt = "a prepayment is deducted before tax"
                yield money, used

    def _money(self, due: Decimal, cost: Decimal, terms: Sequence[tuple[str, Decimal]]) -> Money:
        def of(*kinds: str) -> Decimal:
            return sum((value for kind, value in terms if kind in kinds), ZERO)

        # With no earlier bill beside it, a payment is for this one.
        has_earlier = any(kind in ("last_bill", "old_balance") for kind, _ in terms)
        prepaid = -of("prepaid") - (0 if has_earlier else of("payment"))
        old_balance = of("last_bill", "old_balance", "payment", "late_fee") if has_earlier else ZERO
        cost += (
            of("rounding")
            + (0 if has_earlier else of("late_fee"))
            + (0 if prepaid else of("on_account"))
        )
        return Money(due, cost, prepaid=prepaid, old_balance=old_balance)

    def _unexplained(self, money: Money, due: Amount, used: list[Amount]) -> str | None:
        """What on the bill goes against a reading, if anything does."""
        known = {ZERO, money.prepaid, abs(money.old_balance), *(abs(a.value) for a in used)}
        rest = [
            a
            for a in self._of_kind(*_CARRIED)
            if a not in self._prose and abs(a.value) not in known
        ]
        earlier = {abs(a.value) for a in self._of_kind("last_bill", "old_balance")}
        paid = [abs(a.value) for a in self._of_kind("payment")]
        settled = earlier & {*paid, sum(paid, ZERO)}
        if settled:  # the last bill, and the payments that cleared it
            rest = [a for a in rest if self._kinds[a] != "payment" and abs(a.value) not in settled]
        if money.old_balance or any(not a.value for a in self._of_kind("old_balance")):
            rest = [a for a in rest if self._kinds[a] not in ("last_bill", "payment")]
        # A receipt says that all of it was paid, and a prepayment may be shown in parts, or net.
        rest = [
            a for a in rest if not (self._kinds[a] == "payment" and abs(a.value) == abs(money.cost))
        ]
        rest = [
            a
            for a in rest
            if not (
                money.prepaid
                and self._kinds[a] in ("prepaid", "payment")
                and abs(a.value) < money.prepaid
            )
        ]
        if rest:
            return "a prepayment or an old balance does not fit in with the other amounts"
        known |= {abs(money.cost), abs(due.value)}
        others = [
            a for a in self._of_kind("due") if a not in self._prose and abs(a.value) not in known
        ]
        if any(abs(a.value) > abs(due.value) and abs(a.value) not in self._totals for a in others):
            return "the bill has several amounts that are said to be due"
        if any(total.net == abs(money.cost) and total.tax for total in self._totals.values()):
            return (
                None if self._totals.get(abs(money.cost), _Total()).tax else "it may be without tax"
            )
        return "the sum goes on after its total" if self._goes_on(due) else None

    def _goes_on(self, due: Amount) -> bool:
        """Whether the rows after an amount add something to it, or take something off."""
        if self._kinds[due] in ("due", "refund"):
            return False
        how = self._totals.get(abs(due.value), _Total())
        parts = {ZERO, abs(due.value), how.net, how.tax}
        for place in (n for n, a in enumerate(self._column) if a.value == due.value):
            after = [
                a
                for a in self._column[place + 1 : place + 6]
                if abs(a.value) not in parts and a.row - self._column[place].row < 8
            ]
            for size in range(1, len(after)):
                step = sum((a.value for a in after[:size]), ZERO)
                if (
                    step
                    and abs(after[size].value) in (abs(due.value + step), abs(due.value - step))
                    and self._kinds[after[0]] not in ("tax", "net")
                ):
                    return True
        return False

    def _unproven(self, due: Amount) -> Money:
        """The likeliest reading by the labels alone. Only a payment slip can prove it."""
        value = -abs(due.value) if self._kinds[due] == "refund" else due.value
        prepaid = max((abs(a.value) for a in self._of_kind("prepaid")), default=ZERO)
        old_balance = next(
            (a.value for a in self._of_kind("old_balance") if a not in self._prose), ZERO
        )
        money = Money(
            value, value + prepaid - old_balance, prepaid=prepaid, old_balance=old_balance
        )
        nets, taxes = self._of_kind("net"), [tax for tax in self._of_kind("tax") if tax.value]
        has_carried = any(amount.value for amount in self._of_kind(*_CARRIED))
        if nets and taxes and not has_carried:
            money.doubt = "net plus tax is not the total"
        elif has_carried or not self._is_on_slip(abs(value)) or self._goes_on(due):
            money.doubt = "no sum on the bill confirms it"
        return money


def _is_vat(net: Decimal, tax: Decimal) -> bool:
    return bool(tax) and any(abs(net * rate - tax) <= 2 * _CENT for rate in _VAT_RATES)


def _is_prose(amount: Amount) -> bool:
    """Whether an amount is in a sentence, where it may only be mentioned."""
    after = len(amount.tail.split())
    return (
        after > 2
        or (after and len(amount.cell.text.split()) > 6)
        or len(amount.lead.split()) > _PROSE_WORDS
    )
