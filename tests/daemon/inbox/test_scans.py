import os

import pytest

from parsers.document import Document, Scan
from parsers.registry import Registry
from tests.parsers.made_up import HESS, parse_file
from tests.support.bills import drop, hess
from tests.support.command import wait_for
from tests.support.scans import as_scan
from tests.support.web import Web

TEMPLATE = r"""
keywords: [Made-up Water]
fields:
  bill_number: 'Number +(\S+)'
  bill_date: 'Dated +(\S+)'
  period_end: 'Until +(\S+)'
  amount_due: '(?:Total|Pay) +(\S+)'
"""


def bill(number, *amounts):
    rows = f"Number {number}", "Dated 2026-03-02", "Until 2026-02-28", *amounts
    return "\n".join(["Made-up Water", *rows])


@pytest.fixture(autouse=True)
def template(spejl, inbox):
    (spejl.folder / "suppliers" / "water.yml").write_text(TEMPLATE)


def test_scans_are_read_once_and_their_text_is_forgotten_with_them(spejl):
    drop(spejl, "a.JPG", as_scan(bill("71", "Total 84.25", "Pay 84.25"), "JPEG", 3))
    drop(spejl, "b.tif", as_scan(bill("72", "Total 19.50"), "TIFF", 88))
    drop(spejl, "c.pdf", as_scan(bill("73", "Total 6.75", "Pay 6.75"), "PDF", 182))
    assert spejl.start("run", "--once").wait(timeout=300) == 0
    assert spejl.sql("SELECT id, status, amount_due_cents FROM bills ORDER BY id") == [
        ("WATER/71", "parsed", 8425),
        ("WATER/72", "review", 1950),
        ("WATER/73", "parsed", 675),
    ]
    spejl.configure(parsers={"ocr_timeout": "1ms"})
    web = Web(spejl)
    [(id_,)] = spejl.sql("SELECT id FROM documents WHERE file_name = 'b.tif'")
    spots = web.request(f"spots?id={id_}").json()
    assert (0, "amount", "19.50") in [(s["sheet"], s["kind"], s["value"]) for s in spots]
    web.process.terminate()
    web.process.wait()
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")
    for name in "a.JPG", "b.tif", "c.pdf":
        spejl("forget", name)
    assert b"Made-up Water" not in spejl.database.read_bytes()


def test_ocr_that_hangs_holds_up_nothing_and_has_its_own_limit(spejl, tmp_path_factory):
    stuck = tmp_path_factory.mktemp("stuck")
    (stuck / "rapidocr.py").write_text("import time; time.sleep(600)")
    spejl.environment["PYTHONPATH"] = os.fspath(stuck)
    picture = as_scan("Words", "PNG", 0)
    spejl.configure(parsers={"processes": 1})
    daemon = spejl.daemon()
    drop(spejl, "a.png", picture)
    wait_for(lambda: spejl.count("documents"))
    drop(spejl, "b.json", hess(1))
    wait_for(lambda: spejl.count("bills"))
    assert spejl.count("documents", "status = 'pending' AND supplier_code IS NULL") == 1
    daemon.terminate()
    daemon.wait()
    spejl.configure(parsers={"ocr_timeout": "1s"})
    spejl("run", "--once")
    assert spejl.count("documents", "status = 'failed' AND problems LIKE '%OCR timed out%'") == 1


def test_without_ocr_the_extra_is_named():
    assert "spejl[ocr]" in parse_file(as_scan("Words", "PNG", 0), "a").problems[0]


@pytest.mark.parametrize(
    ("scan", "statuses", "status"),
    [
        (bill("2", "Total 5.00"), ["parsed", "review"], "review"),
        (bill("2", "Total 6.00", "Pay 6.00"), ["parsed", "parsed"], "parsed"),
        (HESS.replace("\f", "\n"), ["parsed", "parsed"], "parsed"),
        ("Unknown Heat 12.50", ["parsed"], "review"),
        ("Terms and conditions", ["parsed"], "parsed"),
    ],
)
def test_a_scanned_page_among_others_hides_no_bill(spejl, scan, statuses, status):
    document = Document.with_pictures([bill("1", "Total 5.00"), ""], [1], Scan({1: scan}))
    result = Registry(spejl.folder / "suppliers").parse_document(document)
    assert ([each.status for each in result.bills], result.status) == (statuses, status)
