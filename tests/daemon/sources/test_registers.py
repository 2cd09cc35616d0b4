"""DAGI, MAT, DS and BBR, through the real command."""

import json
import lzma
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import shapely

from tests.support.api import load_recorded
from tests.support.command import wait_for
from tests.support.datafordeler import edit, row, square
from tests.support.dawa_samples import read_lines
from tests.support.faults import fake_clock, spoiled, status
from tests.support.registers import (
    ALL,
    AWAY,
    HOME,
    in_force,
    made_up,
    parcel,
    publish,
    publish_all,
)

THEN = "2021-01-01T00:00:00Z"


@pytest.fixture
def files(datafordeler):
    return publish_all(datafordeler.respond)


def areas(spejl, columns, id_="a11"):
    return spejl.sql(f"SELECT {columns} FROM address_areas WHERE id = ?", id_)[0]


def ids(spejl, table, where="1"):
    return [id_ for (id_,) in spejl.sql(f"SELECT id_lokalId FROM {table} WHERE {where} ORDER BY 1")]


def sync_logs(spejl, *options):
    """The events of a sync, but for those that repeat an area's change for replicas."""
    head, repeated = spejl.count("events"), ("dawa_kommune", "dawa_region", "dawa_retskreds")
    spejl("sync", *options)
    events = [e for e in spejl.lines("events", "--after", head) if e["stream"] not in repeated]
    return {(e["stream"], e["operation"], e["key"]) for e in events}


def job(spejl, register, status=0):
    jobs = spejl.json("status", "--json", status=status)["jobs"]
    return next(each for each in jobs if each["name"] == f"datafordeler:{register}")


def test_all_are_loaded_joined_verified_and_rebuilt(spejl, datafordeler, files):
    datafordeler.configure(registers=ALL)
    assert "DAGI lists no total with rows for Landsdel, Politikreds" in spejl("sync").stderr
    assert areas(spejl, "region, parish, parcel_number, bfe_number") == ("Vest", "Glas", "1a", 101)
    courts = [areas(spejl, "court_district", id_) for id_ in ("a11", "a21")]
    assert courts == [("Vestre Ret",), ("Østre Ret",)]
    buildings = "SELECT id, building_id, use, year_built, roof, rooms FROM address_buildings"
    assert sorted(spejl.sql(buildings)) == [
        ("a11", "b1", "detached house", 1931, "77", None),
        ("a12", "b3", "flats", None, None, 3),
    ]
    names = "ds_places AS p JOIN ds_stednavn ON navngivetSted_objectid = p.objectid"
    assert spejl.sql(f"SELECT entity, type, skrivemaade FROM {names}") == [("Soe", "sø", "Blanksø")]
    assert job(spejl, "DS")["state"] == "ok"
    assert not sync_logs(spejl) | sync_logs(spejl, "--reconcile")
    before = spejl.rows("address_areas")
    for damage in "DELETE FROM mat_shapes_tree", "DROP VIEW ds_places", "DROP TABLE bbr_enhed":
        spejl.sql(damage)
    faults = spejl("verify", status=1)
    for name in "mat_shapes_tree mat_ejerlav 77", "ds_places", "bbr_enhed":
        assert name in faults.stdout + faults.stderr
    spejl("rebuild")
    spejl("verify")
    assert spejl.rows("address_areas") == before
    assert not list(spejl.folder.glob("*-downloads/*"))


@pytest.mark.parametrize("by", ["total", "delta"])
def test_regions_merge_and_a_border_moves_with_no_address_rewritten(spejl, files, by):
    spejl("sync")
    dagi, merged = made_up()["DAGI"], row("r3", THEN, regionskode="1086", navn="Hele")
    wider = square(639_000, 6_309_000, 2500)
    changes = {
        "Kommuneinddeling": [
            *edit(dagi["Kommuneinddeling"][0], THEN, regionLokalid="r3", geometri=wider),
            *edit(dagi["Kommuneinddeling"][1], THEN, regionLokalid="r3"),
        ],
        "Regionsinddeling": [merged, *edit(dagi["Regionsinddeling"][0], THEN)[1:]],
        "Retskreds": [
            *edit(dagi["Retskreds"][0], THEN, geometri=AWAY),
            *edit(dagi["Retskreds"][1], THEN, geometri=wider),
        ],
    }
    if by == "total":
        changes["Regionsinddeling"].append(dagi["Regionsinddeling"][1])
    publish(files, "DAGI", 11, changes, total=by == "total")
    assert {stream for stream, _, _ in sync_logs(spejl)} == {f"dagi_{e.lower()}" for e in changes}
    assert areas(spejl, "region_code, court_district") == ("1086", "Østre Ret")
    assert ids(spejl, "dagi_regionsinddeling") == ["r2", "r3"]
    spejl("verify")


def test_an_area_whose_successor_a_current_total_lacks_does_not_vanish(spejl, files):
    municipalities = made_up()["DAGI"]["Kommuneinddeling"]
    municipalities[0]["virkningTil"] = "2026-01-12T00:00:00Z"  # the day after the total
    publish(files, "DAGI", 10, {"Kommuneinddeling": municipalities})
    spejl("sync")
    assert areas(spejl, "municipality") == ("Spejl",)


def test_a_future_change_from_a_delta_outlives_a_current_total(spejl, files):
    spejl("sync")
    [parish] = made_up()["DAGI"]["Sogneinddeling"]
    soon = (datetime.now(UTC) + timedelta(days=2)).isoformat()
    change = edit(parish, soon, registered=THEN, navn="Nyt")
    publish(files, "DAGI", 11, {"Sogneinddeling": change}, total=False)
    publish(files, "DAGI", 11, {"Sogneinddeling": change[2:]})
    spejl("sync")
    assert areas(spejl, "parish") == ("Glas",)
    (offset := spejl.folder / "offset").write_text("+3d")
    spejl.environment |= fake_clock(offset)
    spejl("sync")
    assert areas(spejl, "parish") == ("Nyt",)


def test_the_old_model_is_read_at_full_scale_until_the_new_one_is_filled(spejl, files):
    files.unlist("DAGI")
    old, new = {}, made_up()["DAGI"]
    new["Regionsinddeling"] += [row(f"r{n}", navn="Flere") for n in (3, 4, 5)]
    for entity, rows in new.items():
        old[entity] = [
            {name.replace("Lokalid", "LokalId"): value for name, value in each.items()}
            | {"skala": scale, "id_lokalId": prefix + each["id_lokalId"], "NUTS2vaerdi": "DK01"}
            for each in rows
            for prefix, scale in (("", "1:10.000"), ("9", "1:500.000"))
        ]
    old["Valglandsdel"] = [
        row("20915001", navn="Grov", skala="1:2.000.000"),
        row("25915001", navn="Fin", skala="1:250.000"),
    ]
    publish(files, "DAGI", 645, old, version="1", day=10)
    publish(files, "DAGI", 3, dict.fromkeys(old, b"[]"), day=10)
    spejl("sync")
    assert job(spejl, "DAGI")["state"] == "ok"
    assert ids(spejl, "dagi_kommuneinddeling") == ["389998", "389999"]
    assert spejl.sql("SELECT id_lokalId, navn FROM dagi_valglandsdel") == [("915001", "Fin")]
    assert areas(spejl, "region") == ("Vest",)
    publish(files, "DAGI", 4, new, day=11)
    assert {stream for stream, _, _ in sync_logs(spejl)} == {"dagi_regionsinddeling"}
    assert (job(spejl, "DAGI")["position"], areas(spejl, "region")) == (4, ("Vest",))


def test_odd_shapes_are_read_or_named(spejl, files):
    ring = "639000 6309000, 6.4E5 6309000, 640000 6310000"
    shapes = {
        "spaced": f"srid=25832;polygon (( {ring}, 639000 6309000 ))",
        "open": f"POLYGON(({ring}))",
        "empty": "MULTIPOLYGON EMPTY",
        "curved": f"CURVEPOLYGON(CIRCULARSTRING({ring}))",
        "infinite": "POINT (NaN 1e999)",
        "nested": {"wkt": 1},
        "words": "ingen",
    }
    rows = [row(name, navn=name, geometri=shape) for name, shape in shapes.items()]
    publish(files, "DAGI", 10, {"Sogneinddeling": rows})
    assert "4 shapes of Sogneinddeling cannot be read" in spejl("sync").stderr
    stored = spejl.sql("SELECT DISTINCT geometri FROM dagi_sogneinddeling WHERE geometri NOTNULL")
    assert stored == [(f"POLYGON (({ring.replace('6.4E5', '640000')}, 639000 6309000))",)]
    assert ids(spejl, "dagi_sogneinddeling", "geometri NOTNULL") == ["open", "spaced"]
    spejl("verify")


@pytest.mark.parametrize("fault", ["listing", "download", "fields", "name"])
def test_trouble_with_one_register_keeps_nothing_else_back(spejl, datafordeler, files, fault):
    datafordeler.configure(registers=ALL)
    if fault == "fields":
        publish(files, "MAT", 10, {"Lodflade": [in_force("l1")]})
    elif fault == "name":
        datafordeler.configure()
        spejl("sync")
        spejl.sql("CREATE TABLE mat_lodflade (mine)")
        datafordeler.configure(registers=ALL)
    target = {"listing": "MAT", "download": "GetFile Lodflade"}.get(fault, "nothing")
    with spoiled(datafordeler, target, status(500)):
        assert "MAT may be out of date" in spejl("sync").stderr
    assert (spejl.count("addresses"), spejl.count("bbr_bygning")) == (4, 4)
    assert spejl.count("mat_jordstykke") == (2 if fault in ("download", "fields") else 0)
    assert job(spejl, "MAT", status=1)["state"] == "failing"
    if fault == "name":
        spejl.sql("DROP TABLE mat_lodflade")
    publish(files, "MAT", 10, made_up()["MAT"])
    spejl("sync")
    assert (job(spejl, "MAT")["state"], spejl.count("mat_lodflade")) == ("ok", 2)
    spejl("verify")


@pytest.mark.parametrize("way_out", ["force", "total"])
def test_an_entity_that_would_lose_its_shapes_is_held_alone(spejl, files, way_out):
    parishes = [row(f"s{n}", navn="Glas", geometri=HOME) for n in range(9)]
    publish(files, "DAGI", 10, {"Sogneinddeling": parishes})
    spejl("sync")
    regions = [each | {"navn": "Ny"} for each in made_up()["DAGI"]["Regionsinddeling"]]
    blank = [each | {"geometri": "?"} for each in parishes]
    publish(files, "DAGI", 11, {"Sogneinddeling": blank, "Regionsinddeling": regions})
    files.publish(11, {"Adresse": [row("new", husnummer="h11")]})
    for _ in range(2):
        assert "empty geometri in 9 rows of dagi_sogneinddeling" in spejl.fails("sync")
    assert areas(spejl, "region", "new") == ("Ny",)
    assert spejl.count("dagi_sogneinddeling", "geometri NOTNULL") == 9
    assert job(spejl, "DAGI", status=1)["state"] == "failing"
    if way_out == "total":
        publish(files, "DAGI", 12, {"Sogneinddeling": parishes})
    spejl("sync", *["--force"] * (way_out == "force"))
    assert spejl.count("dagi_sogneinddeling", "geometri ISNULL") == 9 * (way_out == "force")
    spejl("status")
    spejl("verify")


def test_turning_a_register_off_and_on_loses_no_history(spejl, datafordeler, files):
    datafordeler.configure(registers=[])
    spejl("sync")
    assert (spejl.count("dagi_kommuneinddeling"), spejl.count("dagi_sogneinddeling")) == (2, 0)
    datafordeler.configure(registers=["DAGI", "MAT"])
    spejl("sync")
    datafordeler.configure()
    renumbered = [parcel(1, "0999") | {"matrikelnummer": "1b"}, parcel(2, "0998")]
    publish(files, "MAT", 30, {"Jordstykke": renumbered})
    assert not sync_logs(spejl)
    assert "turned off" in job(spejl, "MAT")["error"]
    datafordeler.configure(registers=["DAGI", "MAT"])
    spejl("sync")
    assert areas(spejl, "parcel_number") == ("1b",)
    history = spejl.lines("history", "mat_jordstykke", "j1")
    assert [event["operation"] for event in history] == ["insert", "update"]


def test_each_follows_the_municipalities(spejl, datafordeler, files):
    def kept():
        tables = "mat_jordstykke", "mat_lodflade", "mat_samletfastejendom", "ds_soe", "bbr_bygning"
        regions = ids(spejl, "dagi_regionsinddeling", "geometri NOTNULL")
        return " ".join([*regions, *(id_ for table in tables for id_ in ids(spejl, table))])

    datafordeler.configure(registers=ALL, municipalities=["Spejl"])
    spejl("sync")
    assert kept() == "r1 j1 l1 e1 p1 b1 b2 b3"
    shapes = [in_force(f"l{n}", jordstykkeLokalId=f"j{n}", geometri=HOME) for n in (3, 4)]
    publish(files, "MAT", 11, {"Lodflade": shapes}, total=False)
    spejl("sync")
    publish(files, "MAT", 11, {"Jordstykke": [parcel(3, "0999"), parcel(4, "0998")]}, total=False)
    spejl("sync")
    assert kept() == "r1 j1 j3 l1 l3 e1 p1 b1 b2 b3"
    datafordeler.configure(registers=ALL)
    spejl("sync")
    assert kept() == "r1 r2 j1 j2 j3 j4 l1 l2 l3 l4 e1 e2 p1 p2 b1 b2 b3 b4"
    spejl("verify")


def test_a_load_that_is_killed_shows_nothing_and_is_taken_up_again(spejl, datafordeler, files):
    spejl("sync")
    many = [in_force(f"l{n}", jordstykkeLokalId="j1", geometri=HOME) for n in range(20_000)]
    publish(files, "MAT", 10, {"Lodflade": many})
    datafordeler.configure(registers=["DAGI", "MAT"])
    loading = spejl.start("sync")
    wait_for(lambda: spejl.sql("SELECT 1 FROM sqlite_master WHERE name GLOB '*new_mat_jord*'"))
    loading.send_signal(signal.SIGKILL)
    loading.wait()
    assert (spejl.count("mat_jordstykke"), spejl.count("mat_lodflade")) in ((0, 0), (2, 20_000))
    spejl("sync")
    assert spejl.count("mat_lodflade") == 20_000
    assert not spejl.sql("SELECT name FROM sqlite_master WHERE name GLOB 'spejl_draft[0-9]*'")


def test_an_older_file_gains_the_areas(spejl, files):
    packed = Path(__file__).parents[2] / "store" / "formats" / "made-up-1-dar.db.xz"
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    files.publish(11, {})
    spejl("upgrade")
    spejl("verify")
    assert not [key for stream, _, key in sync_logs(spejl) if stream == "addresses"]
    assert areas(spejl, "municipality_code, region") == ("0999", "Vest")
    assert spejl.lines("history", "dagi_kommuneinddeling", "389999")[0]["operation"] == "insert"
    spejl("verify")


def test_a_users_own_address_areas_is_left_alone(spejl, datafordeler, files):
    datafordeler.configure(registers=[])
    spejl("sync")
    spejl.sql("CREATE VIEW address_areas AS SELECT 'mine'")
    datafordeler.configure()
    spejl("sync")
    assert spejl.sql("SELECT * FROM address_areas") == [("mine",)]


def test_boundaries_are_exported_as_geojson(spejl, files):
    spejl("sync")
    query = "SELECT navn, geometri FROM dagi_kommuneinddeling WHERE kommunekode = '0999'"
    [feature] = spejl.json("query", query, "--geojson")["features"]
    assert feature["properties"] == {"navn": "Spejl"}
    [(lon, lat)] = spejl.sql("SELECT lon, lat FROM addresses WHERE id = 'a11'")
    boundary = shapely.from_geojson(json.dumps(feature["geometry"]))
    assert boundary.centroid.coords[0] == pytest.approx((lon, lat), abs=1e-4)
    assert "row 1 is not valid WKT" in spejl.fails("query", "SELECT 'POLYGON ((1))'", "--geojson")


def test_the_views_agree_with_dawas_replies(spejl, shared_data):
    load_recorded(spejl, shared_data, ALL)
    ours = {each["access_id"]: each for each in spejl.rows("address_areas")}
    exchanges = read_lines(shared_data / "registers" / "exchanges.ndjson.gz")
    theirs = {each["id"]: each for each in entrances_in(exchanges) if each["id"] in ours}
    assert theirs
    columns = {"sogn": "parish", "region": "region", "landsdel": "province"}
    columns |= {"politikreds": "police_district", "retskreds": "court_district"}
    columns |= {"storkreds": "constituency", "ejerlav": "cadastral_district"}
    for id_, entrance in theirs.items():
        expected = {name: (entrance[field] or {}).get("navn") for field, name in columns.items()}
        assert {name: ours[id_][name] for name in expected} == expected, id_
    courts = spejl.sql("SELECT navn, geometri FROM dagi_retskreds")
    courts = {name: shapely.from_wkt(wkt) for name, wkt in courts}
    found = spejl.sql("SELECT court_district, x, y FROM address_areas JOIN addresses USING (id)")
    assert max(courts[name].distance(shapely.Point(x, y)) for name, x, y in found) < 500
    units = "SELECT count(DISTINCT id) FROM address_buildings WHERE unit_id NOTNULL"
    assert spejl.sql(units)[0][0] > 2300


def test_real_boundaries_at_full_scale(spejl, files, shared_data):
    rows = read_lines(shared_data / "registers" / "full-scale-2018.ndjson.gz")
    publish(files, "DAGI", 645, {each["entity"]: [each] for each in rows}, version="1")
    spejl("sync")
    for each in rows:
        [(id_, wkt)] = spejl.sql(f"SELECT id_lokalId, geometri FROM dagi_{each['entity']}")
        assert id_ == each["id.lokalId"]
        assert shapely.from_wkt(wkt).equals(shapely.from_wkt(each["geometri"]))
    spejl("verify")


def entrances_in(value):
    if isinstance(value, str) and value[:1] in ("[", "{") and '"retskreds"' in value:
        value = json.loads(value)
    if isinstance(value, dict) and {"id", "retskreds", "sogn", "adgangspunkt"} <= value.keys():
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from entrances_in(member)
