"""A file that would lose much changes nothing, until a sound one comes or a person accepts it."""

import pytest

from tests.support.datafordeler import edit, made_up_rows, row
from tests.support.faults import fake_clock

THEN = "2021-01-01T00:00:00Z"
NEW = {"Adresse": [row("new", husnummer="h11")]}


def town(flats=200):
    rows = made_up_rows()
    rows["Adresse"] += [row(f"f{n}", husnummer="h11", etagebetegnelse="1") for n in range(flats)]
    return rows


def respelled():
    rows = town()
    for flat in rows["Adresse"][4:]:
        flat["etage"] = flat.pop("etagebetegnelse")
    return rows


def closing(entity, count=None):
    return {entity: [r | {"registreringTil": THEN} for r in town()[entity][:count]]}


def retiring(count):
    return {
        "Adresse": [r for old in town()["Adresse"][:count] for r in edit(old, THEN, status="4")]
    }


def failing(spejl):
    job = spejl.json("status", "--json", status=1)["jobs"][0]
    assert job["state"] == "failing"
    return job["error"]


@pytest.fixture
def loaded(spejl, files):
    files.publish(10, town(), total=True)
    spejl("sync")
    return spejl.snapshot()


@pytest.mark.parametrize(
    ("rows", "loss"),
    [
        (town(120), "delete 80 of the 204 rows in dar_adresse"),
        (respelled(), "empty etagebetegnelse in 200 rows of dar_adresse"),
    ],
)
def test_a_held_total_does_not_stop_the_deltas(spejl, files, loaded, rows, loss):
    files.publish(10, rows, total=True)
    assert loss in spejl.fails("sync", "--reconcile")
    assert spejl.snapshot() | {"log_batches": loaded["log_batches"]} == loaded
    files.publish(11, NEW)
    files.downloaded.clear()
    assert "generation 11" in spejl("sync").stdout
    assert not [name for name in files.downloaded if "Total" in name]
    assert loss in failing(spejl)
    assert "clock" not in failing(spejl)
    files.publish(11, town() | {"Adresse": town()["Adresse"] + NEW["Adresse"]}, total=True)
    assert "no events" in spejl("sync").stdout
    spejl("status")


@pytest.mark.parametrize(
    ("delta", "loss"),
    [
        (closing("Adresse"), "delete 204 of the 204 rows in dar_adresse"),
        (retiring(50), "delete 50 of the 204 rows in addresses"),
        (closing("NavngivenVej", 1), "empty street in 202 rows of addresses"),
    ],
)
def test_a_held_delta_stops_the_later_ones(spejl, files, loaded, delta, loss):
    files.publish(11, delta)
    files.publish(12, NEW)
    for _ in range(2):
        assert loss in spejl.fails("sync")
    assert spejl.snapshot() == loaded
    assert loss in failing(spejl)
    files.publish(11, town(), total=True)
    assert "generation 12" in spejl("sync").stdout
    assert spejl.count("addresses") == 205
    spejl("status")


@pytest.mark.parametrize("total", [False, True])
def test_force_accepts_what_is_held(spejl, files, loaded, total):
    files.publish(10 if total else 11, town(150) if total else retiring(50), total=total)
    spejl.fails("sync", "--reconcile")
    spejl("sync", "--force")
    assert spejl.count("addresses") == 154
    spejl("status")
    spejl("verify")


def test_periods_that_no_longer_end_are_no_loss(spejl, files):
    rows = town()
    ending = [flat | {"virkningTil": "2099-01-01T00:00:00Z"} for flat in rows["Adresse"]]
    files.publish(10, rows | {"Adresse": ending}, total=True)
    spejl("sync")
    files.publish(11, rows, total=True)
    spejl("sync")
    assert spejl.count("dar_adresse", "virkningTil IS NULL") == 204


def test_force_accepts_only_what_it_has_been_shown(spejl, files, loaded):
    files.publish(11, retiring(50))
    files.publish(12, {"Adresse": closing("Adresse")["Adresse"][50:]})
    assert "generation 11" in spejl.fails("sync")
    assert "generation 12" in spejl.fails("sync", "--force")
    assert spejl.count("addresses") == 154


def test_rows_that_end_by_the_clock_are_held_too(spejl, files, loaded):
    end = {"virkningTil": "2028-01-01T00:00:00Z", "registreringFra": THEN}
    files.publish(11, {"Adresse": [flat | end for flat in town()["Adresse"]]})
    (offset := spejl.folder / "offset").write_text("@2027-12-31 00:00:00")
    spejl.environment |= fake_clock(offset)
    spejl("sync")
    offset.write_text("@2028-01-02 00:00:00")
    assert "delete 204 of the 204 rows in addresses" in spejl.fails("sync")
    files.publish(12, town(), total=True)
    spejl("sync")
    assert (spejl.count("addresses"), spejl.count("spejl_holds")) == (204, 0)


def test_another_area_does_not_excuse_a_loss_inside_it(spejl, datafordeler, files, loaded):
    files.publish(10, town(20), total=True)
    datafordeler.configure(municipalities=["0999"])
    assert "delete 180 of the 204 rows in addresses" in spejl.fails("sync")


def test_nor_does_the_move_from_dawa(spejl, dawa, register, datafordeler, files):
    dawa.configure()
    spejl("sync")
    few = [row(address["id"], husnummer="h11") for address in register.extract("adresse")[:20]]
    files.publish(10, made_up_rows() | {"Adresse": few}, total=True)
    datafordeler.configure()
    assert "delete 142 of the 162 rows in addresses" in spejl.fails("sync")


def test_a_building_may_lose_its_locality(spejl, files):
    rows = town()
    rows["Husnummer"][0]["supplerendeBynavn"] = "s"
    files.publish(10, rows, total=True)
    files.publish(11, {"Husnummer": edit(rows["Husnummer"][0], THEN, supplerendeBynavn=None)})
    spejl("sync")
    assert spejl.count("addresses", "locality IS NULL") == 202


def test_a_few_dozen_rows_may_go(spejl, files, loaded):
    files.publish(11, retiring(30))
    spejl("sync")
    assert spejl.count("addresses") == 174


def test_a_bad_dagi_file_is_held_while_dar_goes_on(spejl, files, loaded):
    files.add("Kommuneinddeling", [row("1", kommunekode="0001")], 171, total=True, day=11)
    files.publish(11, NEW)
    assert "DAGI" in spejl.fails("sync")
    assert spejl.count("addresses", "municipality_code = '0999'") == 205


def test_a_wrong_clock_is_named(spejl, files, loaded):
    (offset := spejl.folder / "offset").write_text("@2019-01-01 00:00:00")
    right, spejl.environment = spejl.environment, spejl.environment | fake_clock(offset)
    assert "this machine's clock, which says 2019-01-01" in spejl.fails("sync")
    assert spejl.snapshot() == loaded
    spejl.environment = right
    spejl("sync")
    spejl("status")


def test_a_dawa_extract_that_lacks_an_attribute_is_held(spejl, dawa, register):
    spejl("sync")
    before = spejl.snapshot()
    rows = register.extract("adresse")
    register.commit([("adresse", "update", r | {"etage": None}) for r in rows], publish=False)
    assert "empty etage" in spejl.fails("sync", "--reconcile")
    assert spejl.snapshot() == before
    spejl("sync")
    assert "empty etage" in failing(spejl)
    spejl("sync", "--force")
    assert spejl.count("addresses", "floor IS NOT NULL") == 0
    spejl("status")
