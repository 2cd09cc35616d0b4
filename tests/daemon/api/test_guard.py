"""The API's connection reads the register, and nothing else in the file."""

import sqlite3
from pathlib import Path

import pytest

import daemon.demo
from daemon.demo.loopback import Loopback
from store import log
from store.addresses.table.history import history
from store.dawa.connection import RegisterConnection
from store.dawa.upstream import Upstream
from store.log import feed
from store.open import open_store
from tests.support.command import Spejl
from tests.support.datafordeler import KEY, MUNICIPALITIES, Simulator, edit, made_up_rows


@pytest.fixture(scope="module")
def spejl(tmp_path_factory):
    """A register with a change, beside a bill. The tests only read it."""
    with Loopback(Simulator()) as server, Spejl(tmp_path_factory.mktemp("guard")) as command:
        command.configure(datafordeler={"url": f"{server.url}/FileDownloads"})
        command.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
        load(command, server.respond)
        yield command


def load(spejl, files):
    files.publish(10, made_up_rows(), total=True)
    files.add("Kommuneinddeling", MUNICIPALITIES, 170, total=True, day=10, md5Hash=None)
    spejl("sync")
    road = made_up_rows()["NavngivenVej"][0]
    files.publish(11, {"NavngivenVej": edit(road, "2021-01-01T00:00:00Z", vejnavn="Nyvej")})
    (spejl.folder / "inbox").mkdir()
    bill = Path(daemon.demo.__file__).with_name("bills") / "hess.json"
    (spejl.folder / "inbox" / bill.name).write_bytes(bill.read_bytes())
    spejl("run", "--once")
    assert spejl.count("bills") == 1


@pytest.fixture
def guarded(spejl):
    register = RegisterConnection(spejl.database, open_store, {})
    register.begin()
    register.end()
    yield register.store
    register.close()


def test_every_other_table_is_refused(spejl, guarded):
    names = [
        n for (n,) in spejl.sql("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    ]
    private = [n for n in names if not n.startswith(("dar_", "dagi_", "address", "log_positions"))]
    assert {"bills", "document_contents", "log_entries", "events"} < set(private)
    for name in private:
        for sql in (
            f"SELECT * FROM main.{name}",
            f"SELECT count(*) FROM main.{name}",
            f"WITH {name} AS (SELECT * FROM main.{name}) SELECT * FROM {name}",
        ):
            # A full-text index is refused as it first reads its own tables.
            with pytest.raises(sqlite3.DatabaseError, match=r"prohibited|not authorized|vtable"):
                guarded.execute(sql)
    for sql in (
        "SELECT count(*) FROM bills",
        "SELECT sql FROM sqlite_master",
        f"ATTACH '{spejl.database}' AS again",
        "DROP VIEW log_entries",
        "PRAGMA writable_schema = ON",
        "DELETE FROM addresses",
    ):
        with pytest.raises(sqlite3.DatabaseError):
            guarded.execute(sql)


def test_the_log_has_only_the_registers_part(spejl, guarded):
    public = spejl.sql("SELECT * FROM events WHERE source = 'datafordeler' ORDER BY position")
    assert guarded.execute("SELECT * FROM events ORDER BY position").fetchall() == public
    assert guarded.value("SELECT count(*) FROM log_entries") == len(public) < spejl.count("events")
    for table in "streams", "declarations", "entries", "batches", "layouts", "previous":
        seen = repr(guarded.execute(f"SELECT * FROM log_{table}").fetchall()).lower()
        assert len(seen) > 10
        assert not any(word in seen for word in ("hess", "bills", "inbox", "account_number"))
    assert guarded.execute("SELECT name FROM spejl_health").fetchall() == [("datafordeler",)]


def test_the_logs_readers_work_through_it(spejl, guarded):
    def read(store):
        upstream = Upstream(store)
        first, *_, last = upstream.transactions()
        (changed, *_), *_ = feed.with_previous(store, "addresses", 0)
        return (
            [list(upstream.extract(entity, first.last_position)) for entity in upstream.tables],
            [list(upstream.changes(entity, last)) for entity in upstream.tables],
            history(store, changed),
            log.cursor(store, "datafordeler"),
        )

    with open_store(spejl.database) as store:
        assert read(guarded) == read(store)
