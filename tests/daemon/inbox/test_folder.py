"""What users of other folder watchers have run into."""

import os
import shutil
import signal
import time
from types import SimpleNamespace

import pytest

from daemon.common import config
from daemon.inbox import readiness
from daemon.inbox.archive import Archive
from daemon.inbox.readiness import Readiness
from parsers.document import MAX_BYTES
from store.bills.documents import open_documents
from tests.parsers.made_up import as_pdf
from tests.support.bills import drop, files_in, hess, hess_text, scripted
from tests.support.command import is_running, wait_for

FORMS = {"a.json": hess(1), "a.pdf": as_pdf(hess_text(1)), "a.txt": hess_text(1).encode()}
ZONE_NOTES = "a.pdf:Zone.Identifier", "a.pdf\uf03aZone.Identifier"


def statuses(spejl):
    return dict(spejl.sql("SELECT file_name, status FROM documents"))


def failures_ever(spejl):
    return spejl.count("events", "stream = 'documents' AND data ->> 'status' = 'failed'")


@pytest.mark.parametrize("name", FORMS)
def test_a_file_that_is_created_empty_then_written_slowly_and_reopened(monkeypatch, inbox, name):
    """Each write starts the wait anew, so together the pauses may be longer than `settle`."""
    clock, content, path = [0], FORMS[name], inbox / name
    monkeypatch.setattr(
        readiness, "time", SimpleNamespace(monotonic=lambda: clock[0], time=time.time)
    )
    examine = Readiness(inbox, 1000, {}, lambda name, content: content).examine
    path.touch()
    for start in range(0, len(content), step := len(content) // 3 + 1):
        assert examine(path) is None
        clock[0] += 999
        assert examine(path) is None
        with path.open("ab") as file:
            file.write(content[start : start + step])
    if name == "a.txt":  # only time shows that text is finished
        assert examine(path) is None
        clock[0] += 1000
    arrival = examine(path).arrival
    assert (arrival.content, arrival.refusal) == (content, None)


@pytest.mark.parametrize("name", ["a.json", "a.pdf"])
def test_the_daemon_passes_over_a_file_until_it_is_whole(spejl, inbox, name):
    spejl.configure(inbox={"settle": "1h"})
    spejl.daemon()
    for number, piece in enumerate([b"", FORMS[name][:500]], 1):
        with (inbox / name).open("ab") as file:
            file.write(piece)
        drop(spejl, f"later{number}.json", hess(number + 1))  # its row shows that a scan has run
        wait_for(lambda number=number: spejl.count("bills") == number)
        assert name not in statuses(spejl)
    with (inbox / name).open("ab") as file:
        file.write(FORMS[name][500:])
    wait_for(lambda: statuses(spejl).get(name) == "parsed")
    assert failures_ever(spejl) == 0


@pytest.mark.parametrize("name", ["a.json", "a.pdf"])
@pytest.mark.parametrize("finish", ["still open", "written again", "appended to"])
def test_a_file_finished_after_it_failed_supersedes_the_failure(spejl, inbox, name, finish):
    spejl.configure(inbox={"settle": "300ms", "rescan": "200ms"})
    spejl.daemon()
    content = FORMS[name]
    with (inbox / name).open("wb", buffering=0) as file:
        file.write(content[:500])
        wait_for(lambda: files_in(spejl, "failed") == [name, "reason.txt"])
        wait_for(lambda: "cut short" in next(spejl.folder.glob("failed/*/reason.txt")).read_text())
        if finish == "still open":
            file.write(content[500:])
        else:
            (inbox / name).write_bytes(content if finish == "written again" else content[500:])
    wait_for(lambda: spejl.count("bills"))
    assert statuses(spejl) == {name: "parsed"}
    assert spejl.sql("SELECT content FROM document_contents") == [(content,)]
    assert files_in(spejl, "failed") == files_in(spejl, "inbox") == []


def test_ways_of_arriving_and_what_is_left_alone(spejl, inbox):
    spejl.configure(inbox={"rescan": "1h", "settle": "1h"})  # so notifications must do it
    spejl.daemon()
    secret = spejl.folder / "outside" / "secret.json"
    secret.parent.mkdir()
    secret.write_bytes(hess(9))
    (inbox / "link.json").symlink_to(secret)
    (inbox / "linked").symlink_to(secret.parent)
    os.mkfifo(inbox / "pipe.json")
    for name in ".hidden.json", "a.json.tmp", "~$a.json", "a.PDF.crdownload", *ZONE_NOTES:
        (inbox / name).write_bytes(hess(9))
    left_alone = set(inbox.iterdir())

    drop(spejl, "renamed.pdf", as_pdf(hess_text(1)))
    drop(spejl, "renamed.txt", hess_text(2).encode())
    drop(spejl, "2026/marts/Værløse Å.JSON", b"\xef\xbb\xbf" + hess(3))
    drop(spejl, os.fsdecode(b"latin-\xe6.json"), hess(4))
    (spejl.folder / "moved.txt").write_text(hess_text(5))
    (spejl.folder / "moved.txt").rename(inbox / "moved.txt")
    wait_for(lambda: spejl.count("bills") == 5)
    assert set(statuses(spejl)) == {
        *("renamed.pdf", "renamed.txt", "moved.txt"),
        *("2026/marts/Værløse Å.JSON", "latin-\ufffd.json"),
    }
    assert set(inbox.iterdir()) == left_alone | {inbox / "2026"}
    assert secret.exists()


@pytest.mark.parametrize("settings", [{"rescan": "1h"}, {"rescan": "200ms", "watch": False}])
def test_the_folder_may_be_removed_and_made_again_or_give_no_notifications(spejl, inbox, settings):
    spejl.configure(inbox=settings)
    spejl.daemon()
    for number in 1, 2, 3:
        drop(spejl, "a.json", hess(number))
        wait_for(lambda number=number: spejl.count("bills") == number)
        shutil.rmtree(inbox)
    assert files_in(spejl, "archive") == ["a.json"] * 3


def test_thousands_of_files_at_once_overflow_the_notifications(spejl, inbox, long):
    files = 20_000 if long else 8500  # each gives two events, and inotify holds 16,384
    spejl.configure(inbox={"rescan": "1h"})
    daemon = spejl.daemon()
    daemon.send_signal(signal.SIGSTOP)
    for number in range(files):
        (inbox / f"{number}.json").write_bytes(scripted(number=str(number)))
    daemon.send_signal(signal.SIGCONT)
    for count in range(500, files + 1, 500):
        wait_for(lambda count=count: spejl.count("bills") >= count)
    totals = spejl.sql("SELECT count(*), sum(current_charges_cents) FROM bills")
    assert totals == [(files, 100 * files)]
    assert files_in(spejl, "inbox") == []


def test_a_file_replaced_while_the_first_is_being_read(spejl, store, inbox):
    path = drop(spejl, "a.json", hess(1))
    first = Readiness(inbox, 10, {}, lambda name, content: content).examine(path)
    drop(spejl, "a.json", hess(2))
    with open_documents(store) as ledger:
        document = ledger.arrive(first.arrival)
    Archive(config.load(spejl.folder / "spejl.toml")).take(first, document)
    spejl("run", "--once")
    assert spejl.count("bills") == 2
    assert {path.read_bytes() for path in spejl.folder.glob("archive/*/*/*")} == {hess(1), hess(2)}


def test_documents_that_hang_or_crash_hold_up_no_other_also_after_a_restart(spejl):
    spejl.configure(parsers={"timeout": "1h"})
    pids = spejl.folder / "pids"
    for number in range(3):
        drop(
            spejl,
            f"hang{number}.json",
            scripted(sleep=3600, pid_file=str(pids), number=str(number)),
        )
    drop(spejl, "crash.json", scripted(crash=True))
    for number in 1, 2:
        daemon = spejl.daemon()
        drop(spejl, "z.json", hess(number))
        wait_for(lambda number=number: spejl.count("bills") == number)
        wait_for(lambda: spejl.count("documents", "status = 'failed'"))
        daemon.kill()
        daemon.wait()
        wait_for(lambda: not any(map(is_running, pids.read_text().split())))

    spejl.configure(parsers={"timeout": "500ms"})
    spejl("run", "--once")
    assert not any(map(is_running, pids.read_text().split()))
    problems = dict(spejl.sql("SELECT file_name, problems ->> 0 FROM documents"))
    assert "timed out after 0.5 s" in problems["hang0.json"]
    assert problems["crash.json"] == "the parser crashed (SIGKILL), on the last of 3 attempts"


def test_a_failure_has_its_reason_beside_it_and_in_status(spejl, inbox):
    drop(spejl, "reason.txt", b"\xff\xfe")
    drop(spejl, "who.json", b'{"supplierCode": "WHO", "payload": {"textPages": ["foo"]}}')
    with (inbox / "huge.pdf").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    spejl.configure(inbox={"settle": "100ms"})
    spejl("run", "--once")
    reasons = {
        file.name: (file.parent / "reason.txt").read_text()
        for file in spejl.folder.glob("failed/*/*")
        if file.name != "reason.txt"
    }
    assert "unknown supplier WHO" in reasons["who.json"]
    assert "over the limit" in reasons["huge.pdf"]
    assert "UTF-8" in reasons["_reason.txt"]
    assert "3 failed" in spejl("status").stdout


def test_a_file_that_cannot_be_moved_is_logged_once_and_moved_later(spejl):
    spejl.configure(inbox={"rescan": "100ms"})
    (spejl.folder / "archive").write_text("in the way")
    spejl.daemon()
    for name in "a.json", "b.json":
        drop(spejl, name, hess(1))
    wait_for(lambda: spejl.count("bills") and spejl.count("spejl_health", "error IS NOT NULL"))
    assert "archive" in spejl("status", status=1).stdout
    (spejl.folder / "archive").unlink()
    wait_for(lambda: files_in(spejl, "archive") == ["a.json", "b.json"])
    wait_for(lambda: spejl.count("spejl_health", "error IS NULL"))
    assert spejl.count("events", "stream = 'documents'") == 3


def test_the_archive_may_be_on_another_file_system(spejl, tmp_path):
    archive = f"/dev/shm/spejl-test-{os.getpid()}"
    spejl.configure(inbox={"archive": archive})
    drop(spejl, "a.json", hess(1))
    try:
        spejl("run", "--once")
        assert (files_in(spejl, archive), files_in(spejl, "inbox")) == (["a.json"], [])
    finally:
        shutil.rmtree(archive)


def test_the_database_may_not_lie_in_the_inbox(spejl):
    spejl.configure(inbox={"path": "."})
    assert "must not be inside the inbox" in spejl.fails("run", status=2)


def test_text_that_is_finished_after_it_was_parsed_is_parsed_again_whole(spejl, inbox):
    spejl.configure(inbox={"settle": "300ms", "rescan": "200ms"})
    spejl.daemon()
    with (inbox / "a.txt").open("wb", buffering=0) as file:
        file.write(FORMS["a.txt"][:1100])
        wait_for(lambda: spejl.count("documents", "status = 'review'"))
        file.write(FORMS["a.txt"][1100:])
    wait_for(lambda: statuses(spejl) == {"a.txt": "parsed"})
    assert spejl.sql("SELECT content FROM document_contents") == [(FORMS["a.txt"],)]
    assert spejl.count("bills") == 1


def test_a_file_that_grows_past_the_limit_fails_once(spejl, inbox):
    spejl.daemon()
    for step in range(1, 6):
        with (inbox / "huge.pdf").open("ab") as file:
            file.truncate(MAX_BYTES + step)
        time.sleep(0.2)
    wait_for(lambda: files_in(spejl, "failed"))
    assert spejl.sql("SELECT size FROM documents") == [(MAX_BYTES + 5,)]


def test_a_supplier_file_that_hangs_on_import_stops_no_other(spejl):
    (spejl.folder / "suppliers" / "hangs.py").write_text("import time; time.sleep(3600)")
    drop(spejl, "a.json", hess(1))
    drop(spejl, "b.json", b'{"supplierCode": "HANGS", "textPages": ["x"]}')
    spejl("run", "--once")
    assert spejl.count("bills") == spejl.count("documents", "problems LIKE '%hangs.py%'") == 1


def test_notifications_come_back_after_a_burst(spejl, inbox):
    spejl.configure(inbox={"rescan": "1h", "settle": "1h"})
    spejl.daemon()
    (burst := spejl.folder / "burst").mkdir()
    for number in range(800):
        (burst / f"{number}.json").write_bytes(hess(number))
    burst.rename(inbox / "burst")
    wait_for(lambda: spejl.count("bills") == 800)
    time.sleep(1)  # the folder is listed for a moment after the last file
    drop(spejl, "later.txt", hess_text(800).encode())
    wait_for(lambda: spejl.count("bills") == 801)
