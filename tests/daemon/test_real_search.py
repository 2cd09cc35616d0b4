"""Search and near on the real rows of DAR in the shared data."""

import csv
import random

import pytest
from pyproj import Geod

from store.addresses.rows import Address
from store.addresses.search import search
from store.addresses.search.area import Area, named_area
from store.addresses.search.near import near
from store.open import open_store
from tests.support.api import load_recorded
from tests.support.command import Spejl


@pytest.fixture(scope="module")
def real(tmp_path_factory, shared_data):
    with Spejl(tmp_path_factory.mktemp("real")) as spejl:
        load_recorded(spejl, shared_data)
    with open_store(spejl.database) as store:
        yield store, spejl.rows("addresses")


def test_the_listed_cases(real, shared_data):
    with (shared_data.parent / "cases" / "addresses" / "search.tsv").open() as file:
        for case in csv.DictReader(file, delimiter="\t"):
            assert search(real[0], case["text"], 20)[0].street == case["expected_street"], case


def test_every_street_is_found_however_it_is_typed(real):
    store, addresses = real
    chance, missed = random.Random(8), []
    streets = sorted({address["street"] for address in addresses})
    for street in streets:
        place = chance.randrange(len(street) - 1)
        swapped = street[:place] + street[place + 1] + street[place] + street[place + 2 :]
        typos = [street[:place] + street[place + 1 :], swapped] if len(street) > 7 else []
        plain = street.lower().translate(str.maketrans("æøå", "aoa"))
        for text in plain, street.replace(" ", ""), street.replace("vej", " vej"), *typos:
            if street not in {address.street for address in search(store, text, 20)}:
                missed.append(text)
    assert missed == []


def test_a_short_text_spreads_over_streets(real):
    assert len({address.street for address in search(real[0], "s", 20)}) == 20


def test_within_an_area_is_the_whole_country_filtered(real):
    store, addresses = real
    chance, earth = random.Random(8), Geod(ellps="GRS80")
    assert named_area(store, ["Københavns Kommune", "århus"], []).municipalities == {"0101", "0751"}
    for address in chance.sample(addresses, 15):
        code, postcode = {address["municipality_code"]}, {address["postcode"]}
        area = chance.choice([Area(code), Area((), postcode), Area(code, postcode)])
        text = address["street"][:2]
        everywhere = search(store, text, 10_000)
        assert set(search(store, text, 10_000, area)) == set(filter(area.has, everywhere))
        lat, lon = chance.uniform(54.5, 57.5), chance.uniform(8, 13)
        inside = filter(area.has, (Address(**address) for address in addresses))
        metres = sorted(earth.inv(lon, lat, a.lon, a.lat)[2] for a in inside)[:5]
        assert [m for _, m in near(store, lat, lon, 5, area)] == pytest.approx(metres, abs=0.06)
