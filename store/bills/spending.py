"""The view `spending`: what each bill that counts has cost. Stock SQLite must be able to run it."""

from store.sqlite.connection import Database

VIEW = "spending"

DAY = "coalesce(period_end, bill_date)"
"""The day by which a bill is put in a month."""
COST = "(charged_cents - coalesce(deducted_cents, 0))"
USAGE = "iif(deducted_usage, round(usage - deducted_usage, 6), usage)"
PAID_FOR_USAGE = (
    f"iif(deducted_usage IS NULL, charged_cents - min(ifnull(on_account_cents, 0), 0), {COST})"
)
"""What that usage has cost. Bills on account have paid for some of a settlement's."""


def add_view(store: Database) -> None:
    """Make the view. It comes with `bills`, since a view of a missing table trips up programs."""
    store.execute(f"""CREATE VIEW {VIEW} AS SELECT
    id AS bill_id, supplier_code, account_number, substr({DAY}, 1, 7) AS month, currency,
    {COST} AS cost_cents,
    {USAGE} AS usage,
    usage_unit, supplier_name, prepaid_cents, address_id
FROM bills WHERE status = 'parsed'""")
