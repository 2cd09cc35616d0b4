"""Scoring what spejl reads in a folder of documents against the folder's `labels.ndjson`."""

import json
import re
from collections import defaultdict
from pathlib import Path

from tests.parsers.made_up import parse_file

LAYOUTS = Path(__file__).parents[1] / "parsers" / "reader" / "layouts"

TOTAL = "The total is right"
FOUR = "Total, date, number and currency are all right"
UTILITY = "On Danish utility bills, period and usage are right"
COUNTS = "Counts with no person"
NEVER_WRONG = "Does not count with a wrong cost, or though it is no bill"


def score(folder):
    """For each measure, the names of the files that it applies to, and whether each met it."""
    scores = defaultdict(dict)
    for label in map(json.loads, (folder / "labels.ndjson").read_text().splitlines()):
        if not label.get("scan"):
            name = label["file"]
            bills = parse_file((folder / name).read_bytes(), name).bills
            for measure, is_met in _measures(bills[0] if bills else None, label):
                scores[measure][name] = bool(is_met)
    return scores


def _measures(bill, label):
    counts = bill and bill.status == "parsed"
    if label["kind"] != "bill":
        yield NEVER_WRONG, not counts
        return
    dues = label["due_cents"], label.get("due_alt_cents")
    has_total = bill and bill.amount_due * 100 in dues
    yield TOTAL, has_total
    yield FOUR, has_total and _agree(bill, label, "bill_date", "bill_number", "currency")
    if label["language"] == "da" and label.get("utility"):
        yield UTILITY, bill and _agree(bill, label, "period_start", "period_end", "usage")
    yield COUNTS, counts
    if not counts or bill.role == "reminder":  # what a reminder adds depends on its invoice
        yield NEVER_WRONG, True
    elif "cost_cents" in label:
        yield NEVER_WRONG, bill.total * 100 in (label["cost_cents"], label.get("cost_alt_cents"))
    else:
        yield NEVER_WRONG, (bill.total + (bill.balance_forward or 0)) * 100 in dues


def _agree(bill, label, *fields):
    names = {"bill_date": "issued", "bill_number": "invoice_number"}
    return all(_plain(getattr(bill, f)) == _plain(label.get(names.get(f, f))) for f in fields)


def _plain(value):
    is_number = value is not None and hasattr(value, "real")
    return float(value) if is_number else value and re.sub(r"\W", "", str(value))
