"""Keeping a copy of `addresses` in step, and remembering what addresses were called."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from daemon.demo import town
from daemon.sources.datafordeler.backfill import FEW
from store.open import open_store
from store.sqlite.locks import Locks
from tests.support.command import wait_for
from tests.support.datafordeler import edit, made_up_rows, row

THEN, LATER = "2021-01-01T00:00:00Z", "2022-02-02T00:00:00.5Z"


def former(spejl):
    return spejl.sql("SELECT id, street, number, floor FROM address_former ORDER BY 1, 2, 3, 4")


def test_the_manuals_follower_keeps_a_copy_through_every_kind_of_change(
    spejl, dawa, register, datafordeler, files
):
    def follow():
        subprocess.run([sys.executable, "follow.py"], cwd=spejl.folder, check=True, env=with_spejl)
        with closing(sqlite3.connect(spejl.folder / "copy.db")) as copy:
            rows = copy.execute("SELECT id, label FROM places ORDER BY id").fetchall()
        assert rows == spejl.sql("SELECT id, label FROM addresses ORDER BY id")

    manual = (Path(__file__).parents[2] / "docs" / "guides" / "following.md").read_text()
    (spejl.folder / "follow.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    with_spejl = spejl.environment | {"PATH": str(Path(sys.executable).parent)}
    dawa.configure()
    spejl("sync")
    follow()
    spejl.sql("CREATE TABLE gone (id)")
    spejl.sql("CREATE TRIGGER t AFTER DELETE ON addresses BEGIN INSERT INTO gone VALUES (1); END")
    for changes in town.later_changes().values():
        register.commit(changes)
        spejl("sync")
        follow()
    before = spejl.count("addresses")
    datafordeler.configure()
    spejl("sync")
    follow()
    assert (spejl.count("gone"), spejl.count("addresses")) == (1 + before, 4)
    spejl("verify")


def test_a_change_is_published_with_its_cause(spejl, files):
    spejl("sync")
    assert spejl.lines("events", "--stream", "addresses") == []
    loaded, before = spejl.count("events"), spejl.rows("addresses")
    follower = spejl.start("events", "--stream", "addresses", "--follow")
    files.publish(11, {"NavngivenVej": edit(made_up_rows()["NavngivenVej"][0], THEN, vejnavn="Ny")})
    spejl("sync")
    events = spejl.lines("events", "--after", loaded, "--stream", "addresses")
    assert [event["data"] for event in events] == spejl.rows("addresses")[:2]
    assert {(e["operation"], e["version"], e["batch"]) for e in events} == {("update", 11, 3)}
    assert events[0]["cursor"] in wait_for(follower.stdout.readline)
    assert spejl.lines("history", "addresses", "a11")[-1]["position"] == events[0]["position"]
    assert spejl.lines("as-of", "addresses", loaded) == before


@pytest.mark.parametrize("by", ["total", "deltas"])
def test_earlier_periods_are_kept_alike_from_a_total_and_from_deltas(spejl, files, by):
    first = made_up_rows()
    renumbered = edit(first["Husnummer"][0], THEN, husnummertekst="7")
    touched = edit(renumbered[0], LATER, jordstykke="1")
    deltas = [
        {"Husnummer": renumbered, "Adresse": edit(first["Adresse"][3], THEN, status="4")},
        {"Husnummer": touched, "NavngivenVej": edit(first["NavngivenVej"][0], LATER, vejnavn="Ny")},
    ]
    total = {e: [*rows, *(r for d in deltas for r in d.get(e, []))] for e, rows in first.items()}
    closed = {
        (r["id_lokalId"], r["registreringFra"])
        for rs in total.values()
        for r in rs
        if "registreringTil" in r
    }
    total = {
        e: [
            r
            for r in rs
            if (r["id_lokalId"], r["registreringFra"]) not in closed or "virkningTil" in r
        ]
        for e, rs in total.items()
    }
    if by == "deltas":
        spejl("sync")
        files.publish(11, deltas[0])
        files.publish(12, deltas[1])
        spejl("sync")
    files.publish(12, total, total=True)
    assert ("no events" in spejl("sync", "--reconcile").stdout) == (by == "deltas")
    assert spejl.sql("SELECT earlier FROM dar_husnummer WHERE id_lokalId = 'h11'") == [
        ('{"2020-01-01T00:00:00Z":{"husnummertekst":"1"},"2021-01-01T00:00:00Z":{}}',)
    ]
    names = [
        ("a11", "Spejlvej", "1", None),
        ("a11", "Spejlvej", "7", None),
        ("a12", "Spejlvej", "2", None),
        ("a22", "Genskæret", "2", None),
    ]
    assert former(spejl) == names
    retired = spejl.lines("history", "addresses", "a22")
    assert [event["operation"] for event in retired] == ["insert", "delete"]
    assert retired[1]["occurred_at"] == THEN
    assert retired[1]["data"]["label"] == "Genskæret 2, Glasby, 9997 Spejlby"
    spejl("verify")
    spejl("rebuild")
    assert former(spejl) == names


def test_many_earlier_periods_follow_their_total_in_small_batches(spejl, files):
    """As after an upgrade. The road was renamed before the house got its number."""
    rows = made_up_rows()
    rows["Husnummer"] += [rows["Husnummer"][1] | {"id_lokalId": f"f{n}"} for n in range(FEW)]
    files.publish(10, rows, total=True)
    spejl("sync")
    before = spejl.rows("addresses")

    def ended(current, since, until, **fields):
        return current | {"virkningFra": f"{since}-01-01", "virkningTil": until} | fields

    now = rows["Adresse"][0]["virkningFra"]
    house, road = rows["Husnummer"][0], rows["NavngivenVej"][0]
    rows["Husnummer"] += [ended(each, 2010, now, jordstykke="1") for each in rows["Husnummer"][4:]]
    rows["Husnummer"] += [ended(house, 2010, now, husnummertekst="7")]
    rows["Adresse"] += [ended(rows["Adresse"][0], 2010, now)]
    rows["NavngivenVej"] += [
        ended(road, 2010, "2015-01-01", vejnavn="Gammelvej"),
        ended(road, 2015, now),
    ]
    files.publish(10, rows, total=True)
    sizes = "SELECT count(*) FROM events WHERE stream GLOB 'dar_*' GROUP BY batch"
    spejl.sql("CREATE TRIGGER t AFTER UPDATE ON dar_navngivenvej BEGIN SELECT RAISE(FAIL, ''); END")
    spejl("sync", "--reconcile", status=1)  # the trigger stops it among the small batches
    assert spejl.sql(sizes)[1:] == [(FEW,), (1,), (1,)]
    spejl.sql("DROP TRIGGER t")
    with Locks(spejl.folder / "spejl.db-locks").hold("rebuild"):  # which stops it after them
        spejl("sync", status=1)
    assert spejl.sql(sizes)[1:] == [(FEW,), (1,), (1,), (1,)]

    files.downloaded.clear()
    assert "no events" in spejl("sync").stdout
    assert former(spejl) == [("a11", "Gammelvej", "7", None), ("a11", "Spejlvej", "7", None)]
    assert spejl.rows("addresses") == before
    spejl("verify")
    assert not list(spejl.folder.glob("*-downloads/*"))
    spejl("sync")
    assert not files.downloaded


def test_a_period_that_the_register_takes_back_is_forgotten(spejl, files):
    rows = made_up_rows()
    mistake = rows["Husnummer"][0] | {"virkningFra": "2010-01-01T00:00:00Z", "husnummertekst": "9"}
    mistake["virkningTil"] = "2015-01-01T00:00:00Z"
    rows["Husnummer"].append(mistake)
    files.publish(10, rows, total=True)
    spejl("sync")
    earlier = "SELECT earlier FROM dar_husnummer WHERE id_lokalId = 'h11'"
    assert spejl.sql(earlier) == [
        ('{"2010-01-01T00:00:00Z":{"husnummertekst":"9"},"2015-01-01T00:00:00Z":null}',)
    ]
    files.publish(11, {"Husnummer": [mistake | {"registreringTil": THEN}]})
    spejl("sync")
    assert spejl.sql(earlier) == [(None,)]


def test_an_entrance_is_indexed_also_while_it_has_no_address(spejl, files):
    bare = "SELECT id, label FROM address_bare_entrances"
    entrance = made_up_rows()["Husnummer"][0] | {"id_lokalId": "h9", "husnummertekst": "9"}
    files.publish(11, {"Husnummer": [entrance]})
    spejl("sync")
    assert spejl.sql(bare) == [("h9", "Spejlvej 9, 9997 Spejlby")]
    spejl("verify")
    files.publish(12, {"Adresse": [row("a9", husnummer="h9")]})
    spejl("sync")
    assert spejl.sql(bare) == []
    spejl("verify")


@pytest.mark.parametrize("stream", ["addresses", "vejstykke"])
def test_a_snapshot_can_be_resumed_at_any_row_and_goes_on_with_later_changes(
    spejl, dawa, register, stream
):
    spejl("sync")
    rows = spejl.lines("events", "--snapshot", "--stream", stream)
    assert [row["data"] for row in rows] == spejl.lines("as-of", stream, spejl.count("events"))
    assert {(row["operation"], row["previous"]) for row in rows} == {("insert", None)}
    register.commit(town.later_changes()["Spejlvej is renamed"])
    spejl("sync")
    later = spejl.lines("events", "--after", rows[-1]["cursor"], "--stream", stream)
    by_key = {str(row["key"]): row["data"] for row in rows}
    assert later
    assert all(event["previous"] == by_key[str(event["key"])] != event["data"] for event in later)
    resumed = spejl.lines("events", "--after", rows[0]["cursor"], "--stream", stream)
    assert resumed == rows[1:] + later


def test_a_snapshot_that_follows_waits_for_the_first_load(spejl, dawa):
    open_store(spejl.database, writable=True).connection.close()
    assert "no stream addresses" in spejl.fails("events", "--snapshot", "--stream", "addresses")
    assert "--stream" in spejl.fails("events", "--snapshot", status=2)
    follower = spejl.start("events", "--snapshot", "--stream", "addresses", "--follow")
    spejl("sync")
    assert '"operation":"insert"' in follower.stdout.readline()
