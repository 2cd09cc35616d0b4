"""The routes' rules beyond what was recorded, from either source."""

import json
import math
import random
import re
from collections import Counter
from operator import itemgetter

import pytest

from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from store.addresses.search.near import near
from store.open import open_store
from store.register.geometry import to_degrees
from tests.support.api import Api
from tests.support.dawa_samples import recorded_register

KINDS = "/adresser", "/adgangsadresser"


@pytest.fixture(scope="module")
def everything(real):
    return {kind: real(kind, struktur="flad", medtagnedlagte="") for kind in KINDS}


def ids(rows):
    return [row["id"] for row in rows]


def test_whole_lists_stream_in_every_format(real, everything):
    assert [len(everything[kind]) for kind in KINDS] == [2816, 1326]
    live = [row["id"] for row in everything["/adresser"] if row["status"] == 1]
    assert live == sorted(live)
    assert ids(real("/adresser", noformat="")) == live
    assert ids(f["properties"] for f in real("/adresser", format="geojson")["features"]) == live
    assert ids(map(json.loads, real.get("/adresser", ndjson="").text.split("\r\n"))) == live
    assert [line[:36] for line in real.get("/adresser", format="csv").text.splitlines()[1:]] == live


@pytest.mark.parametrize("kind", KINDS)
def test_any_filters_select_what_they_say(real, everything, kind):
    chance, rows = random.Random(8), everything[kind]
    names = "id vejnavn husnr postnr kommunekode vejkode supplerendebynavn status nøjagtighed"
    names += " navngivenvej_id adgangspunktid vejpunkt_id"
    names += " etage dør adgangsadresseid" * (kind == "/adresser")
    retired = [row for row in rows if row["status"] == 2]
    for _ in range(60):
        some = chance.sample(rows, chance.randint(1, 2)) + chance.sample(retired, 1)
        wanted = {n: [row[n] for row in some] for n in chance.sample(names.split(), 3)}
        query = {n: "|".join(str(v or "") for v in values) for n, values in wanted.items()}
        expected = [row for row in rows if all(row[n] in values for n, values in wanted.items())]
        assert real(kind, struktur="flad", medtagnedlagte="", **query) == expected, query
        live = ids(row for row in expected if row["status"] == 1)
        assert ids(real(kind, struktur="mini", side=2, per_side=3, **query)) == live[3:6], query


def test_a_search_has_one_order_whether_or_not_a_filter_needs_whole_rows(real, everything):
    streets = Counter(row["vejnavn"] for row in everything["/adresser"] if row["vejnavn"])
    for street, _ in streets.most_common(8):
        for text in street, street[:4]:
            page = {"q": text, "per_side": 230}
            found = real("/adresser/autocomplete", **page)
            assert len(found) > 20
            assert found == real("/adresser/autocomplete", **page, cirkel="10.5,56,900000")


def test_reverse_and_near_find_their_way_among_piles_of_entrances(spejl):
    chance, register, spots = random.Random(3), town.founded(), {}
    piles = [(641000.5, 6310000.25), (641000.55, 6310000.25), (641004.0, 6310002.0)]
    changes = []
    for number in range(100, 700):
        x, y = chance.choice(piles)
        if number % 5 == 0:
            x, y = round(chance.gauss(x, 15), 2), round(chance.gauss(y, 15), 2)
        entrance = town.entrance(0, number) | {"etrs89koordinat_øst": x, "etrs89koordinat_nord": y}
        changes.append(("adgangsadresse", "insert", entrance))
        changes.append(("adresse", "insert", town.address(0, number)))
        spots[entrance["id"]] = x, y
    register.commit(changes)
    with Loopback(DawaServer(register)) as dawa:
        spejl.configure(dawa={"url": f"{dawa.url}/replikering"})
        spejl("sync")
    api = Api(spejl)
    for _ in range(60):
        x, y = (round(chance.gauss(n, chance.choice([1, 30])), 2) for n in chance.choice(piles))
        _, nearest = min((math.dist((x, y), spot), id_) for id_, spot in spots.items())
        assert api("/adgangsadresser/reverse", x=x, y=y, srid=25832)["id"] == nearest
    lon, lat = to_degrees(*piles[0])
    with open_store(spejl.database) as store:
        found = near(store, lat, lon, len(spots))
    assert sorted(address.access_id for address, _ in found) == sorted(spots)


def test_a_search_has_each_address_once_with_its_own_roads_short_name(spejl):
    register = town.founded()
    # Streets 0 and 2 lie in one postcode, and get one name.
    names = {0: ("Spejlvej", "Spejlv"), 2: ("Spejlvej", "Spejlvej"), 1: ("A-Vej", None)}
    roads = (
        town.street(index, name) | {"adresseringsnavn": short}
        for index, (name, short) in names.items()
    )
    register.commit([("vejstykke", "update", road) for road in roads])
    with Loopback(DawaServer(register)) as dawa:
        spejl.configure(dawa={"url": f"{dawa.url}/replikering"})
        spejl("sync")
    api = Api(spejl)
    for path, name in ("/adresser", "adresse"), ("/adgangsadresser", "adgangsadresse"):
        for street in "Spejlvej", "A-Vej", town.STREETS[3]:
            rows = api(path, vejnavn=street, struktur="flad")
            pages = (
                api(f"{path}/autocomplete", q=street, side=n, per_side=7) for n in range(1, 10)
            )
            found = [hit[name] for page in pages for hit in page]
            short_name = itemgetter("id", "adresseringsvejnavn")
            assert sorted(map(short_name, found)) == sorted(map(short_name, rows))
            assert (found[0]["husnr"], found[0].get("etage")) == ("1", None)
    both = api("/adresser", q="spejlvej", struktur="mini")
    assert {row["adresseringsvejnavn"] for row in both} == {"Spejlv", "Spejlvej"}
    [flat] = api("/adresser/autocomplete", q="a-vej 4, 1. th")
    assert flat["tekst"].startswith("A-Vej 4, 1. th")


def test_shapes_and_reverse_agree_with_measuring_every_entrance(real):
    chance, rows = random.Random(8), real("/adgangsadresser", struktur="flad", srid=25832)
    for row in chance.sample(rows, 30):
        which, point = chance.choice(
            [
                ("adgangspunkt", itemgetter("etrs89koordinat_øst", "etrs89koordinat_nord")),
                ("vejpunkt", itemgetter("vejpunkt_x", "vejpunkt_y")),
            ]
        )
        reach = chance.choice([30, 300] if which == "vejpunkt" else [30, 3000, 90_000])
        x, y = (round(chance.gauss(n, reach / 2), 1) for n in point(row))
        options = {"srid": 25832, "geometri": which, "struktur": "flad"}
        metres = {each["id"]: math.dist((x, y), point(each)) for each in rows}
        found = real("/adgangsadresser/reverse", x=x, y=y, **options)
        assert metres[found["id"]] == min(metres.values())
        found = real("/adgangsadresser", cirkel=f"{x},{y},{reach}", **options)
        assert ids(found) == [id_ for id_ in metres if metres[id_] <= reach]
        diamonds = [
            [[x + r, y], [x, y + r], [x - r, y], [x, y - r], [x + r, y]] for r in (reach, reach / 4)
        ]
        steps = {each["id"]: abs(point(each)[0] - x) + abs(point(each)[1] - y) for each in rows}
        found = real("/adgangsadresser", polygon=json.dumps(diamonds), **options)
        assert ids(found) == [id_ for id_ in steps if reach / 4 <= steps[id_] <= reach]


def test_any_address_can_be_typed_to_the_end_or_picked(real, everything):
    live = [row for row in everything["/adresser"] if row["status"] == 1]
    for row in random.Random(8).sample(live, 60):
        label = row["betegnelse"]
        assert real("/autocomplete", q=label, caretpos=len(label))[0]["tekst"] == label
        assert row["id"] in ids(real("/adresser", q=label, struktur="mini"))
        entrances = real(
            "/autocomplete", q=f"{row['vejnavn']} ", startfra="adgangsadresse", per_side=200
        )
        for item in entrances:
            if item["type"] == "adgangsadresse" and item["data"]["id"] == row["adgangsadresseid"]:
                picked = {"caretpos": item["caretpos"], "adgangsadresseid": item["data"]["id"]}
                entrances = real("/autocomplete", q=item["tekst"], per_side=200, **picked)
        assert label in [item["tekst"] for item in entrances]


def test_a_search_keeps_to_its_filters(real):
    def texts(path="/autocomplete", **query):
        return [item["tekst"].strip() for item in real(path, **query)]

    assert texts(q="station", kommunekode=155) == ["Stationsvej"]
    assert texts(q="r", cirkel="10.39634939,55.40122573,10") == ["Ridehusgade"]
    assert texts(q="Stationsvej 5", kommunekode=326, type="adgangsadresse") == [
        "Stationsvej 5, Løve, 4270 Høng"
    ]
    assert texts("/adgangsadresser/autocomplete", q="49", vejnavn="Ridehusgade") == [
        "Ridehusgade 49, 5000 Odense C"
    ]
    found = real("/adgangsadresser", q="Eliasgade 10", medtagnedlagte="")
    assert sorted(entrance["status"] for entrance in found) == [1, 2]


def test_dawa_as_the_source_gives_the_same(real, spejl, shared_data):
    entities = ["adresse", "adgangsadresse", "vejstykke", "postnummer", "vejpunkt"]
    with Loopback(DawaServer(recorded_register(shared_data / "dawa"))) as dawa:
        spejl.configure(dawa={"url": f"{dawa.url}/replikering", "entities": entities})
        spejl("sync")
    other = Api(spejl, "--url", real.url)
    for path in *KINDS, "/vejstykker":
        for ours, theirs in zip(
            *(api(path, struktur="flad") for api in (other, real)), strict=True
        ):
            unknown = {name for name in ours if ours[name] != theirs[name]}
            unknown = {n for n in unknown if not re.search("ejerlav|matrikel|esr|bbox|visuelt", n)}
            assert {ours[name] for name in unknown} <= {None}
            assert unknown <= {
                "kommunenavn",
                "vejpunkt_ændret",
                "darstatus",
                "navngivenvej_darstatus",
            }
    assert len(other("/postnumre", stormodtagere="")) == len(other("/postnumre")) + 19


def test_every_route_answers_on_a_source_with_few_columns(town_api):
    keys = {
        "/adresser/{id}": town.address(0, 1)["id"],
        "/adgangsadresser/{id}": town.entrance(0, 1)["id"],
        "/postnumre/{nr}": "9997",
        "/kommuner/{kode}": "999",
        "/vejnavne/{navn}": "Gammel Glasgade",
        "/vejstykker/{kommunekode}/{kode}": "999/1",
    }
    loaded = {"autocomplete", "datavask", "historik", *(path.split("/")[1] for path in keys)}
    query = {"x": 11.3, "y": 56.9}, {"betegnelse": "Spejlvej 1"}
    for path, operations in town_api("/openapi.json")["paths"].items():
        if path.startswith(("/replikering", "/health", "/openapi")) or path == "/":
            continue
        known = {parameter["name"]: parameter for parameter in operations["get"]["parameters"]}
        needed = next((q for q in query if all(known.get(n, {}).get("required") for n in q)), {})
        url = f"{path.partition('{')[0]}{keys[path]}" if path in keys else path
        if "{" in url or path.split("/")[1] not in loaded:
            assert town_api.get(url, **needed).status_code in (200, 400, 404), town_api.log()
            continue
        for format_ in known["format"]["schema"]["enum"]:
            for structure in known.get("struktur", {}).get("schema", {}).get("enum", [""]):
                text = {"q": "s" if "kommuner" not in path else "0"} if "autoc" in path else {}
                reply = town_api.get(url, format=format_, struktur=structure, **needed, **text)
                needs_shapes = "geojson" in format_ or path.endswith("reverse")
                is_refused = needs_shapes and path.startswith(("/postn", "/kommuner", "/vejst"))
                assert reply.status_code == (400 if is_refused else 200), (url, town_api.log())
                assert len(reply.text) > 10, url


def test_history_and_datavask_from_the_log(town_api):
    renamed, retired = town.address(2, 1)["id"], town.address(1, 1)["id"]
    for path, id_ in ("adresser", renamed), ("adgangsadresser", town.entrance(2, 1)["id"]):
        before, after = town_api(f"/historik/{path}", id=id_)
        assert (before["vejnavn"], after["vejnavn"]) == ("Ekkoallé", "Genlydsvej")
        assert before["virkningslut"] == after["virkningstart"] > "2"
        washed = town_api(f"/datavask/{path}", betegnelse="Ekkoallé 1, 9997 Spejlby")
        (result,) = washed["resultater"]
        assert (washed["kategori"], result["aktueladresse"]["id"]) == ("A", id_)
        assert [result[n]["vejnavn"] for n in ("adresse", "aktueladresse")] == [
            "Ekkoallé",
            "Genlydsvej",
        ]
    assert [version["status"] for version in town_api("/historik/adresser", id=retired)] == [1, 2]
    washed = town_api("/datavask/adresser", betegnelse="Genskæret 1, 9998 Skinkøbing")
    assert (washed["kategori"], washed["resultater"][0]["aktueladresse"]["status"]) == ("A", 2)
    washed = town_api("/datavask/adresser", betegnelse="xyzzy")
    assert (washed["kategori"], len(washed["resultater"])) == ("C", 1)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/adresser?sognekode=7783", "needs sogn, which is not loaded. See [dawa] entities"),
        ("/autocomplete?q=sp&regionskode=1084", "needs region"),
        ("/adgangsadresser?matrikelnr=1a", "needs the parcel numbers"),
        ("/kommuner?x=10&y=55", "needs kommune"),
        ("/postnumre/reverse?x=10&y=55", "needs dagi_postnummer"),
        ("/vejstykker?regex=(a*)*b", "none of a group"),
        ("/adresser?zone=Byzone", "needs the planning register"),
        ("/adresser?postnr=", "found type null"),
        ("/adresser?husnr=1-3", "Ugyldigt husnr"),
        ("/adresser?cirkel=55.4,10.4,50", "X coordinate not within"),
        ("/adresser?cirkel=10.4,55.4,0", "større end 0"),
        ("/adresser?polygon=[[[10,55],[11,55],[11,56],[10,56]]]", "cannot be open"),
        ("/adresser?polygon=" + "[" * 1999, "notJson"),
        ("/adresser?q=a%00", "0-karakteren"),
        ("/adresser?" + "x=1&" * 5000, "at most 16000"),
    ],
    ids=lambda text: text[:40],
)
def test_refusals_say_why(town_api, path, message):
    assert message in str(town_api(path, expect=400)["details"])


def test_no_value_of_any_parameter_breaks_a_route(town_api):
    odd = [
        "",
        "0",
        "9" * 30,
        "-1",
        "1e999",
        "'",
        '" OR 1',
        "*",
        "a* ^b NEAR(c)",
        "%",
        "²",
        "٣",
        "|",
    ]
    odd += ["İß", "\u0301", "\r\n", "1,2,3", "[[1]]", "true", "_" * 12, "1 " * 40, "g 1 t", "10.5"]
    chance = random.Random(8)
    for path, operations in town_api("/openapi.json")["paths"].items():
        parameters = [p for p in operations["get"]["parameters"] if p["in"] == "query"]
        names = [p["name"] for p in parameters if not p["description"].startswith("Refused")]
        texts = [name for name in names if name in ("q", "betegnelse")]
        for value in odd if texts else chance.sample(odd, 5):
            queries = [{chance.choice(names): value}]
            for query in [*queries, *({name: value, "fuzzy": ""} for name in texts)]:
                status = town_api.get(path, **{"per_side": 2} | query).status_code
                assert status < 500 or path == "/health", (path, query, town_api.log())
