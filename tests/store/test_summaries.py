import random
from datetime import date
from decimal import Decimal

from daemon.inbox.results import as_row
from parsers.result import Bill
from store.bills.documents import Arrival, open_documents
from store.bills.reports.summaries import SummaryCache
from store.bills.review import decisions


def test_following_the_log_gives_the_same_as_starting_again(store):
    chance, live, documents_by_bill = random.Random(5), SummaryCache(), {}
    accounts = None, "1", "0-1", "2"
    assert live.suppliers(store) == []
    for step in range(120):
        action = chance.choice(["add"] * 4 + ["move", "dismiss", "forget"]) if step > 20 else "add"
        bill_id = chance.choice(sorted(documents_by_bill) or [None])
        if action == "add":
            month = chance.randint(1, 12)
            bill = Bill(
                supplier_code=chance.choice("AB"),
                bill_number=str(step),
                account_number=chance.choice(accounts),
                period_start=date(2026, month, 1),
                period_end=date(2026, month, 28),
                current_charges=Decimal(chance.choice([10, 11, 90])),
            )
            with open_documents(store) as documents:
                row = documents.arrive(Arrival(f"{step}.txt", "", 1, str(step).encode()))
                documents_by_bill[documents.record(row, [as_row(bill)])["bill_ids"][0]] = row["id"]
        elif action == "move":
            decisions.correct(store, bill_id, {"account_number": chance.choice(accounts)}, "test")
        elif action == "dismiss":
            decisions.dismiss(store, bill_id, "test")
        else:
            with open_documents(store) as documents:
                documents.remove(documents_by_bill.pop(bill_id))
        found = live.suppliers(store)
        assert found == SummaryCache().suppliers(store)
        total = sum(each.cost_cents.total() for each in found)
        assert total == store.value("SELECT sum(cost_cents) FROM spending")
    assert all(each.gaps and each.overlaps for each in found)
