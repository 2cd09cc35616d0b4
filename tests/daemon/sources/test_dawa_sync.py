import os
import pty
from contextlib import suppress

from daemon.demo import town

SPEJLVEJ = town.street(0, "Spejlvej")
RENAMED = ("vejstykke", "update", town.street(0, "Nyvej"))


def logged(spejl, after):
    events = spejl.lines("events", "--after", after)
    return [(e["stream"], e["operation"]) for e in events if e["stream"] != "addresses"]


def test_latest_only_asks(spejl, dawa):
    assert spejl("latest").stdout == "1\n"
    assert not spejl.database.exists()


def test_to_stops_at_a_version_and_refuses_one_out_of_reach(spejl, dawa, register):
    for changes in town.later_changes().values():
        register.commit(changes)
    assert "at txid 2" in spejl("sync", "--to", 2).stdout
    assert "at txid 3, 3 events" in spejl("sync", "--to", 3).stdout
    assert "past 2" in spejl.fails("sync", "--to", 2)
    assert "newest version is 4" in spejl.fails("sync", "--to", 5)
    assert spejl.json("status", "--json")["jobs"][0]["position"] == 3


def test_a_poll_that_finds_nothing_writes_nothing_to_the_log(spejl, dawa):
    spejl("sync")
    before = spejl.snapshot()
    assert "no events" in spejl("sync").stdout
    assert spejl.snapshot() == before


def test_an_entity_added_later_catches_up(spejl, dawa, register):
    dawa.configure(entities=["postnummer"])
    spejl("sync")
    register.commit([RENAMED])
    dawa.configure(entities=["postnummer", "Vejstykker"])
    spejl("sync")
    assert spejl.sql("SELECT navn FROM vejstykke WHERE kode = '0001'") == [("Nyvej",)]


def test_an_entity_that_was_left_out_for_a_while_gets_the_events_it_missed(spejl, dawa, register):
    spejl("sync")
    head = spejl.count("events")
    dawa.configure(entities=["postnummer"])
    register.commit([RENAMED])
    register.commit([("vejstykke", "update", SPEJLVEJ)])
    spejl("sync")
    dawa.configure()
    spejl("sync")
    assert logged(spejl, head) == [("vejstykke", "update")] * 2


def test_an_unknown_entity_is_a_configuration_error(spejl, dawa):
    dawa.configure(entities=["adrese"])
    assert "did you mean adresse?" in spejl.fails("sync", status=2)


def test_new_attributes_become_columns_whether_or_not_the_model_has_them(spejl, dawa, register):
    spejl("sync")
    register.model["vejstykke"]["attributes"].append({"name": "længde", "type": "real"})
    reference = {"$refid": "1", "$url": f"{dawa.url}/blob"}
    odd = {"længde": 4, 'odd "name"; --': "007", "geometri": reference}
    register.commit([("vejstykke", "update", SPEJLVEJ | odd)])
    spejl("sync")
    row = next(row for row in spejl.rows("vejstykke") if row["kode"] == "0001")
    assert (repr(row["længde"]), row['odd "name"; --']) == ("4.0", "007")
    assert spejl.sql("""SELECT max(geometri ->> '$."$refid"') FROM vejstykke""") == [("1",)]
    spejl("verify")


def test_odd_events_do_not_stop_the_feed(spejl, dawa, register):
    spejl("sync")
    head = spejl.count("events")
    unseen = town.address(9, 9) | {"status": None, "adgangsadresseid": "nowhere"}
    changes = [("adresse", "update", unseen), ("adresse", "delete", town.address(8, 8))]
    register.commit([*changes, ("adresse", "insert", town.address(0, 1) | {"status": "odd"})])
    spejl("sync")
    assert [operation for _, operation in logged(spejl, head)] == ["update", "delete", "insert"]
    assert unseen in spejl.rows("adresse")
    spejl("verify")


def test_reconcile_logs_the_events_and_then_the_repairs(spejl, dawa, register):
    spejl("sync")
    head = spejl.count("events")
    register.commit([RENAMED])
    silent = [
        ("adresse", "delete", town.address(0, 1)),
        ("vejstykke", "insert", town.street(7, "Skjultvej")),
        ("postnummer", "update", {"nr": "9997", "navn": "Nyby", "stormodtager": False}),
        ("postnummer", "update", {"stormodtager": False, "navn": "Skinkøbing", "nr": "9998"}),
    ]
    register.commit(silent, publish=False)
    spejl("sync", "--reconcile")
    assert logged(spejl, head) == [
        ("vejstykke", "update"),
        ("adresse", "delete"),
        ("vejstykke", "insert"),
        ("postnummer", "update"),
    ]
    spejl("verify")


def test_an_extract_that_deletes_most_rows_needs_force(spejl, dawa, register):
    spejl("sync")
    before = spejl.snapshot()
    rows = register.extract("adresse")
    register.commit([("adresse", "delete", row) for row in rows[10:]], publish=False)
    assert "would delete 152 of the 162 rows in adresse" in spejl.fails("sync", "--reconcile")
    assert spejl.snapshot() == before
    spejl("sync", "--reconcile", "--force")
    assert spejl.count("adresse") == 10


def test_progress_is_live_on_a_terminal_and_plain_lines_elsewhere(spejl, dawa):
    plain = spejl("sync").stderr
    assert "adresse: wrote 162 rows\n" in plain
    assert "\x1b" not in plain

    screen, terminal = pty.openpty()
    spejl.environment["TERM"] = "xterm"
    process = spejl.start("sync", "--reconcile", stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert process.wait() == 0
    assert b"adresse: read 162 rows" in shown
    assert b"\x1b[" in shown


def test_an_attribute_may_be_named_rowid(spejl, dawa, register):
    register.commit([("vejstykke", "update", town.street(0, "Nyvej") | {"rowid": None})])
    spejl("sync")
    assert spejl.count("addresses", "street = 'Nyvej'")


def test_addresses_are_not_made_from_a_table_that_has_lost_a_column(spejl, dawa):
    spejl("sync")
    spejl.sql("ALTER TABLE adgangsadresse DROP COLUMN husnr")
    spejl.sql("DROP TABLE addresses")
    assert "no such column" in spejl.fails("sync", "--reconcile")
    spejl("rebuild")
    spejl("verify")
