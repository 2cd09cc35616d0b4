from itertools import permutations

import pytest

from daemon.inbox.results import as_row
from parsers.registry import Registry
from store.bills import queries
from store.bills.documents import Arrival, open_documents
from tests.parsers.made_up import parse_file
from tests.support.bills import drop, e_invoice, scripted, utility_statement

SHOWN = "SELECT id, status, current_charges_cents, usage, meter_number FROM bills ORDER BY id"
ID = "DK99999911/EL-2041"


def printed(amount="800.00", number="EL 2041"):
    return scripted(
        number=number, account="7", amounts=[amount], fields={"bill_date": "2026-03-04"}
    )


FORMS = {"invoice": e_invoice(), "statement": utility_statement(), "printed": printed()}


@pytest.fixture
def record(spejl, store):
    """Parse these in one batch, as the inbox does but much sooner."""
    registry = Registry(spejl.folder / "suppliers")

    def record(*contents):
        with open_documents(store) as documents:
            for content in contents:
                row = documents.arrive(Arrival("a", "now", len(content), content))
                bills = parse_file(content, "a", registry=registry).bills
                documents.record(row, list(map(as_row, bills)))

    return record


@pytest.mark.parametrize("is_one_batch", [False, True])
@pytest.mark.parametrize("order", list(permutations(FORMS)), ids=" ".join)
def test_the_forms_of_an_invoice_are_one_bill_in_any_order(
    spejl, store, record, order, is_one_batch
):
    contents = [FORMS[name] for name in order]
    for batch in [contents] if is_one_batch else zip(contents):
        record(*batch)
        assert spejl.count("spending") <= 1
    assert spejl.sql(SHOWN) == [(ID, "parsed", 80000, 412, "M7")]
    assert [document["bill_ids"] for document in queries.documents(store)] == [[ID]] * 3
    events = spejl.count("events")
    record(*contents)
    assert spejl.count("events") == events

    with open_documents(store) as documents:
        documents.remove(Arrival("a", "now", 0, FORMS["invoice"]).id)
    assert spejl.sql(SHOWN) == [("TEST/EL2041", "parsed", 80000, 412, "M7")]


def test_what_only_looks_alike_is_another_bill(spejl, record):
    credit_note = e_invoice((">380<", ">381<"))
    record(e_invoice(), printed("801.00"), credit_note, e_invoice(("99999911", "99999922")))
    assert sorted(spejl.sql("SELECT cost_cents FROM spending")) == [
        (-80000,),
        (80000,),
        (80000,),
        (80100,),
    ]


def test_a_credit_note_and_the_same_as_a_negative_invoice_are_one_bill(spejl, record):
    record(e_invoice((">380<", ">381<")), e_invoice(('DKK">', 'DKK">-')))
    assert spejl.sql("SELECT cost_cents FROM spending") == [(-80000,)]


def test_statements_are_no_debt_and_add_up_over_sites(spejl):
    drop(spejl, "a.xml", utility_statement())
    drop(spejl, "b.xml", utility_statement(number="S-2", usage=88))
    spejl("run", "--once")
    assert (spejl.count("spending"), spejl.count("bills", "problems LIKE '%no debt%'")) == (0, 1)
    drop(spejl, "c.XML", e_invoice())
    spejl("run", "--once")
    assert spejl.sql(SHOWN) == [(ID, "parsed", 80000, 500, "M7")]
    assert spejl("reparse").stdout == "3 parsed; 0 events logged.\n"
    spejl("verify")


def test_a_dismissed_bill_stays_so_when_its_e_invoice_agrees(spejl, record):
    record(
        scripted(
            number="EL-2041",
            amounts=["800"],
            fields={"bill_date": "2026-03-04", "period_end": "2026-02-28"},
        )
    )
    spejl("bill", "dismiss", "TEST/EL-2041")
    record(e_invoice())
    assert spejl.count("bills") == 0


def test_the_demo_links_its_e_invoice(spejl):
    assert (
        "Spejlets Allé 13, 9997 Spejlby"
        in spejl("demo", "demo").stdout.partition("newest bills")[2]
    )
