from datetime import UTC, datetime, timedelta

import pytest

from daemon import status
from daemon.common import config
from tests.support.command import wait_for
from tests.support.datafordeler import DAR_ENTITIES, edit, made_up_rows, row
from tests.support.faults import fake_clock

THEN = "2021-01-01T00:00:00Z"
ROAD = made_up_rows()["NavngivenVej"][0]
RENAMING = {"NavngivenVej": edit(ROAD, THEN, vejnavn="Nyvej")}


def renamed_total():
    rows = made_up_rows()
    rows["NavngivenVej"][:1] = [r for r in RENAMING["NavngivenVej"] if "registreringTil" not in r]
    return rows


def street(spejl):
    return spejl.sql("SELECT street FROM addresses WHERE id = 'a11'")[0][0]


def sync_logs(spejl, *options):
    head = spejl.count("events")
    spejl("sync", *options)
    events = spejl.lines("events", "--after", head)
    return [(e["stream"], e["operation"], e["key"]) for e in events if e["stream"][:4] == "dar_"]


def test_only_national_temporal_json_of_the_newest_model_is_loaded(spejl, files):
    files.page_size = 7
    decoy = renamed_total()
    files.publish(11, decoy, total=True, typeOfData="Current")
    files.publish(11, decoy, total=True, containedFileFormat="csv")
    files.publish(11, decoy, total=True, municipalityCode="0999")
    files.publish(11, decoy, total=True, entities=DAR_ENTITIES[1:])
    files.publish(700, decoy, total=True, version="3", day=10)
    files.add("Kommuneinddeling", [], 171, total=True, day=11)
    assert spejl("latest").stdout == "10\n"
    assert "at generation 10" in spejl("sync").stdout
    assert spejl.rows("addresses")[2] == {
        "id": "a21",
        "access_id": "h21",
        "status": "current",
        "label": "Genskæret 1, Glasby, 9997 Spejlby",
        "street": "Genskæret",
        "number": "1",
        "floor": None,
        "door": None,
        "locality": "Glasby",
        "postcode": "9997",
        "city": "Spejlby",
        "municipality_code": "0999",
        "road_code": "0002",
        "x": 640002,
        "y": 6310001,
        "lat": pytest.approx(56.912, abs=0.001),
        "lon": pytest.approx(11.299, abs=0.001),
    }
    assert street(spejl) == "Spejlvej"
    assert not list(spejl.folder.glob("*-downloads/*"))


def test_a_generation_waits_until_every_entity_has_it(spejl, files):
    spejl("sync")
    files.publish(11, RENAMING, entities=DAR_ENTITIES[:-1])
    assert sync_logs(spejl) == []
    files.add(DAR_ENTITIES[-1], b"", 11, total=False)
    assert sync_logs(spejl) == [("dar_navngivenvej", "update", "v1")]
    assert street(spejl) == "Nyvej"


def test_to_stops_at_a_generation(spejl, files):
    files.publish(11, {})
    files.publish(12, RENAMING)
    files.publish(12, renamed_total(), total=True)
    assert "up to generation 9" in spejl.fails("sync", "--to", 9)
    assert "at generation 11" in spejl("sync", "--to", 11).stdout
    assert street(spejl) == "Spejlvej"
    assert "newest version is 12" in spejl.fails("sync", "--to", 13)


def test_a_listed_delta_that_cannot_be_had_heals_from_the_next_total(spejl, files):
    spejl("sync")
    del files.contents[files.publish(11, RENAMING)["Adresse"]]
    files.publish(12, {})
    assert "404" in spejl.fails("sync")
    files.publish(13, renamed_total(), total=True)
    assert sync_logs(spejl) == [("dar_navngivenvej", "update", "v1")]


@pytest.mark.parametrize(("version", "old_files_linger"), [("5", False), ("5", True), ("4", False)])
def test_a_retired_model_or_restarted_counter_heals(spejl, files, version, old_files_linger):
    files.publish(11, RENAMING)
    spejl("sync")
    if not old_files_linger:
        files.unlist("DAR_V4")
    files.publish(1, made_up_rows(), total=True, version=version, day=9)
    if not old_files_linger:
        assert "nothing listed for DAR follows on" in spejl.fails("sync")
    files.publish(2, RENAMING | {"Adresse": [row("new", husnummer="h11")]}, version=version, day=20)
    assert sync_logs(spejl) == [("dar_adresse", "insert", "new")]


def test_reconcile_finds_physical_deletes_and_undoes_no_delta(spejl, files):
    files.publish(11, RENAMING)
    spejl("sync")
    rows = made_up_rows()
    del rows["Adresse"][3]
    files.publish(10, rows, total=True)
    assert sync_logs(spejl) == []
    assert sync_logs(spejl, "--reconcile") == [("dar_adresse", "delete", "a22")]
    del rows["Adresse"][1:]
    files.publish(10, rows, total=True)
    assert "would delete 2 of the 3" in spejl.fails("sync", "--reconcile")


def test_it_reconciles_on_its_schedule(spejl, datafordeler, files):
    spejl("sync")
    files.publish(10, renamed_total(), total=True)
    datafordeler.configure(reconcile="1ms")
    assert sync_logs(spejl) == [("dar_navngivenvej", "update", "v1")]


def test_other_spellings_of_the_same_rows_change_nothing(spejl, files):
    rows = made_up_rows()
    rows["Adresse"][0] |= {"dørbetegnelse": "TH", "etagebetegnelse": "ST", "påfund": "x"}
    files.publish(10, rows, total=True)
    spejl("sync")
    assert spejl.count("addresses", "label = 'Spejlvej 1, st. th, 9997 Spejlby'") == 1
    respelled = {
        "ID_LOKALID": "a11",
        "Status": "3",
        "husnummer": "h11",
        "doerbetegnelse": "TH",
        "etagebetegnelse": "ST",
        "paafund": "x",
        "registreringFra": "2020-01-01T01:00:00.0000000+01:00",
        "virkningFra": "2020-01-01T01:00:00",
        "registreringTil": "",
        "virkningTil": "9999-12-31T23:59:59Z",
    }
    point = rows["Adressepunkt"][0] | {"position": "POINT(640001 6310001)"}
    files.publish(11, {"Adresse": [respelled], "Adressepunkt": [point]})
    assert sync_logs(spejl) == []


def test_one_total_may_mix_spellings_and_bring_a_field_late(spejl, files):
    rows = made_up_rows()
    many = [row(f"m{n}", husnummer="h11", dørbetegnelse="tv", fyld="x" * 99) for n in range(3000)]
    rows["Adresse"] += [*many, row("last", husnummer="h11", doerbetegnelse="th", påfund="y")]
    files.publish(10, rows, total=True)
    spejl("sync")
    query = "SELECT dørbetegnelse, påfund, count(*) FROM dar_adresse GROUP BY 1, 2"
    assert spejl.sql(query) == [(None, None, 4), ("th", "y", 1), ("tv", None, 3000)]
    assert "no events" in spejl("sync", "--reconcile").stdout
    spejl("verify")


def test_a_delta_about_the_past_deletes_nothing_but_an_invalidation_does(spejl, files):
    spejl("sync")
    first, second, third, _ = made_up_rows()["Adresse"]
    past = {"virkningFra": "2010-01-01T00:00:00Z", "virkningTil": first["virkningFra"]}
    delta = [first | past | {"registreringTil": THEN}, *edit(second, THEN)[1:]]
    files.publish(11, {"Adresse": [*delta, *edit(third, THEN, status="4")]})
    assert sync_logs(spejl) == [("dar_adresse", "delete", "a12"), ("dar_adresse", "update", "a21")]
    assert spejl.sql("SELECT id FROM addresses ORDER BY id") == [("a11",), ("a22",)]


@pytest.mark.parametrize("in_total", [False, True])
def test_a_future_row_comes_into_force_with_no_new_file(spejl, files, in_total):
    def publish(at):
        change = edit(ROAD, at.isoformat(), registered=THEN, vejnavn="Nyvej")
        rows = made_up_rows()
        rows["NavngivenVej"][:1] = change[0], change[2]
        files.publish(11, rows if in_total else {"NavngivenVej": change}, total=in_total)

    spejl("sync")
    publish(due := datetime.now(UTC) + timedelta(seconds=4))
    spejl.start("run")
    wait_for(lambda: street(spejl) == "Nyvej")
    event = spejl.lines("history", "dar_navngivenvej", "v1")[-1]
    assert datetime.fromisoformat(event["recorded_at"]) >= due
    assert spejl.count("dar_pending") == 0


def test_without_dagi_the_codes_come_from_vejmidte_until_it_appears(spejl, files):
    dagi = [entry for entry in files.listed if entry["register"] == "DAGI"]
    files.unlist("DAGI")
    rows = made_up_rows()
    rows["Husnummer"][0]["vejmidte"] = "0998-0007"
    files.publish(10, rows, total=True)
    spejl("sync")
    codes = "SELECT municipality_code, road_code FROM addresses ORDER BY id LIMIT 2"
    assert spejl.sql(codes) == [("0998", "0007"), (None, None)]
    assert "dangling reference: 3" in spejl("status").stdout
    files.listed += dagi
    spejl("sync")
    assert spejl.sql(codes) == [("0999", "0001")] * 2


def test_a_service_that_has_stopped_publishing_is_stale(spejl, files):
    spejl("sync")
    later = datetime.now(UTC) + timedelta(days=5)
    spejl.sql("UPDATE spejl_health SET attempted_at = ?", later.isoformat())
    assert status.report(config.load(spejl.folder / "spejl.toml"), later).jobs[0].state == "stale"


def test_what_a_clock_that_ran_ahead_did_is_undone(spejl, files):
    next_year = (datetime.now(UTC) + timedelta(days=300)).isoformat()
    files.publish(11, {"NavngivenVej": edit(ROAD, next_year, registered=THEN, vejnavn="Nyvej")})
    spejl("sync")
    (offset := spejl.folder / "offset").write_text("+400d")
    plain = spejl.environment
    spejl.environment = plain | fake_clock(offset)
    spejl("sync")
    assert street(spejl) == "Nyvej"
    spejl.environment = plain
    spejl("sync")
    assert street(spejl) == "Spejlvej"
