"""A file of each format opens whole. Each in formats/ is a backup of the demo's made-up data."""

import lzma
import re
from pathlib import Path

import pytest

from daemon.demo import town
from store.migrations import FORMAT_VERSION
from tests.support.command import Spejl
from tests.support.datafordeler import edit, made_up_rows

FORMATS = Path(__file__).with_name("formats")
VERSIONS = sorted(int(file.name[8]) for file in FORMATS.glob("made-up-?.db.xz"))
OLDER = range(1, FORMAT_VERSION)


def unpack(spejl, name):
    content = lzma.decompress((FORMATS / f"made-up-{name}.db.xz").read_bytes())
    spejl.database.write_bytes(content)
    return content


def schema(spejl):
    """Each object, less what tells only of when it was made: quotes, numbers, column order."""
    found = set()
    own = "'bakery', 'region', 'kommune', 'sogn'"  # a job's table, and entities that one may add
    objects = f"SELECT type, name, sql FROM sqlite_master WHERE tbl_name NOT IN ({own})"
    for kind, name, sql in spejl.sql(objects):
        if kind == "table":
            sql = frozenset(spejl.sql("SELECT name, type, pk FROM pragma_table_xinfo(?)", name))
        elif kind == "index" and sql:
            sql = sql.partition(" ON ")[2].replace('"', "")
        found.add((kind, re.sub(r"_\d+$", "", name), sql))
    return found


@pytest.mark.parametrize("version", OLDER)
def test_a_migrated_file_has_the_schema_of_a_new_one(demo, tmp_path_factory, version):
    with Spejl(tmp_path_factory.mktemp("old")) as old:
        unpack(old, version)
        assert f"now, and had format {version}" in old("upgrade").stdout
        assert "already" in old("upgrade").stdout
        old.configure()
        old("run", "--once")  # which makes the streams `due` and `health`
        assert schema(old) == schema(demo)


def test_format_2_has_its_index_mended_and_keeps_its_table_of_addresses(spejl):
    unpack(spejl, 2)
    index = "SELECT name FROM sqlite_master WHERE name GLOB 'spejl_addresses_by_postcode_*'"
    [(name,)] = spejl.sql(index)
    spejl.sql(f"DROP INDEX {name}")
    spejl.sql(f'CREATE INDEX "{name}" ON "addresses" (postcode)')
    pages = "SELECT name, rootpage FROM sqlite_master WHERE name GLOB 'address*'"
    before = spejl.sql(pages)
    spejl("upgrade")
    columns = spejl.sql("SELECT name FROM pragma_index_info(?)", name)
    assert (columns, spejl.sql(pages)) == ([("postcode",), ("municipality_code",)], before)


@pytest.mark.parametrize("version", OLDER)
def test_a_reader_names_the_upgrade_and_a_backup_copies_the_file_as_it_is(spejl, version):
    content = unpack(spejl, version)
    for command in ["status"], ["verify"], ["query", "SELECT 1"], ["events"], ["search", "a"]:
        assert "run `spejl upgrade`" in spejl.fails(*command)
    spejl("backup", "copy.db")
    assert spejl.database.read_bytes() == content
    before = spejl.snapshot()
    spejl.database = spejl.folder / "copy.db"
    assert (spejl.sql("PRAGMA user_version"), spejl.snapshot()) == ([(version,)], before)


@pytest.mark.parametrize(
    ("kind", "name", "rest"),
    [
        ("TABLE", "address_former", "AS SELECT 'mine' AS id"),
        ("TABLE", "Address_References", "AS SELECT 'mine' AS note"),
        ("TABLE", "address_bare_entrances", "AS SELECT * FROM addresses"),
        ("VIEW", "address_former", "AS SELECT 'mine'"),
        ("INDEX", "address_former", "ON addresses (door)"),
        ("TABLE", "log_previous", "AS SELECT 'mine'"),
        ("INDEX", "log_previous", "ON addresses (door)"),
        ("TABLE", "bill_decisions", "AS SELECT 'mine'"),
    ],
)
def test_a_migration_stops_at_a_name_that_the_user_has_taken(spejl, kind, name, rest):
    unpack(spejl, 1)
    spejl.sql(f"CREATE {kind} {name} {rest}")
    mine = f"SELECT * FROM sqlite_master WHERE name = '{name}'"
    before = spejl.sql(mine)
    assert f"{name.lower()} is already in the database" in spejl.fails("upgrade")
    assert (spejl.sql(mine), spejl.sql("PRAGMA user_version")) == (before, [(1,)])
    spejl.sql(f"DROP {kind} {name}")
    spejl("upgrade")
    spejl("verify")


@pytest.mark.parametrize("version", OLDER)
def test_a_migration_keeps_what_the_user_has_added(spejl, version):
    unpack(spejl, version)
    spejl.sql("CREATE TABLE my_notes (text)")
    spejl.sql("CREATE VIEW my_view AS SELECT street FROM addresses")
    for table in "addresses", "address_streets":
        spejl.sql(f"CREATE INDEX my_index_on_{table} ON {table} (postcode)")
    for moment, table in ("AFTER", "addresses"), ("AFTER", "bills"), ("INSTEAD OF", "events"):
        spejl.sql(f"CREATE TRIGGER my_{table} {moment} DELETE ON {table} BEGIN SELECT 1; END")
    mine = "SELECT name, sql FROM sqlite_master WHERE name GLOB 'my_*' ORDER BY 1"
    before = spejl.sql(mine)
    spejl("upgrade")
    assert spejl.sql(mine) == before


def test_a_table_that_the_user_has_put_in_the_place_of_an_index_stays(spejl, dawa, register):
    spejl("sync")
    spejl.sql("DROP TABLE address_former")
    spejl.sql("CREATE TABLE address_former AS SELECT 'mine' AS id")
    register.commit([("adresse", "insert", town.address(0, 1, "9", "tv"))])
    for command in "rebuild", "sync":
        assert "address_former is already in the database" in spejl.fails(command)
    assert spejl.rows("address_former") == [{"id": "mine"}]


@pytest.mark.parametrize("version", VERSIONS)
def test_it_is_read_written_and_rebuilt(spejl, version):
    unpack(spejl, version)
    before = spejl.snapshot()
    assert before["events"] and before["addresses"] and before["bills"]
    assert spejl.sql("PRAGMA user_version") == [(version,)]
    spejl("upgrade")
    spejl("verify")
    spejl("status")
    spejl("rebuild")
    assert spejl.sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert spejl.sql("SELECT * FROM pragma_auto_vacuum, pragma_freelist_count") == [(2, 0)]
    spejl("verify")
    waiting = spejl.count("documents", "status = 'review'")  # the demo has one on purpose
    assert waiting == (version > 2)
    assert spejl("reparse").stdout.startswith(f"{len(before['documents']) - waiting} parsed")
    assert spejl.json("match", "Spejlets Allé 13", "--json")["grade"] == "certain"
    after = spejl.snapshot()
    assert set(before["events"]) <= set(after["events"])
    assert after["addresses"] == before["addresses"]


def test_format_1_knows_former_names_from_its_own_log_and_starts_a_feed(spejl, files):
    unpack(spejl, "1-dar")
    head, road = spejl.count("events"), made_up_rows()["NavngivenVej"][0]
    assert spejl.count("addresses", "municipality_code = '1023'") == 1
    files.publish(11, {"NavngivenVej": (renaming := edit(road, "2021-01-01", vejnavn="Nyvej"))})
    assert "1 event logged" in spejl("sync").stdout  # the municipality gains its boundary
    assert spejl.count("addresses", "municipality_code = '1023'") == 0
    names = "SELECT id, street FROM address_former ORDER BY 1, 2"
    assert spejl.sql(names) == [("a11", "Spejlvej"), ("a12", "Spejlvej"), ("a22", "Genskæret")]
    history = spejl.lines("history", "addresses", "a11")
    assert [event["data"]["street"] for event in history] == ["Spejlvej", "Nyvej"]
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
    unpack(spejl, "1-dar")
    spejl.sql(f"CREATE TABLE notes (text {index})")
    spejl.sql("INSERT INTO notes (rowid, text) VALUES (7, 'seven')")
    spejl("rebuild")
    assert spejl.sql("SELECT rowid FROM notes") == [(7,)]
    assert (spejl.sql("PRAGMA freelist_count") == [(0,)]) == shrinks
