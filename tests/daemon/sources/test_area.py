"""With `municipalities`, `addresses` is the national table filtered."""

import random

import pytest

from tests.support.command import Spejl
from tests.support.datafordeler import KEY, MUNICIPALITIES, edit, made_up_rows, row

HERE, NEXT_DOOR = "389999", "389998"


def country():
    rows = made_up_rows()
    for entrance in rows["Husnummer"][2:]:
        entrance["kommuneinddeling"] = NEXT_DOOR
    rows["NavngivenVejKommunedel"][1]["kommune"] = "0998"
    for road, code in zip(rows["NavngivenVej"], ("0999", "0998"), strict=True):
        road |= {"administreresAfKommune": code, "vejnavnebeliggenhed_vejnavnelinje": "LINE"}
    return rows


@pytest.fixture
def nation(spejl, datafordeler, files):
    """A second spejl that has the whole country."""
    files.publish(10, country(), total=True)
    others = [row(NEXT_DOOR, kommunekode="0998", navn="Glaskøbing")]
    files.add("Kommuneinddeling", MUNICIPALITIES + others, 170, total=True, day=10)
    (folder := spejl.folder / "nation").mkdir()
    with Spejl(folder) as whole:
        whole.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
        whole.configure(datafordeler={"url": f"{datafordeler.url}/FileDownloads"})
        datafordeler.configure(municipalities=["0999"])
        yield whole


def both(spejl, nation):
    spejl("sync"), nation("sync")
    query = "SELECT * FROM addresses {} ORDER BY id"
    return spejl.sql(query.format("")), nation.sql(query.format("WHERE municipality_code = '0999'"))


def owed(spejl):
    return "reconcile is owed" in spejl("status").stdout


def test_only_the_area_is_kept_and_a_change_of_it_logs_the_difference(spejl, datafordeler, nation):
    ours, theirs = both(spejl, nation)
    assert (ours, len(ours)) == (theirs, 2)
    assert [spejl.count(f"dar_{name}") for name in ("adresse", "husnummer", "adressepunkt")] == [
        2
    ] * 3
    assert spejl.count("dar_navngivenvej", "vejnavnebeliggenhed_vejnavnelinje IS NOT NULL") == 1
    for names, changes in [
        (["spejl kommune", "GLASKOEBING"], [("insert", "a21"), ("insert", "a22")]),
        ([], []),
        ([998], [("delete", "a11"), ("delete", "a12")]),
    ]:
        head = spejl.count("events")
        datafordeler.configure(municipalities=names)
        spejl("sync")
        events = spejl.lines("events", "--after", head, "--stream", "addresses")
        assert [(event["operation"], event["key"]) for event in events] == changes
    assert spejl.json("match", "Spejlvej 1, 9997 Spejlby", "--json")["state"] != "retired"
    spejl("verify")


def test_an_unknown_name_suggests_the_nearest(spejl, datafordeler, files, nation):
    datafordeler.configure(municipalities=["Glaskøbin"])
    assert "did you mean Glaskøbing (0998)?" in spejl.fails("sync", status=2)
    assert not [name for name in files.downloaded if name.startswith("DAR")]


def test_a_delta_supplies_what_it_can_and_the_next_total_the_rest(spejl, files, nation):
    both(spejl, nation)
    rows, then = country(), "2021-01-01T00:00:00Z"
    leaving, staying, arriving, _ = rows["Husnummer"]
    new = row("h9", husnummertekst="9", navngivenVej="v2", kommuneinddeling=HERE, adgangspunkt="q9")
    delta = {
        "Husnummer": [*edit(leaving, then, kommuneinddeling=NEXT_DOOR), new],
        "Adresse": [row("a9", husnummer="h9"), row("elsewhere", husnummer="h22")],
        "Adressepunkt": [row("q9", position="POINT (640009 6310009)")],
    }
    files.publish(11, delta)
    ours, theirs = both(spejl, nation)
    assert ours == theirs
    assert [address[0] for address in ours] == ["a12", "a9"]
    assert (spejl.count("dar_adressepunkt"), owed(spejl)) == (2, False)

    files.publish(12, {"Husnummer": (moving := edit(arriving, then, kommuneinddeling=HERE))})
    spejl("sync")
    assert owed(spejl)
    total = {entity: rows[entity] + delta.get(entity, []) for entity in rows}
    total["Husnummer"] = [staying, rows["Husnummer"][3], *delta["Husnummer"], *moving]
    files.publish(12, total, total=True)
    ours, theirs = both(spejl, nation)
    assert (ours, len(ours), owed(spejl)) == (theirs, 3, False)
    spejl("verify")


def test_after_any_deltas_it_is_the_nation_filtered_or_says_that_it_is_not(spejl, files, nation):
    chance, rows = random.Random(5), country()
    choices = {
        "Husnummer": {
            "kommuneinddeling": [HERE, NEXT_DOOR],
            "navngivenVej": ["v1", "v2"],
            "adgangspunkt": ["q11", "q22"],
        },
        "Adresse": {"husnummer": ["h11", "h12", "h21", "h22"], "status": "34"},
        "Adressepunkt": {"position": ["POINT (640100 6310100)", "POINT (640200 6310200)"]},
    }
    both(spejl, nation)
    for generation in range(11, 19):
        delta = {}
        for entity, fields in choices.items():
            old, name = chance.choice(rows[entity]), chance.choice(sorted(fields))
            change = {name: chance.choice(fields[name])}
            delta[entity] = edit(dict(old), f"2021-01-{generation}T00:00:00Z", **change)
            old.update(delta[entity][0])
        files.publish(generation, delta)
        ours, theirs = both(spejl, nation)
        if ours != theirs:
            assert owed(spejl)
            files.publish(generation, rows, total=True)
            ours, theirs = both(spejl, nation)
        assert ours == theirs
