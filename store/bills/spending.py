"""The view `spending`: what each bill that counts has cost. Stock SQLite must be able to run it."""

from store.bills.tables import CORRECTION_LINE
from store.projection.projector import live_columns
from store.sqlite.connection import Database

VIEW = "spending"

# A line that moves a debt from another account or bill is among the charges, but buys nothing.
_TRANSFERS = (
    *("%balance transfer%", "bal%transfer%", "transfer%balance%", "transfer% bal", "transfer"),
    *("transfer%from acc%", "transfer%to acc%", "transfer amount", "transfer debit%"),
    *("balance%forward%", "previous balance%", "overf%saldo%", "saldo%overf%", "tidligere saldo%"),
)
IS_TRANSFER = "({})".format(" OR ".join(f"description LIKE '{like}'" for like in _TRANSFERS))

DAY = "coalesce(period_end, bill_date)"
"""The day by which a bill is put in a month."""

# The amount due includes old balances, and is less by what was paid in advance.
_CHARGED = """coalesce(
        current_charges_cents,
        coalesce(account_balance_cents, amount_due_cents) + coalesce(prepaid_cents, 0) - coalesce(
            balance_forward_cents, previous_balance_cents + coalesce(payments_cents, 0), 0
        ),
        coalesce(cost_delivery_cents, 0) + coalesce(cost_supply_cents, 0)
    )"""

# A total that a person has set apart from the lines stands as it is.
_TRANSFERRED = f"""CASE WHEN id IN (SELECT bill_id FROM bill_lines WHERE {IS_TRANSFER}) THEN (
        SELECT iif(max(description = '{CORRECTION_LINE}'), 0, sum(amount_cents * {IS_TRANSFER}))
        FROM bill_lines WHERE bill_id = b.id
    ) ELSE 0 END"""

# A settlement's total includes the bills on account for its period, which count already.
# The plus signs drop the columns' affinity, with which SQLite would not use the index.
_COUNTED_ON_ACCOUNT = f"""CASE WHEN prepaid_cents > 0 THEN max(0, min(prepaid_cents, (
        SELECT coalesce(sum({_CHARGED}), 0) FROM bills
        WHERE supplier_code = b.supplier_code AND account_number IS b.account_number
            AND {DAY} BETWEEN +b.period_start AND +b.period_end
            AND coalesce(period_start, b.period_start) >= b.period_start AND bill_date < b.bill_date
            AND coalesce(metering_point = b.metering_point, 1) AND currency IS b.currency
            AND status = 'parsed' AND coalesce(prepaid_cents, 0) = 0
    ))) ELSE 0 END"""

COST = f"{_CHARGED}\n    - {_TRANSFERRED}\n    - {_COUNTED_ON_ACCOUNT}"
"""Of the row `b` of `bills`."""

_SELECT = f"""SELECT
    id AS bill_id, supplier_code, account_number, substr({DAY}, 1, 7) AS month, currency,
    {COST} AS cost_cents,
    usage, usage_unit, supplier_name, prepaid_cents, address_id
FROM bills AS b WHERE status = 'parsed'"""

_AS_IF_MIGRATED = """WITH bills AS NOT MATERIALIZED (
    SELECT *, NULL AS supplier_name, NULL AS prepaid_cents FROM main.bills
) """


def add_view(store: Database, *, temporary: bool = False) -> None:
    """It is made with `bills`, since a view of a missing table trips up other programs."""
    store.execute(f"CREATE {'TEMP ' * temporary}VIEW {VIEW} AS {of_any_format(store, _SELECT)}")


def of_any_format(store: Database, query: str) -> str:
    """A query of `bills` that also runs in a file that awaits its migration."""
    return query if "prepaid_cents" in live_columns(store, "bills") else _AS_IF_MIGRATED + query
