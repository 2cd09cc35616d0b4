import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.sources import json_stream
from daemon.sources.http import MalformedReply
from daemon.sources.json_stream import read_array

texts = st.lists(st.sampled_from(["},{", '"', "\\", "]", "æ", " "]), max_size=4).map("".join)
values = st.recursive(
    texts | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=6,
)
arrays = st.lists(st.dictionaries(texts, values, max_size=3), max_size=8)


def read(body, size):
    with patch.object(json_stream, "PIECE_BYTES", 1):
        return list(read_array((body[i : i + size] for i in range(0, len(body), size)), dict))


@given(arrays, st.integers(1, 40), st.sampled_from([None, 2]))
def test_any_array_is_read_whole_however_it_is_cut_into_chunks(rows, size, indent):
    assert read(json.dumps(rows, indent=indent, ensure_ascii=False).encode(), size) == rows


@given(arrays, st.integers(1, 40), st.data())
def test_no_part_of_an_array_passes_for_the_whole(rows, size, data):
    body = json.dumps(rows).encode()
    with pytest.raises(MalformedReply):
        read(body[: data.draw(st.integers(0, len(body) - 1))], size)


def test_memory_does_not_grow_with_the_array():
    chunks = [b"[", *[b'{"text": "%b"},' % (b"x" * 1000) * 100] * 300, b"{}]"]
    tracemalloc.start()
    count = sum(1 for _ in read_array(chunks, dict))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 30_001
    assert peak < 4_000_000


def test_a_row_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "LARGEST_ITEM", 1 << 20)

    def endless():
        yield b'[{"text": "'
        while True:
            yield b"x" * 65536

    with pytest.raises(MalformedReply, match="larger than 1 MB"):
        list(read_array(endless(), dict))


@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", '"']), values), max_size=12))
def test_rows_keep_their_values_whichever_names_they_have(rows):
    body = json.dumps(rows).encode()
    with patch.object(json_stream, "PIECE_BYTES", 1):
        row_chunks = list(json_stream.read_rows(body[i : i + 5] for i in range(0, len(body), 5)))
    found = [zip(names, each, strict=True) for names, values, _ in row_chunks for each in values]
    assert [{name: value for name, value in row if value is not None} for row in found] == rows


def test_too_many_attributes_are_refused():
    body = json.dumps([{f"name{number}": 1} for number in range(501)]).encode()
    with pytest.raises(MalformedReply, match="more than 500 attributes"):
        list(json_stream.read_rows([body]))
