"""What a bill's versions and a person's decisions add up to: its row in `bills`, or none."""

from collections.abc import Collection, Iterable, Sequence

from store.bills.tables import CORRECTION_LINE, FIELDS, STATEMENT
from store.bills.versions import rank
from store.tables import Row

AWAITS_INVOICE = "only its utility statement has arrived, and that is no debt"

_FROM_STATEMENT = "meter_number", "metering_point", "account_number", "period_start", "period_end"
# A name's spelling, or the kind of file, is no reason to ask a person again.
_COMPARED = tuple(name for name in FIELDS if name != "supplier_name")


def readings(versions: Collection[Row]) -> list[Row]:
    """The ways to read a bill, the best first. Utility statements only add to the others."""
    ranked = sorted(versions, key=rank, reverse=True)
    statements = [version for version in ranked if version.get("kind") == STATEMENT]
    if not statements:
        return ranked
    if bills := ranked[: -len(statements)]:
        return [_explained(bill, statements) for bill in bills]
    waiting = {"status": "review", "problems": [*ranked[0]["problems"], AWAITS_INVOICE]}
    return [ranked[0] | waiting]


def _explained(bill: Row, statements: list[Row]) -> Row:
    """An invoice for several sites can have a statement for each."""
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
    """What it says, in one spelling, without its blanks."""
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
    return next((pair for pair in unlike if not pair[1]), unlike[0])


def _unlike(reading: Row, known: list[Row]) -> list[str]:
    """To fill in a blank contradicts nothing, unless it gives the bill another cost."""
    fields = []
    for name, value in values_of(reading).items():
        said = [each[name] for each in known if each.get(name) is not None]
        if not said and name == "current_charges_cents":
            said = [each.get("amount_due_cents") for each in known]
        if said and value not in said:
            fields.append(name)
    return fields


def ruling(versions: Collection[Row], decision: Row | None) -> Row | None:
    """The bill with its `lines`. None if it has no version left, or is dismissed."""
    if not versions:
        return None
    reading, disputed = basis(readings(versions), decision)
    if not decision:
        return reading
    if decision["decision"] == "dismissed" and not disputed:
        return None
    corrections = undisputed(decision["corrections"], disputed)
    blanks = {name: v for name, v in decision["seen"][0].items() if reading.get(name) is None}
    bill = reading | blanks | corrections
    if "current_charges_cents" in corrections:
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


def undisputed(corrections: Row, disputed: Collection[str]) -> Row:
    dropped = {*disputed, *(["address_id"] if "service_address" in disputed else [])}
    return {name: value for name, value in corrections.items() if name not in dropped}


def _adding_up(lines: list[Row], total: int | None) -> list[Row]:
    if not lines or total is None:
        return lines
    rest = total - sum(line["amount_cents"] for line in lines)
    line = dict.fromkeys(lines[0]) | {"description": CORRECTION_LINE, "amount_cents": rest}
    return [*lines, line] if rest else lines
