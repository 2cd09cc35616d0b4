"""search and near through the command, on the made-up town."""

from daemon.demo import town


def labels(spejl, *arguments):
    return [address["label"] for address in spejl.json(*arguments, "--json")]


def test_search_takes_prefixes_in_any_order_and_numbers_in_natural_order(spejl, synced):
    numbers = [a["number"] for a in spejl.json("search", "ekko", "--limit", 99, "--json")]
    assert list(dict.fromkeys(numbers)) == [str(number) for number in range(1, 13)]
    found = labels(spejl, "search", "9997 spejlv 1", "--limit", 4)
    assert [label.split(",")[0] for label in found] == [
        f"Spejlvej {n}" for n in ("1", "1A", 10, 11)
    ]
    assert labels(spejl, "search", "th skink 2 8 sdr soelv") == []
    assert labels(spejl, "search", "th spejlby 8 2 sdr soelv") == [
        "Søndre Sølvstræde 8, 2. th, 9997 Spejlby"
    ]
    assert labels(spejl, "search", "glasgade 1")[0] == "Glasgade 1, 9997 Spejlby"
    assert labels(spejl, "search", "gammelglasgde 2") == ["Gammel Glasgade 2, 9998 Skinkøbing"]
    assert labels(spejl, "search", "10 feb")[0] == "10. Februar Vej 1, 9997 Spejlby"


def test_what_is_typed_is_never_query_syntax(spejl, synced):
    for text in '"ekko', "ekko*", "-ekko", "^(ekko):", "{ekko}\x01 %":
        assert labels(spejl, "search", text) == labels(spejl, "search", "ekko")
    for text in "ekko OR spejl", "NEAR(a b)", "'; --", "٣":
        assert labels(spejl, "search", text) == []
        assert spejl.json("match", text, "--json")["grade"] == "none"


def test_near_gives_metres(spejl, synced):
    lat, lon = spejl.sql("SELECT lat, lon FROM addresses WHERE label LIKE 'Ekkoallé 1,%'")[0]
    found = spejl.json("near", str(lat).replace(".", ","), lon, "--limit", 3, "--json")
    assert [(a["number"], a["distance"]) for a in found] == [("1", 0), ("2", 20), ("3", 40)]
    assert len(spejl.json("near", -33.9, -70.6, "--json")) == 10
    assert "-90 to 90" in spejl.fails("near", "nan", 1, status=2)


def test_the_indexes_follow_changes_and_are_rebuilt(spejl, synced, register):
    moved = town.entrance(2, 1) | {"etrs89koordinat_øst": 600000.0}
    renamed = town.street(2, "Genlydsvej")
    register.commit([("vejstykke", "update", renamed), ("adgangsadresse", "update", moved)])
    spejl("sync")
    register.commit([("vejstykke", "update", renamed | {"adresseringsnavn": "Kortnavn"})])
    spejl("sync")
    spejl("verify")
    spejl.sql("DELETE FROM address_entrances WHERE id = 1")
    spejl.sql("DELETE FROM address_streets WHERE street = 'Glasgade'")
    assert spejl("verify", status=1).stdout.count("wrong or missing") == 2
    spejl.sql("DROP TABLE address_streets_fts")
    spejl("rebuild")
    spejl("verify")
    assert {row["former_label"][:4] for row in spejl.json("search", "ekko", "--json")} == {"Ekko"}
    assert spejl.json("match", "Kortnavn 1", "--json")["address"]["street"] == "Genlydsvej"
    assert labels(spejl, "near", 56.92, 10.64)[0] == "Genlydsvej 1, 9997 Spejlby"


def test_search_forgives_plain_letters_spaces_and_a_typo(spejl, synced):
    for text, street in {
        "sondre solv": "Søndre Sølvstræde",
        "genskaret": "Genskæret",
        "tvilling stien": "Tvillingstien",
        "spejlby ring sondre": "Sdr. Ringvej",
        "gammelglas": "Gammel Glasgade",
        "tvilingst": "Tvillingstien",
        "vtillingstien 3": "Tvillingstien",
        "skinkobing genskret": "Genskæret",
    }.items():
        assert {a["street"] for a in spejl.json("search", text, "--json")} == {street}, text


def test_search_spreads_over_streets_until_a_number_is_typed(spejl, synced):
    found = spejl.json("search", "g", "--limit", 6, "--json")
    streets = [address["street"] for address in found]
    assert streets == [*["Gammel Glasgade"] * 2, *["Genskæret"] * 2, *["Glasgade"] * 2]


def test_search_and_near_look_within_an_area(spejl, files):
    spejl("sync")
    for area in ("--municipality", "spejl kommune"), ("--municipality", 999), ("--postcode", 9997):
        assert labels(spejl, "search", "spejlv 2", *area) == ["Spejlvej 2, 9997 Spejlby"]
        assert len(labels(spejl, "near", 55, 12, *area)) == 4
    assert "did you mean Spejl (0999)?" in spejl.fails("search", "s", "--municipality", "Spjel")
    assert "no addresses in postcode 5000" in spejl.fails("near", 55, 12, "--postcode", 5000)


def test_an_entrance_that_moves_a_hair_as_it_gets_a_dwelling_stays_indexed(spejl, dawa, register):
    bare = town.entrance(0, 40)
    register.commit([("adgangsadresse", "insert", bare)])
    spejl("sync")
    moved = bare | {"etrs89koordinat_øst": bare["etrs89koordinat_øst"] + 0.001}
    register.commit(
        [("adgangsadresse", "update", moved), ("adresse", "insert", town.address(0, 40))]
    )
    spejl("sync")
    spejl("verify")
