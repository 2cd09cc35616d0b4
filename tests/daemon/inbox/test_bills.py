import json
from decimal import Decimal

import pytest

from daemon.inbox.results import as_row
from parsers.result import Bill, LineItem
from store.bills import queries
from store.bills.documents import Arrival, open_documents
from store.bills.tables import BILL_LINES, BILL_VERSIONS
from tests.parsers.made_up import as_pdf
from tests.support.bills import (
    SCRIPTED_PARSER,
    arrive,
    drop,
    files_in,
    hess,
    hess_text,
    in_one_file,
    install_scripted_parser,
    scripted,
)


def test_one_bill_in_many_forms_is_one_row(spejl):
    drop(spejl, "a.pdf", as_pdf(hess_text(1)))
    arrive(spejl, hess(1), hess(1), hess(1, loginID="secret-login"))
    assert spejl.sql("SELECT id, amount_due_cents FROM bills") == [("HES/H00000001", 151850)]
    assert spejl.sql("SELECT sum(amount_cents) FROM bill_lines") == [(151850,)]
    assert sorted(spejl.sql("SELECT drops FROM documents")) == [(1,), (1,), (2,)]
    assert len(files_in(spejl, "archive")) == 4
    events = spejl("events").stdout
    assert "secret-login" not in events
    assert "INVOICE INFORMATION" not in events
    assert spejl.count("documents", "parser = 'hess' AND parser_version IS NOT NULL") == 3
    spejl("verify")


@pytest.mark.parametrize(
    ("documents", "bills"),
    [
        ([{"account": "12-34"}, {"account": "1234", "day": 2}], 1),
        ([{"meter": "m"}, {"account": "a", "meter": "m"}, {"account": "a"}], 1),
        ([{"meter": "m"}, {"account": "a"}, {"account": "a", "meter": "m"}], 1),
        ([{"account": "a", "meter": "m"}, {"account": "a", "meter": "n"}], 2),
        ([{"account": "a", "number": "1"}, {"account": "a", "number": "2"}], 2),
        ([{"number": "1-23"}, {"number": "12-3"}, {"number": "1 - 23"}], 2),
        ([{}, {"day": 2}, {}], 2),
    ],
)
def test_a_bill_with_no_number_is_its_account_or_meter_and_period(spejl, documents, bills):
    for says in documents:
        arrive(spejl, scripted(**says))
    assert spejl.count("bills") == spejl.count("bill_lines") == bills
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")


def test_the_best_version_wins_and_the_history_shows_them_all(spejl):
    for says in (
        {"amounts": ["1", "1", "1"], "day": 2},
        {"amounts": ["4"], "day": 3, "problems": ["smudged"]},
        {"amounts": ["5"], "day": 1},
        {"amounts": ["6"], "day": 2},
    ):
        arrive(spejl, scripted(number="7", **says))
    assert spejl.sql("SELECT amount_cents FROM bill_lines") == [(600,)]
    history = spejl.lines("history", "bills", "TEST/7")
    assert [event["data"]["current_charges_cents"] for event in history] == [300, 400, 500, 600]
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")


def test_the_columns_are_the_fields_of_a_bill():
    own = {"id", "document_id", "address_id", "arrival", "first_arrival", "mailed", "payee"}
    row = as_row(Bill(line_items=[LineItem("Made up", Decimal(1))]))
    assert row.keys() == BILL_VERSIONS.columns.keys() - own
    of_bill = {"bill_id", "line", "document_id", "supplier_code", "status"}
    assert row["lines"][0].keys() == BILL_LINES.columns.keys() - of_bill


def test_mending_a_parser_mends_the_past(spejl):
    install_scripted_parser(spejl, SCRIPTED_PARSER.replace("sum(amounts)", "1 / 0"))
    arrive(spejl, scripted(number="1"), hess(1))
    assert files_in(spejl, "failed") == ["0.json", "reason.txt"]
    install_scripted_parser(spejl)
    assert spejl("reparse", "--supplier", "hes").stdout == "1 parsed; 0 events logged.\n"
    assert spejl("reparse", "--status", "failed").stdout.startswith("1 parsed")
    assert spejl.count("bills") == 2
    assert (files_in(spejl, "failed"), files_in(spejl, "archive")) == ([], ["0.json", "1.json"])


def test_forget_erases_the_bytes_and_the_next_best_version_takes_over(spejl):
    private = "private words " * 2000
    arrive(spejl, scripted(number="1"), scripted(number="1", amounts=["2"], textPages=[private]))
    said = spejl("forget", "1.json").stdout
    assert "The log cannot be changed" in said
    assert spejl.sql("SELECT current_charges_cents FROM bills") == [(100,)]
    assert spejl.count("events", "stream = 'documents' AND operation = 'delete'") == 1
    files = [path for path in spejl.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"private words" in path.read_bytes()]
    spejl("forget", spejl.rows("documents")[0]["id"])
    assert spejl.count("bills") == spejl.count("bill_lines") == 0
    assert "no document" in spejl.fails("forget", "1.json")
    spejl("rebuild")
    assert spejl("reparse").stdout.startswith("No documents")


def test_parse_prints_the_result_and_stores_nothing(spejl):
    (spejl.folder / "a.txt").write_text(hess_text(1))
    assert spejl.json("parse", "a.txt")["bills"][0]["amount_due"] == "1518.50"
    assert spejl.json("parse", "a.txt", "--supplier", "who", status=1)["status"] == "failed"
    assert not spejl.database.exists()


def test_the_real_bills_reach_the_table(spejl, shared_data):
    folder = shared_data / "bills"
    expected = {}
    for file in folder.glob("*.expected.json"):
        values, name = json.loads(file.read_text()), file.name.replace(".expected", "")
        if name[:3] in ("hes", "nst", "nge", "nga") and values.get("_text_kind") == "pdf-layout":
            drop(spejl, name, (folder / name).read_bytes())
            expected[name] = values
    spejl("run", "--once")
    names = dict(spejl.sql("SELECT id, file_name FROM documents"))
    assert len(expected) >= 7
    assert spejl.count("bills") == len(expected)
    for bill in spejl.rows("bills"):
        values = expected[names[bill["document_id"]]]
        assert bill["current_charges_cents"] == Decimal(values["current_charges"]) * 100
        assert (bill["period_end"], bill["usage"]) == (values["period_end"], float(values["usage"]))
        lines = spejl.sql("SELECT amount_cents FROM bill_lines WHERE bill_id = ?", bill["id"])
        assert lines == [(Decimal(item["amount"]) * 100,) for item in values["line_items"]]

    # This sample's number, account and meter are blanked, so its two forms cannot be merged.
    drop(spejl, "same.pdf", (folder / "nga-2024-07-ma-new-design.pdf").read_bytes())
    spejl("run", "--once")
    due = Decimal(expected["nga-2024-07-ma-new-design.json"]["amount_due"]) * 100
    assert spejl.count("bills", f"status = 'parsed' AND amount_due_cents = {due}") == 2


def test_one_list_with_three_views_of_a_bill_is_one_bill(spejl):
    views = {"account": "a"}, {"meter": "m"}, {"account": "a", "meter": "m"}
    arrive(spejl, in_one_file(*(scripted(**says) for says in views)))
    assert spejl.count("bills") == 1


def test_reparse_keeps_the_bills_of_a_document_that_now_fails_unless_told(spejl):
    arrive(spejl, scripted(number="1"))
    install_scripted_parser(spejl, "this is not Python")
    assert "kept their bills" in spejl.fails("reparse")
    assert spejl.count("bills") == 1
    spejl("reparse", "--withdraw")
    assert spejl.count("bills") == 0


def test_the_queries_for_status_work_before_and_after_the_tables_exist(spejl, store):
    def answers():
        found = (
            queries.newest_failed(store),
            *(queries.oldest_pending(store, s) for s in (None, "X")),
        )
        names = [document and document["file_name"] for document in found]
        return queries.document_counts(store), queries.count_bills_under_review(store), names

    assert answers() == ({}, 0, [None, None, None])
    arrive(
        spejl, b"{]", b"[}", scripted(number="1", account="a"), scripted(number="2", account="a")
    )
    with open_documents(store) as documents:
        documents.arrive(Arrival("first", "now", 1, b"1"))
        documents.defer(documents.arrive(Arrival("second", "now", 1, b"2")), "X", None)
    counts = {"failed": 2, "parsed": 2, "pending": 2}
    assert answers() == (counts, 1, ["1.json", "first", "second"])
