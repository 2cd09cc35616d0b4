"""Three ways to the addresses that DAWA's own server computed from the same real rows."""

import json
from itertools import pairwise

import msgspec
import pytest

from daemon.sources.datafordeler.service import File
from tests.support.command import wait_for
from tests.support.datafordeler import DAR_ENTITIES, RecordedRows
from tests.support.dawa_samples import BASELINE, read_lines, recorded_register

DAYS = ["2018-05-06", "2018-05-20", "2018-06-15", "2018-09-01", "2018-12-01", "2019-06-01"]


@pytest.fixture
def register(shared_data):
    return recorded_register(shared_data / "dawa")


@pytest.fixture
def recorded(shared_data, datafordeler):
    rows = RecordedRows(shared_data / "dar")
    datafordeler.respond.publish(1, rows.total(DAYS[0]), total=True)
    datafordeler.respond.add("Kommuneinddeling", rows.municipalities, 700, total=True)
    return rows


@pytest.fixture
def assert_expected(spejl, shared_data):
    expected = read_lines(shared_data / "dar" / "expected-addresses.ndjson.gz")

    def check():
        rows = spejl.rows("addresses")
        actual = {row["id"]: {name: row[name] for name in expected[0]} for row in rows}
        assert len(actual) == 2_797
        assert actual == {row["id"]: row for row in expected}
        assert all(54.5 < row["lat"] < 58 and 8 < row["lon"] < 15.2 for row in rows)
        assert spejl.json("status", "--json")["dangling_addresses"] == 0
        spejl("verify")

    return check


def test_a_total_and_deltas(spejl, datafordeler, recorded, assert_expected):
    for generation, (since, day) in enumerate(pairwise(DAYS), 2):
        datafordeler.respond.publish(generation, recorded.delta(since, day))
    spejl("sync")
    assert_expected()
    assert "no events" in spejl("sync", "--reconcile").stdout
    datafordeler.respond.publish(6, recorded.total(DAYS[-1]), total=True)
    assert "no events" in spejl("sync", "--reconcile").stdout
    spejl("rebuild")
    assert_expected()


def test_a_total_a_gap_and_a_later_total(spejl, datafordeler, recorded, assert_expected):
    spejl("sync")
    loaded = spejl.count("events")
    datafordeler.respond.publish(6, recorded.total(DAYS[-1]), total=True)
    spejl("sync")
    assert_expected()
    assert 0 < spejl.count("events") - loaded < loaded / 10


def test_dawa_and_then_a_move_to_datafordeleren(
    spejl, datafordeler, dawa, recorded, assert_expected
):
    spejl("sync", "--to", BASELINE)
    assert spejl.json("status", "--json")["dangling_addresses"] == 8
    spejl("sync")
    assert_expected()
    retired = "0a3f50ab-bc36-32b8-e044-0003ba298018"
    story = spejl.lines("history", "addresses", retired)
    assert (story[-1]["operation"], story[-1]["version"]) == ("delete", 78)

    datafordeler.configure({"dawa": {"url": f"{dawa.url}/replikering"}})
    datafordeler.respond.publish(6, recorded.total(DAYS[-1]), total=True)
    spejl("sync")
    assert_expected()
    assert spejl.lines("history", "addresses", retired) == story


def test_one_daemon_meets_every_oddity_and_bad_file(
    spejl, datafordeler, shared_data, assert_expected
):
    def marked(rows):
        return {e: [r | {"datafordelerRowId": "made up"} for r in rs] for e, rs in rows.items()}

    def error():
        return spejl.sql("SELECT group_concat(cause) FROM spejl_holds")[0][0] or ""

    files, recorded = datafordeler.respond, RecordedRows(shared_data / "dar")
    files.false_401_rate = 0.45
    files.publish(1, {}, total=True, version="5")
    files.publish(1, marked(recorded.total(DAYS[0])), total=True, entities=DAR_ENTITIES[1:])
    everything = marked(recorded.delta("", DAYS[0]))
    files.add("Adresse", everything["Adresse"], 1, total=True, typeOfData="Bitemporal")
    files.listed.append(dict.fromkeys(files.listed[0]) | {"register": "DAR"})
    files.add("Kommuneinddeling", b"<html>", 700, total=True)
    for generation, (since, day) in zip((2, 3, 6, 7, 8), pairwise(DAYS), strict=True):
        delta = marked(recorded.delta(since, day))
        files.publish(generation, delta, entities=[e for e in delta if delta[e] or generation == 8])
    url = f"{datafordeler.url}/FileDownloads"
    spejl.configure(datafordeler={"url": url, "schedule": "100ms"})
    spejl.daemon()
    wait_for(lambda: spejl.count("addresses") == 2_797)
    files.false_401_rate = 0
    files.add("Kommuneinddeling", recorded.municipalities, 700, total=True)
    wait_for(lambda: not spejl.count("addresses", "municipality_code IS NULL"))
    wait_for(lambda: spejl.count("log_batches", "cursor ->> 'version' = 8"))
    sound, kept = recorded.total(DAYS[-1]), spejl.rows("addresses")

    files.publish(8, sound | {"Adresse": sound["Adresse"][::2]}, total=True)
    wait_for(lambda: "rows in dar_adresse" in error())
    floorless = [r | {"etagebetegnelse": None} for r in sound["Adresse"]]
    files.publish(8, sound | {"Adresse": floorless}, total=True)
    wait_for(lambda: "empty floor in 1,611 rows" in error())
    files.publish(9, {"Adresse": [r | {"registreringTil": DAYS[-1]} for r in sound["Adresse"]]})
    wait_for(lambda: "delete 2,797 of the 2,797 rows in addresses" in error())
    assert spejl.rows("addresses") == kept
    files.publish(10, sound, total=True)
    wait_for(lambda: not error() and spejl.count("spejl_health", "error IS NOT NULL") == 0)
    assert_expected()


def test_a_true_listing_is_understood(shared_data):
    listing = json.loads((shared_data / "dar/recordings/listing-CVR-excerpt.json").read_text())
    files = msgspec.convert(listing["availableFileDownloads"], list[File])
    assert (files[-1].generation_number, files[-1].file_size_in_bytes) == (525, 8_763_956_902)
