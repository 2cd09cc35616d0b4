"""Our replies against those that DAWA's own server gave over the same rows."""

import csv
import io
import json
import re
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.support.dawa_samples import read_lines

# From registers that we lack. DAWA's zone and brofast are defaults, and not facts.
LACKING = {
    *("sogn", "sognekode", "sognenavn", "zone", "brofast", "afstemningsområdenummer"),
    *("menighedsrådsafstemningsområdenummer", "menighedsrådsafstemningsområdenavn"),
    *("geo_version", "geo_ændret"),
}
OTHER_FIRST = {
    "Østre Stationsvej 41n 3": "DAWA puts door 3 of floor 4 before that of floor 1, for no reason",
    "Pjentedamgade 12": "There is no number 12, and we prefer door 12 to another number",
}
"""The searches whose first hit is not DAWA's. Only fuzzy ones may differ further down."""
_SPELLING = "`parsetadresse` has the number, floor and door in the register's letter case"
_GUESS = "Both only guess, and we put another first"
OTHER_WASH = {
    "HØJEMARKSVEJ 30 ST. TV BOLBRO 5200 ODENSE V": ("AA", _SPELLING),
    "Østre Stationsvej 41 n, 5000 Odense C": ("AA", _SPELLING),
    "Jens Hansen, Margrethepladsen 4, 4., 8000 Aarhus C": ("CB", "We set the name aside"),
    "Østergade 43, 2. tv, 5000 Odense C": ("CB", "A floor leaves no doubt of the entrance"),
    "Margrethepladsen 4, 8200 Aarhus N": ("CC", "We take the N for a word of its own"),
    "Ridehusgade 49, 5000 Odense C": ("CC", _GUESS),
    "Holmens Kanal 999, 1060 København K": ("CC", _GUESS),
    "Mosede Kægvej 6, 2670 Greve": ("CC", _GUESS),
    "Girostrøget 1, 0800 Høje Taastrup": ("CC", _GUESS),
}
"""The texts whose first result differs, with DAWA's category and ours."""


@pytest.fixture(scope="module")
def exchanges(real, shared_data):
    """Each request's query, DAWA's reply and ours."""
    found = []
    for recorded in read_lines(shared_data / "dawa-api" / "exchanges.ndjson.gz"):
        request = recorded["request"]
        reply = real.get(request, headers={"Host": "127.0.0.1:3000"})
        assert reply.status_code == recorded["status"], (request, reply.text, real.log())
        assert reply.headers["Content-Type"] == recorded["content_type"], request
        query = {k: v[0] for k, v in parse_qs(urlsplit(request).query, True).items()}
        bodies = recorded["body"], reply.content.decode()
        theirs, ours = (parsed(body, recorded["content_type"], request) for body in bodies)
        found.append((unquote(request), query if reply.ok else {}, theirs, ours, recorded))
    assert len(found) == 307
    return found


def parsed(body, media_type, request):
    def without_lacking(pairs):
        # A municipality's time of change is that of the recording.
        lacking = LACKING | ({"ændret"} if request.startswith("/kommuner") else set())
        if request.startswith("/vejstykker"):  # this server had no centre lines
            lacking |= {name for name, _ in pairs if name.startswith(("bbox", "visueltcenter"))}
        members = {name: None if name in lacking else value for name, value in pairs}
        # DAWA lets an address begin no sooner than its point's first period, which is most often
        # a conversion in 2009. We keep no periods of points, and give the address's own start.
        if "virkningstart" in members:
            assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", members.pop("virkningstart"))
        return members

    if "csv" in media_type:
        header, *rows = csv.reader(io.StringIO(body, newline=""))
        return [header, *(without_lacking([*zip(header, row, strict=True)]) for row in rows)]
    if "html" in media_type:
        return body
    if "ndjson" in media_type:
        body = f"[{body.replace(chr(13) + chr(10), ',')}]"
    if "javascript" in media_type:
        assert body.startswith("cb(") and body.endswith(");")
        body = body[3:-2]
    return json.loads(body, object_pairs_hook=without_lacking)


def is_same(theirs, ours):
    """Members' order counts too, and 1 is not 1.0."""
    return json.dumps(theirs) == json.dumps(ours)


def name_of(item):
    return item.get("tekst") or item.get("id") or item["href"]


def test_look_ups_filters_lists_and_errors_are_the_same(exchanges):
    plain = [e for e in exchanges if not {"q", "betegnelse"} & e[1].keys()]
    assert len(plain) > 110
    for request, _, theirs, ours, _ in plain:
        assert ours == theirs, request
        assert is_same(theirs, ours), request


def test_searches_have_the_same_first_hit_and_say_the_same_of_each(exchanges):
    searches = [e for e in exchanges if "q" in e[1] and e[4]["repeats"] != "status"]
    others, compared, only_ours = [], 0, 0
    for request, query, theirs, ours, _ in searches:
        known = {name_of(item): item for item in theirs}
        for item in ours:
            if name_of(item) in known:
                assert is_same(known[name_of(item)], item), request
                compared += 1
            else:
                only_ours += 1
        if not is_same(theirs[:1], ours[:1]):
            others.append(query["q"])
        assert "fuzzy" in query or is_same(theirs, ours), request
    assert others == list(OTHER_FIRST)
    assert (compared, only_ours) == (378, 5)  # the second are fuzzy guesses that DAWA did not make
    assert len(others) <= 0.05 * len(searches)


def test_datavask_says_the_same(exchanges):
    others = {}
    for _, query, theirs, ours, _ in (e for e in exchanges if "betegnelse" in e[1]):
        first, our_first = theirs["resultater"][0], ours["resultater"][0]
        categories = theirs["kategori"] + ours["kategori"]
        if categories[0] != categories[1] or not is_same(first, our_first):
            others[query["betegnelse"]] = categories
        if categories != "CC":
            assert is_same(first["adresse"], our_first["adresse"]), query
    assert others == {text: categories for text, (categories, _) in OTHER_WASH.items()}


def test_datavask_is_sure_wherever_dawa_is_sure_and_right(real, shared_data):
    with (shared_data / "dawa-api" / "datavask-cases.tsv").open() as file:
        cases = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    unsure, wrong = [], []
    for case in cases:
        path = "adgangsadresser" if "adgang" in case["kind"] else "adresser"
        reply = real(f"/datavask/{path}", betegnelse=case["text"])
        found, is_sure = reply["resultater"][0]["adresse"]["id"], reply["kategori"] != "C"
        if is_sure and found != case["want_id"]:
            wrong.append(case["text"])
        elif not is_sure and case["dawa_category"] != "C" and case["dawa_verdict"] == "right":
            unsure.append(case["text"])
    assert (wrong, unsure) == ([], [])
