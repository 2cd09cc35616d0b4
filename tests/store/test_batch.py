import random
from dataclasses import replace

import pytest

from store.errors import AlreadyRunning, StoreError
from store.log import feed
from store.maintenance.as_of import rows_as_of
from store.maintenance.verify import verify
from store.open import open_store
from store.tables import Table
from store.write.batch import open_batch
from tests.support.things import THINGS, load, things

NOTES = replace(THINGS, name="notes")


def test_positions_follow_publication_when_a_small_batch_overtakes_a_load(spejl, store):
    with open_batch(store, "maker") as batch, open_store(store.path, writable=True) as other:
        batch.stream(THINGS).replace(things(200))
        assert spejl.count("log_entries") == 200
        assert spejl.snapshot() == {"events": [], "log_batches": []}
        load(other, things(2), NOTES, "writer")
        with pytest.raises(AlreadyRunning):
            load(other, things(2))
        batch.publish()
    found = [(event.position, event.stream) for page in feed.events(store) for event in page]
    assert found == list(enumerate(["notes"] * 2 + ["things"] * 200, 1))


def test_unpublished_changes_show_nowhere(spejl, store):
    load(store, things(100))
    before = spejl.snapshot()
    with open_batch(store, "maker") as batch, open_store(store.path) as reader:
        batch.stream(THINGS).replace(things(150, "changed"))
        assert spejl.snapshot() == before
        assert len(feed.history(reader, "things", [1])) == 1
        with rows_as_of(reader, "things", 100) as rows:
            assert {name for _, name in rows.values} == {"thing"}
        assert list(verify(reader)) == []
    assert spejl.count("log_entries") == 100


def test_events_table_and_cursor_fail_together(spejl, store):
    load(store, things(1))
    spejl.sql("CREATE UNIQUE INDEX mine ON things (name)")
    before = spejl.snapshot()
    with pytest.raises(Exception, match="UNIQUE"), open_batch(store, "maker") as batch:
        batch.stream(THINGS).replace(things(100))
        batch.publish({"version": 2})
    assert spejl.snapshot() == before


def test_rows_may_come_in_any_order_and_only_differences_are_logged(store):
    rows = things(1000)
    random.Random(1).shuffle(rows)
    assert load(store, [*rows, rows[0]]) == 1000
    assert load(store, [row | {"absent": None} for row in reversed(rows)]) == 0
    assert load(store, [*rows[2:], rows[0] | {"name": "other"}, {"id": "-5"}]) == 3
    with pytest.raises(StoreError, match="two different rows of things have the key 7"):
        load(store, [*rows, {"id": 7, "name": "twin"}])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("THINGS", "belongs to maker"),
        ("mine", "did not make it"),
        ("events", "did not make it"),
        ("log_entries", "did not make it"),
        ("spejl_anything", "reserved"),
    ],
)
def test_a_stream_cannot_take_a_name_in_use(spejl, store, name, message):
    load(store, things(1))
    spejl.sql("CREATE TABLE mine (x)")
    with pytest.raises(StoreError, match=message):
        load(store, things(1), replace(THINGS, name=name), "intruder")


def test_a_new_key_or_type_makes_the_table_anew(spejl, store):
    load(store, [{"id": 1, "name": "a", "code": "007"}], THINGS.widened({"code": "INTEGER"}))
    load(store, [{"id": 1, "name": "a", "code": "007"}], THINGS.widened({"code": "TEXT"}))
    assert spejl.sql("SELECT code FROM things") == [("007",)]
    load(store, [{"id": 1, "name": "a"}], Table("things", ("name", "id"), THINGS.columns))
    found = [(event.operation, event.key) for page in feed.events(store) for event in page]
    assert found == [("insert", 1), ("delete", 1), ("insert", ["a", 1])]
    assert list(verify(store)) == []


def test_a_number_beyond_64_bits_is_kept_as_text_but_cannot_be_a_key(spejl, store):
    load(store, [*things(150), {"id": 150, "name": 2**70}])
    load(store, things(151, -(2**70)))
    assert spejl.sql("SELECT DISTINCT name FROM things") == [(str(-(2**70)),)]
    assert list(verify(store)) == []
    for key in 2**63, "9" * 5000:
        with pytest.raises(StoreError, match="cannot be the id"):
            load(store, [{"id": key}])


def test_many_events_keep_their_order_although_they_are_written_in_key_order(spejl, store):
    chance = random.Random(1)
    events = [(chance.choice([THINGS, NOTES]), chance.randrange(40), n) for n in range(500)]
    with open_batch(store, "maker") as batch:
        batch.append_all(
            batch.stream(table).entry("update", {"id": key, "name": str(n)}, sequence=n)
            for table, key, n in events
        )
        batch.publish()
    found = spejl.sql("SELECT stream, key, sequence FROM events ORDER BY position")
    assert found == [(table.name, key, n) for table, key, n in events]
    newest = {key: str(n) for table, key, n in events if table is THINGS}
    assert dict(spejl.sql("SELECT * FROM things")) == newest


def test_a_dropped_table_comes_back_whole_with_the_next_change(spejl, store):
    load(store, things(100))
    spejl.sql("DROP TABLE things")
    assert load(store, things(101)) == 1
    assert spejl.count("things") == 101


@pytest.mark.parametrize(
    "where",
    [
        "position > 1990 ORDER BY position LIMIT 5",
        "1 ORDER BY position DESC LIMIT 5",
        "stream = 'things' AND key = 1000",
    ],
)
def test_plain_sql_finds_events_without_scanning_the_log(store, where):
    load(store, things(2000))
    steps = []
    store.connection.set_progress_handler(lambda: steps.append(1), 100)
    assert store.execute(f"SELECT * FROM events WHERE {where}").fetchall()
    assert len(steps) < 20
