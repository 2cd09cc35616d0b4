"""No drop, restore or crash loses or doubles a bill or a file, and `forget` leaves no file."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from daemon.demo import town
from parsers.document import MAX_BYTES, MAX_PAGES
from store.addresses.match.matcher import Matcher
from store.bills.links import link_bills
from store.open import open_store
from tests.parsers.made_up import as_pdf
from tests.support.bills import arrive, drop, files_in, hess, hess_text, scripted
from tests.support.command import wait_for

# One bill for each line of a text file: its number, account and amount.
LINES_PARSER = """
from datetime import date
from decimal import Decimal
from parsers.result import Bill

CODE = "LINES"

def recognises(text):
    return text.startswith("LINES")

def parse(document):
    rows = [line.split() for line in document.text.splitlines()[1:] if line.strip()]
    day = date(2026, 1, 31)
    bills = [
        Bill(bill_number=number, account_number=account, amount_due=Decimal(amount),
             bill_date=day, period_end=day)
        for number, account, amount in rows
    ]
    return bills[-1:] if rows[-1][0] == "only" else bills
"""
EXPORT = b"LINES\n1 a 10\n2 b 20\n"


@pytest.fixture
def take(spejl):
    (spejl.folder / "suppliers" / "lines.py").write_text(LINES_PARSER)
    spejl.configure(inbox={"settle": "50ms"})

    def take(name, content):
        drop(spejl, name, content)
        spejl("run", "--once")

    return take


def amounts(spejl):
    return dict(spejl.sql("SELECT id, amount_due_cents / 100 FROM bills"))


def tree(spejl):
    files = [*spejl.folder.glob("archive/*/*/*"), *spejl.folder.glob("failed/*/*")]
    return {file.relative_to(spejl.folder): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    "more",
    [b"\f3 c 30" * MAX_PAGES, b"3 c \xff\n", b"only c 30\n"],
    ids=["too many pages", "a bad byte", "fewer bills"],
)
def test_a_file_that_grows_into_a_bad_one_takes_no_bills_away(spejl, take, more):
    take("export.txt", EXPORT)
    take("export.txt", EXPORT + more)
    assert amounts(spejl).items() >= {"LINES/1": 10, "LINES/2": 20}.items()
    assert (EXPORT,) in spejl.sql("SELECT content FROM document_contents")


def test_a_grown_file_supersedes_its_beginnings_and_its_bills_never_vanish(spejl, take):
    whole = EXPORT + b"3 1234 30\n"
    take("export.txt", EXPORT + b"3 12")
    take("export.txt", EXPORT)
    take("export.txt", whole)
    assert amounts(spejl) == {"LINES/1": 10, "LINES/2": 20, "LINES/3": 30}
    assert spejl.sql("SELECT content FROM document_contents") == [(whole,)]
    assert spejl.count("events", "stream = 'bills' AND operation = 'delete'") == 0
    assert len({file.parent for file in tree(spejl)}) == 1


def test_a_bill_that_was_cut_short_in_its_account_keeps_its_id(spejl, take):
    (spejl.folder / "suppliers" / "lines.py").write_text(
        LINES_PARSER.replace("for number, account, amount", "for number, amount, account")
    )
    take("export.txt", b"LINES\n1 10 12")
    take("export.txt", b"LINES\n1 10 1234\n")
    assert spejl.sql("SELECT id, account_number FROM bills") == [("LINES/1", "1234")]


def test_a_known_file_supersedes_a_broken_download_of_it(spejl, take):
    for content in hess(1), hess(1)[:500], hess(1):
        take("a.json", content)
    assert spejl.sql("SELECT status FROM documents") == [("parsed",)]
    assert files_in(spejl, "failed") == []


def test_a_file_in_three_pieces_is_archived_whole(spejl, take):
    for piece in hess(1)[:400], hess(1)[400:800], hess(1)[800:]:
        take("a.json", piece)
    assert spejl.sql("SELECT content FROM document_contents") == [(hess(1),)]
    assert hess(1) in tree(spejl).values()


def restore(spejl, source=None):
    for name in "archive", "failed":
        if (folder := (source or spejl.folder) / name).exists():
            shutil.copytree(folder, spejl.folder / "inbox" / name, dirs_exist_ok=True)
    spejl("run", "--once")
    assert files_in(spejl, "inbox") == []


def test_restoring_the_archive_changes_nothing_and_doubles_nothing(spejl, take):
    for name, amount in ("a.txt", b"10"), ("b.txt", b"11"), ("a.txt", b"10"), ("c.txt", b"12"):
        take(name, b"LINES\n9 z " + amount)
    take("export.txt", EXPORT[:-2])
    take("export.txt", EXPORT)
    take("march/cut.json", hess(1)[:500])
    before, files = spejl.snapshot(), tree(spejl)
    restore(spejl)
    assert (spejl.snapshot(), tree(spejl)) == (before, files)

    (elsewhere := spejl.folder / "elsewhere").mkdir()
    (spejl.folder / "archive").rename(elsewhere / "archive")
    restore(spejl, elsewhere)
    assert (spejl.snapshot(), tree(spejl)) == (before, files)


def test_a_backup_and_the_archive_give_the_bills_that_came_since(spejl, take):
    take("a.txt", b"LINES\n9 z 1")
    spejl("backup", "copy.db")
    for amount in b"2", b"3", b"4", b"3":
        take("a.txt", b"LINES\n9 z " + amount)
    take("export.txt", EXPORT[:-2])
    take("export.txt", EXPORT)
    next(spejl.folder.glob("archive/*")).rename(spejl.folder / "archive" / "2001-01")
    before, files = amounts(spejl), tree(spejl)
    for end in "-wal", "-shm":
        spejl.database.with_name(f"spejl.db{end}").unlink(missing_ok=True)
    (spejl.folder / "copy.db").replace(spejl.database)
    restore(spejl)
    assert (amounts(spejl), tree(spejl)) == (before, files)
    assert spejl.count("documents") == 5

    spejl("forget", "export.txt")
    assert not [content for content in tree(spejl).values() if b"2 b" in content]


def test_an_old_archive_brings_back_no_forgotten_document(spejl):
    arrive(spejl, scripted(number="1"), scripted(number="1", amounts=["2"]))
    shutil.copytree(spejl.folder / "archive", spejl.folder / "old" / "archive")
    spejl("forget", "1.json")
    before = spejl.snapshot()
    restore(spejl, spejl.folder / "old")
    assert (spejl.snapshot(), files_in(spejl, "archive")) == (before, ["0.json"])


def test_a_folder_that_is_named_like_a_document_hides_no_new_file(spejl, take):
    take("a.json", hess(1) + b"}")
    (failed,) = spejl.folder.glob("failed/*")
    (failed / "a.json").write_bytes(hess(1))
    failed.rename(spejl.folder / "inbox" / failed.name)
    take(f"{'a' * 24}/b.json", hess(2))
    assert (spejl.count("bills"), spejl.count("documents")) == (2, 3)


def test_forget_finds_the_files_in_every_month_and_in_the_inbox(spejl):
    arrive(spejl, hess(1))
    shutil.copytree(next(spejl.folder.glob("archive/*")), spejl.folder / "archive" / "2001-01")
    drop(spejl, "0.json", hess(1))
    assert spejl("forget", "0.json").stdout.count("Deleted") == 3
    assert files_in(spejl, "archive") == files_in(spejl, "inbox") == []


def test_forget_says_when_a_reader_is_in_the_way(spejl):
    arrive(spejl, hess(1), hess(2))
    assert "in the way" not in spejl("forget", "0.json").stdout
    with closing(sqlite3.connect(spejl.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM bills").fetchall()
        assert "the next command that writes erases the rest" in spejl("forget", "1.json").stdout


def test_failed_files_of_one_name_are_not_all_loaded_at_the_next_drop(spejl, inbox):
    measured = (
        "import sys, tracemalloc; from pathlib import Path; from daemon.common import config;"
        "from daemon.inbox.loop import Inbox; inbox = Inbox(config.load(Path('spejl.toml')));"
        "tracemalloc.start(); assert inbox.run_once(); print(tracemalloc.get_traced_memory()[1])"
    )
    spejl.configure(inbox={"rescan": "20ms"})
    daemon = spejl.daemon()
    for number in range(1, 21):
        drop(spejl, "scan.pdf", b"not a PDF" + os.urandom(1_000_000))
        wait_for(lambda number=number: spejl.count("documents", "status = 'failed'") == number)
    daemon.terminate()
    daemon.wait()
    drop(spejl, "scan.pdf", as_pdf(hess_text(1)))
    peak = subprocess.check_output([sys.executable, "-c", measured], cwd=spejl.folder)
    assert (spejl.count("bills"), spejl.count("documents")) == (1, 21)
    assert int(peak) < 10_000_000


def test_a_file_that_is_too_large_for_the_database_outlasts_the_failed_folder(spejl, inbox):
    with (inbox / "huge.pdf").open("wb") as file:
        file.write(b"private")
        file.truncate(MAX_BYTES + 1)
    spejl("run", "--once")
    shutil.rmtree(spejl.folder / "spejl.db-oversize")  # format 1 had no such folder
    spejl("run", "--once")
    spejl("run", "--once")
    shutil.rmtree(spejl.folder / "failed")
    (kept,) = spejl.folder.glob("spejl.db-oversize/*/*")
    assert kept.read_bytes() == b"private".ljust(MAX_BYTES + 1, b"\0")
    spejl("forget", "huge.pdf")
    assert not kept.exists()


@pytest.fixture
def unlinked(spejl, dawa):
    """A bill, and then a sync that is killed between its commit and the linking."""
    spejl.configure()
    arrive(spejl, scripted(number="1", address="Genskæret 2, 9998 Skinkøbing"))
    dawa.configure()
    killed = (
        "import os; from daemon import cli; from daemon.sources.dawa.source import DawaSource as D;"
        "sync = D.sync; D.sync = lambda *arguments: (sync(*arguments), os._exit(9)); cli.main()"
    )
    command = [sys.executable, "-c", killed, "sync"]
    assert subprocess.run(command, cwd=spejl.folder, env=spejl.environment).returncode == 9
    assert spejl.count("addresses") and spejl.count("bills", "address_id IS NULL")


@pytest.mark.parametrize("command", ["sync", "rebuild", "run --once", "run"])
def test_linking_catches_up_after_a_crash(spejl, unlinked, command):
    if "run" in command:  # with no source, only the inbox can do it
        spejl.configure()
    spejl.daemon() if command == "run" else spejl(*command.split())
    wait_for(lambda: spejl.count("bills", f"address_id = '{town.address(1, 2)['id']}'"))


def test_linking_does_nothing_until_the_register_changes(spejl, unlinked, register, monkeypatch):
    arrive(spejl, scripted(number="2", address="Nyvej 2, 9998 Skinkøbing"))
    batches = spejl.count("log_batches")
    with open_store(spejl.database, writable=True) as store:
        monkeypatch.setattr(Matcher, "sure_id", lambda *_: pytest.fail("it matched again"))
        link_bills(store)
    assert spejl.count("log_batches") == batches
    register.commit([("vejstykke", "update", town.street(1, "Nyvej"))])
    spejl("sync")
    assert spejl.count("bills", "address_id IS NOT NULL") == 2


def test_a_corrected_address_is_linked_when_the_register_comes(spejl, dawa):
    spejl.configure()
    arrive(spejl, scripted(number="1", address="Genskæret 3, 9998 Skinkøbing"))
    for change in (
        "service_address=Genskæret 2, 9998 Skinkøbing",
        "service_address=Genskæret 1, 9998",
    ):
        spejl("bill", "correct", "TEST/1", change)
    dawa.configure()
    spejl("sync")
    for number in 1, 2, 3:  # the link is no decision, and those before the last have theirs too
        assert spejl.sql("SELECT address_id FROM bills") == [(town.address(1, number)["id"],)]
        spejl("bill", "undo", "TEST/1", status=int(number == 3))
    spejl("verify")


def test_rebuild_links_the_bills_that_came_while_the_addresses_were_dropped(spejl, unlinked):
    spejl.configure()
    spejl("run", "--once")
    spejl.sql("DROP TABLE address_streets")
    spejl.sql("DROP TABLE bills")
    arrive(spejl, scripted(number="2", address="Genskæret 1, 9998 Skinkøbing"))
    spejl("rebuild")
    assert spejl.count("bills", "address_id IS NOT NULL") == 2
