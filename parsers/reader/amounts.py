"""What each amount on a bill is, going by its label, and which amounts the bill adds up to."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import combinations, pairwise, product
from typing import NamedTuple

from parsers.reader.sheet import Sheet, Value, has_words, says

Amount = Value[Decimal]
ZERO = Decimal(0)
MOST_TAX = Decimal("0.28")

CARRIED = frozenset({"prepaid", "old_balance", "last_bill", "payment", "balance"})
"""The kinds that make the amount due differ from the cost."""
SUMS = frozenset({"due", "refund", "gross", "total", "net"})
# The languages' keys, in order of precedence: "Total VAT" is a tax, and "Total incl. VAT" is not.
_KINDS = (
    *("no_charge", "prepaid", "old_balance", "last_bill", "payment", "rounding", "late_fee"),
    *("due", "refund", "gross", "net", "tax", "on_account", "instalment", "balance", "total"),
)

_VAT_RATES = [
    Decimal(rate) / 100
    for rate in "25 25.5 24 23 22 21 20 19 15 14 12 10 9 8.1 7 6 5.5 5".split()  # noqa: SIM905
]
_CENT = Decimal("0.01")
_MOST_AMOUNTS, _MOST_ROWS, _MOST_COMBINED = 1500, 80, 12
_PROSE_WORDS = 9
_ASIDE = re.compile(r"\([^()]*\d[.,]\d\d[^()]*\)")
_SLIP_LINE = re.compile(r"\+ ?(?:7[135]|04|15) ?<")
_BOXES = re.compile(r"(?<!\S)(\d[\d. ]{0,10}?) {1,12}(\d\d)(?!\S)")


class Total(NamedTuple):
    """How an amount with tax is made up, as far as the bill says."""

    tax: Decimal | None = None
    net: Decimal | None = None


class Amounts:
    """A sheet's amounts with their kinds. `taught` has the kinds that a lesson gives to some."""

    def __init__(self, sheet: Sheet, taught: Mapping[Amount, str]) -> None:
        self.sheet, self.all = sheet, sheet.amounts[:_MOST_AMOUNTS]
        self.counts = Counter(abs(amount.value) for amount in self.all)
        self.prose = set(filter(_is_prose, self.all))
        """Those in a sentence, which may be only mentioned."""
        self._previous = {b: a for a, b in pairwise(self.all) if a.row == b.row}
        inner = {a for b, a in self._previous.items() if not has_words(self._between(b))}
        for tax, amount in self._previous.items():  # a last column of VAT does not end its rows
            if amount in inner and tax not in inner and _kind_of_label(tax.heading) == "tax":
                inner ^= {amount, tax}
        self.kind = {a: taught.get(a) or self._kind_of(a, a not in inner) for a in self.all}
        for total, tax in pairwise(self.all):  # "Incl. VAT" may also stand before the VAT alone
            if self.kind[tax] == "gross" and vat_rate(total.value - tax.value, tax.value):
                self.kind[tax] = "tax"
        for tax, net in self._previous.items():  # a row of a table of VAT
            if says(tax.row_label, "tax") and vat_rate(net.value, tax.value):
                self.kind[net], self.kind[tax] = "net", "tax"
        self.column = [
            a
            for a in self.all
            if a not in inner and a not in self.prose and self.kind[a] != "no_charge"
        ]
        """Those that end a table's row, and so may be added up."""
        self.totals: dict[Decimal, Total] = {}
        """The amounts that are proven by net and tax, or by their lines. They have no sign."""
        self.lines: dict[Decimal, list[Amount]] = {}
        self._find_taxed_totals()
        self._find_summed_totals()

    def of_kind(self, *kinds: str) -> list[Amount]:
        return [amount for amount in self.all if self.kind[amount] in kinds]

    def signed(self, amount: Amount) -> Decimal:
        """What an amount adds to a sum. A payment is taken off, even if it has no minus."""
        return -abs(amount.value) if self.kind[amount] in ("prepaid", "payment") else amount.value

    def runs(self, target: Amount, sign: int = 0) -> Iterator[list[Amount]]:
        """The runs of rows next to an amount that add up to it, with this sign or with either."""
        wanted = {each * abs(target.value) for each in ([sign] if sign else [1, -1])} - {ZERO}
        place = bisect_left(self.column, (target.row, target.start), key=lambda a: (a.row, a.start))
        above = self.column[max(0, place - _MOST_ROWS) : place][::-1]
        below = [amount for amount in self.column[place:][:_MOST_ROWS] if amount is not target]
        for rows in above, below:
            for run in self._selections(rows, target):
                total, terms = ZERO, 0
                for n, amount in enumerate(run):
                    total, terms = total + self.signed(amount), terms + bool(amount.value)
                    if amount.value and total in wanted:
                        is_item = self.kind[amount] in (None, "on_account") and amount.row_label
                        if terms > 1 or (is_item and rows is above):
                            yield sorted(run[: n + 1], key=lambda each: each.row)
                        break

    def is_on_slip(self, value: Decimal) -> bool:
        """Whether a payment slip repeats an amount, perhaps in boxes for kroner and øre."""
        printed, boxed = self._slip
        return bool(value) and (value in boxed or (self.counts[value] > 1 and value in printed))

    def _between(self, amount: Amount) -> str:
        """The text before an amount, back to the last one in its row."""
        start = self._previous[amount].end if amount in self._previous else 0
        return self.sheet.lines[amount.row][start : amount.start].strip()

    def _kind_of(self, amount: Amount, is_last: bool) -> str | None:
        """By the label of its row if it ends that, and otherwise by its column's heading."""
        label = _ASIDE.sub("", amount.row_label)
        if (
            not is_last
            and says(amount.lead, "tax")
            and says(amount.lead.rpartition(" ")[2], "about", "of")
        ):
            return "net"  # "VAT on 100.00", with the tax after it
        if has_words(amount.lead) or amount in self.prose:
            is_last, between = True, self._between(amount)
            label = min(label, between, key=len) if has_words(between) else label
            tail = re.split(r"[.,;(]\s|\d", amount.tail)[0][:25]
            label = (
                tail if says(tail, "refund", "tax") and not says(label, "due", "total") else label
            )
        kind = _kind_of_label(label)
        if kind != "no_charge" and not (is_last and has_words(label)):
            kind = _kind_of_label((is_last and amount.above) or amount.heading)
            # Under "Amount" or "Net" stand the items too.
            if kind in SUMS and (has_words(label) or (kind == "total" and not amount.above)):
                kind = None
        elif not kind and amount.text == amount.cell.text and says(amount.above[:40], "due"):
            kind = (
                "due" if amount.start - len(self._between(amount)) > 15 else None
            )  # in a side box
        is_rate = kind == "on_account" or (
            kind == "gross" and says(label, "on_account", "instalment")
        )
        return "prepaid" if is_rate and amount.value < 0 else kind

    def _find_taxed_totals(self) -> None:
        """Note each amount that is another plus its tax, or that has its tax stated within it."""
        taxes = list(dict.fromkeys(abs(t.value) for t in self.of_kind("tax") if t.value))
        sums = (sum(some, ZERO) for size in (2, 3) for some in combinations(taxes[:6], size))
        taxes = [*taxes[:_MOST_COMBINED], *sums]
        labelled = {abs(amount.value) for amount in self.of_kind(*SUMS - {"net"})}
        labelled |= {abs(b.value) for a, b in pairwise(self.column) if self.kind[a] == "tax"}
        for tax, total in product(taxes, self.counts):
            nets = (total - tax + error for error in (0, _CENT, -_CENT))
            net = next((net for net in nets if net in self.counts), None)
            if (net and _may_be_tax(net, tax)) or (
                total in labelled and vat_rate(total - tax, tax)
            ):
                self.totals.setdefault(total, Total(tax, net))
        # In any language, three amounts in a row that fit a rate of VAT are net, tax and total.
        for n, last in enumerate(self.all):
            for one, other in combinations(self.all[max(0, n - 5) : n], 2):
                may_be = self.kind[other] in (None, "tax", "net") and self.kind[last] != "net"
                is_sum = one.value + other.value == last.value
                is_sum = is_sum and (one.row == other.row or not _is_item(other))
                if may_be and is_sum and vat_rate(one.value, other.value):
                    self.totals.setdefault(abs(last.value), Total(abs(other.value), abs(one.value)))
        # The sum of net and tax need not be printed. Among many such pairs, the rate must fit.
        subtotals = list(dict.fromkeys(abs(a.value) for a in self.of_kind("net")))
        for net, tax in product(subtotals[:_MOST_COMBINED], taxes):
            if vat_rate(net, tax) or (_may_be_tax(net, tax) and 1 in (len(subtotals), len(taxes))):
                self.totals.setdefault(net + tax, Total(tax, net))
        if self.of_kind("tax") and not taxes and len(subtotals) == 1 and subtotals[0] in labelled:
            self.totals.setdefault(subtotals[0], Total(ZERO))

    def _find_summed_totals(self) -> None:
        """Note each amount that is the sum of other totals, or of the lines above or below it."""
        taxed = {
            total: how.tax or ZERO for total, how in self.totals.items() if total in self.counts
        }
        for size in 2, 3:
            for parts in combinations(list(taxed)[:_MOST_COMBINED], size):
                if (total := sum(parts, ZERO)) in self.counts:
                    self.totals.setdefault(total, Total(sum(map(taxed.__getitem__, parts), ZERO)))
        targets = [a for a in self.column if self.kind[a] in SUMS or abs(a.value) in self.totals]
        targets += (amount for amount in self.of_kind("due", "total") if amount in self.prose)
        # With no label, a sum is known by the tax that is stated in it, or by ending its column.
        ends = [
            a
            for a, b in pairwise([*self.column, None])
            if a and not (b and b.row - a.row < 2 and self.kind[b] != "tax")
        ]
        targets += (amount for amount in ends if not self.kind[amount])
        for target in targets[:_MOST_ROWS]:
            plain = (run for run in self.runs(target) if not CARRIED & {*map(self.kind.get, run)})
            if run := next((run for run in plain if self.kind[target] or len(run) > 1), None):
                value = abs(target.value)
                self.lines[value] = max(self.lines.get(value, []), run, key=len)
                if self.kind[target] != "net":
                    self.totals.setdefault(value, Total())

    def _selections(self, rows: list[Amount], target: Amount) -> Iterator[list[Amount]]:
        """The ways to add up a column: its items, all of it, its subtotals, or all but the tax."""
        aligned = [amount for amount in rows if abs(amount.end - target.end) <= 10]
        for column in (aligned, rows) if aligned != rows else (rows,):
            items = [amount for amount in column if self.kind[amount] not in SUMS - {"refund"}]
            yield items
            yield column
            yield [amount for amount in column if self.kind[amount] not in (None, "due")]
            yield [amount for amount in items if self.kind[amount] != "tax"]

    @cached_property
    def _slip(self) -> tuple[set[Decimal], set[Decimal]]:
        """The amounts on and around a payment slip: as usually printed, and in two boxes."""
        lines, rows = self.sheet.lines, set[int]()
        for n, line in enumerate(lines):
            if _SLIP_LINE.search(line):
                rows.update(range(n - 4, n))
            elif says(line.strip()[:120], "slip"):
                rows.update(range(n - 1, min(n + 12, len(lines))))
        boxes = (found for row in rows if row > 5 for found in _BOXES.findall(lines[row]))
        boxed = {Decimal(f"{re.sub('[. ]', '', whole)}.{cents}") for whole, cents in boxes}
        return {abs(amount.value) for amount in self.all if amount.row in rows}, boxed


@lru_cache(maxsize=20_000)
def _kind_of_label(label: str) -> str | None:
    kind = next((kind for kind in _KINDS if says(label, kind)), None)
    if kind in ("gross", "net") and says(label, "tax"):
        is_included = says(label, "including") and not says(label, "total", "due")
        # Such as "includes VAT of", or "VAT 20% on net amount".
        return "tax" if is_included or (kind == "net" and re.search(r"% \w{2,4} ", label)) else kind
    return "on_account" if kind == "instalment" else kind


def _is_item(amount: Amount) -> bool:
    """Whether its row is about something else than tax, in a language that spejl knows."""
    is_tax = says(f"{amount.row_label} {amount.heading}", "tax")
    return bool(amount.sheet.language and amount.row_label and not is_tax)


def _may_be_tax(net: Decimal, tax: Decimal) -> bool:
    return net / 200 < tax <= net * MOST_TAX


def vat_rate(net: Decimal, tax: Decimal) -> Decimal | None:
    """The rate of VAT that gives this tax on this net amount, if a usual one does."""
    return next((rate for rate in _VAT_RATES if tax and abs(net * rate - tax) <= 2 * _CENT), None)


def _is_prose(amount: Amount) -> bool:
    after, before = len(amount.tail.split()), len(amount.lead.split())
    return after > 2 or before > _PROSE_WORDS or bool(after and before + after > 5)
