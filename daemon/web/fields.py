"""The fields of the forms in which a bill is corrected or typed in."""

from collections.abc import Collection

from daemon.inbox.corrections import FIELDS
from daemon.web.page_request import PageRequest
from parsers.result import DATE_FIELDS, MONEY_FIELDS

_GROUPS = {
    "Amounts": "current_charges amount_due net tax currency prepaid on_account cost_delivery "
    "cost_supply previous_balance payments balance_forward account_balance",
    "Dates": "bill_date due_date period_start period_end autopay_date",
    "Payment": "payment_line iban bank_account payment_reference direct_debit",
    "Usage": "usage usage_unit meter_number metering_point",
}
_ALWAYS_SHOWN = "current_charges", "amount_due", "bill_date", "period_start", "period_end"
_KINDS = {
    **dict.fromkeys(FIELDS, "code"),
    **dict.fromkeys(MONEY_FIELDS, "amount"),
    **dict.fromkeys(DATE_FIELDS, "date"),
    **dict.fromkeys(("supplier_name", "service_address", "payment_line", "iban"), "text"),
    "usage": "figure",
    "usage_unit": "usage_unit",
    "currency": "currency",
}


def typed(request: PageRequest) -> dict[str, str]:
    """The fields that the person has changed."""
    return {
        name: request.posted(name)
        for name in FIELDS
        if name in request.form
        and request.posted(name).split() != request.posted(f"was.{name}").split()
    }


def layout(wanted: Collection[str]) -> dict[str, object]:
    """What `fields.html` needs to show the main and the `wanted` fields, and fold the rest away.

    A field's kind says which of the original's spots can fill it.
    """
    shown = {*wanted, *_ALWAYS_SHOWN}
    groups = {title: names.split() for title, names in _GROUPS.items()}
    placed = {name for names in groups.values() for name in names}
    groups["Details"] = [name for name in FIELDS if name not in placed]
    return {
        "groups": {title: [n for n in names if n in shown] for title, names in groups.items()},
        "blanks": [name for name in FIELDS if name not in shown],
        "kinds": _KINDS,
        "columns": FIELDS,
    }
