"""Lists for a person to leaf through: bills and documents."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from store.bills import queries, spending, words
from store.bills.merging.effective_bill import as_dismissed, standing
from store.bills.numbers import comparable
from store.bills.reports.report import Selection
from store.bills.tables import BILLS
from store.listing import MOST_WORDS, Listing, any_contains, contains, page_limit
from store.sqlite.connection import Database
from store.tables import Row, as_json

_SEARCHED = (
    *("id", "supplier_name", "account_number", "meter_number", "metering_point"),
    *("service_address", "payment_line", "iban", "vat_number"),
)
_STATUSES = "parsed", "review", "replaced"
_AMOUNT = re.compile(r"-?([0-9]{1,12}|[0-9]{1,3}(?:[.,][0-9]{3}){1,3})(?:[.,]([0-9]{0,2}))?")
_AMOUNTS = "current_charges", "amount_due", "account_balance", "cost_delivery", "cost_supply"
_COST = f"iif(coalesce({'_cents, '.join(_AMOUNTS)}_cents) IS NULL, NULL, {spending.COST})"
"""Unlike the cost in the sums, it is null for a bill in which no amount was read."""
_NEWEST_FIRST = f"ORDER BY {spending.DAY} DESC, id DESC"


class BillSearch(NamedTuple):
    """Which bills to list."""

    selection: Selection = Selection()
    text: str = ""
    status: str = ""
    """A bill's status, or `dismissed`. Without one, dismissed bills are left out."""
    address_id: str = ""
    rowids: str | None = None
    """A JSON array of the only rows of `bills` to choose among."""


class Chosen(NamedTuple):
    """The bills that a search finds, as SQL."""

    source: str
    where: str
    values: list[Any]


def chosen(store: Database, search: BillSearch) -> Chosen | None:
    """None if there are no bills yet."""
    if not store.exists("bills"):
        return None
    where, values = _conditions(store, search)
    if search.status != "dismissed":
        return Chosen("bills", where, values)
    columns = ", ".join(f"value ->> '{name}' AS {name}" for name in BILLS.columns)
    source = f"(SELECT {columns} FROM json_each(?)) AS bills"
    return Chosen(source, where, [as_json(list(_dismissed(store))), *values])


def resolved(store: Database, search: BillSearch) -> BillSearch:
    """The same search with its words looked up, for asking several things in one transaction."""
    if not (search.text and search.status != "dismissed" and (found := chosen(store, search))):
        return search
    query = f"SELECT json_group_array(rowid) FROM bills WHERE {found.where}"
    return search._replace(text="", rowids=store.value(query, found.values))


def bills(store: Database, search: BillSearch, page: int | None = 1) -> Listing:
    """A page of bills or else all, the newest first, each with its `cost_cents`."""
    if not (found := chosen(store, search)):
        return Listing([])
    source, where, values = found
    if page and source == "bills":  # only ids are sorted, which takes far less than whole rows
        where = f"id IN (SELECT id FROM bills WHERE {where} {_NEWEST_FIRST} {page_limit(page)})"
    limit = page_limit(page) if page and source != "bills" else ""
    query = f"SELECT *, {_COST} AS cost_cents FROM {source} WHERE {where} {_NEWEST_FIRST} {limit}"
    rows = list(store.rows(query, values))
    return _counted(rows, page, lambda: count(store, search)) if page else Listing(rows)


def _counted(rows: list[Row], page: int, total: Callable[[], int]) -> Listing:
    """A page with the number of rows on all pages, which only a full one must ask for."""
    listing = Listing.of(rows, page)
    return listing._replace(total=total() if listing.has_more or page > 1 else len(rows))


def count(store: Database, search: BillSearch) -> int:
    """How many bills a search finds."""
    if not (found := chosen(store, search)):
        return 0
    return int(
        store.value(f"SELECT count(*) FROM {found.source} WHERE {found.where}", found.values)
    )


def for_bookkeeper(store: Database, search: BillSearch) -> Iterable[Row]:
    """The found bills that count, by date, with their cost, VAT, first line, file and address."""
    if not (found := chosen(store, search)):
        return ()
    label = "(SELECT label FROM addresses WHERE id = address_id)"
    # An e-invoice's tax includes its duties, and it has a net amount if there are any.
    vat = (
        "coalesce(iif(kind IS NULL, tax_cents, NULL), current_charges_cents - net_cents, tax_cents)"
    )
    query = f"""SELECT *, {spending.COST} AS cost_cents, {vat} AS vat_cents,
            (SELECT description FROM bill_lines WHERE bill_id = id ORDER BY line) AS description,
            (SELECT file_name FROM documents WHERE id = bills.document_id) AS file_name,
            (SELECT sum({vat}) * nullif(sum(s.charged_cents) = bills.deducted_cents, 0)
                FROM json_each(bills.related, '$.settles') JOIN bills AS s ON s.id = value
                WHERE {vat} IS NOT NULL) AS settled_vat_cents,
            {label if store.exists("addresses") else "NULL"} AS label
        FROM {found.source} WHERE status = 'parsed' AND {found.where}
        ORDER BY coalesce(bill_date, period_end), id"""
    return store.rows(query, found.values)


def next_to_review(store: Database, after: str = "") -> str | None:
    """The id of the next bill under review, going round to the first again."""
    if not store.exists("bills"):
        return None
    query = "SELECT min(id) FROM bills WHERE status = 'review' AND id > ? AND id != ?"
    found: str | None = store.value(query, [after, after]) or store.value(query, ["", after])
    return found


def documents(store: Database, status: str, text: str, page: int) -> Listing:
    """A page of documents, the newest first, each with the `standing` that `status` picks."""
    terms, values = [f"{queries.STANDING} = ?" if status else "? = ''"], [status]
    for word in text.split()[:MOST_WORDS]:
        in_name = contains("file_name", word, values)
        in_text = f"id IN (SELECT document_id FROM ({words.places_of(store, word, values)}))"
        terms.append(f"({in_name} OR {in_text})")
    found = f"FROM documents WHERE {' AND '.join(terms)}"
    newest = "ORDER BY arrival DESC"
    where = f"rowid IN (SELECT rowid {found} {newest} {page_limit(page)}) {newest}"
    rows = queries.rows(store, "documents", where, values, queries.WITH_STANDING)
    return _counted(
        rows, page, lambda: (rows and store.value(f"SELECT count(*) {found}", values)) or 0
    )


def last_failures(store: Database) -> dict[str, Row]:
    """The newest failed document of each supplier that has one."""
    where = """rowid IN (SELECT n FROM (
        SELECT rowid AS n, max(arrival) FROM documents
        WHERE status = 'failed' AND supplier_code IS NOT NULL GROUP BY supplier_code
    ))"""
    return {row["supplier_code"]: row for row in queries.rows(store, "documents", where, [])}


def _dismissed(store: Database) -> Iterator[Row]:
    """The dismissed bills, which have no row in `bills`."""
    query = "SELECT bill_id FROM bill_decisions EXCEPT SELECT id FROM bills"
    for (id_,) in store.execute(query).fetchall():
        if versions := queries.rows(store, "bill_versions", "id = ?", [id_]):
            yield as_dismissed(versions, standing(queries.decided(store, [id_])))


def _conditions(store: Database, search: BillSearch) -> tuple[str, list[Any]]:
    selection = search.selection
    wanted = {
        "supplier_code = ?": selection.supplier,
        f"{queries.ACCOUNT_OR_METER} = ?": selection.account
        and (comparable(selection.account) or "0"),
        f"{spending.DAY} >= ?": selection.since,
        f"{spending.DAY} <= ? || '-31'": selection.until,
        "address_id = ?": search.address_id,
        "bills.rowid IN (SELECT value FROM json_each(?))": search.rowids,
    }
    terms = [term for term, value in wanted.items() if value]
    values: list[Any] = [value for value in wanted.values() if value]
    if search.status in _STATUSES:  # as a literal, it can use a partial index
        terms.append(f"status = '{search.status}'")
    for word in search.text.split()[:MOST_WORDS]:
        found = _as_amount(word)
        for spelling in _spellings(word):
            found.append(any_contains(list(_SEARCHED), spelling, values))
            found.append(f"""id IN (SELECT v.id FROM ({words.places_of(store, spelling, values)}) w
                CROSS JOIN bill_versions AS v
                    ON v.document_id = w.document_id AND ifnull(v.page, 1) = w.page)""")
        terms.append(f"({' OR '.join(found)})")
    return " AND ".join(terms) or "1", values


def _spellings(word: str) -> set[str]:
    """A word as it is typed, with æ, ø and å, and with ae, oe and aa."""
    plain = danish = word.lower()
    for letter, pair in ("æ", "ae"), ("ø", "oe"), ("å", "aa"):
        plain, danish = plain.replace(letter, pair), danish.replace(pair, letter)
    return {word} | {plain, danish} - {word.lower()}


def _as_amount(word: str) -> list[str]:
    """SQL for whether a bill has a typed amount. With no cents, 1187 also finds 1,187.50."""
    if not (found := _AMOUNT.fullmatch(word)):
        return []
    decimals = found[2] or ""
    least = int(re.sub(r"\D", "", found[1]) + decimals.ljust(2, "0"))
    most = least + 10 ** (2 - len(decimals)) - 1
    amounts = "amount_due_cents", "current_charges_cents", spending.COST
    return [f"abs({amount}) BETWEEN {least} AND {most}" for amount in amounts]
