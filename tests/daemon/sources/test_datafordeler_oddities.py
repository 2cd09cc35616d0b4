"""Nobody knows how the live service answers these, so a sync must survive either way."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from daemon.demo.loopback import Reply
from tests.support.datafordeler import DAR_ENTITIES, MUNICIPALITIES, edit, made_up_rows, row
from tests.support.faults import spoiled, status

THEN = "2021-01-01T00:00:00Z"
RENAMING = {"NavngivenVej": edit(made_up_rows()["NavngivenVej"][0], THEN, vejnavn="Nyvej")}
NEW = {"Adresse": [row("new", husnummer="h11")]}


def codes(spejl):
    return set(spejl.sql("SELECT municipality_code, road_code FROM addresses"))


def job(spejl):
    return spejl.json("status", "--json")["jobs"][0]


def totals_downloaded(files):
    return [name for name in files.downloaded if name.startswith("DAR") and "Total" in name]


@pytest.mark.parametrize("empty", [DAR_ENTITIES, ["Husnummer"]])
def test_a_new_model_that_is_listed_empty_is_passed_over(spejl, files, empty):
    files.publish(10, made_up_rows() | dict.fromkeys(empty, b"[]"), total=True, version="5")
    files.add("Kommuneinddeling", [], 3, total=True, version="5", day=10)
    spejl("sync")
    assert codes(spejl) == {("0999", "0001"), ("0999", "0002")}
    assert len([name for name in totals_downloaded(files) if "V5" in name]) == 1


def test_a_total_that_cannot_be_read_stops_neither_a_first_load_nor_the_deltas(spejl, files):
    renamed = made_up_rows() | {"Postnummer": [row("p", nummer="9997", navn="Spejlby")]}
    files.publish(10, renamed, total=True, version="5")
    spejl("sync")
    files.publish(11, {}, entities=DAR_ENTITIES[1:])
    files.publish(11, renamed, total=True)
    files.publish(12, NEW)
    assert "required field postnr" in spejl("sync").stderr
    assert spejl.count("addresses") == 5


@pytest.mark.parametrize("model", ["3", 3, "V3"])
def test_a_model_can_be_pinned(spejl, datafordeler, files, model):
    spejl("sync")
    datafordeler.configure(model=model)
    assert "no DAR total of model V3" in spejl.fails("sync")
    files.publish(700, made_up_rows(), total=True, version="3", day=10)
    assert "at generation 700, no events" in spejl("sync").stdout


def test_an_entity_with_no_temporal_total_is_read_from_bitemporal(spejl, files):
    files.unlist("NavngivenVej_Total")
    rows = [*RENAMING["NavngivenVej"], made_up_rows()["NavngivenVej"][1]]
    files.add("NavngivenVej", rows, 10, total=True, typeOfData="Bitemporal", pointInTime=None)
    files.add("Adresse", NEW["Adresse"], 10, total=True, typeOfData="Bitemporal")
    spejl("sync")
    assert spejl.sql("SELECT street, count(*) FROM addresses GROUP BY 1") == [
        ("Genskæret", 2),
        ("Nyvej", 2),
    ]


def test_odd_entries_that_do_not_concern_us_are_ignored(spejl, datafordeler, files):
    usual = files.listed[0]
    files.listed += [
        dict.fromkeys(usual) | {"register": "DAR"},
        usual | {"municipalityCode": "0101", "generationNumber": None},
        usual | {"containedFileFormat": "csv", "typeOfData": None},
    ]
    datafordeler.configure(registers=[])
    with spoiled(datafordeler, "GetAvailable", lambda reply: reply) as listings:
        assert "warning" not in spejl("sync").stderr
    assert all(request.get("Entity") for request in listings)
    assert spejl.count("addresses") == 4


@pytest.mark.parametrize("fault", ["listing", "download", "corrupt", "fields"])
def test_an_unusable_dagi_does_not_block_the_first_load(spejl, datafordeler, files, fault):
    rows = made_up_rows()
    rows["Husnummer"][0]["vejmidte"] = "1023456789"
    files.publish(10, rows, total=True)
    if fault in ("corrupt", "fields"):
        body = b"[{" if fault == "corrupt" else [row("389999", kode="0999")]
        files.add("Kommuneinddeling", body, 170, total=True, day=10)
    target = {"listing": "DAGI", "download": "GetFile DAGI"}.get(fault, "nothing")
    with spoiled(datafordeler, target, status(401)):
        assert "municipality codes may be missing" in spejl("sync").stderr
    assert codes(spejl) == {(None, None)}
    files.add("Kommuneinddeling", MUNICIPALITIES, 170, total=True, day=10)
    spejl("sync")
    assert codes(spejl) == {("0999", "0001"), ("0999", "0002")}


def test_only_the_fields_that_addresses_reads_are_required(spejl, files):
    rows = made_up_rows() | {"NavngivenVejPostnummer": [{"id_lokalId": "vp"}]}
    del rows["Postnummer"][0]["status"]
    files.publish(10, rows, total=True)
    bare = [{"id_lokalId": "389999", "kommunekode": "0999"}]
    files.add("Kommuneinddeling", bare, 170, total=True, day=10)
    spejl("sync")
    assert spejl.count("addresses", "city = 'Spejlby' AND municipality_code = '0999'") == 4


@pytest.mark.parametrize(("hours", "waits"), [(2, True), (13, False)])
def test_a_total_that_comes_before_its_delta_waits_some_hours(spejl, files, hours, waits):
    spejl("sync")
    files.downloaded.clear()
    made = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
    files.publish(11, made_up_rows(), total=True, generationTime=made)
    assert f"generation {10 if waits else 11}" in spejl("sync").stdout
    files.publish(11, {})
    assert "generation 11" in spejl("sync").stdout
    assert bool(totals_downloaded(files)) != waits


@pytest.mark.parametrize("later", [12, 15], ids=["an entity has no delta", "the numbers jump"])
def test_a_delta_that_never_comes_is_made_up_for_by_the_next_total(spejl, files, later):
    spejl("sync")
    if later == 12:
        files.publish(11, RENAMING, entities=["NavngivenVej"])
        assert "generation 10" in spejl("sync").stdout
    files.publish(later, NEW | RENAMING)
    assert f"generation {later}" in spejl("sync").stdout
    assert spejl.count("addresses", "street = 'Nyvej'") == 3
    assert "a reconcile is owed" in job(spejl)["error"]
    assert "no events" in spejl("sync", "--reconcile").stdout
    assert "a reconcile is owed" in job(spejl)["error"]

    rows = made_up_rows()
    rows["Adresse"].append(row("missed", husnummer="h21"))
    files.publish(later - 1, rows, total=True)
    spejl("sync")
    assert (spejl.count("addresses"), spejl.count("addresses", "street = 'Nyvej'")) == (6, 3)
    assert job(spejl)["error"] is None


def test_the_platforms_bookkeeping_is_neither_kept_nor_compared(spejl, files):
    def imported(number):
        marks = {
            "datafordelerRowId": f"row {number}",
            "datafordelerRowVersion": number,
            "datafordelerRegisterImportSequenceNumber": number,
            "datafordelerOpdateringstid": f"202{number}-01-01T00:00:00Z",
        }
        return {entity: [r | marks for r in rows] for entity, rows in made_up_rows().items()}

    files.publish(10, imported(1), total=True)
    spejl("sync")
    assert not [name for name in spejl.rows("dar_adresse")[0] if "Row" in name or "Import" in name]
    files.publish(11, imported(2))
    files.publish(12, imported(3), total=True)
    assert "at generation 12, no events" in spejl("sync").stdout


def test_a_refusal_is_quoted_without_the_key(spejl, datafordeler, files):
    body = json.dumps({"errorCode": "DAF-FD-0042", "detail": "No such register"}).encode()
    datafordeler.configure(registers=[])
    with spoiled(datafordeler, "GetAvailable", lambda reply: Reply([body], 400)):
        assert "400 Bad Request (DAF-FD-0042: No such register)" in spejl.fails("sync")
    spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = "wrong/key"
    said = spejl.fails("sync")
    assert "DAF-AUTH-0005: No access for" in said
    assert "wrong" not in said


def test_when_nothing_is_usable_it_says_what_was_listed(spejl, datafordeler):
    assert "Listed: nothing" in spejl.fails("sync")
    datafordeler.respond.publish(7, {}, total=True, typeOfData="Current")
    datafordeler.respond.publish(7, {}, total=True, entities=DAR_ENTITIES[1:])
    said = spejl.fails("sync")
    assert "V4 Current json TotalDownload" in said
    assert "V4 Temporal json TotalDownload without Adresse" in said
