import json
import random
import tempfile
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.errors import StoreError
from store.extracts import chunks, sorter
from store.extracts.chunks import RowChunk, no_progress, row_chunks
from store.extracts.extract import Extract
from tests.support.things import THINGS, load, things

values = st.text(max_size=300) | st.integers(0, 9)
rows = st.fixed_dictionaries(
    {"id": st.integers(0, 30)}, optional=dict.fromkeys("abc", values)
).flatmap(lambda row: st.permutations(list(row.items())).map(dict))


def read(pieces):
    found = []
    for names, keys, fields in pieces:
        some = [dict(zip(names, json.loads(text), strict=True)) for text in fields]
        assert list(keys) == [row["id"] for row in some]
        found += [{name: value for name, value in row.items() if value is not None} for row in some]
    return found


@given(st.lists(st.lists(rows, max_size=40), max_size=3))
def test_rows_of_any_shape_come_in_key_order_and_are_settled_in_the_order_added(files):
    newest = {row["id"]: row for file in files for row in file}
    with (
        tempfile.TemporaryDirectory() as folder,
        Extract(THINGS, Path(folder), no_progress) as extract,
    ):
        for file in files:
            extract.add(row_chunks(file))
        pieces = list(extract.pieces(lambda same_key: [*same_key][-1]))
    assert len({piece.names for piece in pieces}) <= 1
    assert read(pieces) == [newest[key] for key in sorted(newest)]


def test_only_rows_in_doubt_or_with_a_twin_are_settled(tmp_path):
    with Extract(THINGS, tmp_path, no_progress) as extract:
        extract.add(
            [RowChunk(("id",), [(1,), (2,), (2,)]), RowChunk(("id",), [(3,)], needs_resolving=True)]
        )
        assert read(extract.pieces(lambda same_key: None)) == [{"id": 1}]


def test_a_reading_that_fails_leaves_neither_rows_nor_names(tmp_path):
    def cut_short():
        yield from row_chunks(row | {"odd": 1} for row in things(1000, "lost"))
        raise ConnectionError

    with Extract(THINGS, tmp_path, no_progress) as extract:
        with pytest.raises(ConnectionError):
            extract.add(cut_short())
        extract.add(row_chunks(things(3)))
        (piece,) = extract.pieces()
    assert (piece.names, read([piece])) == (("id", "name"), things(3))


def test_more_columns_than_sqlite_has_are_refused(tmp_path):
    with (
        Extract(THINGS, tmp_path, no_progress) as extract,
        pytest.raises(StoreError, match="2,000"),
    ):
        extract.add(row_chunks([{"id": 1, **dict.fromkeys(map(str, range(2000)))}]))


def test_names_that_differ_in_case_are_one_unless_a_row_has_both(tmp_path):
    with Extract(THINGS, tmp_path, no_progress) as extract:
        extract.add([RowChunk(("id", "name", "Name"), [(1, "a", None), (2, None, "b")])])
        assert read(extract.pieces()) == [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
        with pytest.raises(StoreError, match="two values for name"):
            extract.add(row_chunks([{"id": 3, "NAME": "a", "Name": "b"}]))


def test_memory_does_not_grow_with_the_repeats_of_a_row(tmp_path):
    with Extract(THINGS, tmp_path, no_progress) as extract:
        extract.add(row_chunks(things(1) * 30_000))
        tracemalloc.start()
        assert read(extract.pieces()) == things(1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize("usual", ["same", None, [1, {"a": "b"}]])
def test_the_log_leaves_out_what_most_rows_end_with(spejl, store, monkeypatch, usual):
    monkeypatch.setattr(chunks, "PIECE_BYTES", 1 << 20)
    rows = [{"id": n, "name": f"n{n}", "kind": usual, "last": 0} for n in range(300)]
    rows[7]["kind"], rows[8]["kind"], rows[9]["last"] = "odd", f'x",{usual}', 10
    load(store, rows)
    assert spejl.count("log_entries", "json_array_length(fields) = 2") == 297
    assert [event["data"] for event in spejl.lines("events")] == rows
    table = spejl.rows("things")
    assert load(store, rows) == 0
    spejl("rebuild")
    assert spejl.rows("things") == table


@pytest.mark.parametrize("seed", range(6))
def test_the_sorter_keeps_equal_keys_in_their_order(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sorter, "RUN_BYTES", 30_000)
    monkeypatch.setattr(sorter, "BLOCK_BYTES", 1000)
    chance = random.Random(seed)
    keys = [chance.randrange(10 ** (seed % 3 + 1)) for _ in range(2000)]
    keys[: seed * 400] = sorted(keys[: seed * 400])
    items = [(key, str(place)) for place, key in enumerate(keys)]
    with closing(sorter.Sorter(tmp_path)) as sorting:
        sorting.add(items[:700])
        sorting.add(items[700:])
        assert list(sorting) == list(sorting) == sorted(items, key=lambda item: item[0])
