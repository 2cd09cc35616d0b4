"""Decisions outlast a restore, and go with `forget`."""

import shutil
import stat
import zipfile
from datetime import date
from io import BytesIO

from tests.support.bills import arrive, drop, files_in, scripted
from tests.support.invoices import TEMPLATE, Invoice

SHOWN = "SELECT id, decision, decided_by, decided_at, current_charges_cents FROM bills ORDER BY 1"


def bill(number, **says):
    return scripted(number=number, account=f"private-{number}", amounts=["5"], **says)


def restore(spejl, backup):
    for file in spejl.folder.glob("spejl.db*"):
        if file.is_file():
            file.unlink()
    if backup:
        shutil.copy(spejl.folder / backup, spejl.database)
    shutil.copytree(spejl.folder / "archive", spejl.folder / "inbox" / "archive")
    return spejl("run", "--once").stderr


def test_a_restore_makes_the_decisions_since_the_backup_again(spejl):
    arrive(spejl, bill("1"), bill("2"))
    spejl("bill", "correct", "TEST/1", "current_charges=7")
    spejl("backup", "copy.db")
    arrive(spejl, bill("3"))
    for command in "dismiss TEST/2", "undo TEST/1", "correct TEST/3 current_charges=9":
        spejl("bill", *command.split(), "--by", "Bookkeeping")
    shown, decisions = spejl.sql(SHOWN), spejl.rows("bill_decisions")
    for backup in "copy.db", None:
        shutil.rmtree(spejl.folder / "inbox")
        assert "restored from the archive" in restore(spejl, backup)
        assert spejl.sql(SHOWN) == shown
        assert sorted(spejl.rows("bill_decisions"), key=str) == sorted(decisions, key=str)
        assert (files_in(spejl, "inbox"), spejl.count("documents")) == ([], 3)
    events = spejl.count("events")
    spejl("run", "--once")
    assert spejl.count("events") == events
    modes = {
        stat.S_IMODE(f.stat().st_mode) & 0o007 for f in spejl.folder.glob("archive/decisions/*")
    }
    assert modes == {0}


def test_a_dropped_decision_decides_nothing_and_is_kept(spejl):
    arrive(spejl, bill("1"))
    spejl("backup", "copy.db")
    spejl("bill", "dismiss", "TEST/1")
    (file,) = spejl.folder.glob("archive/decisions/*")
    drop(spejl, f"archive2/decisions/{file.name}", file.read_bytes())
    file.unlink()
    assert "put it in archive/decisions" in restore(spejl, "copy.db")
    assert spejl.sql("SELECT id, decision FROM bills") == [("TEST/1", None)]
    assert file.name in files_in(spejl, "failed")


def test_the_archive_gets_the_decisions_that_it_lacks_and_a_damaged_one_is_named(spejl):
    arrive(spejl, bill("1"))
    spejl("bill", "approve", "TEST/1")
    (file,) = spejl.folder.glob("archive/decisions/*")
    content = file.read_bytes()
    file.rename(file.with_stem("damaged")).write_bytes(content[:40])
    assert "damaged.decision cannot be read" in spejl("run", "--once").stderr
    assert file.read_bytes() == content


def test_forget_erases_what_decisions_say_of_a_document(spejl):
    arrive(spejl, bill("1"), bill("2", meter="private-meter"), bill("2"))
    for number in "12":
        spejl("bill", "approve", f"TEST/{number}")
    shutil.copytree(spejl.folder / "archive", spejl.folder / "older")
    for name in "0.json", "1.json":
        spejl("forget", name)
    shutil.move(spejl.folder / "older", spejl.folder / "inbox")
    spejl("run", "--once")
    kept = str(spejl.rows("bill_decisions")) + "".join(
        file.read_text() for file in spejl.folder.glob("[af]*/**/*.decision")
    )
    assert "private-1" not in kept and "private-meter" not in kept
    assert kept.count("private-2") > 1
    assert spejl.sql("SELECT id, decision FROM bills") == [("TEST/2", "approved")]
    spejl("verify")


def test_a_decision_follows_the_printed_copy_when_its_e_invoice_is_forgotten(spejl):
    invoice = Invoice("1", date(2026, 2, 1), [("Tag", 100000)], account="private")
    (spejl.folder / "suppliers" / "print.yml").write_text(TEMPLATE)
    drop(spejl, "1.xml", invoice.xml())
    drop(spejl, "1.txt", invoice.but(account=None).printed())
    spejl("run", "--once")
    spejl("bill", "correct", "DK99999911/1", "current_charges=900")
    spejl("forget", "1.xml")
    assert "private" not in str(spejl.rows("bill_decisions") + spejl.rows("bills"))
    restore(spejl, None)
    assert spejl.sql("SELECT bill_id, cost_cents FROM spending") == [("PRINT/1", 90000)]


def test_a_forgotten_document_does_not_return_in_a_zip_that_is_made_anew(spejl):
    def zipped(year):
        with zipfile.ZipFile(content := BytesIO(), "w") as archive:
            for number in "123"[: year - 2024]:
                archive.writestr(
                    zipfile.ZipInfo(f"{number}.json", (year, 1, 1, 0, 0, 0)), bill(number)
                )
        return content.getvalue()

    drop(spejl, "a.zip", zipped(2026))
    spejl("run", "--once")
    spejl("forget", "2.json")
    drop(spejl, "b.zip", zipped(2027))
    assert "its bytes were erased" in spejl("run", "--once").stderr
    assert spejl.sql("SELECT id FROM bills ORDER BY 1") == [("TEST/1",), ("TEST/3",)]
    assert not spejl.count("document_contents", "instr(content, 'private-2')")
    files = [file.read_bytes() for file in spejl.folder.glob("archive/*/*/*")]
    assert sorted(files) == [bill("1"), bill("3")]
    arrive(spejl, bill("2"))
    assert spejl.count("bills") == 3
