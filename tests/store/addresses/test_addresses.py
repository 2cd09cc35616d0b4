import tempfile
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.sources.datafordeler.model import DAR
from store import log
from store.addresses.rows import finish
from store.addresses.table.history import history
from store.dawa.upstream import Upstream
from store.errors import StoreError
from store.log import feed
from store.maintenance.as_of import rows_as_of
from store.maintenance.rebuild import rebuild
from store.maintenance.verify import verify
from store.open import open_store
from store.register.dar import DATAFORDELER
from store.register.dawa import DAWA
from store.tables import Table
from store.write.batch import open_batch

IDS = ["1", "2"]
CHOICES = {
    "position": ["POINT (500000 6200000)", "POINT(5.1E5 6.2e+6)", "POINT EMPTY"],
    "vejmidte": [None, "0001-0002"],
    "etrs89koordinat_øst": [None, 500000.5],
    "etrs89koordinat_nord": [6200000.0],
}


def tables(origin):
    def table(name, needs):
        key = ("id_lokalId",) if origin is DATAFORDELER else needs.found_by
        names = (*key, *needs.found_by, *needs.reads)
        types = {n: "REAL" if "koordinat" in n else "TEXT" for n in names}
        others = {each.table.name: each.table.columns for each in DAR.entities}.get(name, {})
        return Table(
            name, key, others | types | ({"status": "INTEGER"} if name == "adresse" else {})
        )

    return {name: table(name, needs) for name, needs in origin.inputs.items()}


def rows_of(table):
    def values(name):
        if name == "status":
            return [3, 1, 2] if table.name == "adresse" else ["3", "2", "4"]
        return CHOICES.get(name, IDS if name in table.key else [*IDS, None])

    needs = (DATAFORDELER.inputs | DAWA.inputs)[table.name]
    names = *table.key, *needs.found_by, *needs.reads, *{"status"} & {*table.columns}
    return st.fixed_dictionaries({n: st.sampled_from(values(n)) for n in names})


def batches_of(origin):
    change = st.one_of(
        st.tuples(st.just(t), rows_of(t), st.booleans()) for t in tables(origin).values()
    )
    return st.tuples(st.just(origin), st.lists(change, min_size=3, max_size=12))


def publish(store, origin, changes):
    with open_batch(store, origin.source) as batch:
        for table in tables(origin).values():
            batch.stream(table)
        for table, row, remove in changes:
            writer = batch.stream(table)
            writer.delete(row) if remove and writer.get(row) else writer.put(row)
        batch.publish()


def extracted(upstream, position):
    return {e: [*chain.from_iterable(upstream.extract(e, position))] for e in upstream.tables}


@settings(max_examples=40)
@given(
    st.lists(batches_of(DAWA), max_size=4),
    st.lists(batches_of(DATAFORDELER) | batches_of(DAWA), max_size=5),
)
def test_the_table_its_feed_history_and_as_of_agree_with_a_fresh_join(first, later):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder) / "spejl.db", writable=True) as store,
    ):
        store.execute("PRAGMA synchronous = OFF")  # it makes some 10,000 commits
        states, extracts = {}, {}
        for origin, changes in first + later:
            publish(store, origin, changes)
            if len(changes) == 3:
                head = log.head(store)
                rebuild(store)
                assert log.head(store) == head
            assert list(verify(store)) == []
            states[log.head(store)] = {row["id"]: row for row in store.db["addresses"].rows}
            upstream = Upstream(store)
            extracts[upstream.latest().txid] = extracted(upstream, log.head(store))
        for transaction in upstream.transactions() if states else ():
            assert extracted(upstream, transaction.last_position) == extracts[transaction.txid]
        for position, state in states.items():
            copy = dict(state)
            for event in (e for page in feed.events(store, position, "addresses") for e in page):
                assert (event.operation == "insert") == (event.key not in copy)
                assert copy.pop(event.key, None) != event.data or event.operation == "delete"
                copy |= {} if event.operation == "delete" else {event.key: event.data}
            assert copy == states[log.head(store)]
            with rows_as_of(store, "addresses", position) as rows:
                assert [list(row) for row in rows.values] == [
                    list(state[id_].values()) for id_ in sorted(state)
                ]
            for id_ in IDS:
                told = [event for event in history(store, id_) if event.position <= position]
                alive = told and told[-1].operation != "delete"
                assert (told[-1].data if alive else None) == state.get(id_)


def one_road(store, name):
    of = tables(DAWA)
    changes = [(of["vejstykke"], {"kommunekode": "1", "kode": "1", "navn": name})]
    for n in IDS:
        changes.append((of["adgangsadresse"], {"id": n, "kommunekode": "1", "vejkode": n}))
        changes.append((of["adresse"], {"id": n, "status": 1, "adgangsadresseid": n}))
    publish(store, DAWA, [(*change, False) for change in changes])


def test_renaming_a_road_touches_only_its_addresses(spejl, store):
    one_road(store, "Envej")
    spejl.sql("CREATE TABLE touched (id)")
    spejl.sql(
        "CREATE TRIGGER t AFTER UPDATE ON addresses BEGIN INSERT INTO touched VALUES (NEW.id); END"
    )
    rebuild(store)
    one_road(store, "Tovej")
    assert spejl.sql("SELECT * FROM touched") == [("1",)]
    assert spejl.sql("SELECT street FROM addresses ORDER BY id") == [("Tovej",), (None,)]


def test_a_first_load_after_the_municipalities_does_not_read_its_entries_again(store):
    """That would hold the write lock for minutes with the whole country."""
    others = tables(DATAFORDELER)
    municipalities, statements = others.pop("dagi_kommuneinddeling"), []
    store.connection.set_trace_callback(statements.append)
    for loaded in [municipalities], others.values(), others.values():
        assert not any("ORDER BY +stream, +key" in statement for statement in statements)
        with open_batch(store, DATAFORDELER.source) as batch:
            for table in loaded:
                batch.stream(table).replace([{"id_lokalId": str(len(statements))}])
            batch.publish()
    assert any("ORDER BY +stream, +key" in statement for statement in statements)  # as a delta does


def test_verify_checks_addresses_too(spejl, store):
    one_road(store, "Envej")
    spejl.sql("UPDATE addresses SET city = 'X' WHERE id = '1'")
    assert list(verify(store)) == ["addresses 1: city is 'X', but the log says None"]


def test_a_users_own_addresses_table_is_not_replaced(spejl, store):
    spejl.sql("CREATE TABLE addresses (id)")
    with pytest.raises(StoreError, match="did not make it"):
        one_road(store, "Envej")


def test_degrees_on_the_zones_central_meridian():
    # 500 km east is 9° by definition, and the meridian's arc to 56° is 6,208,563 m on GRS 80.
    (address,) = finish([("id", *[None] * 11, 500_000, 6_208_563 * 0.9996, None)])
    assert (address.lat, address.lon) == (pytest.approx(56, abs=1e-5), 9)
