"""`/replikering`, and a second spejl that follows the first through it."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from daemon.demo import town
from tests.support.api import Api
from tests.support.command import Spejl, wait_for
from tests.support.datafordeler import edit, made_up_rows, row

THEN = "2021-01-01T00:00:00Z"
ROAD = made_up_rows()["NavngivenVej"][0]


@pytest.fixture
def replica(spejl):
    (folder := spejl.folder / "replica").mkdir()
    with Spejl(folder) as second:

        def follow(api, **settings):
            second.configure(dawa={"url": f"{api.url}/replikering", "retries": 0} | settings)

        second.follow = follow
        yield second


def assert_follows(spejl, replica, *options):
    replica("sync", *options)
    query = "SELECT * FROM addresses ORDER BY id"
    assert replica.sql(query) == spejl.sql(query)


def latest(api):
    return api("/replikering/senestetransaktion")["txid"]


def test_a_second_spejl_follows_every_kind_of_change(spejl, files, replica):
    api = Api(spejl)
    api("/replikering/senestetransaktion", 503)
    spejl("sync")
    replica.follow(api)
    assert_follows(spejl, replica)
    rows, soon = made_up_rows(), datetime.now(UTC) + timedelta(seconds=3)
    delta = {
        "NavngivenVej": edit(ROAD, soon.isoformat(), registered=THEN, vejnavn="Nyvej"),
        "Adresse": [*edit(rows["Adresse"][0], THEN, status="4"), row("new", husnummer="h21")],
        "Adressepunkt": edit(rows["Adressepunkt"][1], THEN, position="POINT (640100 6310100)"),
        "Postnummer": edit(rows["Postnummer"][0], THEN, postnr="9996"),
    }
    files.publish(11, delta)
    spejl("sync")
    assert_follows(spejl, replica)
    wait_for(lambda: datetime.now(UTC) > soon)
    spejl("sync")
    assert_follows(spejl, replica)
    assert replica.count("addresses", "street = 'Nyvej' AND postcode = '9996'") == 1

    before = api("/replikering/transaktioner")
    api.process.kill()
    spejl("rebuild")
    replica.follow(api := Api(spejl))
    assert api("/replikering/transaktioner") == before
    files.publish(12, rows | {"Adresse": rows["Adresse"][1:]}, total=True)
    spejl("sync")
    assert_follows(spejl, replica)
    assert "no events" in replica("sync", "--reconcile").stdout


def test_a_txid_that_a_restore_has_lost_is_refused(spejl, files, replica):
    spejl("sync")
    spejl("backup", "copy.db")
    files.publish(11, {"NavngivenVej": edit(ROAD, THEN, vejnavn="Tabtvej")})
    spejl("sync")
    replica.follow(api := Api(spejl))
    assert_follows(spejl, replica)
    lost = latest(api)
    for file in spejl.folder.glob("spejl.db-???"):
        file.unlink()
    shutil.move(spejl.folder / "copy.db", spejl.database)
    for generation in 11, 12:
        files.publish(generation, {"Adresse": [row(f"new{generation}", husnummer="h11")]})
    spejl("sync")
    assert lost not in [t["txid"] for t in api("/replikering/transaktioner")]
    api("/replikering/haendelser", 400, entitet="adresse", txidfra=lost + 1)
    api("/replikering/udtraek", 400, entitet="adresse", txid=lost)
    assert "--reconcile" in replica.fails("sync")
    assert_follows(spejl, replica, "--reconcile", "--force")


def test_filters_formats_and_errors(spejl, dawa, register):
    spejl("sync")
    house = town.address(0, 13)
    for changes in town.later_changes().values():
        register.commit(changes)
    register.commit(
        [("adresse", operation, town.address(1, 99)) for operation in ("insert", "delete")]
    )
    spejl("sync")
    api = Api(spejl)
    first, second = api("/replikering/transaktioner")
    counts = {o["entitet"]: tuple(o.values())[1:] for o in second["operationer"]}
    assert counts == {"adresse": (1, 1, 1), "adgangsadresse": (1, 0, 0), "vejstykke": (0, 1, 0)}
    assert api("/replikering/transaktioner", side=2, per_side=1) == [second]
    assert api("/replikering/datamodel")["vejstykke"]["key"] == ["kommunekode", "kode"]

    def events(**query):
        return api("/replikering/haendelser", entitet="adresse", **query)

    [event] = events(id=house["id"].upper(), txidfra=first["txid"] + 1)
    assert (event["operation"], event["data"], event["txid"]) == ("insert", house, second["txid"])
    assert events(sekvensnummerfra=event["sekvensnummer"]) == [event]
    assert len(events(tidspunktfra=second["tidspunkt"], txidtil=0)) == 3
    assert events(tidspunkttil=first["tidspunkt"]) == events(txidfra=second["txid"] + 1) == []
    lines = api.get("/replikering/haendelser", entitet="vejstykke", format="csv").text.split("\r\n")
    assert (
        lines[0] == "txid,sekvensnummer,tidspunkt,operation,kommunekode,kode,navn,adresseringsnavn"
    )
    assert lines[1].endswith(",update,0999,0001,Spejlets Allé,Spejlets Allé")

    road = {"entitet": "vejstykke", "kommunekode": 999, "kode": 1}
    assert api("/replikering/udtraek", txid=first["txid"], **road) == [town.street(0, "Spejlvej")]
    assert api("/replikering/udtraek", **road) == [town.street(0, "Spejlets Allé")]
    postcodes = api.get("/replikering/udtraek", entitet="postnummer", ndjson="").text
    assert postcodes.split("\r\n")[1] == '{"nr":"9998","navn":"Skinkøbing","stormodtager":false}'
    for path, query in [
        ("udtraek", {"txid": second["txid"] + 2}),
        ("udtraek", {"sekvensnummer": 99_999}),
        ("udtraek", {"format": "geojson"}),
        ("udtraek", {"entitet": "bills"}),
        ("haendelser", {"txidtil": second["txid"] + 1}),
        ("haendelser", {"txidfra": 4_000_001}),
        ("haendelser", {"tidspunktfra": "yesterday"}),
        ("transaktioner", {"txid": 99_999_999_999}),
    ]:
        error = api(f"/replikering/{path}", 400, **{"entitet": "adresse"} | query)
        assert error["type"] == "QueryParameterFormatError"
