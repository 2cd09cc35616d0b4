"""What the pages of bills and documents say, read from their HTML."""

import io
import zipfile
from datetime import date, timedelta

import openpyxl
import pytest

from tests.daemon.inbox.test_accounts import PRINTED, settle_a_year
from tests.daemon.inbox.test_paying import OURS, THEIRS, TODAY, arrive, invoice
from tests.parsers.made_up import as_pdf
from tests.support.bills import drop, hess_text, zipped
from tests.support.invoices import Invoice
from tests.support.web import Web


@pytest.fixture
def web(spejl):
    spejl.configure()
    spejl("run", "--once")
    return Web(spejl)


def text(page, selector):
    return " ".join(" ".join(node.text() for node in page.css(selector)).split())


def test_what_is_chosen_has_a_total_and_each_bill_says_why_it_costs_that(spejl, web):
    settle_a_year(spejl)
    assert "13,187.50 DKK from 3 bills" in text(web.get("bills"), "#totals")
    year = text(web.get("bills?supplier=DK99999911&since=2025&until=2025"), "#totals")
    assert "12,000.00 DKK from 2 bills" in year and "4,000 kWh at 3.0000 DKK" in year
    assert "1,187.50 DKK from 1 bill" in text(web.get("bills?q=toner+1187"), "#totals")
    cost = text(web.get("bill?id=DK99999911/2"), "#cost")
    assert "It counts with 3,000.00 DKK" in cost and "12,000.00" in cost and "-9,000.00" in cost

    with zipfile.ZipFile(io.BytesIO(web.request("export?format=zip&q=forbrug").content)) as packed:
        assert packed.namelist() == ["bills.xlsx", "bills.csv", "originals/faktura.xml"]
        _, row = openpyxl.load_workbook(packed.open("bills.xlsx")).active
    assert (row[5].value[:8], row[5].data_type) == ("=Forbrug", "s")


def test_every_bill_with_no_due_date_is_named(spejl, web):
    bills = (invoice(n, cents=100 * n) for n in range(80, 92))
    arrive(spejl, *(bill.but(more=bill.more.partition("</DueDate>")[2]) for bill in bills))
    page = web.get("bills")
    assert "no due date was read: DK99999911/80" in text(page, "#due")
    more = page.css("#due p a")[-1]
    assert more.text() == "2 more"
    assert "DK99999911/91" in text(web.get(more.attributes["href"].partition("#")[0]), "#due")


def test_what_is_due_says_what_waits_for_review_and_can_look_further(spejl, web):
    arrive(spejl, invoice(1, due=60))
    page = web.get("bills")
    assert "No bill that counts falls due" in text(page, "#due")
    year = page.css_first("#due h2 a").attributes["href"].partition("#")[0]
    assert OURS in text(web.get(year), "#due")
    arrive(spejl, invoice(2, THEIRS, cents=100))
    assert "until reviewed: 1 bill" in spejl("due").stdout
    assert "until reviewed: 1 bill" in text(web.get("bills"), "#due")


def test_a_first_instalment_is_not_put_down_to_earlier_payments(spejl, web):
    bill = invoice(90, cents=100_000)
    terms = (
        f"<PaymentTerms><Amount>{amount}</Amount>"
        f"<InstallmentDueDate>{TODAY + timedelta(days)}</InstallmentDueDate></PaymentTerms>"
        for amount, days in ((400, 10), (600, 40))
    )
    arrive(spejl, bill.but(more=bill.more + "".join(terms)))
    cost = text(web.get("bill?id=DK99999911/90"), "#cost")
    assert "counts with 1,000.00" in cost and "the first is 400.00" in cost
    assert "earlier payments" not in cost


def test_a_supplier_whose_bills_all_wait_has_its_name_and_is_in_no_sum(spejl, web):
    drop(spejl, "a.txt", b"Kontor ApS\nFaktura nr. 7\nDato 5. marts 2026\nAt betale 100,00 kr.")
    spejl("run", "--once")
    assert text(web.get(""), "#suppliers .lead") == "Kontor ApS"
    assert "0 bills in the sums, from 0 suppliers" in text(web.get("bills"), ".head")


def test_what_is_due_is_listed_and_a_false_version_can_be_turned_down(spejl, web):
    arrive(spejl, invoice(1), invoice(2, None, code=49), by_mail=True)
    due = text(web.get("bills"), "#due")
    assert f"{OURS} First bill from this supplier" in due and "Direct debit" in due
    arrive(spejl, invoice(1, THEIRS), by_mail=True)
    page = "bill?id=DK99999911/1"
    shown = web.get(page)
    assert "a later mail has" in text(shown, ".problems")
    action = shown.css_first("button[value^=use]").attributes["value"]
    assert web.request(page, "POST", data=web.form(page) | {"action": action}).ok
    assert spejl.sql("SELECT status, iban FROM bills WHERE bill_number = '1'") == [("parsed", OURS)]


def test_a_bill_that_may_be_issued_twice_has_the_other_beside_it(spejl, web):
    period = date(2026, 1, 1), date(2026, 1, 31)
    arrive(spejl, *(Invoice(n, date(2026, 2, 3), [("El", 100)], period) for n in "12"))
    page = web.get("bill?id=DK99999911/2")
    assert text(page, ".compared .differs") == "Bill number21"
    other = page.css(".original .sheets")[1].attributes["data-load"]
    assert "DK99999911/1" in text(page, ".compared thead") and "El" in text(web.get(other), "pre")


def test_a_bill_in_a_file_with_several_opens_at_its_own_pages(spejl, web):
    drop(spejl, "three.pdf", as_pdf("\f".join(map(hess_text, (1, 2, 3)))))
    drop(spejl, "two.txt", "\f".join(PRINTED.format(n, f"Vare{n}") for n in (12, 13)).encode())
    spejl("run", "--once")
    size = hess_text(1).count("\f") + 1
    for bill, selector, shown in (
        ("HES/H00000002", "img", [f"Page {size + n + 1}" for n in range(size)]),
        ("DK12345674/13", "pre", ["Page 2"]),
    ):
        spots = web.get(f"bill?id={bill}").css_first("#original").attributes["data-spots"]
        sheets = web.get(spots.replace("spots", "original")).css(selector)
        assert [s.attributes.get("alt") or s.attributes["aria-label"] for s in sheets] == shown
        assert bill.split("/")[1] in [spot["value"] for spot in web.request(spots).json()]


def test_a_document_stands_as_its_files_and_bills_now_do(spejl, web):
    unproven = b"Kontor ApS\nFaktura nr. 7\nDato 5. marts 2026\nAt betale 100,00 kr."
    drop(spejl, "bad.zip", zipped({"a.txt": b"Egen\nNr 5\nSum 2,50", "empty.pdf": b""}))
    drop(spejl, "doubt.zip", zipped({"b.txt": unproven}))
    spejl("run", "--once")

    def standings():
        rows = web.get("documents").css("tbody tr")
        return {text(row, ".lead").split("/")[-1]: text(row, ".state") for row in rows}

    assert [standings()[name] for name in ("doubt.zip", "b.txt")] == ["In doubt"] * 2
    assert standings()["bad.zip"] != "Parsed"
    spejl("bill", "correct", "KONTORAPS/7", "amount_due=90", "supplier_name=Rettet")
    assert [standings()[name] for name in ("doubt.zip", "b.txt")] == ["Parsed", "Settled"]
    spejl("bill", "dismiss", "KONTORAPS/7")
    row = text(web.get("bills?status=dismissed&q=rettet"), "tbody")
    assert "Rettet 7" in row
    assert "90.00" in row

    ids = dict(spejl.sql("SELECT file_name, id FROM documents"))
    assert "Download it again" in web.get(f"document?id={ids['bad.zip/empty.pdf']}").text()
    (spejl.folder / "suppliers").mkdir()
    (spejl.folder / "suppliers" / "egen.yml").write_text(
        "keywords: [Egen]\noptions: {currency: DKK, decimal_separator: ','}\n"
        "fields: {bill_number: 'Nr (\\d+)', amount_due: 'Sum (\\S+)'}"
    )
    page = f"document?id={ids['bad.zip']}"
    assert web.request(page.replace("document", "reparse"), "POST", data=web.form(page)).ok
    assert spejl.count("bills", "supplier_code = 'EGEN'") == 1


def test_a_zip_of_failures_has_failed_and_an_unknown_amount_is_not_zero(spejl, web):
    drop(spejl, "bad.zip", zipped({"a.pdf": b"%PDF-1.4", "b.pdf": b""}))
    blank = invoice(1).xml().replace(b"LegalMonetaryTotal", b"Other")
    drop(spejl, "blank.xml", blank)
    spejl("run", "--once")
    assert "bad.zip Failed" in text(web.get("documents?status=failed"), "tbody tr:last-child")
    assert text(web.get("bills"), "[data-name=Cost]") == "unknown"
