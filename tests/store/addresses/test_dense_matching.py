"""Matching among as many streets as Denmark has, with their real names."""

import random

import pytest

from store.addresses.match.matcher import Matcher
from tests.support.respelling import one_typo, respelled
from tests.support.streets import dense_addresses, house, real_names, register_of

LEFT_OUT = 3000


@pytest.fixture(scope="module")
def country(tmp_path_factory, shared_data):
    names, towns = real_names(shared_data / "streets")
    random.Random(1).shuffle(names)
    addresses = dense_addresses(names[LEFT_OUT:], towns)
    with register_of(tmp_path_factory.mktemp("dense") / "spejl.db", addresses) as store:
        yield Matcher(store), addresses, names[:LEFT_OUT], towns


def test_at_most_one_in_1500_streets_that_are_left_out_is_taken_for_another(country):
    matcher, _, left_out, towns = country
    chance = random.Random(2)
    texts = [house(name, *chance.choice(towns)).label for name in left_out * 5]
    sure = [text for text in texts if matcher.sure_id(text)]
    assert len(sure) <= len(texts) / 1500, sure


def test_a_name_with_digits_or_punctuation_matches_its_own_label(country):
    matcher, addresses, *_ = country
    for address in (a for a in addresses if not a.street.replace(" ", "").isalpha()):
        found = matcher.match(address.label)
        assert (found.grade, found.address) == ("exact", address)


@pytest.mark.parametrize(
    ("form", "share"),
    [
        ("{postcode} {city} {street} {number}", 0.98),
        ("{city} {street} {number}", 0.98),
        ("Demo Prøve {street} {number} {postcode} {city}", 0.98),
        ("{number} {street}, {city}, {postcode}", 0.98),
        ("{street} {number} (bagdøren), {postcode} {city}, tlf. 20304050", 0.99),
        ("{misspelt}", 0.75),
    ],
)
def test_most_forms_are_sure_and_none_wrongly(country, form, share):
    matcher, addresses, *_ = country
    chance, right = random.Random(3), 0
    sample = chance.sample([a for a in addresses if a.street[:2].isalpha()], 1000)
    for parts in (address._asdict() for address in sample):
        text = form.format(**parts, misspelt=respelled(parts, [one_typo], chance))
        found = matcher.sure_id(text)
        assert found in (parts["id"], None), text
        right += bool(found)
    assert right >= share * len(sample)
