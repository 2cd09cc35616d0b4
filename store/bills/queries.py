"""Reads of the live tables of documents and bills. They do not see an unpublished batch."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from store.bills import spending
from store.bills.tables import STATEMENT
from store.sqlite.connection import Database
from store.tables import Row, as_json, fold

# The first bill with a number is SUPPLIER/NUMBER, and a further one SUPPLIER/NUMBER~ACCOUNT/PERIOD.
FURTHER = "~"

_SEPARATORS = " -./_"
_WITHOUT_SEPARATORS = str.maketrans("", "", _SEPARATORS)
_ACCOUNT_COLUMNS = "account_number", "meter_number", "metering_point"
_HEAD_BYTES = 4096


@lru_cache(maxsize=10_000)
def comparable(number: str | None) -> str | None:
    """An account or meter number without separators, letter case and leading zeros."""
    return fold(number.translate(_WITHOUT_SEPARATORS)).lstrip("0") or None if number else None


def account_of(bill: Row) -> str | None:
    """What `charges` finds a bill by: its account or, with none printed, its meter."""
    return comparable(next((bill[n] for n in _ACCOUNT_COLUMNS if bill[n] is not None), None))


def comparable_sql(number: str) -> str:
    for separator in _SEPARATORS:
        number = f"replace({number}, '{separator}', '')"
    return f"ltrim(lower({number}), '0')"


ACCOUNT = comparable_sql(f"coalesce({', '.join(_ACCOUNT_COLUMNS)})")
_INVOICE = comparable_sql(f"coalesce(iif(kind = '{STATEMENT}', refers_to, NULL), bill_number)")
_INDEXES = {
    ("bills", "lookup"): f"({ACCOUNT}, supplier_code)",
    ("bills", "day"): f"(supplier_code, account_number, {spending.DAY})",
    ("bills", "review"): "(id) WHERE status = 'review'",
    ("bill_lines", "transfers"): f"(bill_id) WHERE {spending.IS_TRANSFER}",
    ("bill_versions", "twins"): f"(bill_date, {_INVOICE}, kind)",
    ("bill_versions", "electronic"): "(kind) WHERE kind IS NOT NULL",
    ("documents", "lookup"): "(file_name, arrival)",
}
_JSON_COLUMNS = {"problems", "bill_ids", "lines", "corrections", "seen"}


def add_indexes(store: Database) -> None:
    """A rebuilt table has none of them, so call this before each piece of work."""
    present = "SELECT 1 FROM sqlite_master WHERE tbl_name = ? AND name GLOB ?"
    for (table, purpose), definition in _INDEXES.items():
        name = f"spejl_{table}_{purpose}"
        if not store.value(present, [table, f"{name}_*"]):
            # A table that `rebuild` has retired may still have an index of the same name.
            version = store.value("PRAGMA schema_version")
            with store.write():
                store.execute(f"CREATE INDEX {name}_{version} ON {table} {definition}")


def document(store: Database, id_: str) -> Row | None:
    return next(iter(_documents(store, "id = ?", [id_])), None)


def documents(store: Database, status: str | None = None, supplier: str | None = None) -> list[Row]:
    """In order of arrival."""
    where = "(?1 IS NULL OR status = ?1) AND (?2 IS NULL OR supplier_code = ?2) ORDER BY arrival"
    return _documents(store, where, [status, supplier])


def newest_documents(store: Database, limit: int, status: str | None = None) -> list[Row]:
    where = "?1 IS NULL OR status = ?1 ORDER BY arrival DESC LIMIT ?2"
    return _documents(store, where, [status, limit])


def documents_named(store: Database, name: str, limit: int = -1) -> list[Row]:
    """The newest first."""
    return _documents(store, "file_name = ? ORDER BY arrival DESC LIMIT ?", [name, limit])


def members_named(store: Database, name: str) -> list[Row]:
    """By their own names, without those of the mails or zips that they came in."""
    return _documents(
        store, "container_id > '' AND substr(file_name, -length(?1)) = ?1", [f"/{name}"]
    )


def members(store: Database, container: str) -> list[Row]:
    """The documents that a mail or zip holds."""
    where = "id IN (SELECT document_id FROM document_containers WHERE container_id = ?)"
    return _documents(store, where, [container]) if store.exists("document_containers") else []


def containers(store: Database, document: str) -> list[Row]:
    """The mails and zips that a document has come in."""
    where = "id IN (SELECT container_id FROM document_containers WHERE document_id = ?)"
    return _documents(store, where, [document]) if store.exists("document_containers") else []


def oldest_pending(store: Database, supplier: str | None = None) -> Row | None:
    where = "status = 'pending' AND (?1 IS NULL OR supplier_code = ?1) ORDER BY arrival LIMIT 1"
    return next(iter(_documents(store, where, [supplier])), None)


def newest_failed(store: Database) -> Row | None:
    return next(iter(newest_documents(store, 1, "failed")), None)


def document_counts(store: Database) -> dict[str, int]:
    """By status."""
    query = "SELECT status, count(*) FROM documents GROUP BY 1"
    return dict(store.execute(query)) if store.exists("documents") else {}


def count_bills_under_review(store: Database) -> int:
    query = "SELECT count(*) FROM bills WHERE status = 'review'"
    return store.value(query) if store.exists("bills") else 0


def earlier_namesakes(store: Database, document: Row, limit: int) -> list[str]:
    """The ids of the documents that came before this one, under its name, and are no larger."""
    found = store.execute(
        "SELECT id FROM documents WHERE file_name IN (?, ?) AND arrival < ? AND size <= ?"
        " ORDER BY arrival DESC LIMIT ?",
        [*(document[n] for n in ("file_name", "last_file_name", "arrival", "size")), limit],
    )
    return [id_ for (id_,) in found]


def newest_failed_content(store: Database, name: str) -> bytes | None:
    content: bytes | None = store.value(
        "SELECT content FROM document_contents WHERE id = (SELECT id FROM documents"
        " WHERE file_name = ? AND status = 'failed' ORDER BY arrival DESC LIMIT 1)",
        [name],
    )
    return content


def begins_with(store: Database, content: bytes, document: str) -> bool:
    """Whether `content` begins with a document's bytes. Most are ruled out by their first page."""
    if not (rowid := store.value("SELECT rowid FROM document_contents WHERE id = ?", [document])):
        return False
    with store.connection.blobopen("document_contents", "content", rowid, readonly=True) as blob:
        # Some copy programs fill the file with zeros first.
        head = blob.read(_HEAD_BYTES)
        return content.startswith(head.rstrip(b"\0")) and content.startswith(
            (head + blob.read()).rstrip(b"\0")
        )


def accounts_by_bill(store: Database, id_: str) -> list[tuple[str, str | None]]:
    """The id and account of this bill, and of the further bills with its number."""
    select = f"SELECT id, iif(kind = '{STATEMENT}', NULL, account_number) FROM bill_versions"
    return store.execute(
        f"{select} WHERE id = ?1 UNION ALL {select} WHERE id >= ?1 || ?2 AND id < ?1 || ?3",
        [id_, FURTHER, chr(ord(FURTHER) + 1)],
    ).fetchall()


def has_versions(store: Database, bill_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM bill_versions WHERE id = ?", [bill_id]))


def has_electronic_versions(store: Database) -> bool:
    return bool(store.value("SELECT 1 FROM bill_versions WHERE kind IS NOT NULL"))


def bills_in_other_forms(store: Database, number: str, day: str, *, is_printed: bool) -> list[str]:
    """The ids of the bills that have a version with this comparable number and this date."""
    query = f"SELECT id FROM bill_versions WHERE bill_date = ? AND {_INVOICE} = ?"
    found = store.execute(query + " AND kind > ''" * is_printed, [day, number])
    return [id_ for (id_,) in found]


def decided(store: Database, bill_ids: Collection[str]) -> list[Row]:
    """The decisions about these bills, oldest first."""
    where = "bill_id IN (SELECT value FROM json_each(?)) ORDER BY bill_id, number"
    return rows(store, "bill_decisions", where, [as_json(list(bill_ids))])


class Charge(NamedTuple):
    """As much of a bill as tells whether it repeats another."""

    id: str
    bill_date: str | None
    period_start: str | None
    period_end: str | None
    meter_number: str | None
    metering_point: str | None
    usage_unit: str | None
    currency: str | None
    current_charges_cents: int | None
    amount_due_cents: int | None
    prepaid_cents: int | None
    status: str


def charges(
    store: Database, supplier: str | None, account: str, period_ends: Collection[str | None]
) -> list[tuple[Charge, str | None]]:
    """An account's bills for these periods, or for all if one is None, with their last problems.

    It also gives all if a bill ties periods together: by sharing a number, or by printing none.
    """
    of_account = f"FROM bills WHERE {ACCOUNT} = ?1 AND supplier_code IS ?2"
    ties = f"instr(id, '{FURTHER}') OR period_end IS NULL AND status = 'parsed'"
    found = store.execute(
        f"SELECT {', '.join(Charge._fields)}, problems ->> '$[#-1]' {of_account} AND ("
        "?3 OR period_end IN (SELECT value FROM json_each(?4))"
        f" OR EXISTS (SELECT 1 {of_account} AND ({ties})))",
        [account, supplier, None in period_ends, as_json(list(period_ends))],
    )
    return [(Charge._make(row[:-1]), row[-1]) for row in found]


def has_bills(store: Database) -> bool:
    return store.exists("bill_versions") and bool(store.value("SELECT 1 FROM bill_versions"))


def unlinked_versions(store: Database) -> list[tuple[str, str, str]]:
    """The service address, bill id and document id of each version with no `address_id`."""
    return store.execute(
        "SELECT service_address, id, document_id FROM bill_versions"
        " WHERE service_address IS NOT NULL AND address_id IS NULL"
    ).fetchall()


def unlinked_corrections(store: Database) -> list[tuple[str, str]]:
    """The service address and bill id of each such correction with no `address_id`."""
    if not store.exists("bill_decisions"):
        return []
    return store.execute(
        "SELECT DISTINCT corrections ->> 'service_address' AS text, bill_id FROM bill_decisions"
        " WHERE text IS NOT NULL AND corrections ->> 'address_id' IS NULL"
    ).fetchall()


def rows(store: Database, table: str, where: str, parameters: Sequence[Any]) -> list[Row]:
    """Rows of one of the inbox's tables, with their JSON decoded."""
    if not store.exists(table):
        return []
    found = store.execute(f"SELECT * FROM {table} WHERE {where}", parameters)
    names = [name for name, *_ in found.description]
    decoded = [dict(zip(names, values, strict=True)) for values in found]
    for name in _JSON_COLUMNS.intersection(names):
        for row in decoded:
            row[name] = row[name] and msgspec.json.decode(row[name])
    return decoded


def _documents(store: Database, where: str, parameters: Sequence[Any]) -> list[Row]:
    return rows(store, "documents", where, parameters)
