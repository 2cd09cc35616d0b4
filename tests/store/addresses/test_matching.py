"""How texts are read, on a few made-up addresses."""

import random

import pytest

from store.addresses.match import reasons
from store.addresses.match.columns import address_columns, match_columns, role_of
from store.addresses.match.matcher import Matcher
from store.addresses.match.result import Typed
from store.addresses.rows import BARE
from store.addresses.text.spelling import name_key
from tests.support.streets import address, register_of

SPEJLBY, ODD_C = ("9997", "Spejlby"), ("9990", "Ekko C")
HOUSE = address("Kirkevej", "24", None, None, None, *SPEJLBY)
FLAT = address("Østre Glasgade", "1", "2", "th", None, *ODD_C)
FLOOR = address("Tinporten", "1", "2", None, None, *ODD_C)
ROOM = address("Sølvvænget", "27A", "2", "3", "Blankerup", *SPEJLBY)
RENAMED = address("Genlydsvej", "6", None, None, None, *SPEJLBY)
OTHERS = [
    *(
        address("Østre Glasgade", "1", f, d, None, *ODD_C)
        for f in ("st", "1")
        for d in ("tv", "th")
    ),
    address("Østre Glasgade", "1", "2", "tv", None, *ODD_C),
    *(address("Tinporten", "1", floor, None, None, *ODD_C) for floor in ("kl", "st", "1", "3")),
    *(address("Sølvvænget", "27A", *unit, "Blankerup", *SPEJLBY) for unit in ("32", "22", "44")),
    *(address("Kirkevej", number, None, None, None, *SPEJLBY) for number in ("2", "22", "26")),
    *(
        address(street, "5", None, None, None, *SPEJLBY)
        for street in ("Vej 10 Nr", "Pier 2", "Pier")
    ),
    *(address(name, "3", None, None, None, *SPEJLBY) for name in ("Damgyden", "Skovbygyde")),
    address("Blankerup", "26", None, None, "Blankerup", *SPEJLBY),
    address("Strandvej", "8", None, None, None, "9991", "Ekko V"),
]
BARE_ENTRANCE = address("Kirkevej", "40", None, None, None, *SPEJLBY)
RETIRED = address("Kirkevej", "30", None, None, None, *SPEJLBY)


@pytest.fixture(scope="module")
def matcher(tmp_path_factory):
    def named(one, street, number, floor=None, door=None, place=SPEJLBY):
        return one.id, one.access_id, street, number, floor, door, None, *place, name_key(street)

    former = [
        named(RENAMED, "Rantzausvej", "1"),
        named(RENAMED, "Genlydsvej", "6", place=("9900", "Gammelby")),
        named(RENAMED, "Kirkevej", "22"),  # which another address has now
        named(RENAMED, "Kirkevej", "50"),
        named(HOUSE, "Kirkevej", "50"),
        named(FLAT, "Østre Glasgade", "1", "2", place=ODD_C),
        named(RETIRED, "Kirkevej", "30"),
    ]
    path = tmp_path_factory.mktemp("matching") / "spejl.db"
    with register_of(path, [HOUSE, FLAT, FLOOR, ROOM, RENAMED, *OTHERS]) as store:
        bare = BARE_ENTRANCE._replace(id=BARE_ENTRANCE.access_id)
        store.execute(f"INSERT INTO {BARE} VALUES ({','.join('?' * len(bare))})", bare)
        store.connection.executemany(f"INSERT INTO address_former VALUES (?{',?' * 9})", former)
        yield Matcher(store)


@pytest.mark.parametrize(
    ("short", "full"),
    [("Bgm.", "Borgmester"), ("Edv.", "Edvard"), ("Johs.", "Johannes"), ("Vilh.", "Vilhelm")],
)
def test_a_name_may_be_abbreviated_in_the_text_or_in_the_register(tmp_path, short, full):
    pairs = [(f"{short} Glas Vej", f"{full} Glas Vej"), (f"{full} Tins Gade", f"{short} Tins Gade")]
    known = [address(street, "1", None, None, None, *SPEJLBY) for street, _ in pairs]
    with register_of(tmp_path / "spejl.db", known) as store:
        for meant, (_, typed) in zip(known, pairs, strict=True):
            result = Matcher(store).match(f"{typed} 1, 9997 Spejlby")
            assert (result.grade, result.address.id) == ("certain", meant.id)


SURE = {
    HOUSE: """
        Kirkevej 24 i Spejlby
        Kirkevej #24, 9997.
        Kirkevej (bagdøren) 24, 9997 Spejlby
        Danmark, 9997, Spejlby, Kirkevej, 24
        Denmark 9997 Spejlby Kirkevej 24
        Spejlby Kirkevej 24
        Kirkevej 24 - DK-9997 Spejlby - Dänemark
        Kirkevej 24 9997 Spejlby 20 30 40 50
        Tlf: 20 30 40 50, Kirkevej 24, 9997 Spejlby, a@example.dk
        Kirkevej 24, 9997 Spejlby (ring efter kl. 16)
        Kirkevej 24 (den gule dør), 9997 Spejlby
        Kirkevej 24 (bagdøren), +46 70 123 45 67
        Kirkevej 24, Postboks 12, 9997 Spejlby
        Rema 1000 Kirkevej 24 9997 Spejlby
        7-Eleven, Kirkevej 24, 9997 Spejlby
        Demo A/S Kirkevej 24 9997 Spejlby
        Demo & Ditte Prøve Kirkevej 24 9997 Spejlby
        Kirkevej 24 v/ Demo, 9997 Spejlby
        Demo Prøve 24 Kirkevej 9997 Spejlby
        24, Kirkevej, Spejlby, Spejlby Kommune, Region Hovedstaden, 9997, Danmark
        Vej: Kirkevej, Nr: 24, Postnr: 9997, By: Spejlby
        Kirkevej%2024%2C%209997
        Kirkevej 24, 9997 Spejlby, 55.5934, 12.6721
        Kirkevej 24, 9997 Spejlby, Kirkevej 24, 9997 Spejlby
        Kirkevej 24, St. Glasby, 9997 Spejlby
        Kirkevej 24.0, NULL, 0, 9997.0
    """,
    FLAT: """
        Østre Glasgade 1-2.th, 9990
        Ostre Glasgade 1 9990 Ekko C 2. th
        Ã\u02dcstre Glasgade 1 (2. th), Ekko Centrum
        &Oslash;stre Glasgade 1, II th., 9990 C
        ?stre Glasgade 1, th, 2. sal, Ekko
        2. th Østre Glasgade 1 9990 Ekko C
        1 Østre Glasgade 2th 9990 Ekko C
        Østre Glasgade 1, second floor on the right, Ekko
        Østre Glasgade 1, Etage: 2, Side: th, Ekko
        Østre Glasgade 001 baghuset 02 TH 9990
        Østre Glasgade 1, 2. th, 9990 Ekko C, 2. th
        Østre Glasgade 1, 2. th, 9990 Ekko C (ring 2 gange)
    """,
    FLOOR: """
        Tinporten 1, 9990 Ekko C, 2.
        Tinporten 1, 2.s, 9990
        anden sal, Tinporten 1, Ekko
    """,
    ROOM: """
        Apt 3, 2nd floor, 27A Sølvvænget, Spejlby
        Solvvanget 27 a 2-3 9997
        Blankerup, Sølvvænget 27-A, 2. sal, lejl. nr. 3
    """,
}
NOT_SURE = """
    Kirkevej 24-26, 9997
    22 & 24 Kirkevej, 9997
    Kirkevej 24 eller 26, 9997
    Kirkevej 24½, 9997
    Kirkevej 24AB, 9997
    Kirkevej 24, 9997 Spejlby, B
    Kirkevej 24, 9997 Ekko
    Kirkevej 24, 9997 Aalborg
    Kirkevej 24, Andetsteds
    Kirkevej 24, 9990, 9997 Spejlby
    Kirkevej 24, 9997 Oslo, Norge
    Nyvej 3, Kirkevej 24, 9997
    Kirkevej 24, 9997 (flyttet til Nyvej 3)
    Nyvej 26 Blankerup 9997
    Gl. Kirkevej 24, 9997
    Spejlby Kirkevej 24, 9997 Spejlby
    Glasrup Kirkevej 24, 9997
    24 Kirkevej Nord, 9997
    Kirkevej 24, 9997 Spejlby, second floor
    Kirkevej 2. sal, 9997
    Kirkevej, 2., 9997 Spejlby
    Kirkevej, lejl. 2, 9997
    Kirkevej, Postboks 24, 9997
    Kirkevejen 24, 9997
    Birkevej 24, 9997
    Katgyden 3, 9997
    Skovbygade 3, 9997
    Tinporten 1+2, 9990 Ekko C
    Tinporten 1², 9990 Ekko C
    Tinporten 1 to 3, 9990
    Tinporten 1..3, 9990 Ekko C
    Tinporten 1, 9990 (nøgle hos nabo på 2. sal)
    Gll. Kirkevej 24, 9997
    Tinporten 1, 1.+2. sal, 9990
    Tinporten 1, opgang 2, 9990
    Tinporten 1, dør 2, 9990
    Tinporten 1, 9990 Ekko C (2 pakker)
    Tinporten 1 (nøgle i kælderen), 9990
    2) Tinporten 1, 9990
    Sølvvænget 27A, 2.-3. sal, 9997
    Sølvvænget 27, opg. A, 2. 3, 9997
    Østre Glasgade 1, 2. th/tv, 9990
    Østre Glasgade 1, 2. th, 9990 Ekko V
    Østre Glasgade 1, 2. th, Ekko M
    Vestre Glasgade 1, 2. th, 9990
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


@pytest.mark.parametrize(
    ("text", "meant"), [(text, meant.label) for meant in SURE for text in lines(SURE[meant])]
)
def test_parts_are_known_by_what_they_can_be(matcher, text, meant):
    found = matcher.match(text)
    assert (found.grade, found.reason, found.address.label) == ("certain", None, meant)


@pytest.mark.parametrize("text", lines(NOT_SURE))
def test_what_may_mean_something_else_is_never_sure(matcher, text):
    found = matcher.match(text)
    assert not found.is_sure
    assert found.reason


def test_every_label_is_exact_also_with_a_number_in_the_street(matcher):
    for one in HOUSE, FLAT, FLOOR, ROOM, *OTHERS:
        for text in one.label, one.label.upper().replace(",", ""):
            found = matcher.match(text)
            assert (found.grade, found.address) == ("exact", one), text


def test_the_parts_may_come_in_any_order(matcher):
    chance = random.Random(1)
    parts = ["Østre Glasgade 1", "2. th", "9990", "Ekko C", "Danmark", "c/o Demo", "+45 20304050"]
    for _ in range(300):
        text = ", ".join(chance.sample(parts, len(parts)))
        assert matcher.sure_id(text) == FLAT.id, text


def test_no_jumble_of_words_fails_or_is_sure_of_a_number_that_it_lacks(matcher):
    chance = random.Random(2)
    words = f"{' '.join(SURE.values())} {NOT_SURE} ( ) - / ² ٣ \x00 ß ǅ ª".split()
    for _ in range(3000):
        text = chance.choice([" ", ", ", ""]).join(chance.sample(words, chance.randint(1, 9)))
        found = matcher.match(text, entrance=chance.random() < 0.3)
        assert bool(found.reason) != found.is_sure, text
        assert not found.is_sure or found.hit.name.number.rstrip("A") in text, text


@pytest.mark.parametrize(
    ("text", "grade", "state", "meant"),
    [
        ("Rantzausvej 1, 9997 Spejlby", "certain", "former", RENAMED),
        ("Rantzausvje 1, Spejlby", "certain", "former", RENAMED),
        ("Rantzausvej 1", "certain", "former", RENAMED),
        ("Genlydsvej 6, 9900 Gammelby", "certain", "former", RENAMED),
        ("Østre Glasgade 1, 2., 9990", "certain", "former", FLAT),
        ("Kirkevej 30, 9997 Spejlby", "uncertain", "retired", RETIRED),
    ],
)
def test_former_and_retired_names(matcher, text, grade, state, meant):
    found = matcher.match(text)
    assert (found.grade, found.state, found.address.id) == (grade, state, meant.id)
    assert found.is_beyond_doubt
    assert matcher.sure_id(text) == (meant.id if state == "former" else None)


def test_a_current_name_wins_and_a_former_one_must_lead_to_one_address(matcher):
    found = matcher.match("Kirkevej 22, Spejlby")
    assert (found.grade, found.state, found.address.number) == ("certain", "current", "22")
    found = matcher.match("Kirkevej 50, Spejlby")
    assert (found.grade, found.reason) == ("uncertain", reasons.SAME_NAME)
    assert {found.address, found.alternatives[0].address} == {HOUSE, RENAMED}


def test_a_building_gives_its_entrance_and_its_flats(matcher):
    found = matcher.match("Østre Glasgade 1, Ekko", alternatives=30)
    assert (found.reason, found.access_id) == (reasons.SEVERAL_FLATS, FLAT.access_id)
    assert len({found.address, *(hit.address for hit in found.alternatives)}) == 6
    assert matcher.match("Østre Glasgade 1, 9990 Spejlby").access_id is None
    found = matcher.match("Kirkevej 40, 9997")
    assert (found.grade, found.access_id) == ("none", BARE_ENTRANCE.access_id)


@pytest.mark.parametrize(
    ("text", "grade", "state", "meant"),
    [
        ("Østre Glasgade 1, 9990 Ekko C", "exact", "current", FLAT),
        ("Østre Glasgade 1, 9. mf, 9990", "certain", "current", FLAT),
        ("Kirkevej 40, 9997 Spejlby", "exact", "current", BARE_ENTRANCE),
        ("Rantzausvej 1, 9997", "certain", "former", RENAMED),
        ("Kirkevej 30, 9997", "uncertain", "retired", RETIRED),
    ],
)
def test_entrances(matcher, text, grade, state, meant):
    found = matcher.match(text, entrance=True)
    assert (found.grade, found.state, found.address.id) == (grade, state, meant.access_id)
    assert (found.address.floor, found.address.door) == (None, None)


def test_the_parts_as_typed(matcher):
    typed = matcher.match("Demo, sølv-vænget 27 a, 2. sal dør 3, Blankerup, 9997 SPEJLBY").typed
    assert typed == Typed("sølv-vænget", "27A", "2", "3", "Blankerup", "9997", "SPEJLBY", ("Demo",))


@pytest.mark.parametrize("header", ["Vej;Nr;Etage;Side;Postnr;By", "a;b;c;d;e;f"])
@pytest.mark.parametrize(
    ("row", "grade"),
    [
        ("Tinporten;1;2;;9990;Ekko C", "exact"),
        ("Tinporten;1;;2;9990;Ekko C", "uncertain"),
        ("Tinporten;;1;;9990;Ekko C", "uncertain"),
        ("Sølvvænget;27A;2;3;9997;", "certain"),
        ("Østre Glasgade;1;0;tv;9990;NULL", "certain"),
        ("Kirkevej;24.0;0;NULL;9.997;Spejlby", "certain"),
    ],
)
def test_a_column_of_doors_is_not_one_of_floors(matcher, header, row, grade):
    roles = list(map(role_of, header.split(";")))
    assert match_columns(matcher, row.split(";"), roles).grade == grade


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("Nr;Navn;Adresse;Postnr.;By", "Adresse;Postnr.;By"),
        ("By;Dør;Etage;Bogstav;Nr;Vej", "Vej;Nr;Bogstav;Etage;Dør;By"),
        ("Navn;Telefon", ""),
    ],
)
def test_columns_with_the_usual_names_are_found_and_put_in_order(header, chosen):
    names = header.split(";")
    assert ";".join(names[place] for place in address_columns(names)) == chosen
