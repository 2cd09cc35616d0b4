"""Search, match and near on the real addresses in the shared data."""

import random
from collections import Counter

import pytest
from pyproj import Geod

from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from store.addresses.match.matcher import Matcher
from store.addresses.search import search
from store.addresses.search.near import near
from store.open import open_store
from tests.support.command import Spejl
from tests.support.dawa_samples import recorded_register
from tests.support.respelling import WAYS, respelled


@pytest.fixture(scope="module")
def real(tmp_path_factory, shared_data):
    server = Loopback(DawaServer(recorded_register(shared_data / "dawa")))
    with server, Spejl(tmp_path_factory.mktemp("real")) as spejl:
        spejl.configure(dawa={"url": f"{server.url}/replikering"})
        spejl("sync", "--to", 9)
        spejl("sync")
    with open_store(spejl.database) as store:
        yield store, spejl.rows("addresses")


def test_every_label_is_exact_and_is_the_first_search_result(real):
    store, addresses = real
    matcher = Matcher(store)
    for address in addresses:
        for text in address["label"], address["label"].upper().replace(",", " ").replace(".", " "):
            result = matcher.match(text)
            assert (result.grade, result.address and result.address.id) == (
                "exact",
                address["id"],
            ), text
        assert search(store, address["label"], 1)[0].id == address["id"], address["label"]


@pytest.mark.parametrize(
    "ways", [*([way] for way in WAYS), 3], ids=lambda w: "three" if w == 3 else w[0].__name__
)
def test_respelled_addresses_are_found_and_never_wrongly_with_confidence(real, ways):
    store, addresses = real
    matcher, chance, right, wrong = Matcher(store), random.Random(8), Counter(), []
    for address in addresses:
        text = respelled(address, chance.sample(WAYS, 3) if ways == 3 else ways, chance)
        found = matcher.match(text)
        if found.address and found.address.id == address["id"]:
            right[found.grade] += 1
        else:
            wrong.append((found.grade, text))
    print(f"\nright: {dict(right)}, missed: {len(wrong)} of {len(addresses)}")
    assert [text for grade, text in wrong if grade in ("exact", "certain")] == []
    assert right.total() >= 0.98 * len(addresses), wrong


def test_a_house_number_that_does_not_exist_is_never_sure(real):
    store, addresses = real
    matcher, chance = Matcher(store), random.Random(8)
    present = {(address["street"], address["number"]) for address in addresses}
    for address in addresses:
        number = chance.choice(
            [f"{address['number'].rstrip('ABCDEFGHLMNP')}K", str(chance.randint(1, 99))]
        )
        if (address["street"], number) not in present:
            text = respelled(address | {"number": number}, chance.sample(WAYS[5:], 2), chance)
            assert not matcher.match(text).is_sure, text


def test_a_building_with_flats_and_none_given_is_never_sure(real):
    store, addresses = real
    matcher, flats = Matcher(store), Counter(address["access_id"] for address in addresses)
    labels = {address["label"] for address in addresses}
    for address in (a for a in addresses if flats[a["access_id"]] > 1):
        text = respelled(address | {"floor": None, "door": None}, [], None)
        assert matcher.match(text).grade == ("exact" if text in labels else "uncertain"), text
        assert matcher.match(text.rpartition(",")[0]).grade == "uncertain", text


def test_the_registers_own_short_names(real):
    store, addresses = real
    for full, short in (
        ("Borgmester Christiansens Gade", "Borgm Christiansensg"),
        ("Søster S", "Sø S"),
    ):
        address = next(a for a in addresses if a["street"].startswith(full))
        result = Matcher(store).match(address["label"].replace(full, short))
        assert (result.grade, result.address.id) == ("certain", address["id"])


def test_near_agrees_with_measuring_every_address(real):
    store, addresses = real
    chance, earth = random.Random(8), Geod(ellps="GRS80")
    lons, lats = [a["lon"] for a in addresses], [a["lat"] for a in addresses]
    for address in chance.sample(addresses, 100):
        spread = chance.choice([0.0002, 0.01, 1])
        lat, lon = chance.gauss(address["lat"], spread), chance.gauss(address["lon"], spread)
        *_, metres = earth.inv([lon] * len(lons), [lat] * len(lats), lons, lats)
        found = [distance for _, distance in near(store, lat, lon, 10)]
        assert found == pytest.approx(sorted(metres)[:10], abs=0.06, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "is_sure"),
    [
        ("Rytterkasernen 1-3, 5000 Odense C", False),
        ("Tofthøjvej 20/22, 4130 Viby Sjælland", False),
        ("Vestre Stationsvej 24, 1., 5000 Odense C", False),
        ("V. Stationsvej 24, 1., 5000 Odense C", False),
        ("Lindevej 10", False),
        ("Skydebjerg, Mosevej 9", False),
        ("Søndergade 22A, 4130 Viby Sj.", True),
        ("Fjordsgade 3 - 1. th, 5000 Odnese C", True),
    ],
)
def test_look_alikes(real, text, is_sure):
    assert Matcher(real[0]).match(text).is_sure == is_sure
