"""Parsing through the real command: `spejl parse`, and a daemon with its local processes."""

import json
import shutil
import zlib
from contextlib import closing

import pytest

from daemon.common.config import ParserSettings
from daemon.common.timing import Duration
from daemon.parse_pool.base import ParseRequest
from daemon.parse_pool.pool import LocalPool
from tests.parsers.made_up import HESS, as_pdf
from tests.parsers.pdf_files import pdf, picture, stream
from tests.support.bills import drop, hess, install_scripted_parser, scripted
from tests.support.command import wait_for


def test_text_prints_what_parsers_see_and_parses_to_the_same_bill(spejl):
    (spejl.folder / "a.pdf").write_bytes(as_pdf(HESS, picture(600, 800)))
    printed = spejl("parse", "a.pdf", "--text")
    assert "is a picture" in printed.stderr
    (spejl.folder / "a.txt").write_text(printed.stdout)
    assert spejl.json("parse", "a.txt")["bills"] == spejl.json("parse", "a.pdf")["bills"]

    (spejl.folder / "b.txt").write_bytes("Ukendt\u00a0måler\r\n\fSide 2".encode("utf-16"))
    assert spejl("parse", "b.txt", "--text").stdout == "Ukendt måler\n\fSide 2\n"
    (spejl.folder / "c.pdf").write_bytes(pdf(picture(600, 800)))
    assert "no text layer" in spejl.fails("parse", "c.pdf", "--text")


def test_a_document_that_takes_too_much_memory_fails_alone_and_at_once(spejl):
    packed = zlib.compress(b"BT /F 9 Tf (a) Tj ET\n" * 6_000_000, 1).decode("latin-1")
    spejl.configure(parsers={"processes": 1})
    install_scripted_parser(
        spejl, "CODE = 'TEST'\ndef parse(_):\n    return [b'x' * 10**8 for _ in range(20)]"
    )
    drop(spejl, "a.pdf", pdf(stream(packed, "/Filter /FlateDecode")))
    drop(spejl, "b.json", scripted())
    drop(spejl, "c.json", hess(1))
    spejl("run", "--once")
    failed = spejl.sql("SELECT problems, attempts FROM documents WHERE status = 'failed'")
    assert len(failed) == 2 and spejl.count("bills") == 1
    assert all("750 MB of memory" in problems and tries < 2 for problems, tries in failed)


def test_in_a_burst_a_crash_or_a_hang_is_blamed_on_its_own_document(spejl):
    install_scripted_parser(spejl)
    odd = {150: {"crash": True}, 300: {"sleep": 60}}
    settings = ParserSettings(path=spejl.folder / "suppliers", timeout=Duration(seconds=1.5))
    with closing(LocalPool(settings)) as pool:
        jobs = [
            ParseRequest("a.json", scripted(number=str(n), **odd.get(n, {}))) for n in range(400)
        ]
        outcomes = [future.result(60) for future in list(map(pool.submit, jobs))]
    assert "timed out after 1.5 s" in outcomes.pop(300).problems[0]
    assert "crashed (SIGKILL)" in outcomes.pop(150).problem
    numbers = [int(outcome.bills[0].bill_number) for outcome in outcomes]
    assert numbers == [n for n in range(400) if n not in odd]


CONTROL = {
    "bill_number": "SF-1001",
    "bill_date": "2026-03-02",
    "period_start": "2026-02-01",
    "period_end": "2026-02-28",
    "amount_due_cents": 110055,
    "cost_delivery_cents": 1100,
}
TEXT_CASES = {
    "eversource-gas-zero-usage.txt": {"usage": 0, "usage_unit": "CCF", "amount_due_cents": 6000},
    "varme-aconto-billed-in-advance.txt": {"bill_date": "2026-06-15", "period_end": "2026-07-31"},
    "varme-whole-kroner.txt": {"amount_due_cents": 294000},
    "varme-en-dash-credit.txt": {"amount_due_cents": -31000},
    "varme-windows-1252.txt": {"amount_due_cents": 294000},
}


def test_a_daemon_puts_the_real_pdf_and_every_case_into_bills(spejl, shared_data):
    cases, real = shared_data.parent / "cases" / "bills", shared_data / "bills"
    expected = dict.fromkeys(cases.glob("*.pdf"), CONTROL)
    expected |= {cases / name: fields for name, fields in TEXT_CASES.items()}
    labels = json.loads((real / "nga-2024-07-ma-new-design.expected.json").read_bytes())
    expected[real / "nga-2024-07-ma-new-design.pdf"] = {
        "bill_date": labels["bill_date"],
        "current_charges_cents": int(labels["current_charges"].replace(".", "")),
        "usage": pytest.approx(float(labels["usage"])),
    }
    assert len(expected) == 20
    (spejl.folder / "suppliers").mkdir()
    for template in (cases / "suppliers").iterdir():
        shutil.copyfile(template, spejl.folder / "suppliers" / template.name)
    spejl.configure()
    spejl.daemon()
    # One at a time, since the PDFs hold the same bill and the latest is the one in `bills`.
    for count, (path, fields) in enumerate(expected.items(), 1):
        drop(spejl, path.name, path.read_bytes())
        wait_for(lambda count=count: spejl.count("documents", "status != 'pending'") == count)
        ((document, status),) = spejl.sql(
            "SELECT id, status FROM documents WHERE file_name = ?", path.name
        )
        assert status == ("review" if "scan" in path.name else "parsed"), path.name
        bill, *scanned = [b for b in spejl.rows("bills") if b["document_id"] == document]
        assert [each["bill_number"] for each in scanned] == ["SF-1002"] * ("scan" in path.name)
        assert {name: bill[name] for name in fields} == fields, path.name
    assert (spejl.count("bills"), spejl.count("bills", "status = 'parsed'")) == (8, 7)
