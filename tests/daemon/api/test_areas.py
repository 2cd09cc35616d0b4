"""Areas, roads, parcels and places: filters, missing registers, replicas, and DAWA as source."""

import json
import random

import pytest
import shapely

from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from daemon.demo.register import MemoryRegister
from store.dawa import catalogue
from store.dawa.cadastre import PARCELS
from store.dawa.catalogue import Item
from store.dawa.connection import RegisterConnection
from store.dawa.place_names import NAMES
from store.open import open_store
from tests.support.api import Api
from tests.support.command import Spejl
from tests.support.datafordeler import KEY, RecordedRows, Simulator, publish_samples, row
from tests.support.dawa_samples import read_lines, recorded_register
from tests.support.registers import publish, publish_all

HOUSE = "0a3f5081-c2b5-32b8-e044-0003ba298018"
AT_HOUSE = {"x": 11.92602, "y": 55.53827}


@pytest.mark.parametrize(
    "names",
    [
        *("regionskode", "sognekode", "politikredskode", "retskredskode", "landsdelsnuts3"),
        *("opstillingskredskode", "storkredsnummer", "valglandsdelsbogstav", "ejerlavkode"),
        *("matrikelnr", "ejerlavkode matrikelnr", "kommunekode afstemningsområdenummer"),
    ],
)
def test_a_filter_keeps_exactly_the_entrances_with_that_field(everything, entrances, names):
    known = [each for each in entrances if all(map(each.get, names.split()))]
    for one in random.Random(1).sample(known, 2):
        wanted = {name: one[name] for name in names.split()}
        found = everything("/adgangsadresser", struktur="mini", **wanted)
        assert [e["id"] for e in found] == [e["id"] for e in known if wanted.items() <= e.items()]


@pytest.fixture(scope="module")
def entrances(everything):
    return everything("/adgangsadresser", struktur="flad")


def test_a_place_keeps_the_entrances_in_it_or_near_it(everything, entrances):
    (place,) = everything("/steder", primærtnavn="Odense Centrum", format="geojson", srid=25832)[
        "features"
    ]
    shape, id_ = shapely.geometry.shape(place["geometry"]), place["properties"]["id"]
    far = {
        e["id"]: shape.distance(shapely.Point(e["etrs89koordinat_øst"], e["etrs89koordinat_nord"]))
        for e in entrances
    }
    for query, reach in ({"bebyggelsesid": id_}, 0), ({"stedid": id_, "stedafstand": 300}, 300):
        found = {each["id"] for each in everything("/adgangsadresser", **query)}
        assert set() < found == {key for key, metres in far.items() if metres <= reach}


@pytest.mark.parametrize(
    ("request_", "field", "expected"),
    [
        ("/kommuner?q=350", "navn", ["Lejre"]),
        ("/kommuner?q=Odnse&fuzzy&per_side=1", "navn", ["Odense"]),
        ("/kommuner?regionskode=1081&kode=851|101", "navn", ["Aalborg"]),
        ("/kommuner?cirkel=11.926,55.538,10000&q=rosk*", "navn", ["Roskilde"]),
        ("/kommuner?x=11&y=56.2&nærmeste=true", "navn", ["Syddjurs"]),
        ("/kommuner?x=11&y=56.2&nærmeste=false", "navn", []),
        ("/storkredse?regionskode=1083", "nummer", ["6", "7"]),
        ("/storkredse?per_side=3&side=4", "nummer", ["10"]),
        ("/landsdele?nuts3=dk031", "navn", ["Fyn"]),
        ("/afstemningsomraader?q=lejre", "navn", ["Osted"]),
        ("/jordstykker?q=Osted Borup 2M", "matrikelnr", ["2m"]),
        ("/jordstykker?q=60851 2m", "matrikelnr", ["2m"]),
        ("/jordstykker?featureid=876295|990000001", "matrikelnr", ["2m"]),
        ("/navngivneveje?regex=^Ride.*e$", "navn", ["Ridehusgade"]),
        ("/navngivneveje?q=hovedvejen&kommunekode=265", "navn", ["Hovedvejen"]),
        ("/navngivneveje?postnr=4174&navn=Hovedvejen", "navn", ["Hovedvejen"]),
        (
            "/navngivneveje?vejstykkeid=5cabd4f8-4eae-11e8-93fd-066cff24d637",
            "navn",
            ["Ridehusgade"],
        ),
        ("/vejstykker?q=hovedvejen roskilde", "kode", ["0903"]),
        (
            "/vejnavnpostnummerrelationer?q=hovedvejen lejre",
            "betegnelse",
            ["Hovedvejen, 4320 Lejre"],
        ),
        ("/vejnavnpostnummerrelationer?x=10.39635&y=55.40123", "vejnavn", ["Ridehusgade"]),
        ("/stednavne2?q=midtbyen odense", "navn", ["Midtbyen"]),
        ("/stednavne2?q=midtbyen aarhus", "navn", []),
        ("/stednavne?q=drag&autocomplete", "betegnelse", ["Dragør"]),
        ("/steder?kommunekode=751", "primærtnavn", ["Aarhus"]),
        ("/steder?x=11.926&y=55.538&nærmeste&hovedtype=Landskabsform", "undertype", ["ø"]),
    ],
)
def test_filters_and_searches(everything, request_, field, expected):
    assert [each[field] for each in everything(request_)] == expected


def test_a_place_name_is_completed_in_the_short_structure(everything):
    (found,) = everything("/stednavne2", q="aar", autocomplete="true", undertype="by|bydel")
    id_ = "12337669-a188-6b98-e053-d480220a5a3f"
    assert list(found.items()) == [
        *(("sted_id", id_), ("sted_hovedtype", "Bebyggelse"), ("sted_undertype", "by")),
        *(("navn", "Aarhus"), ("brugsprioritet", "primær"), ("navnestatus", "suAutoriseret")),
        ("href", f"{everything.url}/stednavne2/{id_}/Aarhus"),
        ("betegnelse", "Aarhus, Aarhus Kommune (by)"),
    ]


def test_every_list_with_a_search_completes_with_a_label(everything):
    paths = everything("/openapi.json")["paths"]
    for path in (path for path in paths if f"{path}/autocomplete" in paths):
        (found,) = everything(path, autocomplete="", per_side=1)
        assert found["betegnelse"], path


@pytest.mark.parametrize("query", [{}, {"regionskode": "1083"}])
def test_the_nearest_come_in_order(everything, query):
    point = shapely.Point(684630, 6158581)
    every = everything("/kommuner", format="geojson", srid=25832, **query)["features"]
    every.sort(key=lambda feature: point.distance(shapely.geometry.shape(feature["geometry"])))
    found = everything(
        "/kommuner", x=point.x, y=point.y, srid=25832, nærmeste="", per_side=4, **query
    )
    assert [each["kode"] for each in found] == [each["properties"]["kode"] for each in every[:4]]


def test_types_of_place_are_spelt_as_dawa_spelt_them(spejl):
    types = {"Idraetsanlaeg": "Idraetsanlæg", "Navigationsanlaeg": "Navigationsanlaeg"}
    types |= {"Sevaerdighed": "Seværdighed", "Vandloeb": "Vandløb"}
    places = {name: [row(name, objectid=name, geometri="POINT(640000 6310000)")] for name in types}
    places["Stednavn"] = [
        {"objectid": number, "navngivetSted_objectid": name, "skrivemaade": name}
        | {"brugsprioritet": "primær"}
        for number, name in enumerate(types, 1)
    ]
    spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
    with Loopback(publish_all(Simulator())) as server:
        publish(server.respond, "DS", 11, places)
        spejl.configure(datafordeler={"url": f"{server.url}/FileDownloads", "registers": ["DS"]})
        spejl("sync")
    found = Api(spejl)("/steder", hovedtype="|".join(types.values()))
    assert {place["primærtnavn"]: place["hovedtype"] for place in found} == types


@pytest.mark.parametrize("filters", [{"ejerlavkode": [60851]}, {"kommunekode": ["0350"]}])
def test_completing_a_parcel_number_reads_only_parcels_that_pass(everything, monkeypatch, filters):
    register, read, items = RegisterConnection(everything.database, open_store, {}), [], Item.of
    register.begin()
    parcels = catalogue.Catalogue(register, PARCELS)
    every = [PARCELS.key_of(each) for each in parcels.select(filters)]
    monkeypatch.setattr(Item, "of", lambda row, *rest: read.append(row) or items(row, *rest))
    found = [PARCELS.key_of(each) for each in parcels.search("2", True, False, filters)]
    register.close()
    assert sorted(found) == [key for key in every if key[1].startswith("2")] != []
    assert {PARCELS.key_of(row) for row in read if "matrikelnr" in row} <= {*every}


def test_a_long_list_is_read_in_pages_without_gaps(everything, monkeypatch):
    register = RegisterConnection(everything.database, open_store, {})
    register.begin()
    for kind in PARCELS, NAMES:
        monkeypatch.setattr(catalogue, "_FIRST_PAGE", 10_000)
        whole = list(map(kind.key_of, catalogue.Catalogue(register, kind).select()))
        monkeypatch.setattr(catalogue, "_FIRST_PAGE", 1)
        assert list(map(kind.key_of, catalogue.Catalogue(register, kind).select())) == whole
        assert whole == sorted(set(whole)) != []
    register.close()


@pytest.mark.parametrize(
    ("path", "register"),
    [
        *((path, "DAGI") for path in ("/regioner", "/sogne/7171", "/kommuner?regionskode=1084")),
        *((path, "DAGI") for path in ("/kommuner?format=geojson", "/postnumre?format=geojson")),
        *((path, "DAGI") for path in ("/postnumre/reverse?x=10&y=55", "/adresser?sognekode=1")),
        *((path, "MAT") for path in ("/jordstykker", "/ejerlav/1", "/adresser?matrikelnr=1a")),
        *((path, "DS") for path in ("/stednavne2?q=a", f"/adresser?stedid={HOUSE}")),
    ],
)
def test_what_is_not_loaded_names_the_setting(real, path, register):
    message = real(path, expect=400)["details"]
    assert f"register {register}" in message and "[datafordeler] registers" in message


@pytest.mark.parametrize("query", [{}, {"q": "2m borup"}, AT_HOUSE])
def test_parcels_from_mat_refuse_a_filter_on_court_districts(everything, query):
    assert "MAT" in everything("/jordstykker", 400, retskredskode=1118, **query)["details"]


def test_odd_values_break_no_route(everything):
    odd = "", "0", "9" * 30, "|", "æ/ø%", "*", "(a+)+$", "[", "-1", "11,55,9999999", "1.5"
    odd += ("[[[11,55],[12,56],[12,55],[11,56],[11,55]]]", "[[[11,55],[11,55],[11,55],[11,55]]]")
    chance = random.Random(1)
    for path, operations in everything("/openapi.json")["paths"].items():
        if "{" in path or path.startswith(("/replikering", "/health", "/adresser", "/adgang")):
            continue
        for parameter in operations["get"]["parameters"]:
            query = {"per_side": 1, parameter["name"]: chance.choice(odd)}
            assert everything.get(path, **query).status_code < 500, (path, query, everything.log())


def test_replicas_follow_the_cadastre_and_the_areas(spejl, shared_data, tmp_path_factory):
    def sync(*registers):
        spejl.configure(datafordeler={"url": f"{server.url}/FileDownloads", "registers": registers})
        spejl("sync")

    def changed(register, entity, id_, **values):
        rows = read_lines(shared_data / "registers" / "rows" / f"{register}-{entity}.ndjson.gz")
        rows = [row | values if row["id_lokalId"] == id_ else row for row in rows]
        server.respond.add(
            entity, rows, 701, total=True, day=2, register=register, typeOfData="Current"
        )

    def extract(entity, **query):
        return api("/replikering/udtraek", entitet=entity, **query)

    spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
    entities = "adgangsadresse", "jordstykketilknytning", "sognetilknytning", "sogn", "ejerlav"
    with Loopback(Simulator()) as server, Spejl(tmp_path_factory.mktemp("replica")) as replica:
        rows = RecordedRows(shared_data / "dar", shared_data / "registers")
        server.respond.publish(1, rows.total("2019-06-01"), total=True)
        publish_samples(server.respond, shared_data, ("DAGI", "MAT"))
        sync("DAGI")
        api, parcel = Api(spejl), f"SELECT matrikelnr FROM adgangsadresse WHERE id = '{HOUSE}'"
        replica.configure(dawa={"url": f"{api.url}/replikering"})
        replica("sync")
        assert replica.sql(parcel) == [(None,)]
        sync("DAGI", "MAT")
        replica("sync")
        assert replica.sql(parcel) == [("2m",)]

        txid = api("/replikering/senestetransaktion")["txid"]
        before = list(map(extract, entities))
        changed("MAT", "Jordstykke", "876295", matrikelnummer="2zz")
        changed("MAT", "Ejerlav", "60851", ejerlavsnavn="Ny Borup")
        changed("DAGI", "Sogneinddeling", api("/sogne/7171")["dagi_id"], sognekode="9999")
        sync("DAGI", "MAT")
        replica("sync")
        assert replica.sql(parcel) == [("2zz",)]
    assert api(f"/adgangsadresser/{HOUSE}")["sogn"]["kode"] == "9999"
    assert api("/jordstykker/reverse", **AT_HOUSE)["ejerlav"]["navn"] == "Ny Borup"
    for entity, rows in zip(entities, before, strict=True):
        key = api("/replikering/datamodel")[entity]["key"]

        def by_key(some, key=key):
            return {str([row[name] for name in key]): row for row in some}

        assert by_key(then := extract(entity, txid=txid)) == by_key(rows) and len(then) == len(rows)
        events = api("/replikering/haendelser", entitet=entity, txidfra=txid + 1)
        assert events
        held = by_key(rows) | by_key(event["data"] for event in events)
        gone = by_key(event["data"] for event in events if event["operation"] == "delete")
        assert {k: row for k, row in held.items() if k not in gone} == by_key(extract(entity))
    spejl("verify")


def test_a_second_spejl_serves_the_areas_that_it_replicates(everything, spejl):
    entities = [name for name in everything("/replikering/datamodel") if "kommunedel" not in name]
    spejl.configure(dawa={"url": f"{everything.url}/replikering", "entities": entities})
    spejl("sync")
    other = Api(spejl, "--url", everything.url)
    at_house = "x={x}&y={y}".format(**AT_HOUSE)
    for path in (
        *("/regioner", "/kommuner?per_side=9", "/sogne?format=geojson", "/opstillingskredse"),
        *("/landsdele", "/storkredse", "/afstemningsomraader/350/12", "/ejerlav?q=borup"),
        *(
            f"/{name}/reverse?{at_house}"
            for name in ("kommuner", "postnumre", "supplerendebynavne2")
        ),
        *("/adresser?sognekode=7171&struktur=mini", "/adresser?matrikelnr=2m&struktur=mini"),
        *("/navngivneveje?q=ridehusgade&format=csv&struktur=mini", "/supplerendebynavne/Boruphuse"),
    ):
        if "csv" in path:
            assert "Ridehusgade, Odense Kommune" in other.get(path).text
        else:
            assert other(path) == everything(path), path
    ours, theirs = (api(f"/adgangsadresser/{HOUSE}") for api in (other, everything))
    assert all(ours[name] == theirs[name] for name in ("sogn", "region", "jordstykke"))
    assert "[dawa] entities" in other("/jordstykker", 400)["details"]


def test_parcels_and_places_from_dawa(spejl, shared_data):
    recorded = recorded_register(shared_data / "dawa")
    register = MemoryRegister(recorded.model)
    names = ["adresse", "adgangsadresse", "vejstykke", "postnummer", "jordstykke", "ejerlav"]
    names += ["navngivenvej", "dar_navngivenvej_aktuel"]
    changes = [(name, "insert", row) for name in names for row in recorded.extract(name)]
    square = shapely.box(684600, 6158550, 684700, 6158650)
    shapes = {"geometri": square, "bbox": square, "visueltcenter": square.centroid}
    place = {name: json.loads(shapely.to_geojson(shape)) for name, shape in shapes.items()}
    place |= {"id": HOUSE, "hovedtype": "Bebyggelse", "undertype": "by", "bebyggelseskode": 7}
    name = {"stedid": HOUSE, "navn": "Kvadratby", "navnestatus": "officielt"}
    changes += [("sted", "insert", place | {"indbyggerantal": 3})]
    register.commit([*changes, ("stednavn", "insert", name | {"brugsprioritet": "primær"})])
    with Loopback(DawaServer(register)) as dawa:
        entities = [*names, "sted", "stednavn"]
        spejl.configure(dawa={"url": f"{dawa.url}/replikering", "entities": entities})
        spejl("sync")
    api = Api(spejl)
    assert api("/jordstykker/reverse", **AT_HOUSE) == api("/jordstykker/60851/2m")
    assert api("/jordstykker/60851/2m", format="geojson")["geometry"]["type"] == "Polygon"
    court = api("/jordstykker/60851/2m", struktur="flad")["retskredskode"]
    assert len(api("/jordstykker", retskredskode=court, **AT_HOUSE)) == 1
    assert api("/vejstykker/reverse", **AT_HOUSE)["navn"] == "Hovedvejen"
    assert [each["navn"] for each in api("/navngivneveje", **AT_HOUSE)] == ["Hovedvejen"]
    assert [each["sted"]["id"] for each in api("/stednavne2", q="kvad*", **AT_HOUSE)] == [HOUSE]
    assert [each["navn"] for each in api(f"/adgangsadresser/{HOUSE}")["bebyggelser"]] == [
        "Kvadratby"
    ]
