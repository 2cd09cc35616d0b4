"""The rules for bills hold after any drops, results, withdrawals and rebuilds, in any batches."""

import json
import tempfile
from collections import defaultdict
from datetime import date
from decimal import Decimal
from itertools import combinations, count
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.inbox.results import as_row
from parsers.result import Bill, LineItem
from store import log
from store.bills.documents import Arrival, open_documents
from store.maintenance.rebuild import rebuild
from store.open import open_store

MARKS = "account_number", "period_end"
PROOFS = "bill_date", "period_end"


def bills_with(numbers, accounts, ends):
    def bill(number, account, end, day, amount, status, lines):
        return Bill(
            supplier_code="TEST",
            bill_number=number,
            account_number=account,
            period_end=end and date(2026, 1, end),
            bill_date=date(2026, 2, day),
            current_charges=Decimal(amount),
            status=status,
            problems=["smudged"] * (status == "review"),
            line_items=[LineItem("Made up", Decimal(1))] * lines,
        )

    choices = numbers, accounts, ends, [1, 2], [1, 2, -1], ["parsed", "parsed", "review"], [0, 1, 2]
    return st.builds(bill, *map(st.sampled_from, choices))


def histories(bill):
    """Batches of steps. A list of bills is a result, and it comes to a document that is there."""
    rebuilds = st.sampled_from([False, False, False, True])
    result = st.lists(bill, max_size=3)
    step = st.tuples(
        st.integers(0, 3), st.one_of(result, result, st.sampled_from(["drop", "forget"]))
    )
    return st.lists(
        st.tuples(st.lists(step, min_size=1, max_size=4), rebuilds), min_size=1, max_size=6
    )


def play(history, check):
    """`check` gets each document's bills, in the order of the documents' latest arrivals."""
    held, clock = {}, count()
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder, "a.db"), writable=True) as store,
    ):
        store.execute("PRAGMA synchronous = OFF")
        for steps, then_rebuild in history:
            with open_documents(store) as documents:
                for n, step in steps:
                    arrival = Arrival("a", str(next(clock)), 1, bytes([n]))
                    if step == "drop" or arrival.id not in held:
                        documents.arrive(arrival)
                        held[arrival.id] = held.pop(arrival.id, [])
                    if step == "forget":
                        documents.remove(arrival.id)
                        del held[arrival.id]
                    elif step != "drop":
                        documents.record(documents.get(arrival.id), [*map(as_row, step)])
                        held[arrival.id] = step
            if then_rebuild:
                rebuild(store)
            check(store, held)
            assert_consistent(store)


def assert_consistent(store):
    listed = {
        (id_, d["id"]) for d in store.db["documents"].rows for id_ in json.loads(d["bill_ids"])
    }
    assert set(store.execute("SELECT id, document_id FROM bill_versions")) == listed
    assert {bill["id"] for bill in store.db["bills"].rows} == {id_ for id_, _ in listed}
    lines = "SELECT bill_id, document_id, status, count(*) FROM bill_lines GROUP BY 1, 2, 3"
    expected = (
        "SELECT id, document_id, b.status, json_array_length(lines) AS n"
        " FROM bills AS b JOIN bill_versions USING (id, document_id) WHERE n"
    )
    assert set(store.execute(lines)) == set(store.execute(expected))


def reparse(store, held):
    """The number of events that it logs."""
    head = log.head(store)
    with open_documents(store) as documents:
        for id_, bills in reversed(held.items()):
            documents.record(documents.get(id_), [*map(as_row, bills)])
    return log.head(store) - head


def expected_bills(held):
    """By number, account and period's end: the winning document, and the bill's status."""
    best = {}
    arrivals = [(id_, bill) for id_, bills in held.items() for bill in bills]
    for id_, bill in sorted(arrivals, key=lambda a: (a[1].status == "parsed", a[1].bill_date)):
        best[bill.bill_number, bill.account_number, str(bill.period_end)] = id_, bill
    periods = defaultdict(list)
    for key, (_, bill) in sorted(best.items(), key=lambda b: (b[1][1].bill_date, b[0])):
        periods[key[1:]].append(bill)
    repeated = []
    for bills in periods.values():
        credits = [-b.current_charges for b in bills if b.status == "parsed"]
        debts = [b for b in bills if b.current_charges > 0]
        for bill in list(debts):
            if bill.current_charges in credits:
                credits.remove(bill.current_charges)
                debts.remove(bill)
        repeated += debts[1:]
    return {k: (id_, "review" if b in repeated else b.status) for k, (id_, b) in best.items()}


@settings(max_examples=30)
@given(histories(bills_with("123", "ab", [30, 31, 31])))
def test_the_bills_depend_only_on_what_the_documents_say_and_their_last_arrivals(history):
    def check(store, held):
        query = "SELECT bill_number, account_number, period_end, document_id, status FROM bills"
        found = sorted((row[:3], row[3:]) for row in store.execute(query))
        assert found == sorted(expected_bills(held).items())
        assert reparse(store, held) == 0

    play(history, check)


@settings(max_examples=30)
@given(histories(bills_with(["1", "1", None], ["a", "b", None], [30, 31, None])))
def test_bills_that_print_little_are_neither_merged_wrongly_nor_doubled(history):
    def differ(one, other):
        return any(one[name] and other[name] and one[name] != other[name] for name in MARKS)

    def check(store, held):
        by_bill = defaultdict(list)
        for version in store.db["bill_versions"].rows_where("bill_number IS NOT NULL"):
            by_bill[version["id"]].append(version)
        for versions in by_bill.values():
            assert not any(differ(*pair) for pair in combinations(versions, 2))
        for ones, others in combinations(by_bill.values(), 2):
            pairs = [(one, other) for one in ones for other in others]
            # With neither a date nor a period in common, a number alone makes no two into one.
            is_proven = any(a[n] and a[n] == b[n] for a, b in pairs for n in PROOFS)
            is_apart = {a["document_id"] for a in ones} & {b["document_id"] for b in others}
            assert any(differ(*pair) for pair in pairs) or is_apart or not is_proven
        assert reparse(store, held) == 0

    play(history, check)
