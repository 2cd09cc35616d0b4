"""Areas, roads, parcels and places, against DAWA's recorded replies and real programs' requests."""

import csv
import io
import json
import math
from collections import Counter
from urllib.parse import unquote

import pytest
import shapely

from tests.support.dawa_samples import read_lines

HOST = "127.0.0.1:3000"
# What the sample's rows cannot give, and times that are those of the recording.
UNKNOWN = {
    *("zone", "højde", "brofast", "sted_brofast", "retskrivningskontrol"),
    *("esrejendomsnr", "udvidet_esrejendomsnr", "jordstykke_esrejendomsnr"),
    *("menighedsrådsafstemningsområdenummer", "menighedsrådsafstemningsområdenavn"),
    *("geo_ændret", "sted_geo_ændret", "sted_ændret", "vejarealberegningsmetode"),
    *("txid", "sekvensnummer", "tidspunkt", "virkningstart"),
}
LEFT_OUT = "/menighedsraad", "/bygninger"
_HREF = "DAWA's href points at /supplerendebynavne2, where it does not resolve"
_ORDER = "Keys are ordered by code point, as the public service did: 1aa comes before 1b"
_HISTORY = "Our first load has no events"
DIFFERENT = {
    "/postnumre?stormodtagere=true&nr=1092|0999": "No register has the firms' postcodes",
    "/supplerendebynavne?per_side=3": _ORDER,
    "/supplerendebynavne/Boruphuse": _HREF,
    "/supplerendebynavne?postnr=4320": _HREF,
    "/supplerendebynavne/autocomplete?q=Borup&noformat&per_side=3&fuzzy": _HREF,
    "/jordstykker?kommunekode=0350&per_side=3&side=2": _ORDER,
    "/jordstykker?kommunekode=0350&per_side=5&side=1": _ORDER,
    "/jordstykker/autocomplete?q=2m Borup": "DAWA leaves out the municipality",
    "/replikering/haendelser?entitet=navngivenvej&id=abb8c606-0232-47e5-a5e5-5794bfce333c"
    "&ndjson": _HISTORY,
    "/replikering/postnumre/haendelser?nr=4320": _HISTORY,
    "/replikering/udtraek?entitet=dar_husnummer_aktuel"
    "&id=0a3f5081-c2b5-32b8-e044-0003ba298018": "It refers to areas by ids that no file has",
    "/replikeringdok/schema.json": "It has only the tables that are served, and no descriptions",
}
"""The requests whose replies differ, and why."""


def decoded(body, media_type):
    if "csv" in media_type:
        csv.field_size_limit(1 << 30)
        return list(csv.DictReader(io.StringIO(body, newline="")))
    if "ndjson" in media_type:
        return [json.loads(line) for line in body.splitlines()]
    return json.loads(body) if "json" in media_type else body


def identity(value):
    """What tells a list's items apart, where their order is not defined."""
    if not isinstance(value, dict):
        return str(value)
    value = value["properties"] if "geometry" in value else value
    names = (
        "id",
        "sted_id",
        "ejerlavkode",
        "matrikelnr",
        "kommunekode",
        "kode",
        "nr",
        "vejnavn",
        "navn",
    )
    own = [str(value.get(name)) for name in (*names, "nummer", "tekst", "postnr")]
    return str([*own, str(value.get("href")).rpartition("/")[2], identity(value.get("postnummer"))])


def differences(theirs, ours, tally, path="", in_order=True):
    """Where two replies differ. `tally` counts the values that were compared, and the others."""
    name = path.rpartition(".")[2]
    is_import_time = name == "ændret" and str(theirs).startswith("2027")
    if name in UNKNOWN or is_import_time:
        tally["not compared"] += 1
    elif "visueltcenter" in name:  # there are many such points, so another test has them
        tally["not compared"] += 1
        if (theirs is None) != (ours is None):
            yield path, theirs, ours
    elif name in ("geometry", "geometri", "bbox") and "coordinates" in str(theirs)[:200] and ours:
        tally["compared"] += 1
        a, b = (
            shapely.from_geojson(g if isinstance(g, str) else json.dumps(g)) for g in (theirs, ours)
        )
        tolerance = 0.01 if a.bounds[0] > 180 else 2e-7
        is_same = shapely.equals_exact(a, b, tolerance) or a.hausdorff_distance(b) < tolerance
        if a.geom_type != b.geom_type or not is_same:
            yield path, a.wkt[:80], b.wkt[:80]
    elif isinstance(theirs, dict) and isinstance(ours, dict):
        if list(theirs) != list(ours):
            yield path, list(theirs), list(ours)
        for member in theirs.keys() & ours.keys():
            yield from differences(
                theirs[member], ours[member], tally, f"{path}.{member}", in_order
            )
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        if theirs and isinstance(theirs[0], dict) and not (in_order and name in ("", "features")):
            theirs, ours = sorted(theirs, key=identity), sorted(ours, key=identity)
        for pair in zip(theirs, ours, strict=True):
            yield from differences(*pair, tally, path, False)
    else:
        tally["compared"] += 1
        if theirs != ours and not ("bbox" in name and is_close(theirs, ours)):
            yield path, *(len(v) if isinstance(v, list) else v for v in (theirs, ours))


def is_close(a, b):
    return a and b and math.isclose(float(a), float(b), rel_tol=2e-9)


def get(api, request):
    return api.get(request, headers={"Host": HOST})


def test_replies_are_those_of_dawa(everything, shared_data):
    recorded = read_lines(shared_data / "registers" / "exchanges.ndjson.gz")
    tally, others = Counter(), {}
    txid = everything("/replikering/senestetransaktion")["txid"]
    for each in recorded:
        if (request := each["request"]).startswith(LEFT_OUT):
            assert get(everything, request).status_code == 404
            continue
        reply = get(
            everything, request.replace("=11", f"={txid}") if "txid" in request else request
        )
        theirs = decoded(each["body"], each["content_type"])
        ours = decoded(reply.content.decode(), reply.headers["Content-Type"])
        if request.startswith("/replikering"):  # its JSON has another order than its own model
            theirs, ours = (json.loads(json.dumps(each, sort_keys=True)) for each in (theirs, ours))
        found = list(differences(theirs, ours, tally, in_order="side=" in request))
        if (reply.status_code, reply.headers["Content-Type"]) != (
            each["status"],
            each["content_type"],
        ):
            found = [(reply.status_code, reply.text[:200])]
        if found:
            others[unquote(request)] = found[:3]
    print(f"{len(others)} replies differ; values: {dict(tally)}")
    assert {request: others[request] for request in others.keys() - DIFFERENT} == {}
    assert others.keys() == DIFFERENT.keys()
    assert tally["compared"] > 4 * tally["not compared"]


def shape_of(value):
    """A reply's members, in order, with the type of each."""
    if isinstance(value, dict):
        return [(name, shape_of(member)) for name, member in value.items()]
    if isinstance(value, list):
        return {"list": shape_of(value[0])} if value else None
    return (
        None if value is None else "number" if type(value) in (int, float) else type(value).__name__
    )


def agree(theirs, ours):
    if isinstance(theirs, list) and isinstance(ours, list):
        names = [name for name, _ in theirs] == [name for name, _ in ours]
        return names and all(agree(a[1], b[1]) for a, b in zip(theirs, ours, strict=True))
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return agree(theirs["list"], ours["list"])
    return theirs == ours or None in (theirs, ours)


def test_replies_have_the_members_and_types_of_the_public_service(everything, shared_data):
    """Its rows are not ours, so each reply is set beside the first of the same list."""
    for each in read_lines(shared_data / "registers" / "live-2026.ndjson.gz"):
        request, theirs = each["request"], json.loads(each["body"])
        if request.startswith(LEFT_OUT):
            continue
        if (reply := get(everything, request)).ok:
            ours = reply.json()
        else:
            query = "struktur=flad" if "flad" in request else ""
            query += "hovedtype=Bygning" if request.startswith("/steder") else ""
            (ours,) = everything(f"/{request.split('/')[1]}?per_side=1&{query}")
        if request.startswith("/stednavne"):
            for place in theirs[0], ours[0]:  # they depend on its type
                place.get("sted", place)["egenskaber"] = None
        assert agree(shape_of(theirs), shape_of(ours)), (request, ours)


def has(value, path):
    """Whether a program that reads this path finds something there."""
    if isinstance(value, dict) and "features" in value:
        value = value["features"]
    if not path:
        return value is not None
    if isinstance(value, list):
        return any(has(item, path) for item in value)
    return isinstance(value, dict) and has(value.get(path[0]), path[1:])


def test_real_programs_requests_are_answered(everything, shared_data):
    """A request counts if it gets 200, with a value for all that its programs read."""
    lines = (shared_data / "registers" / "real-requests.ndjson").read_text().splitlines()
    txid = everything("/replikering/senestetransaktion")["txid"]
    left, total = {}, 0
    for each in map(json.loads, lines):
        path, total = each["path"], total + each["programs"]
        reply = get(everything, path.replace("=11", f"={txid}") if "txid" in path else path)
        body = decoded(reply.content.decode(), reply.headers["Content-Type"])
        missing = [read for read in each["reads"] if not has(body, read.split("."))]
        if missing or not reply.ok:
            left[unquote(path)] = each["programs"], reply.status_code, missing
    share = 1 - sum(programs for programs, *_ in left.values()) / total
    report = "\n".join([f"{share:.1%} of {total} are answered. Left:", *map(str, left.items())])
    print(report)
    assert share >= 0.95, report


def hrefs(value):
    for name, member in value.items() if isinstance(value, dict) else enumerate(value):
        if name == "href" and member:
            yield member
        elif isinstance(member, dict | list):
            yield from hrefs(member)


def lists(api):
    paths = api("/openapi.json")["paths"]
    keyed = {path.split("/")[1] for path in paths if path.count("/") > 1 and "{" in path}
    return [path for path in paths if path[1:] in keyed]


def test_every_href_resolves(everything):
    found = set()
    for path in lists(everything):
        for structure in "nestet", "mini":
            if (reply := everything.get(path, per_side=12, struktur=structure)).ok:
                found.update(hrefs(reply.json()))
    assert len({url.split("/")[3] for url in found}) == len(lists(everything)) == 26
    assert [url for url in found if not everything.session.get(url).ok] == []


@pytest.mark.parametrize(
    "path", ["/sogne", "/jordstykker", "/navngivneveje", "/vejstykker", "/steder"]
)
def test_a_centre_is_on_its_shape_and_finds_it_again(everything, path):
    query = {"format": "geojson", "srid": 25832, "geometri": "begge"}
    for feature in everything(path, per_side=40, **query)["features"]:
        own, shape = feature["properties"], shapely.geometry.shape(feature["geometry"])
        x, y = own["visueltcenter_x"], own["visueltcenter_y"]
        assert shape.distance(shapely.Point(x, y)) < 0.01
        near = everything(path, cirkel=f"{x},{y},1", **query)["features"]
        assert feature in near
