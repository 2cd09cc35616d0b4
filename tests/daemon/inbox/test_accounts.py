"""Totals, the export for a bookkeeper, and finding a bill by its words."""

import zipfile
from datetime import date, datetime

import openpyxl

from tests.support.bills import arrive, drop, hess, in_one_file, mail
from tests.support.datafordeler import row
from tests.support.invoices import Invoice
from tests.support.registers import publish, publish_all

YEAR = date(2025, 1, 1), date(2025, 12, 31)
PRINTED = """Kontor ApS · CVR 12345674
Faktura nr. {}
Dato 5. marts 2026
{}  950,00
I alt ekskl. moms  950,00
Moms 25%  237,50
I alt at betale  1.187,50 kr.
"""


def settle_a_year(spejl):
    advance = Invoice("1", date(2025, 6, 1), [("Aconto", 900_000)], code="386")
    lines = [("=Forbrug", 1_200_000, 4000, "KWH")]
    tax = '<TaxTotal><TaxAmount currencyID="DKK">0</TaxAmount></TaxTotal>'
    final = Invoice("2", date(2026, 1, 9), lines, YEAR, prepaid=900_000, names=["1"], more=tax)
    drop(spejl, "a/faktura.xml", advance.xml())
    drop(spejl, "b/faktura.xml", final.xml())
    drop(spejl, "kontor.eml", bytes(mail({"kontor.txt": PRINTED.format("0012", "Toner").encode()})))
    spejl("run", "--once")


def test_the_price_of_a_unit_takes_in_the_bills_on_account(spejl):
    settle_a_year(spejl)
    (total,) = spejl.json("report", "--json", "--until", "2025")["totals"]
    assert (total["currency"], total["bills"], total["cost_cents"]) == ("DKK", 2, 1_200_000)
    assert [(each["usage"], each["price"]) for each in total["usages"]] == [(4000, 3.0)]
    assert "4,000 kWh, at 3.0000 DKK for each kWh" in spejl("report").stdout


def test_the_export_adds_up_to_the_spending_and_names_its_originals(spejl):
    settle_a_year(spejl)
    assert "Wrote 3 bills" in spejl("export", "books.zip").stdout
    with zipfile.ZipFile(spejl.folder / "books.zip") as packed:
        header, *lines = packed.read("bills.csv").decode().splitlines()
        _, *rows = openpyxl.load_workbook(packed.open("bills.xlsx")).active
        originals = {packed.read(f"originals/{cells[-1].value}") for cells in rows}
    assert header == (
        "\ufeffdate;due date;supplier;CVR;number;text;net;VAT;total;currency;address;file name"
    )
    assert (
        lines[2]
        == "2026-03-05;;Kontor ApS;12345674;0012;Toner;950,00;237,50;1187,50;DKK;;kontor.txt"
    )
    assert ";'=Forbrug" in lines[1] and len(originals) == 3
    assert [cells[8].value for cells in rows] == [9000, 3000, 1187.5]
    assert (rows[2][0].value, rows[2][4].value) == (datetime(2026, 3, 5), "0012")  # noqa: DTZ001
    assert rows[2][8].number_format == "#,##0.00"
    assert "must end in" in spejl.fails("export", "books.pdf", status=2)


def test_a_bill_is_found_by_its_own_words_until_it_is_forgotten(spejl):
    both = PRINTED.format(12, "Skrivebordslampe") + "\f" + PRINTED.format(13, "Græsslåmaskine")
    drop(spejl, "two.txt", (both + "Hilsen Zebrafinken").encode())
    arrive(spejl, in_one_file(hess(1), hess(2)))

    def found(*words):
        return sorted(
            each["id"].split("/")[1] for each in spejl.json("bill", "find", "--json", *words)
        )

    assert found("GRÆSSLÅ") == found("zebrafinken", "kontor") == ["13"]
    assert found("1187") == found("1.187,50") == found("1,187.5") == ["12", "13"]
    assert found("hess", "corporation") == ["H00000001", "H00000002"]
    assert found("118") == found('lampe" OR *') == found("NEAR(") == []
    spejl("rebuild")
    assert found("zebrafinken") == ["13"]
    spejl("forget", "two.txt")
    stored = b"".join(
        file.read_bytes() for file in spejl.folder.glob("spejl.db*") if file.is_file()
    )
    assert found("zebrafinken") == [] and b"ebrafinken" not in stored


def test_each_address_has_its_cost_and_with_bbr_that_of_each_square_metre(spejl, datafordeler):
    files = publish_all(datafordeler.respond)
    standing = {"status": "6", "kommunekode": "0999"}
    house = row("b1", husnummer="h11", byg038SamletBygningsareal=125, **standing)
    shed = house | {"id_lokalId": "b2", "byg021BygningensAnvendelse": "930"}
    block = row("b3", husnummer="h12", byg038SamletBygningsareal=900, **standing)
    flat = row(
        "u", adresseIdentificerer="a12", bygning="b3", enh026EnhedensSamledeAreal=50, **standing
    )
    publish(files, "BBR", 11, {"Bygning": [house, shed, block], "Enhed": [flat], "Opgang": []})
    datafordeler.configure(registers=["BBR"])
    for n, street in enumerate(["Spejlvej 1", "Spejlvej 1", "Spejlvej 2", "Ukendtvej 9", ""]):
        place = f"<StreetName>{street}</StreetName><PostalZone>9997</PostalZone>" * bool(street)
        more = f"<Delivery><DeliveryAddress>{place}</DeliveryAddress></Delivery>"
        lines = [("El", 100_000, 500, "KWH")]
        drop(spejl, f"{n}.xml", Invoice(str(n), date(2026, 1, n + 1), lines, more=more).xml())
    spejl("run", "--once")
    places = spejl.json("report", "--by", "address", "--json")["addresses"]
    assert [
        (p["label"], p["area"], t["cost_cents"], t["cost_per_m2"], t["usages"][0]["per_m2"])
        for p in places
        for t in p["totals"]
    ] == [
        ("Spejlvej 1, 9997 Spejlby", 125, 200_000, 16, 8),
        ("Spejlvej 2, 9997 Spejlby", 50, 100_000, 20, 10),
        ("Ukendtvej 9, 9997", None, 100_000, None, None),
        (None, None, 100_000, None, None),
    ]
    assert "cost per m²" in spejl("report", "--by", "address").stdout


def test_a_settlement_has_the_vat_that_its_bills_on_account_did_not(spejl):
    def vat(amount):
        return f'<TaxTotal><TaxAmount currencyID="DKK">{amount}</TaxAmount></TaxTotal>'

    advance = Invoice("1", date(2025, 6, 1), [("Aconto", 900_000)], code="386", more=vat(0))
    lines = [("Arbejde", 1_250_000)]
    final = Invoice("2", date(2026, 1, 9), lines, prepaid=900_000, names=["1"], more=vat(2500))
    drop(spejl, "1.xml", advance.xml())
    drop(spejl, "2.xml", final.xml().replace(b">12500.00</Line", b">10000.00</Line"))
    spejl("run", "--once")
    spejl("export", "books.csv")
    assert ";1000,00;2500,00;3500,00;" in (spejl.folder / "books.csv").read_text()


def test_a_duty_is_exported_as_net_and_not_as_vat(spejl):
    taxes = "".join(
        f"<TaxTotal><TaxAmount>{amount}</TaxAmount><TaxSubtotal><TaxAmount>{amount}</TaxAmount>"
        f"<TaxCategory><TaxScheme><ID>{scheme}</ID></TaxScheme></TaxCategory>"
        "</TaxSubtotal></TaxTotal>"
        for scheme, amount in (("16", 400), ("63", 350))
    )
    bill = Invoice("1", date(2026, 1, 9), [("El", 175_000)], more=taxes)
    for name, each in ("1.xml", bill), ("2.xml", bill.credit("2", date(2026, 1, 10))):
        drop(spejl, name, each.but(more=taxes).xml().replace(b">1750.00</Line", b">1000.00</Line"))
    spejl("run", "--once")
    spejl("export", "books.csv")
    books = (spejl.folder / "books.csv").read_text()
    assert ";1400,00;350,00;1750,00;" in books and ";-1400,00;-350,00;-1750,00;" in books
