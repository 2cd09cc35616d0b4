"""Reads of the live tables of documents and bills. They do not see an unpublished batch."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from store.bills.numbers import comparable_sql
from store.bills.tables import CONTAINERS, DOCUMENTS, FURTHER, STATEMENT
from store.log import feed
from store.sqlite.connection import Database
from store.tables import Row, as_json

_HEAD_BYTES = 4096

ACCOUNT_OR_METER = comparable_sql("coalesce(account_number, meter_number, metering_point)")
ACCOUNT = comparable_sql("coalesce(account_number, '')")
NUMBER = comparable_sql("bill_number")
LINKS_ELSEWHERE = f"(refers_to IS NOT NULL OR instr(id, '{FURTHER}'))"
"""True of a bill that names another, or shares its number with one."""
_INVOICE = comparable_sql(
    f"coalesce(iif(kind = '{STATEMENT}' OR role = 'reminder', refers_to, NULL), bill_number)"
)
DUE_DAY = "coalesce(due_date, autopay_date)"

# A document's own status is what parsing gave. One under review is `settled` once people have
# decided about its bills, unless it has a problem of its own, such as a page that was not read.
_OWN_STANDING = """iif(status = 'review' AND bill_ids != '[]' AND NOT EXISTS (
        SELECT 1 FROM json_each(bill_ids) JOIN bills AS b ON b.id = value WHERE b.status = 'review'
    ) AND json_array_length(problems) <= (
        SELECT total(json_array_length(v.problems)) FROM bill_versions AS v
        WHERE v.document_id = {0}.id
    ), 'settled', status)"""
STANDING = f"""iif(parser IN {CONTAINERS} AND status = 'parsed', (
    SELECT CASE WHEN min(s = 'failed') THEN 'failed' WHEN max(s = 'pending') THEN 'pending'
        WHEN max(s IN ('failed', 'review')) THEN 'review' ELSE 'parsed' END
    FROM (
        SELECT {_OWN_STANDING.format("member")} AS s FROM document_containers
        JOIN documents AS member ON member.id = document_id
        WHERE document_containers.container_id = documents.id
    )
), {_OWN_STANDING.format("documents")})"""
"""How a document stands now, for a person. A mail or zip stands as the files in it do."""
WITH_STANDING = f"*, {STANDING} AS standing"
_INDEXES = {
    ("bills", "lookup"): f"({ACCOUNT_OR_METER}, supplier_code)",
    ("bills", "account"): f"({ACCOUNT}, supplier_code)",
    ("bills", "related"): f"({ACCOUNT}, supplier_code) WHERE related IS NOT NULL",
    ("bills", "number"): f"({NUMBER})",
    ("bills", "links"): f"(id) WHERE {LINKS_ELSEWHERE}",
    ("bills", "review"): "(id) WHERE status = 'review'",
    ("bills", "payee"): "(supplier_code, payee)",
    ("bill_versions", "payee"): "(supplier_code, payee) WHERE payee > ''",
    ("bills", "due"): f"({DUE_DAY})",
    ("bill_versions", "document"): "(document_id)",
    ("document_containers", "members"): "(container_id)",
    ("bill_versions", "invoice"): f"({_INVOICE})",
    ("documents", "lookup"): "(file_name, arrival)",
}
_JSON_COLUMNS = {"problems", "bill_ids", "lines", "corrections", "seen", "related", "lacks"}


def add_indexes(store: Database) -> None:
    """Make the indexes that are missing, as all are after a rebuild."""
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
    """The documents, perhaps of one status or supplier, in order of arrival."""
    where = "(?1 IS NULL OR status = ?1) AND (?2 IS NULL OR supplier_code = ?2) ORDER BY arrival"
    return _documents(store, where, [status, supplier])


def newest_documents(store: Database, limit: int, status: str | None = None) -> list[Row]:
    where = "?1 IS NULL OR status = ?1 ORDER BY arrival DESC LIMIT ?2"
    return _documents(store, where, [status, limit])


def documents_named(store: Database, name: str, limit: int = -1) -> list[Row]:
    """The documents with this file name, the newest first."""
    return _documents(store, "file_name = ? ORDER BY arrival DESC LIMIT ?", [name, limit])


def has_had(store: Database, id_: str, name: str) -> bool:
    """Whether a document has this file name, or one has ever had this id, also if forgotten."""
    return bool(documents_named(store, name, 1) or feed.history_in(store, DOCUMENTS, [id_]))


def members_named(store: Database, name: str) -> list[Row]:
    """The documents that have this name inside a mail or zip."""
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
    """The number of documents with each status. One whose review is settled counts as parsed."""
    status = f"replace({_OWN_STANDING.format('documents')}, 'settled', 'parsed')"
    query = f"SELECT {status}, count(*) FROM documents GROUP BY 1"
    return dict(store.execute(query)) if store.exists("documents") else {}


def standing_counts(store: Database) -> dict[str, int]:
    """The number of documents with each standing."""
    query = f"SELECT {STANDING}, count(*) FROM documents GROUP BY 1"
    return dict(store.execute(query)) if store.exists("documents") else {}


def standings(store: Database, ids: Collection[str]) -> dict[str, str]:
    """How each of these documents stands."""
    query = f"SELECT id, {STANDING} FROM documents WHERE id IN (SELECT value FROM json_each(?))"
    return dict(store.execute(query, [as_json(list(ids))]))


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


def versions_numbered(store: Database, numbers: Collection[str]) -> list[Row]:
    """The versions with these comparable invoice numbers, as far as needed to group them."""
    columns = """id, document_id, supplier_code, status, arrival, kind, role, bill_number,
        refers_to, account_number, bill_date, period_start, period_end, current_charges_cents,
        amount_due_cents"""
    where = f"{_INVOICE} IN (SELECT value FROM json_each(?))"
    return rows(store, "bill_versions", where, [as_json(list(numbers))], columns)


def has_versions(store: Database, bill_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM bill_versions WHERE id = ?", [bill_id]))


def decided(store: Database, bill_ids: Collection[str]) -> list[Row]:
    """The decisions about these bills, oldest first."""
    where = "bill_id IN (SELECT value FROM json_each(?)) ORDER BY bill_id, number"
    return rows(store, "bill_decisions", where, [as_json(list(bill_ids))])


def any_decided(store: Database, bill_ids: Collection[str]) -> bool:
    """Whether a decision stands about one of these bills: more were made than were undone."""
    return sum(-1 if row["decision"] == "undone" else 1 for row in decided(store, bill_ids)) > 0


def confirmed_bills(store: Database, parsers: Collection[str]) -> list[Row]:
    """The approved or corrected bills from the documents of these parsers, in order of decision."""
    where = """id IN (SELECT bill_id FROM bill_decisions) AND decision IS NOT NULL
        AND (SELECT parser FROM documents WHERE id = document_id)
            IN (SELECT value FROM json_each(?))
        ORDER BY decided_at"""
    return rows(store, "bills", where, [as_json(list(parsers))])


def decision_times(store: Database) -> list[Row]:
    """The `bill_id` and `decided_at` of every decision."""
    return rows(store, "bill_decisions", "1", [], "bill_id, decided_at")


def documents_of_bill(store: Database, bill_id: str) -> list[str]:
    query = "SELECT document_id FROM bill_versions WHERE id = ? ORDER BY 1"
    return [id_ for (id_,) in store.execute(query, [bill_id])]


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


def rows(
    store: Database, table: str, where: str, parameters: Sequence[Any], columns: str = "*"
) -> list[Row]:
    """Rows of one of the inbox's tables, with their JSON decoded."""
    if not store.exists(table):
        return []
    decoded = list(store.rows(f"SELECT {columns} FROM {table} WHERE {where}", parameters))
    for name in _JSON_COLUMNS.intersection(decoded[0] if decoded else ()):
        for row in decoded:
            row[name] = row[name] and msgspec.json.decode(row[name])
    return decoded


def _documents(store: Database, where: str, parameters: Sequence[Any]) -> list[Row]:
    return rows(store, "documents", where, parameters)
