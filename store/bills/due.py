"""The bills that fall due, with how to pay them, and the stream `due` that has the nearest."""

from collections import Counter
from datetime import date, timedelta

from store import log
from store.bills import queries
from store.bills.merging.payees import accounts_in
from store.bills.tables import OWNER
from store.projection.derived import Store
from store.sqlite.connection import Database
from store.tables import Row, Table, typed
from store.write.batch import open_batch

DUE = Table(
    "due",
    ("id",),
    typed("TEXT", "id due_date supplier_code supplier_name bill_number")
    | typed("INTEGER", "amount_due_cents")
    | typed("REAL", "amount_due")
    | typed("TEXT", "currency payment_line iban bank_account payment_reference")
    | typed("INTEGER", "direct_debit first_bill unconfirmed_account"),
)
_REASONS = {
    "undated": "Left out, since no due date was read",
    "in_instalments": "Only the first instalment is listed",
}
_OWED = "coalesce(amount_due_cents, charged_cents - ifnull(prepaid_cents, 0))"
_WITHIN = f"{queries.DUE_DAY} BETWEEN ? AND ? AND {_OWED} > 0"


def falling_due(store: Database, today: date, days: int) -> list[Row]:
    """The counting bills with something to pay from today to `days` on, as rows of `due`.

    What credit notes have taken back of a bill is not to be paid.
    """
    where = f"{_WITHIN} AND status = 'parsed' AND related ->> 'cancelled_by' IS NULL"
    columns = f"*, {queries.DUE_DAY} AS day, {_OWED} AS owed"
    with store.read():
        bills = queries.rows(store, "bills", where, _span(today, days), columns)
        credited = _credited(store) if bills else Counter()
        firsts = {code: _vouched(store, code) for code in {bill["supplier_code"] for bill in bills}}
    rows = []
    for bill in sorted(bills, key=lambda bill: (bill["day"], bill["id"])):
        first, confirmed = firsts[bill["supplier_code"]]
        if (cents := bill["owed"] - credited[bill["id"]]) > 0:
            bill |= {
                "due_date": bill["day"],
                "amount_due_cents": cents,
                "amount_due": cents / 100,
                "direct_debit": bool(bill["direct_debit"]),
                "first_bill": first in (None, bill["id"]),
                "unconfirmed_account": _is_unconfirmed(bill, confirmed),
            }
            rows.append({name: bill[name] for name in DUE.columns})
    return rows


def count_under_review(store: Database, today: date, days: int) -> int:
    """How many more would fall due in those days, if they counted."""
    where = f"status = 'review' AND {_WITHIN}"
    return len(queries.rows(store, "bills", where, _span(today, days), "id"))


def left_out(store: Database, today: date) -> dict[str, list[str]]:
    """The ids of recent bills that have more to pay than the list can show, by the reason."""
    undated = f"{queries.DUE_DAY} IS NULL AND payee > '' AND bill_date >= ?1"
    in_instalments = "lacks LIKE '%later_instalments%'"
    where = f"""bill_date >= ?2 AND ({undated} OR {in_instalments}) AND {_OWED} > 0
        AND status = 'parsed' AND direct_debit IS NOT 1 AND related ->> 'cancelled_by' IS NULL"""
    columns = f"id, {undated} AS undated, {in_instalments} AS in_instalments"
    since = [str(today - timedelta(days)) for days in (31, 366)]
    bills = queries.rows(store, "bills", f"{where} ORDER BY +id", since, columns)
    return {
        reason: ids
        for column, reason in _REASONS.items()
        if (ids := [bill["id"] for bill in bills if bill[column]])
    }


def how_to_pay(bill: Row) -> str:
    """A row of `due` in words."""
    if bill["direct_debit"]:
        return "direct debit or paid"
    if (line := bill["payment_line"]) and "<+" not in line:  # it has a payment id
        return str(line)
    account = line or bill["iban"] or bill["bank_account"] or "see the bill"
    return f"{account}, quoting {text}" if (text := bill["payment_reference"]) else account


def warning(bill: Row) -> str:
    """Why a row of `due` should be checked before it is paid, or an empty text."""
    if bill["first_bill"]:
        return "first bill from this supplier"
    return "check the account" if bill["unconfirmed_account"] else ""


class DueStream:
    """Keeps the stream `due` true. Unless the bills or the day have changed, that is one read."""

    def __init__(self) -> None:
        self._basis: object = None

    def refresh(self, store: Store, today: date, days: int) -> None:
        basis = log.last_batch(store, OWNER), today, days
        if basis != self._basis and store.exists("bills"):
            with store.locks.hold(DUE.name, wait=True), open_batch(store, DUE.name) as batch:
                # A table that the user has named so stays theirs.
                ours = log.streams(store).get(DUE.name)
                if ours.owner == DUE.name if ours else not store.exists(DUE.name):
                    batch.stream(DUE).replace(falling_due(store, today, days))
                    batch.publish()
            self._basis = basis


def _span(today: date, days: int) -> list[str]:
    return [str(today), str(today + timedelta(days))]


def _credited(store: Database) -> Counter[str]:
    """By bill, the credit notes that are for it alone, and leave some of it to pay."""
    query = """SELECT related ->> '$.credits[0]', -sum(charged_cents) FROM bills
        WHERE related IS NOT NULL AND json_array_length(related, '$.credits') = 1
            AND related ->> 'cancels' IS NULL GROUP BY 1"""
    return Counter(dict(store.execute(query)))


def _vouched(store: Database, supplier: str | None) -> tuple[str | None, set[str]]:
    """The id of a supplier's bill that arrived first, and the accounts that are confirmed.

    Those are that bill's, and those that a person has approved or that counted before an upgrade.
    """
    bills = "FROM bills AS b JOIN bill_versions AS v USING (id) WHERE b.supplier_code = ?1"
    query = f"SELECT id {bills} ORDER BY v.first_arrival, b.bill_date, id LIMIT 1"
    first = store.value(query, [supplier])
    query = f"""SELECT DISTINCT b.payee {bills} AND b.payee > '' AND b.status != 'review'
        AND (id = ?2 OR b.decision IS NOT NULL OR v.first_arrival IS NULL)"""
    return first, accounts_in(store.rows(query, [supplier, first]))


def _is_unconfirmed(bill: Row, confirmed: set[str]) -> bool:
    """One that names no account, unlike its supplier's others, may hide one in its text."""
    if bill["decision"] or bill["direct_debit"]:
        return False
    return not accounts_in([bill]) <= confirmed if bill["payee"] else bool(confirmed)
