import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from store.errors import Stopped, StoreError
from store.maintenance.verify import verify
from store.migrations import APPLICATION_ID, FORMAT_VERSION
from store.open import open_store
from store.sqlite import connection
from tests.support.command import PATIENCE
from tests.support.things import load, things

LOG_TABLES = ["entries", "batches", "layouts", "streams", "declarations", "positions"]


def test_a_new_file_is_marked_durable_and_private(store):
    names = "application_id", "user_version", "journal_mode", "synchronous"
    found = [store.value(f"PRAGMA {name}") for name in names]
    assert found == [APPLICATION_ID, FORMAT_VERSION, "wal", 2]
    assert store.path.stat().st_mode & 0o007 == 0


@pytest.mark.parametrize("table", [f"log_{name}" for name in LOG_TABLES] + ["events"])
def test_the_database_itself_refuses_to_change_the_log(spejl, store, table):
    load(store, things(3))
    before = spejl.snapshot()
    column = next(iter(spejl.rows(table)[0]))
    statements = [f"DELETE FROM {table}", f"UPDATE {table} SET {column} = {column}"]
    if table != "log_positions":  # a number replaced by itself loses nothing
        statements.append(f"REPLACE INTO {table} SELECT * FROM {table}")
    for statement in statements:
        with pytest.raises(sqlite3.Error, match=r"append-only|is a view"):
            spejl.sql(statement)
    assert spejl.snapshot() == before


def test_verify_finds_a_log_that_was_tampered_with(spejl, store):
    load(store, things(3))
    spejl.sql("DROP TRIGGER log_entries_refuse_delete")
    spejl.sql("DELETE FROM log_entries WHERE key = 1")
    assert list(verify(store))[:2] == [
        "log: the trigger log_entries_refuse_delete is gone",
        "log: batch 1 has 2 of its 3 events",
    ]


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE recipes (name)", "not a spejl database"),
        ("PRAGMA journal_mode = WAL; PRAGMA application_id = 7", "not a spejl database"),
        (f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 99", "newer spejl"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(tmp_path, writable, script, message):
    path = tmp_path / "other.db"
    path.write_text("" if script else "some text, " * 20)
    if script:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        open_store(path, writable=writable)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_reading_makes_no_file(tmp_path):
    with pytest.raises(StoreError, match="no database"):
        open_store(tmp_path / "spejl.db")
    assert not list(tmp_path.iterdir())


def test_many_may_create_the_same_file_at_once(tmp_path):
    def create(name):
        with open_store(tmp_path / "what? #1.db", writable=True) as store:
            opened.append(name)
            assert store.value("SELECT count(*) FROM _sqlite_migrations") == FORMAT_VERSION

    opened = []
    threads = [threading.Thread(target=create, args=[name]) for name in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(opened) == 6


def test_a_held_write_lock_is_named(store, monkeypatch):
    monkeypatch.setattr(connection, "WRITE_LOCK_PATIENCE", 0.01)
    store.execute("PRAGMA busy_timeout = 20")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="held the write lock"):
            load(store, things(1))
    assert load(store, things(1)) == 1


def test_a_writer_outwaits_a_long_batch_of_spejls_own(store, monkeypatch):
    monkeypatch.setattr(connection, "WRITE_LOCK_PATIENCE", 0.05)
    has_lock = threading.Event()

    def publish():
        with open_store(store.path, writable=True) as other, other.write():
            has_lock.set()
            other.stop.wait(0.4)

    with ThreadPoolExecutor() as threads:
        threads.submit(publish)
        assert has_lock.wait(PATIENCE)
        assert load(store, things(1)) == 1


def test_a_checkpoint_never_overlaps_a_write(store):
    wal = Path(f"{store.path}-wal")
    load(store, things(3))
    before = store.path.read_bytes()
    with open_store(store.path, writable=True) as other:
        with store.write():
            other.checkpoint()
            assert store.path.read_bytes() == before
        # A checkpoint holds this lock, so a writer must not get past it.
        with other.locks.hold(".write"):
            threading.Timer(0.1, store.stop.set).start()
            with pytest.raises(Stopped), store.write():
                pass
        other.checkpoint()
    assert store.path.read_bytes() != before
    assert wal.stat().st_size == 0


def test_replacing_a_table_costs_the_same_however_long_its_history(store):
    def steps(name):
        counted = []
        store.connection.set_progress_handler(lambda: counted.append(1), 100)
        load(store, things(10, name))
        store.connection.set_progress_handler(None, 0)
        return len(counted)

    store.execute("PRAGMA synchronous = OFF")
    costs = [steps(f"name {run}") for run in range(300)]
    assert sum(costs[-50:]) < 1.2 * sum(costs[10:60])


def test_a_file_restored_from_a_dump_is_told_how_to_open(spejl, dumped):
    hint = spejl.fails("verify")
    assert ".dump" in hint
    subprocess.run(hint.partition("To put it back: ")[2], shell=True, check=True)
    spejl("rebuild")
    spejl("verify")
    assert spejl.count("addresses") > 100


@pytest.fixture
def dumped(spejl):
    if not shutil.which("sqlite3"):
        pytest.skip("needs the sqlite3 shell")
    spejl("demo", "demo")
    command = "sqlite3 demo/spejl.db .dump | sqlite3 spejl.db"
    subprocess.run(command, shell=True, check=True, cwd=spejl.folder)


ENDLESS = "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def test_a_stop_ends_a_long_statement_also_after_an_inner_block(store):
    with pytest.raises(Stopped), store.interruptible(store.stop.set):
        with store.interruptible():
            store.execute("SELECT 1")
        store.execute(ENDLESS)


@pytest.mark.parametrize("writable", [False, True])
def test_a_file_that_is_deleted_as_it_is_opened_is_not_made_anew(store, monkeypatch, writable):
    monkeypatch.setattr("store.open.format_version", lambda path: path.unlink() or FORMAT_VERSION)
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        open_store(store.path, writable=writable, create=False)
    assert not store.path.exists()
