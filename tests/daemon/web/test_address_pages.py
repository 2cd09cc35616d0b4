"""Finding an address by a name of the past, its page, and the field on the page of `serve`."""

import re

import pytest
from playwright.sync_api import expect

from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from tests.support.api import Api
from tests.support.bills import drop, install_scripted_parser, scripted
from tests.support.command import Spejl
from tests.support.datafordeler import edit, made_up_rows
from tests.support.registers import ALL, publish_all
from tests.support.web import Web

RETIRED = town.address(0, 12, "2", "th")["id"]
FLATS = [(str(floor), door) for floor in range(1, 13) for door in ("tv", "mf", "th")]


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    """Two towns had a Spejlvej, and one still has. The other's is now Havnegade."""
    register = town.founded()
    register.commit([("vejstykke", "update", town.street(1, "Spejlvej"))])
    register.commit([("adresse", "insert", town.address(2, 8, *flat)) for flat in FLATS[6:]])
    with Spejl(tmp_path_factory.mktemp("town")) as spejl, Loopback(DawaServer(register)) as server:
        spejl.configure(dawa={"url": f"{server.url}/replikering"})
        install_scripted_parser(spejl)
        spejl("sync")
        labels = spejl.sql("SELECT label FROM addresses ORDER BY id = ? DESC LIMIT 55", RETIRED)
        for n, (label,) in enumerate(labels):
            fields = {"service_address": label, "account_number": f"a{n}"}
            drop(spejl, f"{n}.json", scripted(number=str(n), fields=fields))
        spejl("run", "--once")
        register.commit([("adresse", "delete", town.address(0, 12, "2", "th"))])
        register.commit([("vejstykke", "update", town.street(0, "Havnegade"))])
        register.commit([("vejstykke", "update", town.street(4, "Nyvej"))])
        spejl("sync")
        yield spejl


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("spejlvej 3", ["Spejlvej 3, 9998 Skinkøbing", "Havnegade 3, 9997 Spejlby"]),
        ("3 spejlvej s", ["Spejlvej 3, 9998 Skinkøbing", "Havnegade 3, 9997 Spejlby"]),
        ("spejlby spejlv 3", ["Havnegade 3, 9997 Spejlby"]),
        ("sdr solvstr 4 st tv", ["Nyvej 4, st. tv, 9997 Spejlby"]),
        ("Spejlvej 12, 2. th, 9997 Spejlby", ["Spejlvej 12, 2. th, 9997 Spejlby"]),
        (RETIRED.upper(), ["Spejlvej 12, 2. th, 9997 Spejlby"]),
        (town.address(0, 3)["id"], ["Havnegade 3, 9997 Spejlby"]),
        (town.entrance(0, 3)["id"], ["Havnegade 3, 9997 Spejlby"]),
    ],
)
def test_search_finds_former_names_retired_addresses_and_ids(renamed, text, found):
    assert [row["label"] for row in renamed.json("search", text, "--json")] == found


def test_a_former_name_has_room_on_a_full_page_and_is_marked(renamed):
    lines = renamed("search", "spejlvej").stdout.splitlines()[2:]
    assert ["formerly Spejlvej" in line for line in lines] == [False] * 15 + [True] * 5
    rows = renamed.json("search", "spejlvej 12 2", "--postcode", "9997", "--json")
    assert [(row["status"], row.get("former_label")) for row in rows] == [
        ("current", "Spejlvej 12, 2. tv, 9997 Spejlby"),
        ("retired", None),
    ]


def test_the_api_tries_former_names_and_ids_only_where_dawa_finds_nothing(renamed):
    api = Api(renamed)

    def labels(q, path="/adresser", **query):
        return [row["betegnelse"] for row in api(path, q=q, struktur="mini", **query)]

    assert labels("spejlvej 3") == ["Spejlvej 3, 9998 Skinkøbing"]
    assert labels(town.address(0, 3)["id"]) == ["Havnegade 3, 9997 Spejlby"]
    assert len(labels("spejlvej spejlby")) == 26
    assert len(labels("søndre sølv*", "/adgangsadresser")) == 12
    assert labels("sondre solvstrede 3 spejlby", fuzzy="")
    assert api("/autocomplete", q="sdr sølvstræde 3", fuzzy="")[0]["tekst"].startswith("Nyvej 3")


def test_no_list_of_addresses_is_cut_without_a_count_and_a_way_on(renamed, phone):
    phone.goto((web := Web(renamed)).url)
    phone.goto(web.root + "addresses")
    expect(phone.locator(".pager span")).to_have_text("1\N{EN DASH}50 of 55")
    retired = phone.get_by_role("link", name="Retired · 1 bill").count()
    phone.get_by_role("link", name="Next").click()
    expect(phone.locator(".results a")).to_have_count(5)
    assert retired + phone.get_by_role("link", name="Retired · 1 bill").count() == 1
    phone.get_by_label("Address", exact=True).fill("spejlvej")
    expect(phone.locator(".pager")).to_contain_text("20 of 54")
    phone.get_by_role("link", name="Show more").click()
    expect(phone.get_by_text("Found by a former name")).to_have_count(26)
    phone.get_by_role("link", name="Retired").click()
    expect(phone.locator(".timeline strong")).to_have_text(["Retired", "First loaded"])
    expect(phone.locator("tbody tr")).to_have_count(1)
    phone.get_by_role("link", name="Total and export").click()
    phone.get_by_role("button", name="Filter").click()
    expect(phone.locator("#totals")).to_contain_text(re.compile("Total for .*from 1 bill", re.S))


def test_the_field_of_serve_picks_only_what_is_chosen(renamed, phone):
    phone.goto(Api(renamed).url)
    field, options = phone.get_by_role("combobox"), phone.get_by_role("option")
    field.fill("Ekkoallé ")
    expect(options).to_have_count(10)
    expect(phone.get_by_role("status")).to_contain_text("10 of 12")
    phone.get_by_role("button", name="Show more").click()
    expect(options).to_have_count(12)
    options.nth(7).hover()
    for clicks in 1, 2:  # the second lands on the flats
        phone.mouse.down(click_count=clicks)
        phone.mouse.up(click_count=clicks)
        expect(options).to_have_count(36)
    phone.keyboard.press("Enter")
    expect(phone.get_by_role("status")).to_contain_text("Choose one of the 36")
    expect(options.last).to_contain_text("12. th")
    phone.keyboard.press("Escape")
    expect(options).to_have_count(0)

    field.fill("Ekkoallé 4 st")
    expect(options).to_have_count(2)
    late = []
    phone.route("**/autocomplete?*", lambda route: late.append(route))
    with phone.expect_request("**/autocomplete?*"):
        field.fill("Ekkoallé 4 2")
    phone.keyboard.press("Enter")
    phone.keyboard.press("Escape")
    with phone.expect_request_finished():
        late[0].continue_()
    expect(options).to_have_count(0)
    expect(field).to_have_value("Ekkoallé 4 2")


@pytest.mark.parametrize("is_loaded_before", [True, False])
def test_a_rename_has_both_dates_whenever_the_file_was_loaded(
    spejl, datafordeler, is_loaded_before
):
    files, rows = datafordeler.respond, made_up_rows()
    times = "2021-01-01T12:00:00Z", "2021-06-01T12:00:00Z"
    renaming = edit(rows["NavngivenVej"][0], *times, vejnavn="Nyvej")
    files.add("Kommuneinddeling", [], 170, total=True, day=10)
    if is_loaded_before:
        files.publish(10, rows, total=True)
        spejl("sync")
        files.publish(11, {"NavngivenVej": renaming})
    else:
        rows["NavngivenVej"][:1] = [row for row in renaming if "registreringTil" not in row]
        files.publish(11, rows, total=True)
    spejl("sync")
    entries = Web(spejl).get("address?id=a11").css(".timeline li")
    assert [" ".join(each.text().split()) for each in entries] == [
        "Changed Nyvej 1, 9997 Spejlby street Spejlvej → Nyvej "
        "Took effect 1 Jan 2021, 13:00 Registered 1 Jun 2021, 14:00",
        "Added Spejlvej 1, 9997 Spejlby Took effect 1 Jan 2020, 01:00 Registered 1 Jan 2020, 01:00",
    ]


def test_an_address_has_its_areas_its_parcel_its_building_and_maps(spejl, datafordeler):
    publish_all(datafordeler.respond)
    spejl.configure(datafordeler={"url": f"{datafordeler.url}/FileDownloads", "registers": ALL})
    spejl("sync")
    page = Web(spejl).get("address?id=a11")
    facts = {dt.text(): dt.next.text().strip() for dt in page.css("dt")}
    wanted = {"Municipality": "Spejl 0999", "Parish": "Glas 7001", "Number": "1a", "Built": "1931"}
    assert facts | wanted == facts
    parcel, parish = (path.attributes["d"] for path in page.css(".maps .own"))
    assert len(re.findall(",", parcel)) == len(re.findall(",", parish)) == 5
    assert len(page.css(".maps .here")) == 2
