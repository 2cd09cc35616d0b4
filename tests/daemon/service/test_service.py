import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from daemon.demo import town
from tests.support.command import wait_for
from tests.support.faults import spoiled, status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_syncs_on_schedule_survives_a_failing_source_and_stops(spejl, dawa, register, number):
    dawa.configure(schedule="100ms")
    daemon = spejl.start("run")
    wait_for(lambda: spejl.count("adresse"))
    with spoiled(dawa, "", status(502)):
        wait_for(lambda: spejl.count("spejl_health", "error IS NOT NULL"))
        job = spejl.json("status", "--json", status=1)["jobs"][0]
        assert (job["state"], job["position"]) == ("failing", 1)
        register.commit([("vejstykke", "update", town.street(0, "Nyvej"))])
    wait_for(lambda: spejl.count("vejstykke", "navn = 'Nyvej'"))
    wait_for(lambda: spejl.count("spejl_health", "name = 'dawa' AND error IS NULL"))
    spejl("status")
    assert "already running" in spejl.fails("run")
    daemon.send_signal(number)
    assert daemon.wait(10) == 0
    assert "Traceback" not in daemon.stderr.read()


def test_sigterm_ends_a_load_that_is_stuck_on_a_silent_server(spejl, dawa):
    release = threading.Event()
    with spoiled(dawa, "udtraek postnummer", lambda reply: release.wait() and reply) as hits:
        daemon = spejl.start("run")
        wait_for(lambda: hits)
        daemon.terminate()
        assert daemon.wait(10) == 0
        release.set()
    assert spejl.count("events", "source = 'dawa'") == 0
    spejl("run", "--once")
    assert spejl.count("events", "source = 'dawa'") == 242


def test_a_closed_service_is_asked_only_once(spejl, dawa):
    dawa.configure(schedule="10ms")
    with spoiled(dawa, "", status(410)) as hits:
        spejl.start("run")
        wait_for(lambda: spejl.count("spejl_health", "name = 'dawa'"))
        spejl("status", status=1)
    assert len(hits) == 1


def test_once_exits_with_1_when_a_job_fails(spejl, dawa):
    with spoiled(dawa, "", status(500)):
        assert "500" in spejl.fails("run", "--once")


def test_a_source_that_nobody_syncs_goes_stale(spejl, dawa):
    jobs = {job["name"]: job for job in spejl.json("status", "--json", status=1)["jobs"]}
    assert (jobs["dawa"]["state"], jobs["database"]["state"]) == ("new", "failing")
    spejl("sync")
    assert spejl.json("status", "--json")["jobs"][0]["state"] == "ok"
    spejl.sql("UPDATE spejl_health SET attempted_at = '2020-01-01T00:00:00Z'")
    assert "stale" in spejl("status", status=1).stdout


def test_status_tells_whether_the_daemon_runs(spejl):
    spejl.configure()
    daemon = spejl.daemon()
    assert spejl.json("status", "--json")["daemon_running"] is True
    daemon.kill()
    daemon.wait()
    assert "The daemon is not running" in spejl("status").stdout


def test_forgotten_bytes_leave_the_wal_once_a_reader_has_closed(spejl):
    def copies():
        files = [file for file in spejl.folder.glob("spejl.db*") if file.is_file()]
        return [file.name for file in files if b"made-up secret" in file.read_bytes()]

    spejl.configure()
    spejl.daemon()
    with closing(sqlite3.connect(spejl.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        (spejl.folder / "note.txt").write_text("A made-up secret")
        (spejl.folder / "note.txt").rename(spejl.folder / "inbox" / "note.txt")
        wait_for(lambda: spejl.count("documents", "status = 'failed'"))
        assert "reader" in spejl("forget", "note.txt").stdout
    wait_for(lambda: not copies())
