"""match through the command, on the made-up town, and the links to it."""

import csv
import io
import subprocess

import openpyxl
import pytest

from daemon.address_lists.matching import FEWEST_FOR_WORKERS
from daemon.demo import town
from store.addresses.match.matcher import Matcher
from store.open import open_store
from tests.support.bills import drop, install_scripted_parser, scripted

GRADES = [
    ("SPEJLVEJ 1 a 9997 spejlby", "exact", "Spejlvej 1A, 9997 Spejlby"),
    ("10. Februar Vej 21, 9997 Spejlby", "exact", "10. Februar Vej 21, 9997 Spejlby"),
    ("Glasgade 21, 1., 9997 Spejlby", "exact", "Glasgade 21, 1., 9997 Spejlby"),
    ("Glasgade 21, 1, 9997 Spejlby", "exact", "Glasgade 21, 1, 9997 Spejlby"),
    ("Glasgade 21, 1. sal", "certain", "Glasgade 21, 1., 9997 Spejlby"),
    ("Skt. Mullers Blvd. 1", "certain", "Sankt Müllers Boulevard 1, 9997 Spejlby"),
    ("Søndre Ringv. 1, DK-9997", "certain", "Sdr. Ringvej 1, 9997 Spejlby"),
    ("Gl. Glasgade 1", "certain", "Gammel Glasgade 1, 9998 Skinkøbing"),
    ("Spejlvej 1, Skinkoebing, Danmark", "certain", "Spejlvej 1, 9998 Skinkøbing"),
    ("9998 Skinkøbing, Spejlvej 1", "certain", "Spejlvej 1, 9998 Skinkøbing"),
    ("Spejlvej 2\nAtt. Demo\n9997", "certain", "Spejlvej 2, 9997 Spejlby"),
    ("Spejlvej 4, stuen til højre", "certain", "Spejlvej 4, st. th, 9997 Spejlby"),
    ("Spejlvej 4 stth 9997.0 Spejlby", "certain", "Spejlvej 4, st. th, 9997 Spejlby"),
    ("Spejlvej 4, 1ste th, Spejlby", "certain", "Spejlvej 4, 1. th, 9997 Spejlby"),
    ("Spejlvej 4, 1. v.", "certain", "Spejlvej 4, 1. tv, 9997 Spejlby"),
    ("Spejlvej 4 c/o Demo 2. th, 9997", "certain", "Spejlvej 4, 2. th, 9997 Spejlby"),
    ("Genskæret 1, Skinkobing", "certain", "Genskæret 1, 9998 Skinkøbing"),
    ("Spejlvej 4, 2. th, 9997 Andetsteds", "certain", "Spejlvej 4, 2. th, 9997 Spejlby"),
    ("Spejlvej 2, c/o Demo 9998 Skinkøbing", "none", None),
    ("Glasgade 21, -1, 9997 Spejlby", "uncertain", None),
    ("Glasgade 1-21, 9997 Spejlby", "uncertain", None),
    ("c/o Demo Lille Glasgade 1, 9997", "uncertain", None),
    ("Nordre Sølvstræde 1, 9997", "uncertain", None),
    ("Speilvæj 2, 9997", "certain", "Spejlvej 2, 9997 Spejlby"),
    ("Stenlvej 2, 9997", "uncertain", None),
    ("Spejlvej 1", "uncertain", None),  # in two towns
    ("Spejxvej 1, 9997", "uncertain", None),  # between two streets
    ("Spejdvej 2, 9997", "none", None),  # only its look-alike has that number
    ("Spejdvej 1, 9998", "uncertain", None),  # a real street, in the wrong town
    ("Spejlvej 1, 9997 Skinkøbing", "uncertain", None),
    ("Lille Glasgade 1, 9997", "uncertain", None),
    ("Spejlvej 2B, 9997", "uncertain", None),
    ("Spejlvej 4, 9997", "uncertain", None),
    ("Spejlvej 4, 2., 9997", "uncertain", None),
    ("Spejlvej 4, 5. th, 9997", "uncertain", None),
    ("Spejlvej 2, 1., 9997 Spejlby", "uncertain", None),  # not 21
    ("Spejlvej 99, 9997", "none", None),
    ("Spejlvej", "none", None),
    ("", "none", None),
    ("Spejlvej 2 " * 1000, "none", None),
]


def test_grades(spejl, synced):
    with open_store(spejl.database) as store:
        for text, grade, label in GRADES:
            found = Matcher(store).match(text)
            assert (found.grade, label and found.address.label) == (grade, label), text
    assert spejl.json("match", "ingen 1", "--json") == {
        "grade": "none",
        "address": None,
        "state": None,
        "reason": "no such street",
        "access_id": None,
        "alternatives": [],
    }
    assert "certain" in spejl("match", "spejlvej", 2).stdout


@pytest.mark.parametrize(
    ("text", "encoding", "delimiter"),
    [
        ('Navn,Adresse\nÅ,"Genskæret 1, 9998"\n=1+1,ingen\n', "utf-8", ","),
        ("Navn;Adresse\r\nÅ;Genskæret 1, 9998\r\n=1+1;ingen\r\n", "cp1252", ";"),
        (
            "Kunder;\r\n;\r\nNavn; ADRESSE \r\nÅ;Genskæret 1, 9998\r\n;\r\n=1+1;ingen",
            "utf-8-sig",
            ";",
        ),
        ("sep=;\nNavn;Adresse\nÅ;Genskæret 1, 9998\n=1+1;ingen\n", "utf-8", ";"),
        ("Navn\tAdresse\nÅ\tGenskæret 1, 9998\n=1+1\tingen\n", "utf-16", "\t"),
        ("Adresse\r\nGenskæret 1, 9998\r\ningen\r\n", "cp1252", ";"),
    ],
)
def test_a_whole_file_as_spreadsheets_save_it(spejl, synced, text, encoding, delimiter):
    (spejl.folder / "a.csv").write_bytes(text.encode(encoding))
    printed = spejl("match", "--csv", "a.csv", "--column", "adresse").stdout
    found, missed = csv.DictReader(io.StringIO(printed.lstrip("\ufeff")), delimiter=delimiter)
    assert (found["address_id"], found["grade"]) == (town.address(1, 1)["id"], "certain")
    assert found["x"] == ("640020,5" if delimiter == ";" else "640020.5")
    assert (missed["grade"], missed["lat"]) == ("none", "")
    assert (found.get("Navn", "Å"), missed.get("Navn", "'=1+1")) == ("Å", "'=1+1")


def test_the_encoding_of_a_short_file_is_not_guessed(spejl, synced):
    for encoding in "utf-8", "cp1252":
        (spejl.folder / "a.csv").write_bytes("Adresse;Pris\nGenskæret 2;€7\n".encode(encoding))
        printed = spejl("match", "--csv", "a.csv", "--column", "Adresse").stdout
        assert "\nGenskæret 2;€7;" in printed
        assert printed.startswith("\ufeff") == (encoding != "utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Navn,Vej\n", "has no column Adresse; it begins: Navn,Vej"),
        ("Navn,Adresse\nA,Spejlvej 1, 9997\n", "line 2: 3 cells under 2 names"),
        ("Adresse,adresse\n", "more than one column"),
        ('Navn,Adresse\nA,"Spejlvej 1\n', "line 2"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(spejl, synced, text, message):
    (spejl.folder / "a.csv").write_text(text)
    assert message in spejl.fails("match", "--csv", "a.csv", "--column", "Adresse")


def test_bills_are_linked_whether_they_come_before_the_register_or_after(spejl, dawa, register):
    install_scripted_parser(spejl)
    spejl.configure()
    drop(spejl, "before.json", scripted(number="1", address="Genskaeret 1, Skinkøbing"))
    spejl("run", "--once")
    assert "no addresses yet" in spejl.fails("search", "a")
    dawa.configure()
    drop(spejl, "after.json", scripted(number="2", address="Genskæret 2, 9998 Skinkøbing"))
    drop(spejl, "flats.json", scripted(number="3", address="Genskæret 4, 9998 Skinkøbing"))
    spejl("run", "--once")
    expected = [(town.address(1, 1)["id"],), (town.address(1, 2)["id"],), (None,)]
    assert spejl.sql("SELECT address_id FROM bills ORDER BY id") == expected
    register.commit([("vejstykke", "update", town.street(1, "Nyvej"))])
    spejl("sync")
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")


def test_a_pipeline_matches_a_column(spejl, synced):
    (spejl.folder / "shops.html").write_text("<p><b>Bager</b><i>Genskaeret 1</i>")
    (spejl.folder / "shops.yml").write_text("""
        locatorGroups: { shops: { locators: [ { name: town, url: shops.html } ] } }
        taskGroups:
          shops:
            read:
              dataDef: shops
              steps:
                jsoupDefault:
                  register:
                    class: DataConverter
                    previous: filter
                    next: appender
                    plugins: [ plugin: { name: register, class: AddressMatcher, item: fact } ]
        dataDefs:
          shops: { query: { block: p, selector: i }, items: [ item: { name: shop, selector: b } ] }
    """)
    spejl("pipeline", "run", "shops.yml")
    found = spejl.sql("SELECT address_id, address_grade FROM shops")
    assert found == [(town.address(1, 1)["id"], "certain")]


def test_an_address_may_be_spread_over_columns(spejl, synced):
    (spejl.folder / "a.csv").write_text(
        "Vej;Nr;Litra;Postnr\nSpejlvej;1;a;9997\nSpejlvej;2;;9997\nSpejlvej;3.0;;9.997,00\n"
    )
    columns = [f"--column={name}" for name in ("Vej", "Nr", "Litra", "Postnr")]
    printed = spejl("match", "--csv", "a.csv", *columns).stdout
    assert ";certain;Spejlvej 1A, 9997" in printed
    assert ";certain;Spejlvej 2, 9997" in printed
    assert ";certain;Spejlvej 3, 9997" in printed


def test_a_floor_does_not_pass_for_a_house_number_that_is_left_empty(spejl, synced):
    rows = ["Vej;Nr;Litra;Etage;Dør;By", "Spejlvej;;;2;;9997 Spejlby", "Spejlvej;4;;2;th;Spejlby"]
    (spejl.folder / "a.csv").write_text("\n".join([*rows, "Spejlvej 4;;;2;th;Spejlby"]))
    columns = [f"--column={name}" for name in rows[0].split(";")]
    printed = io.StringIO(spejl("match", "--csv", "a.csv", *columns).stdout)
    grades = [row["grade"] for row in csv.DictReader(printed, delimiter=";")]
    assert grades == ["uncertain", "certain", "certain"]


def matched(done, delimiter=","):
    return list(csv.DictReader(io.StringIO(done.stdout.lstrip("\ufeff")), delimiter=delimiter))


def test_the_state_the_reason_and_the_alternatives(spejl, synced, register):
    gone, flat = town.address(1, 2), town.address(1, 4, "st", "tv")
    register.commit([("vejstykke", "update", town.street(2, "Nyvej")), ("adresse", "delete", gone)])
    spejl("sync")
    former = spejl.json("match", "Ekkoallé 1, 9997 Spejlby", "--json")
    assert (former["grade"], former["state"]) == ("certain", "former")
    assert former["address"]["label"] == "Nyvej 1, 9997 Spejlby"
    assert "formerly Ekkoallé 1, 9997 Spejlby" in spejl("match", "Ekkoallé 1").stdout
    retired = spejl.json("match", "Genskæret 2, 9998 Skinkøbing", "--json")
    assert (retired["grade"], retired["state"]) == ("uncertain", "retired")
    assert retired["address"]["id"] == gone["id"]
    building = spejl.json("match", "Genskæret 4, 9998", "--json")
    assert building["access_id"] == flat["adgangsadresseid"]
    assert "floor or door is missing" in building["reason"]
    assert [other["floor"] for other in building["alternatives"]] == ["st", "1", "1", "2", "2"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(spejl, synced):
    book = openpyxl.Workbook()
    book.active.append(["Læs mig"])
    sheet = book.create_sheet()
    header = ["Nr", "Vejnavn", "Husnr.", "Etage", "Dør", "Postnr."]
    for row in ["Kunder"], [], header, [1, "spejlvej", 4.0, 2, "TH", 9997, "ring, først"]:
        sheet.append(row)
    book.save(spejl.folder / "a.xlsx")
    for columns in [], [f"--column={name}" for name in header[1:]]:
        (row,) = matched(spejl("match", "--csv", "a.xlsx", *columns))
        assert row["address_id"] == town.address(0, 4, "2", "th")["id"]
        parts = [row[name] for name in ("Husnr.", "", "street", "door", "city", "state")]
        assert parts == ["4", "ring, først", "Spejlvej", "th", "Spejlby", "current"]
    (spejl.folder / "a.xlsx").write_bytes((spejl.folder / "a.xlsx").read_bytes()[:-99])
    assert "cannot be read as an .xlsx" in spejl.fails("match", "--csv", "a.xlsx")


@pytest.mark.parametrize(
    ("text", "columns", "delimiter"),
    [
        ('Spejlvej 2, 9997\n\n"Genskæret 1, 9998"\n', [], ","),
        ('"Demo, Spejlvej 2, 9997\r\nGenskæret 1', [], ","),
        ("Spejlvej;2;9997\nGenskæret;1;9998\n", [], ";"),
        ("2,Spejlvej 2,9997\n3,Genskæret 1,9998\n", ["--column=2", "--column=3"], ","),
        ("Adresse\nSpejlvej 2, 9997\nGenskæret 1, 9998\n", [], ";"),
    ],
)
def test_a_list_with_no_header_or_no_column_named(spejl, synced, text, columns, delimiter):
    (spejl.folder / "a.txt").write_text(text)
    rows = matched(spejl("match", "--csv", "a.txt", *columns), delimiter)
    assert [(row["grade"], row["street"]) for row in rows] == [
        ("certain", "Spejlvej"),
        ("certain", "Genskæret"),
    ]


def test_two_addresses_in_a_row_need_a_choice(spejl, synced):
    (spejl.folder / "a.csv").write_text("Fakturaadresse;Leveringsadresse\na;b\n")
    assert "choose with --column" in spejl.fails("match", "--csv", "a.csv")


def test_many_rows_from_stdin_keep_their_order(spejl, synced):
    numbers = [str(1 + row % 7) for row in range(FEWEST_FOR_WORKERS + 1)]
    process = spejl.start("match", "--csv", "-", stdin=subprocess.PIPE)
    printed, _ = process.communicate("".join(f"Genskæret {number}\n" for number in numbers))
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [(row["address"], row["number"]) for row in rows] == [
        (f"Genskæret {number}", number) for number in numbers
    ]


def test_a_workbook_is_read_as_it_is_shown(spejl, synced):
    shown = {
        (42, "000000"): "000042",
        (1234567, "[$-406]000000;-0"): "1234567",
        (42, '"K-"00\\-000'): "K-00-042",
        (101901234, "000000-0000"): "010190-1234",
        (12345678, "## ## ## ##_ "): "12 34 56 78",
        (0.255, "0%"): "25.5%",
        (1234.567, "#,##0.00"): "1234.567",
        (1234, '#,##0 "kr."'): "1234",
        (0.1 + 0.2, "General"): "0.3",
        (7, "General"): "7",
        (0, "#"): "0",
    }
    book = openpyxl.Workbook()
    for sheet, state in (book.active, "hidden"), (book.create_sheet(), "veryHidden"):
        sheet.append(["Kundenr", "Adresse"])
        sheet.sheet_state = state
    book.active = sheet = book.create_sheet("Nye")
    sheet.append(["Kundenr", "Adresse"])
    for value, number_format in shown:
        sheet.append([value, "Genskæret 1"])
        sheet.cell(sheet.max_row, 1).number_format = number_format
    sheet.row_dimensions[2].hidden = True
    book.save(spejl.folder / "a.xlsx")
    done = spejl("match", "--csv", "a.xlsx")
    assert [row["Kundenr"] for row in matched(done)] == list(shown.values())
    assert "the sheet Nye" in done.stderr and "hidden rows or columns" in done.stderr
