"""Typing a bill in, and what the reader learns from a person's decisions."""

import shutil

import pytest

from tests.support.bills import drop, files_in

SHOWN = """SELECT bill_number, status, bill_date, period_end, current_charges_cents, usage
    FROM bills ORDER BY bill_number"""


def finnish(number, usage, supplier="Keksitty Energia Oy", title="LASKU", taxed=True):
    """A made-up bill in a language that spejl does not know."""
    net, month = usage / 10 + 5, number % 100
    rows = [
        f"{supplier:<50}{title}",
        "Olematontie 3",
        f"{'Malli Asiakas':<50}Laskun numero    {number}",
        f"{'Esimerkkikuja 1':<50}Laskun päivä     5.{month + 1}.2026",
        f"{'00100 Helsinki':<50}Eräpäivä         19.{month + 1}.2026",
        f"Laskutusjakso 1.{month}.2026 - 28.{month}.2026",
        f"Edellinen vuosi          {usage + 77} kWh",
        f"Kulutus yhteensä         {usage} kWh",
        *([f"Veroton      {net:20.2f}", f"Arvonlisävero{net * 0.24:20.2f}"] * taxed),
        f"Maksettava   {net * 1.24:20.2f}",
    ]
    return "\n".join(row if "2026" in row else row.replace(".", ",") for row in rows).encode()


def take(spejl, **files):
    spejl.configure(inbox={"settle": "100ms"})
    for name, content in files.items():
        drop(spejl, name, content)
    spejl("run", "--once")


TYPED = "bill_date=2026-02-05", "period_start=2026-01-01", "period_end=2026-01-28", "currency=EUR"
FIRST = "101", "parsed", "2026-02-05", "2026-01-28", 4340, 300
SECOND = "102", "parsed", "2026-03-05", "2026-02-28", 5580, 400


@pytest.fixture
def taught(spejl):
    """The first of two bills has been corrected."""
    take(spejl, first=finnish(101, 300), second=finnish(102, 400))
    assert spejl.count("spending") == 0
    (bill_id,) = spejl.sql("SELECT id FROM bills WHERE amount_due_cents = 4340")[0]
    spejl("bill", "correct", bill_id, *TYPED, "bill_number=101", "usage=300", "usage_unit=kWh")
    return bill_id


def test_a_correction_teaches_the_waiting_bills_and_the_next(spejl, taught):
    assert spejl.sql(SHOWN) == [FIRST, SECOND]
    spejl("rebuild")
    take(spejl, third=finnish(103, 500))
    assert spejl.sql(SHOWN)[2] == ("103", "parsed", "2026-04-05", "2026-03-28", 6820, 500)
    assert "maksettava" not in spejl("events").stdout.lower()
    spejl("reparse")
    assert spejl.sql(SHOWN)[:2] == [FIRST, SECOND]


def test_a_lesson_is_for_one_supplier_and_one_kind_of_document(spejl, taught):
    take(spejl, a=finnish(103, 500, "Toinen Sähkö Oy"), b=finnish(104, 600, title="HYVITYS"))
    assert spejl.count("spending") == 2
    codes = "SELECT supplier_code FROM bills WHERE amount_due_cents = 6820"
    assert spejl.sql(codes) == [("TOINENSÄHKÖOY",)]


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_lesson_goes_with_its_decision_or_its_document(spejl, taught, is_forgotten):
    spejl(*["forget", "first"] if is_forgotten else ["bill", "undo", taught])
    assert spejl.count("spending") == 0
    assert (spejl.folder / "spejl.db-lessons").read_text() == "[]"


def test_the_lessons_are_made_again_if_their_file_is_lost(spejl, taught):
    (spejl.folder / "spejl.db-lessons").write_text("damaged")
    take(spejl, third=finnish(103, 500))
    assert spejl.count("spending") == 3


def test_a_failed_document_is_typed_in_and_that_outlasts_a_reparse_and_a_restore(spejl):
    take(spejl, first=finnish(101, 300, taxed=False), second=finnish(102, 400, taxed=False))
    assert spejl.count("documents", "status = 'failed'") == 2
    assert "bill_date" in spejl.fails("bill", "enter", "first", "amount_due=43,40")
    more = "bill_number=101", "amount_due=43,40", "usage=300"
    said = spejl("bill", "enter", "first", *TYPED, *more).stdout
    assert said == "Entered KEKSITTYENERGIAOY/101. It counts, and costs 43.40 EUR.\n"
    assert "correct that" in spejl.fails("bill", "enter", "first", *TYPED, *more)
    query = "SELECT bill_number, status, amount_due_cents, usage FROM bills ORDER BY 1"
    shown = [
        ("101", "parsed", 4340, 300),
        ("102", "review", 5580, 400),
    ]  # it has no sum to prove it
    assert (spejl.sql(query), files_in(spejl, "failed")) == (shown, [])
    spejl("reparse")
    assert spejl.sql(query) == shown

    for file in spejl.folder.glob("spejl.db*"):
        file.is_dir() or file.unlink()
    shutil.copytree(spejl.folder / "archive", spejl.folder / "inbox" / "archive")
    take(spejl)
    assert spejl.sql(query) == shown
    spejl("bill", "undo", "KEKSITTYENERGIAOY/101")
    assert (spejl.count("bills"), spejl.count("documents", "status = 'failed'")) == (0, 2)
    spejl("verify")


def test_a_failed_document_is_filed_as_no_bill(spejl):
    take(spejl, note=b"foo")
    bill_id = spejl("bill", "other", "note").stdout.split("undo ")[1].split("`")[0]
    spejl("reparse")
    assert (spejl.sql("SELECT status FROM documents"), spejl.count("bills")) == ([("other",)], 0)
    assert files_in(spejl, "failed") == []
    spejl("bill", "undo", bill_id)
    assert (spejl.sql("SELECT status FROM documents"), spejl.count("bills")) == ([("failed",)], 0)
