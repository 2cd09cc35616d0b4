"""The effective bill: what its versions and a person's decision add up to."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from store.bills.merging.payees import ACCOUNT_FIELDS, accounts_of, payee_of
from store.bills.merging.versions import SUPPLEMENT, authority, is_reminder, rank, totals
from store.bills.tables import ARRIVAL_STEP, FIELDS, STATEMENT
from store.tables import Row

_AWAITS_INVOICE = "only its utility statement has arrived, and that is no debt"
_LATER_CLAIM = "current_charges: a later document about this bill has another total"
_CORRECTION_LINE = "Correction of the total"

_FROM_STATEMENT = "meter_number", "metering_point", "account_number", "period_start", "period_end"
# How a name or a reference is spelled is no reason to ask a person again.
_COMPARED = tuple(
    name for name in FIELDS if name not in ("supplier_name", "vat_number", "refers_to")
)
_PAID = *ACCOUNT_FIELDS, "payment_reference", "direct_debit"
_BALANCES = "previous_balance", "balance_forward", "account_balance", "prepaid"

# A line that moves a debt from another account or bill is among the charges, but buys nothing.
_MOVED_DEBT = re.compile(
    r"(?!.*\b(?:fee|gebyr|charge|interest|rente))(?:"
    r".*\bbal(?:ance)?\b.*\b(?:transfer|forward|b/f)|transfer\w*\b.*\bbal(?:ance)?\b"
    r"|transfer\w* (?:from|to) acc(?:oun)?t\b[^a-z]*(?:no|number)?[^a-z]*$"
    r"|transfer (?:amount|debit)\b[^a-z]*$|previous balance"
    r"|overf\w*\b.*saldo|saldo.*\boverf|tidligere saldo)",
    re.IGNORECASE,
)


def effective_bill(versions: Collection[Row], decision: Row | None) -> Row | None:
    """The bill with `lines`, `charged_cents` and `payee`. None if it is dismissed, or gone."""
    if not versions:
        return None
    bill, disputed = basis(readings(versions), decision)
    if decision:
        if decision["decision"] == "dismissed" and not disputed:
            return None
        bill = _decided(bill, decision, disputed)
    return bill | {"charged_cents": _charged(bill), "payee": payee_of(bill)}


def as_dismissed(versions: Collection[Row], decision: Row | None) -> Row:
    """A dismissed bill as it would be if it were approved, with its corrections."""
    bill = effective_bill(versions, decision and decision | {"decision": "approved"})
    return (bill or {}) | {"status": "dismissed"}


def _charged(bill: Row) -> int:
    """What the bill itself charges: with tax and with what was prepaid, but without old debts."""

    def first(*names: str) -> int | None:
        return next((bill[n] for name in names if bill.get(n := f"{name}_cents") is not None), None)

    if is_reminder(bill):
        return first("amount_due", "current_charges") or 0
    if (total := first("current_charges")) is None:
        if (due := first("account_balance", "amount_due")) is None:
            return (first("cost_delivery") or 0) + (first("cost_supply") or 0)
        carried, previous = first("balance_forward"), first("previous_balance")
        if carried is None:
            carried = 0 if previous is None else previous + (first("payments") or 0)
        total = due + (first("prepaid") or 0) - carried
    lines = bill["lines"]
    if lines and lines[-1]["description"] == _CORRECTION_LINE:  # a person's total stands as it is
        return total
    moved = sum(int(line["amount_cents"]) for line in lines if _moves_debt(line["description"]))
    tax = first("tax") or 0
    # A debt bears no tax, so a line that does is a purchase, whatever it is called.
    is_taxed = moved and _has_round_rate(total, tax) and not _has_round_rate(total - moved, tax)
    return total if is_taxed else total - moved


def _has_round_rate(total: int, tax: int) -> bool:
    """Whether the tax is a whole percentage, as VAT is, of the rest of the total."""
    return any(abs((total - tax) * percent / 100 - tax) <= 1 for percent in range(1, 28))


@lru_cache(maxsize=10_000)
def _moves_debt(description: str) -> bool:
    return bool(_MOVED_DEBT.match(description[:200]))


def readings(versions: Collection[Row]) -> list[Row]:
    """The ways to read a bill, the best first. Statements and reminders only add to the others."""
    ranked = sorted(versions, key=rank, reverse=True)
    if len(ranked) == 1 and authority(ranked[0]) > SUPPLEMENT:
        return ranked
    statements = [version for version in ranked if version.get("kind") == STATEMENT]
    if not (bills := [version for version in ranked if authority(version) > SUPPLEMENT]):
        return [_with_problem(statements[0], _AWAITS_INVOICE)] if statements else ranked
    bills[0] = best = _after_mail(bills)
    known = {
        abs(total)
        for bill in bills
        if bill["bill_date"] == best["bill_date"]
        for total in totals(bill)
    }
    if any(
        authority(other) < authority(best)
        and (other["bill_date"] or "") > (best["bill_date"] or "")
        and not known & set(map(abs, totals(other)))
        for other in ranked
        if other.get("kind") != STATEMENT and totals(other)
    ):
        bills[0] = _with_problem(best, _LATER_CLAIM)
    return [_explained(bill, statements) for bill in bills] if statements else bills


def _after_mail(bills: list[Row]) -> Row:
    """The best version, under review if it came by mail and changes what to pay, or to whom.

    Otherwise it takes the payment fields that it lacks from the version that stood before it.
    """
    # A version is met when it first came, and again when it last did.
    drops = [each | {"arrival": n} for each in bills if (n := each.get("first_arrival"))]
    drops = sorted([*drops, *bills], key=lambda version: version["arrival"])
    standing = drops[0]
    counted: Row | None = None
    changes: dict[str, list[str]] = {}
    for _, together in groupby(drops, key=lambda version: version["arrival"] // ARRIVAL_STEP):
        for version in together:
            found = _changes(counted, version) if counted and version.get("mailed") else []
            changes[version["document_id"]] = found
            if not found:
                other, standing = sorted((standing, version), key=rank)
                if other["status"] == "parsed" and not accounts_of(standing):
                    standing = standing | {n: standing.get(n) or other.get(n) for n in _PAID}
        counted = standing if standing["status"] == "parsed" else counted
    best = bills[0]
    if problems := changes[best["document_id"]]:
        return best | {"status": "review", "problems": [*best["problems"], *problems]}
    return standing if standing["document_id"] == best["document_id"] else best


def _changes(old: Row, new: Row) -> list[str]:
    """How a mailed version differs from the one that counted, as problems."""

    def spelled(bill: Row) -> Row:
        due = bill["amount_due_cents"]
        return {
            "current_charges": f"{_charged(bill) / 100:,.2f}",
            "amount_due": None if due is None else f"{due / 100:,.2f}",
            **{name: bill.get(name) for name in ("currency", "payment_line", "payment_reference")},
        }

    was, now = spelled(old), spelled(new)
    pairs = {name: (was[name], now[name]) for name in was if was[name] and now[name]}
    if pairs.get("amount_due") == pairs["current_charges"]:
        del pairs["amount_due"]
    # Either of these would take the bill off the list of those to pay.
    if (new["due_date"] or "9999") < (old["due_date"] or ""):
        pairs["due_date"] = old["due_date"], new["due_date"]
    if new.get("direct_debit") and not old.get("direct_debit") and accounts_of(old):
        pairs["direct_debit"] = "no", "yes"
    if not set(accounts_of(new)) <= set(accounts_of(old)):
        pairs["payment account"] = ", ".join(accounts_of(old)), ", ".join(accounts_of(new))
    return [
        f"{name}: a later mail has {value}, where the bill that counted had {before or 'none'}"
        for name, (before, value) in pairs.items()
        if before != value
    ]


def _with_problem(version: Row, problem: str) -> Row:
    return version | {"status": "review", "problems": [*version["problems"], problem]}


def _explained(bill: Row, statements: list[Row]) -> Row:
    """The bill with the usage, meter and so on of its statements. It may have one for each site."""
    distinct = {each["bill_number"]: each for each in reversed(statements)}.values()

    def shared(name: str) -> object:
        values = {each[name] for each in distinct}
        return values.pop() if len(values) == 1 else None

    added = {name: bill[name] or shared(name) for name in _FROM_STATEMENT}
    if not bill["address_id"] and (shared("address_id") or not bill["service_address"]):
        added |= {name: shared(name) for name in ("service_address", "address_id")}
    if (unit := shared("usage_unit")) and all(each["usage"] is not None for each in distinct):
        usage = round(sum(float(each["usage"]) for each in distinct), 6)
        is_credit = bill.get("kind") == "credit_note"
        added |= {"usage": -abs(usage) if is_credit else usage, "usage_unit": unit}
    return bill | added


def standing(decisions: Iterable[Row]) -> Row | None:
    """The last decision that has not been undone."""
    stack: list[Row] = []
    for decision in decisions:
        if decision["decision"] == "undone":
            del stack[-1:]
        else:
            stack.append(decision)
    return stack[-1] if stack else None


def values_of(reading: Row) -> Row:
    """A reading's printed values, in the form in which a decision keeps them."""
    values = {name: reading[name] for name in _COMPARED if reading.get(name) is not None}
    return values | ({"usage": float(values["usage"])} if "usage" in values else {})


def basis(candidates: Sequence[Row], decision: Row | None) -> tuple[Row, list[str]]:
    """The reading that `bills` shows, and the fields in which it goes against the decision."""
    if not decision:
        return candidates[0], []
    corrected, seen = decision["corrections"], decision["seen"]
    for reading in candidates:
        if news := _unlike(reading, [corrected, *seen]):
            return reading, news
    # The first that was seen is the one that was decided on.
    unlike = [(reading, _unlike(reading, [corrected, seen[0]])) for reading in candidates]
    reading, fields = next((pair for pair in unlike if not pair[1]), unlike[0])
    # If that one is gone, another that was seen can stand in for it, as long as the money agrees.
    return reading, fields if any(name.endswith("_cents") for name in fields) else []


def _unlike(reading: Row, known: list[Row]) -> list[str]:
    """The fields in which a reading has a value that none of the known ones has.

    To fill in a blank contradicts nothing, unless it gives the bill another cost, or a mail
    gives it an account.
    """
    fields = []
    for name, value in values_of(reading).items():
        said = [each[name] for each in known if each.get(name) is not None]
        if not said and name == "current_charges_cents":
            said = [each.get("amount_due_cents") for each in known]
        if reading.get("role") == "credit":  # which was perhaps read without its sign
            said += [-each for each in said if isinstance(each, int | float)]
        if value not in said and (said or (name in ACCOUNT_FIELDS and reading.get("mailed"))):
            fields.append(name)
    return fields


def _decided(reading: Row, decision: Row, disputed: list[str]) -> Row:
    """The reading with a person's corrections, and under review if it goes against them."""
    corrections = undisputed(decision["corrections"], disputed)
    shown = decision["seen"][0]
    # Blanks are filled from what was decided on, but a combined bill lacks its usage on purpose.
    blanks = {n: v for n, v in shown.items() if reading.get(n) is None and "usage" not in n}
    bill = reading | blanks | corrections
    if _is_only_total(reading | blanks) and corrections.get("amount_due_cents"):
        bill["current_charges_cents"] = corrections.get(
            "current_charges_cents", bill["amount_due_cents"]
        )
    if bill["current_charges_cents"] != reading["current_charges_cents"]:
        bill["lines"] = _adding_up(bill["lines"], bill["current_charges_cents"])
    if disputed:
        problems = [
            f"{name.removesuffix('_cents')}: this version differs from the one that was "
            + decision["decision"]
            for name in disputed
        ]
        return bill | {"status": "review", "problems": [*reading["problems"], *problems]}
    signed = {name: decision[name] for name in ("decision", "decided_by", "decided_at")}
    return bill | signed | {"status": "parsed", "problems": []}


def _is_only_total(bill: Row) -> bool:
    """Whether its charges are simply its amount due, so that they follow a correction of it."""
    has_balance = any(bill.get(f"{name}_cents") for name in _BALANCES)
    charges = bill["current_charges_cents"]
    return charges is not None and charges == bill["amount_due_cents"] and not has_balance


def undisputed(corrections: Row, disputed: Collection[str]) -> Row:
    """The corrections that no new version has gone against."""
    dropped = {*disputed, *(["address_id"] if "service_address" in disputed else [])}
    return {name: value for name, value in corrections.items() if name not in dropped}


def _adding_up(lines: list[Row], total: int | None) -> list[Row]:
    if not lines or total is None:
        return lines
    rest = total - sum(line["amount_cents"] for line in lines)
    line = dict.fromkeys(lines[0]) | {"description": _CORRECTION_LINE, "amount_cents": rest}
    return [*lines, line] if rest else lines
