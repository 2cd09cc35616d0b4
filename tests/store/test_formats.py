"""A file of each format opens whole. Each in formats/ is a backup of the demo's made-up data."""

import lzma
from pathlib import Path

import pytest

from store.migrations import FORMAT_VERSION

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
    spejl("verify")
    assert spejl("reparse").stdout.startswith("4 parsed")
    assert spejl.json("match", "Spejlets Allé 13", "--json")["grade"] == "certain"
    after = spejl.snapshot()
    assert set(before["events"]) <= set(after["events"])
    assert after["addresses"] == before["addresses"]
