"""For any sequence of changes, the tables equal the replay and `as-of` equals the past."""

import json
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from store import log
from store.log import feed
from store.maintenance.as_of import rows_as_of
from store.maintenance.rebuild import rebuild
from store.maintenance.verify import verify
from store.open import open_store
from store.tables import OPERATIONS, Table
from store.write.batch import open_batch

TABLES = {
    "single": Table("single", ("a",), {"a": "TEXT"}),
    "pair": Table("pair", ("a", "b"), {"a": "TEXT", "b": "INTEGER"}),
}
COLUMNS = ("a", "b", "x", "y")

values = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=4),
    st.just({"type": "Point", "coordinates": [1.5, 2]}),
)
rows = st.fixed_dictionaries(
    {"a": st.sampled_from(["", "007", "æ", '["null"]']), "b": st.sampled_from([None, 1, 10])},
    optional={"x": values, "y": values},
)
changes = st.one_of(
    st.tuples(st.sampled_from(["insert", "update", "delete", "put", "remove"]), rows),
    st.tuples(st.just("replace"), st.lists(rows, max_size=5)),
)
batches = st.tuples(
    st.sampled_from(list(TABLES)),
    st.lists(changes, max_size=8),
    st.sampled_from(["publish", "publish", "publish", "crash", "rebuild"]),
)


class Crash(BaseException):
    """Like a kill, it leaves the draft where it is."""


def key_of(name, row):
    return tuple(row[column] for column in TABLES[name].key)


def comparable(name, rows):
    def cell(value):
        return json.dumps(value, separators=(",", ":")) if isinstance(value, dict) else value

    return {key_of(name, row): [cell(row.get(column)) for column in COLUMNS] for row in rows}


def apply(writer, name, state, kind, payload):
    if kind == "replace":
        state.clear()
        state.update({key_of(name, row): row for row in payload})
        writer.replace(state.values())
        return
    if kind in ("delete", "remove"):
        state.pop(key_of(name, payload), None)
    else:
        state[key_of(name, payload)] = payload
    if kind in OPERATIONS:
        writer.append(kind, payload)
    else:
        (writer.put if kind == "put" else writer.delete)(payload)


def stood(store, name, when):
    with rows_as_of(store, name, when) as found:
        return comparable(name, [dict(zip(found.columns, v, strict=True)) for v in found.values])


@settings(max_examples=80)
@given(st.lists(batches, min_size=1, max_size=6))
def test_any_sequence_of_changes(script):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder) / "spejl.db", writable=True) as store,
    ):
        model, moments = {}, []
        for name, steps, ending in script:
            state = dict(model.get(name, {}))
            with suppress(Crash), open_batch(store, f"owner of {name}") as batch:
                writer = batch.stream(TABLES[name])
                for step in steps:
                    apply(writer, name, state, *step)
                if ending == "crash":
                    raise Crash
                batch.publish()
                model[name] = state
            if ending == "rebuild":
                rebuild(store)
            expected = {name: comparable(name, state.values()) for name, state in model.items()}
            assert {name: comparable(name, store.db[name].rows) for name in model} == expected
            moments += [(log.head(store), expected), (datetime.now(UTC), expected)]

        assert list(verify(store)) == []
        for when, expected in moments:
            assert {name: stood(store, name, when) for name in expected} == expected

        # A follower of the feed knows the state at every position, inside batches too.
        followed = {name: {} for name in TABLES}
        events = [event for page in feed.events(store) for event in page]
        assert [event.position for event in events] == list(range(1, log.head(store) + 1))
        for event in events:
            state, key = followed[event.stream], key_of(event.stream, event.data)
            assert event.key == (list(key) if len(key) > 1 else key[0])
            state[key] = event.data
            if event.operation == "delete":
                del state[key]
            expected = comparable(event.stream, state.values())
            assert stood(store, event.stream, event.position) == expected
