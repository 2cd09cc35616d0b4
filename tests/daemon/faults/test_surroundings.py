"""Trouble around the daemon. Each must be named, lose nothing, and heal by itself."""

import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from daemon.demo import town
from tests.support.bills import drop, hess
from tests.support.command import wait_for
from tests.support.faults import fake_clock, spoiled

RENAMED = [("vejstykke", "update", town.street(0, "Nyvej"))]


@pytest.fixture
def daemon(spejl, dawa):
    dawa.configure(schedule="200ms", timeout="1s")
    process = spejl.daemon()
    wait_for(lambda: spejl.count("addresses"))
    yield process
    assert process.poll() is None
    assert "Traceback" not in spejl.log()


def test_another_program_holds_the_write_lock(spejl, register, daemon, long):
    with closing(sqlite3.connect(spejl.database, isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        register.commit(RENAMED)
        drop(spejl, "a.json", hess(1))
        wait_for(lambda: "write lock" in spejl.log())
        time.sleep(60 if long else 0)
        assert spejl.json("query", "SELECT count(*) AS n FROM bills", "--json") == [{"n": 0}]
    wait_for(lambda: spejl.count("bills") and spejl.count("addresses", "street = 'Nyvej'"))


def test_a_reader_holds_a_transaction_open(spejl, register, daemon):
    with closing(sqlite3.connect(spejl.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        before = reader.execute("SELECT * FROM addresses").fetchall()
        register.commit(RENAMED)
        wait_for(lambda: spejl.count("addresses", "street = 'Nyvej'"))
        wait_for(lambda: "a reader holds a transaction open" in spejl.log())
        assert reader.execute("SELECT * FROM addresses").fetchall() == before
    wait_for(lambda: "transaction has ended" in spejl.log())


def test_a_server_that_stalls_holds_up_no_bill(spejl, dawa, register, daemon):
    release = threading.Event()
    with spoiled(dawa, "", lambda reply: release.wait() and reply):
        register.commit(RENAMED)
        drop(spejl, "a.json", hess(1))
        wait_for(lambda: spejl.count("bills") and "timed out" in spejl.log())
    release.set()
    wait_for(
        lambda: spejl.count("addresses", "street = 'Nyvej'") and "working again" in spejl.log()
    )


def test_a_server_that_trickles_its_headers(spejl):
    def trickle():
        with suppress(OSError), listener.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while client.send(b"x"):
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        spejl.configure(dawa={"url": url, "timeout": "500ms", "retries": 0})
        assert "timed out" in spejl.fails("sync")


def test_a_clock_that_jumps_forwards_and_back(spejl, dawa, register):
    offset, plain = spejl.folder / "offset", dict(spejl.environment)
    offset.write_text("+0")
    spejl.environment |= fake_clock(offset)
    dawa.configure(schedule="200ms")
    daemon = spejl.daemon()
    spejl.environment = plain
    for jumps, jump in enumerate(("+400d", "-2d"), 1):
        offset.with_name("next").write_text(jump)
        offset.with_name("next").replace(offset)
        wait_for(lambda jumps=jumps: spejl.log().count("the clock jumped") >= jumps)
        register.commit([("vejstykke", "update", town.street(0, jump))])
        drop(spejl, "a.json", hess(jumps))
        wait_for(lambda jump=jump: spejl.count("addresses", f"street = '{jump}'"))
        wait_for(lambda jumps=jumps: spejl.count("bills") == jumps)
    assert daemon.poll() is None
    spejl("verify")


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: b"\xff" * 100 + data[100:], lambda data: data[:5000]],
)
def test_a_damaged_file_is_reported_and_never_replaced(spejl, dawa, damage):
    spejl("sync")
    spejl.database.write_bytes(damaged := damage(spejl.database.read_bytes()))
    for command in ["run"], ["sync"], ["status"], ["verify"], ["backup", "copy.db"]:
        assert "spejl.db" in spejl.fails(*command)
    assert spejl.database.read_bytes() == damaged


def test_damage_deep_in_the_file_fails_verify_and_backup(spejl, dawa):
    spejl("sync")
    ((page, size),) = spejl.sql(
        "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'log_entries'"
    )
    with spejl.database.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    for command in ["verify"], ["backup", "copy.db"]:
        assert "damaged" in spejl.fails(*command)
    assert not list(spejl.folder.glob("*copy.db*"))


def test_a_file_deleted_under_the_daemon_is_not_made_anew(spejl, daemon):
    spejl.database.unlink()
    wait_for(lambda: "there is no database" in spejl.log())
    assert not spejl.database.exists()


def test_no_bill_goes_into_a_file_that_was_replaced_under_the_daemon(spejl):
    spejl.configure(inbox={"rescan": "200ms"})
    spejl.daemon()
    spejl("backup", "backup.db")
    for ending in "-wal", "-shm":
        Path(f"{spejl.database}{ending}").unlink()
    (spejl.folder / "backup.db").replace(spejl.database)
    drop(spejl, "a.json", hess(1))
    wait_for(lambda: spejl.count("bills"))
    assert "replaced while it was open" in spejl.log()
