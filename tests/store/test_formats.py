"""A file of each format opens whole. Each in formats/ is a backup of the demo's made-up data."""

import lzma
from pathlib import Path

import pytest

from store.migrations import FORMAT_VERSION
from tests.support.datafordeler import edit, made_up_rows

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_is_read_written_and_rebuilt(spejl, version):
    packed = FORMATS / f"made-up-{version}.db.xz"
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    before = spejl.snapshot()
    assert before["events"] and before["addresses"] and before["bills"]
    spejl("verify")
    spejl("status")
    assert spejl.sql("PRAGMA user_version") == [(version,)]
    spejl("rebuild")
    assert spejl.sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert spejl.sql("SELECT * FROM pragma_auto_vacuum, pragma_freelist_count") == [(2, 0)]
    spejl("verify")
    assert spejl("reparse").stdout.startswith(f"{len(before['documents'])} parsed")
    assert spejl.json("match", "Spejlets Allé 13", "--json")["grade"] == "certain"
    after = spejl.snapshot()
    assert set(before["events"]) <= set(after["events"])
    assert after["addresses"] == before["addresses"]


def test_format_1_knows_former_names_from_its_own_log_and_starts_a_feed(spejl, files):
    spejl.database.write_bytes(lzma.decompress((FORMATS / "made-up-1-dar.db.xz").read_bytes()))
    head, road = spejl.count("events"), made_up_rows()["NavngivenVej"][0]
    assert spejl.count("addresses", "municipality_code = '1023'") == 1
    assert [e["data"]["street"] for e in spejl.lines("history", "addresses", "a11")] == [
        "Spejlvej",
        "Nyvej",
    ]
    files.publish(11, {"NavngivenVej": (renaming := edit(road, "2021-01-01", vejnavn="Nyvej"))})
    assert "no events" in spejl("sync").stdout
    assert spejl.count("addresses", "municipality_code = '1023'") == 0
    names = "SELECT id, street FROM address_former ORDER BY 1, 2"
    assert spejl.sql(names) == [("a11", "Spejlvej"), ("a12", "Spejlvej"), ("a22", "Genskæret")]
    spejl("verify")

    start = spejl.lines("as-of", "addresses", head)
    files.publish(12, {"NavngivenVej": edit(renaming[0], "2022-01-01", vejnavn="Tredjevej")})
    spejl("sync")
    assert spejl.lines("as-of", "addresses", head) == start
    assert [e["key"] for e in spejl.lines("events", "--stream", "addresses")] == ["a11", "a12"]
    known = spejl.sql(names)
    spejl("rebuild")
    assert (spejl.sql(names), len(known)) == (known, 5)
    spejl("verify")


@pytest.mark.parametrize(("index", "shrinks"), [("", False), ("UNIQUE", True)])
def test_shrinking_never_changes_a_users_rowids(spejl, index, shrinks):
    spejl.database.write_bytes(lzma.decompress((FORMATS / "made-up-1-dar.db.xz").read_bytes()))
    spejl.sql(f"CREATE TABLE notes (text {index})")
    spejl.sql("INSERT INTO notes (rowid, text) VALUES (7, 'seven')")
    spejl("rebuild")
    assert spejl.sql("SELECT rowid FROM notes") == [(7,)]
    assert (spejl.sql("PRAGMA freelist_count") == [(0,)]) == shrinks
