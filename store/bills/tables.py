"""The tables that the inbox owns: documents, bills and people's decisions."""

from store.tables import Table, typed

OWNER = "inbox"
STATEMENT = "statement"
"""The `kind` of a utility statement, which explains an invoice."""
MAIL = "mail"
CONTAINERS = MAIL, "zip"
"""The `parser` of a document that holds others."""
ARRIVAL_STEP = 10_000
"""Arrivals are numbered this far apart. The files in a mail or zip take the numbers after its own,
so their order is that of the drops, however long each took to unpack."""
ENTERED = "entered"
"""The `parser` of a document whose bill a person has typed in."""
TYPED_IN = "it was typed in"
"""The problem of such a bill's version, which the person's decision overrules."""
FURTHER = "~"
"""The first bill with a number is SUPPLIER/NUMBER, and a further one has this and more added."""

DOCUMENTS = Table(
    "documents",
    ("id",),
    typed("TEXT", "id file_name supplier_code status problems received_at")
    | typed("TEXT", "parser parser_version bill_ids last_file_name last_dropped_at")
    | typed("INTEGER", "size arrival drops attempts")
    | typed("TEXT", "container_id")
    | typed("INTEGER", "first_arrival"),
)

# The mails and zips that each document has come in.
DOCUMENT_CONTAINERS = Table(
    "document_containers",
    ("document_id", "container_id"),
    typed("TEXT", "document_id container_id"),
)

_BILL = (
    typed("TEXT", "id document_id supplier_code status problems")
    | typed("TEXT", "bill_number account_number meter_number metering_point service_address")
    | typed("TEXT", "address_id")
    | typed("TEXT", "bill_date due_date period_start period_end autopay_date currency")
    | typed("INTEGER", "amount_due_cents current_charges_cents previous_balance_cents")
    | typed("INTEGER", "payments_cents balance_forward_cents account_balance_cents")
    | typed("INTEGER", "cost_delivery_cents cost_supply_cents")
    | typed("REAL", "usage")
    | typed("TEXT", "usage_unit supplier_name")
    | typed("INTEGER", "tax_cents prepaid_cents")
    | typed("TEXT", "kind refers_to")
)
_BILL_END = (
    typed("TEXT", "role lacks")
    | typed("INTEGER", "net_cents on_account_cents")
    | typed("TEXT", "vat_number payment_line iban bank_account payment_reference payee")
    | typed("INTEGER", "direct_debit page mailed")
)
"""More of the same, placed last since a column can only be added at a table's end."""

_NOT_PRINTED = typed("", "id document_id supplier_code status problems address_id kind role lacks")
_NOT_PRINTED |= typed("", "payee page mailed")
FIELDS = tuple(name for name in _BILL | _BILL_END if name not in _NOT_PRINTED)
"""The columns that a person may correct."""

# The columns from `deducted_cents` on are the ledger's: what other bills mean for this one.
BILLS = Table(
    "bills",
    ("id",),
    _BILL
    | typed("TEXT", "decision decided_by decided_at")
    | _BILL_END
    | typed("INTEGER", "charged_cents deducted_cents")
    | typed("REAL", "deducted_usage")
    | typed("TEXT", "related doubt"),
)

BILL_LINES = Table(
    "bill_lines",
    ("bill_id", "line"),
    typed("TEXT", "bill_id")
    | typed("INTEGER", "line")
    | typed("TEXT", "document_id supplier_code status description")
    | typed("INTEGER", "amount_cents")
    | typed("REAL", "quantity")
    | typed("TEXT", "unit")
    | typed("REAL", "rate"),
)

# What each document says about each bill. The best version is the row in `bills`.
BILL_VERSIONS = Table(
    "bill_versions",
    ("id", "document_id"),
    _BILL
    | typed("INTEGER", "arrival")
    | typed("TEXT", "lines")
    | _BILL_END
    | typed("INTEGER", "first_arrival"),
)

# A bill with no number can be found by its account or by its meter.
BILL_ALIASES = Table(
    "bill_aliases", ("alias",), typed("TEXT", "alias bill_id account meter period_start")
)

# A decision keeps the `problems` that it overrules, and what each version said, as `seen`.
BILL_DECISIONS = Table(
    "bill_decisions",
    ("bill_id", "number"),
    typed("TEXT", "bill_id")
    | typed("INTEGER", "number")
    | typed("TEXT", "decision decided_by decided_at corrections problems seen"),
)

TABLES = (
    DOCUMENTS,
    DOCUMENT_CONTAINERS,
    BILLS,
    BILL_LINES,
    BILL_VERSIONS,
    BILL_ALIASES,
    BILL_DECISIONS,
)
