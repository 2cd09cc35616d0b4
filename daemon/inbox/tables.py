"""The streams that the inbox owns."""

from parsers.result import DATE_FIELDS, MONEY_FIELDS
from store.tables import ColumnType, Table

OWNER = "inbox"


def _columns(kind: ColumnType, names: str) -> dict[str, ColumnType]:
    return dict.fromkeys(names.split(), kind)


DOCUMENTS = Table(
    "documents",
    ("id",),
    _columns("TEXT", "id file_name supplier_code status problems received_at")
    | _columns("TEXT", "parser parser_version bill_ids last_file_name last_dropped_at")
    | _columns("INTEGER", "size arrival drops attempts"),
)

_BILL = (
    _columns("TEXT", "id document_id supplier_code status problems")
    | _columns("TEXT", "bill_number account_number meter_number metering_point service_address")
    | _columns("TEXT", " ".join((*DATE_FIELDS, "currency")))
    | _columns("INTEGER", " ".join(f"{name}_cents" for name in MONEY_FIELDS))
    | _columns("REAL", "usage")
    | _columns("TEXT", "usage_unit")
)

BILLS = Table("bills", ("id",), _BILL)

BILL_LINES = Table(
    "bill_lines",
    ("bill_id", "line"),
    _columns("TEXT", "bill_id")
    | _columns("INTEGER", "line")
    | _columns("TEXT", "document_id supplier_code status description")
    | _columns("INTEGER", "amount_cents")
    | _columns("REAL", "quantity")
    | _columns("TEXT", "unit")
    | _columns("REAL", "rate"),
)

# What each document says about each bill. The best version is the row in `bills`.
BILL_VERSIONS = Table(
    "bill_versions",
    ("id", "document_id"),
    _BILL | _columns("INTEGER", "arrival") | _columns("TEXT", "lines"),
)

# A bill with no number can be found by its account or by its meter.
BILL_ALIASES = Table(
    "bill_aliases", ("alias",), _columns("TEXT", "alias bill_id account meter period_start")
)

TABLES = DOCUMENTS, BILLS, BILL_LINES, BILL_VERSIONS, BILL_ALIASES
