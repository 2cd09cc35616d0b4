from dataclasses import replace
from itertools import count

import pytest

from store.errors import StoreError
from store.maintenance.rebuild import rebuild
from store.maintenance.verify import verify
from store.open import open_store
from tests.support.things import THINGS, load, things


def test_what_a_user_added_survives(spejl, store):
    load(store, [{"id": 5, "name": "five"}], table := THINGS.widened({"code": "TEXT"}))
    for statement in (
        "CREATE TABLE mine (thing REFERENCES things (id))",
        "CREATE VIEW names AS SELECT name FROM things",
        "CREATE VIEW broken AS SELECT * FROM nowhere",
        "CREATE INDEX by_name ON things (lower(name))",
        "CREATE TRIGGER noted AFTER INSERT ON things BEGIN INSERT INTO mine VALUES (NEW.id); END",
    ):
        spejl.sql(statement)
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    before = spejl.sql(schema)
    assert rebuild(store) == {"things": 1}
    assert spejl.sql(schema) == before
    load(store, [{"id": 5, "name": "five"}, {"id": 6}], table)
    assert spejl.sql("SELECT * FROM mine") == [(6,)]


def test_a_users_full_text_index_still_finds_the_right_rows(store):
    table = replace(THINGS, key=("name",))
    load(store, [{"name": "zebra"}], table)
    load(store, [{"name": "zebra"}, {"name": "ant"}], table)
    store.db["things"].enable_fts(["name"], create_triggers=True)
    rebuild(store)
    assert [row["name"] for row in store.db["things"].search("zebra")] == ["zebra"]


def test_a_column_that_a_user_added_is_never_lost(spejl, store):
    load(store, things(1))
    spejl.sql("ALTER TABLE things ADD note DEFAULT 'keep me'")
    with pytest.raises(StoreError, match="column note"):
        rebuild(store)
    assert spejl.sql("SELECT note FROM things") == [("keep me",)]


@pytest.mark.parametrize("extra", [{}, {"colour": "red"}])
def test_readers_see_the_old_table_and_writes_made_meanwhile_are_kept(spejl, store, extra):
    load(store, things(200))
    seen = set()

    def meanwhile(table, stage, rows):
        with open_store(store.path, writable=True) as other:
            load(other, [row | extra for row in things(150, "newer")])
        seen.add(spejl.count("things"))

    rebuild(store, meanwhile)
    assert seen == {150}
    assert spejl.count("things", "name = 'newer'") == spejl.count("things") == 150
    assert list(verify(store)) == []
    assert not spejl.sql("SELECT name FROM sqlite_master WHERE name GLOB 'spejl_draft[0-9]*'")


def test_a_users_triggers_fire_once_for_what_is_written_during_a_rebuild(spejl, store):
    load(store, things(200))
    spejl.sql("CREATE TABLE seen (id INTEGER UNIQUE)")
    spejl.sql("CREATE TRIGGER t AFTER INSERT ON things BEGIN INSERT INTO seen VALUES (NEW.id); END")
    counts = count(201)

    def meanwhile(*_):
        with open_store(store.path, writable=True) as other:
            load(other, things(next(counts)))

    rebuild(store, meanwhile)
    load(store, things(last := next(counts)))
    assert spejl.sql("SELECT id FROM seen ORDER BY rowid") == [(n,) for n in range(200, last)]


def test_a_rebuild_and_a_backup_give_free_space_back(spejl, store):
    load(store, things(500, "x" * 500))
    pages = store.value("PRAGMA page_count")
    rebuild(store)
    assert store.value("PRAGMA page_count") <= pages + 2
    store.connection.executescript("CREATE TABLE t AS SELECT zeroblob(5000000); DROP TABLE t")
    spejl("backup", "copy.db")
    assert (spejl.folder / "copy.db").stat().st_size <= (pages + 2) * 8192
    assert (spejl.folder / "copy.db").read_bytes()[18] == 1  # not in WAL mode
    (spejl.folder / "spejl.toml").write_text('database = "copy.db"')
    spejl("verify")
