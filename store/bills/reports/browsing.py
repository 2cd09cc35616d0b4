"""Lists for a person to leaf through: bills and documents."""

import re
from typing import Any, NamedTuple

from store.addresses.rows import addresses_by_id
from store.bills import queries, spending
from store.bills.numbers import comparable
from store.bills.reports.report import Selection
from store.bills.tables import BILLS
from store.listing import MOST_WORDS, Listing, any_contains, contains, page_limit
from store.projection.projector import live_columns
from store.sqlite.connection import Database
from store.tables import Row, Rows

_SEARCHED = (
    *("id", "supplier_name", "account_number", "meter_number", "metering_point"),
    "service_address",
)
# A dismissed bill has no row in `bills`, so its newest version stands in.
_DISMISSED = """(
    SELECT *, max(arrival), coalesce(current_charges_cents, amount_due_cents) AS charged_cents,
        NULL AS deducted_cents
    FROM bill_versions WHERE id IN (
        SELECT bill_id FROM bill_decisions WHERE bill_id NOT IN (SELECT id FROM bills)
    ) GROUP BY id
)"""
_NOT_EXPORTED = "problems", "related", "doubt", "lacks"
_NEWEST_FIRST = f"ORDER BY {spending.DAY} DESC, id DESC"


class BillSearch(NamedTuple):
    """Which bills to list."""

    selection: Selection = Selection()
    text: str = ""
    status: str = ""
    """A bill's status, or `dismissed`. Without one, dismissed bills are left out."""
    address_id: str = ""


def bills(store: Database, search: BillSearch, page: int = 1) -> Listing:
    """A page of bills, the newest first, each with its `cost_cents`."""
    if not (source := _source(store, search)):
        return Listing([])
    where, values = _conditions(search)
    # Only ids are sorted, which takes far less than whole rows.
    query = f"""SELECT *, {spending.COST} AS cost_cents FROM {source} WHERE id IN (
        SELECT id FROM {source} WHERE {where} {_NEWEST_FIRST} {page_limit(page)}
    ) {_NEWEST_FIRST}"""
    rows = list(store.rows(query, values))
    if search.status == "dismissed":
        rows = [row | {"status": "dismissed"} for row in rows]
    return Listing.of(rows, page)


def export(store: Database, search: BillSearch) -> Rows:
    """All bills that are found, with money in whole units. Only one that counts has a `cost`."""
    names = [name for name in BILLS.columns if name not in _NOT_EXPORTED]
    columns = ["id", "month", "cost", *(name.removesuffix("_cents") for name in names[1:])]
    if not (source := _source(store, search)):
        return Rows(columns, [])
    present = live_columns(store, "bill_versions" if search.status == "dismissed" else "bills")
    terms = {name: name if name in present else "NULL" for name in names[1:]}
    cost = f"iif(status = 'parsed', {spending.COST}, NULL)"
    if search.status == "dismissed":
        terms["status"], cost = "'dismissed'", "NULL"
    selected = [f"{term} / 100.0" if n.endswith("_cents") else term for n, term in terms.items()]
    where, values = _conditions(search)
    query = f"""SELECT id, substr({spending.DAY}, 1, 7), {cost} / 100.0, {", ".join(selected)}
        FROM {source} WHERE {where} {_NEWEST_FIRST}"""
    return Rows(columns, store.execute(query, values))


def next_to_review(store: Database, after: str = "") -> str | None:
    """The id of the next bill under review, going round to the first again."""
    if not store.exists("bills"):
        return None
    query = "SELECT min(id) FROM bills WHERE status = 'review' AND id > ? AND id != ?"
    found: str | None = store.value(query, [after, after]) or store.value(query, ["", after])
    return found


def documents(store: Database, status: str, text: str, page: int) -> Listing:
    """A page of documents, the newest first."""
    terms, values = ["status = ?" if status else "? = ''"], [status]
    for word in text.split()[:MOST_WORDS]:
        terms.append(contains("file_name", word, values))
    where = f"""rowid IN (
        SELECT rowid FROM documents WHERE {" AND ".join(terms)}
        ORDER BY arrival DESC {page_limit(page)}
    ) ORDER BY arrival DESC"""
    return Listing.of(queries.rows(store, "documents", where, values), page)


def last_failures(store: Database) -> dict[str, Row]:
    """The newest failed document of each supplier that has one."""
    where = """rowid IN (SELECT n FROM (
        SELECT rowid AS n, max(arrival) FROM documents
        WHERE status = 'failed' AND supplier_code IS NOT NULL GROUP BY supplier_code
    ))"""
    return {row["supplier_code"]: row for row in queries.rows(store, "documents", where, [])}


def addresses_with_bills(store: Database, limit: int) -> list[Row]:
    """Some of the addresses that bills are linked to, in order of their labels."""
    if not store.exists("bills"):
        return []
    query = "SELECT DISTINCT address_id FROM bills WHERE address_id IS NOT NULL LIMIT ?"
    found = addresses_by_id(store, [id_ for (id_,) in store.execute(query, [limit])])
    return sorted(found.values(), key=lambda address: address["label"] or "")


def _source(store: Database, search: BillSearch) -> str | None:
    if search.status == "dismissed":
        return _DISMISSED if store.exists("bill_decisions") else None
    return "bills" if store.exists("bills") else None


def _conditions(search: BillSearch) -> tuple[str, list[Any]]:
    selection = search.selection
    wanted = {
        "supplier_code = ?": selection.supplier,
        f"{queries.ACCOUNT_OR_METER} = ?": selection.account
        and (comparable(selection.account) or "0"),
        f"{spending.DAY} >= ?": selection.since,
        f"{spending.DAY} <= ? || '-31'": selection.until,
        "address_id = ?": search.address_id,
    }
    terms = [term for term, value in wanted.items() if value]
    values: list[Any] = [value for value in wanted.values() if value]
    if search.status in (
        "parsed",
        "review",
        "replaced",
    ):  # as a literal, it can use a partial index
        terms.append(f"status = '{search.status}'")
    for word in search.text.split()[:MOST_WORDS]:
        term = any_contains(list(_SEARCHED), word, values)
        if re.fullmatch(r"-?[0-9][0-9.,]{0,14}[.,][0-9]{2}", word):
            term = f"({term} OR ? IN (amount_due_cents, current_charges_cents))"
            values.append(int(re.sub("[.,]", "", word)))
        terms.append(term)
    return " AND ".join(terms) or "1", values
