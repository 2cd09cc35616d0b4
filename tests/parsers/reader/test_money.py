"""Bills whose cost or VAT is easily taken from the wrong row. All are made up."""

# ruff: noqa: E501

from datetime import date

import pytest

from tests.parsers.made_up import parse_file

HEAD = "Spejlby Service ApS, CVR 12345674\nFaktura nr. 12\nDato 5. marts 2026\n"
SLIP = "+71<000000000000117+12345674<"


def read(*rows):
    """The bill with these rows, whose cells are parted by `|`."""
    cells = (row.split("|") for row in rows)
    lines = (f"{label:30}" + "".join(f"{each:>14}" for each in rest) for label, *rest in cells)
    (bill,) = parse_file((HEAD + "\n".join(lines)).encode(), "bill.txt").bills
    return bill


@pytest.mark.parametrize(
    ("rows", "cost", "tax"),
    [
        (
            (
                *("Vand|6.000,00", "Fast bidrag|750,00", "I alt inkl. moms|6.750,00"),
                *("Betalt aconto|-5.000,00", "At betale|1.750,00", "Heraf moms|350,00"),
            ),
            6750,
            1350,
        ),
        (
            (
                *("Værelse|||2.400,00", "Morgenmad|||300,00", "Billet|||200,00"),
                *("I alt|||2.900,00", "Sats|Netto|Moms|Brutto"),
                *("25%|2.160,00|540,00|2.700,00", "0%|200,00|0,00|200,00"),
            ),
            2900,
            540,
        ),
        (
            (
                *("Olie|600,00", "Overført til side 2|600,00", "Overført fra side 1|600,00"),
                *("Filter|400,00", "Moms|250,00", "Total|1.250,00"),
            ),
            1250,
            250,
        ),
        (
            ("Din andel af varmen|8.120,00", "Indbetalt aconto|7.200,00", "Efterbetaling|920,00"),
            8120,
            None,
        ),
    ],
    ids=["VAT of the rest", "VAT by rate", "carried over a page", "left to pay"],
)
def test_the_cost_and_its_vat_are_those_of_the_whole_bill(rows, cost, tax):
    bill = read(*rows)
    assert (bill.status, bill.current_charges, bill.tax) == ("parsed", cost, tax)


def test_an_instalment_on_the_slip_does_not_count_as_the_cost():
    items = "Renovation|2.875,00|575,00", "Skorsten|425,00|85,00", "I alt|3.300,00|660,00"
    bill = read(*items, "Forfald|Beløb", "15.03.2026|1.650,00", "15.09.2026|1.650,00", SLIP)
    assert bill.status == "review" and "instalment" in bill.problems[0]


def test_a_bill_in_html_is_read_as_it_is_shown():
    rows = ("Toner", "800,00"), ("Moms", "200,00"), ("I alt", "1.000,00&nbsp;kr.")
    table = "".join(f"<tr><td>{label}<td>{amount}" for label, amount in rows)
    page = "<!DOCTYPE html>" + HEAD.replace("\n", "<br>") + f"<table>{table}</table>"
    (bill,) = parse_file(page.encode(), "faktura.html").bills
    assert (bill.status, bill.bill_number, bill.total) == ("parsed", "12", 1000)


@pytest.mark.parametrize(
    ("rows", "cost", "tax"),
    [
        ("Husleje|6.000,00; Parkering|600,00; I alt|6.600,00", 6600, None),
        ("Hold|800,00|800,00; Nøgle|200,00|200,00; I alt||1.000,00; Ydelsen er momsfri.", 1000, 0),
        ("Mobil|300,00; Forsikring (momsfri)|49,00; I alt|349,00", 349, None),
        ("Mobil|300,00; Forsikring *|49,00; I alt|349,00; * Momsfri ydelse", 349, None),
        ("Mobil|300,00; Data|49,00; I alt|349,00; Rykkergebyrer er momsfri.", 349, None),
        ("Subtotal|400,00; Moms 0%|0,00; Total|400,00", 400, 0),
        ("Mad|1.120,00; Vin|500,00; I alt|1.620,00; Heraf moms 12%|120,00; Heraf moms 25%|100,00", 1620, 220),
        ("Tekst|Beløb|Heraf moms; Affald|3.250,00|650,00; Skorsten|500,00|100,00; Rotter|140,00|0,00; I alt|3.890,00|750,00", 3890, 750),
        ("Tekst|Beløb|Moms; Affald|2.600,00|650,00; Skorsten|390,00|97,50; I alt|2.990,00|747,50; At betale|3.737,50", 3737.5, 747.5),
        ("Netto|300,00; Momsgrundlag, moms 7%|100,00|7,00; Momsgrundlag, moms 19%|200,00|38,00; Total|345,00", 345, 45),
        ("Saldo fra sidste faktura|349,00; Net|279,20; Moms|69,80; Rykkergebyr|100,00; At betale|798,00", 449, 69.8),
        ("Net|280,00; Moms|70,00; Denne periode|350,00; Restance|300,00; Rykkergebyr|100,00; At betale|750,00", 350, 70),
        ("Pudsning|2|600|1.200; Moms 25%|||300; I alt|||1.500", 1500, 300),
        ("Hæk|1.200,-; Grene|kr. 500; I alt|1.700,-", 1700, None),
    ],
)  # fmt: skip
def test_vat_fees_and_whole_amounts(rows, cost, tax):
    bill = read(*rows.split("; "))
    found = bill.status, bill.current_charges, bill.tax if bill.tax is None else float(bill.tax)
    assert found == ("parsed", cost, tax)


def test_hours_that_add_up_are_no_cost():
    text = f"{HEAD}Analyse    10\nUdvikling  25\nI alt      35"
    assert not parse_file(text.encode(), "bill.txt").bills


def test_a_total_that_is_not_printed_needs_a_rate_that_fits():
    headings = "|Warenwert|Anzahlung|Netto|MwSt|Brutto"
    rates = "|300,00|-10,00|290,00|55,10|345,10", "|110,00|-4,00|106,00|7,42|113,42"
    bill = read(headings, *rates, "|410,00|-14,00|396,00|62,52|458,52")
    assert bill.status == "review" or float(bill.current_charges) == 458.52


@pytest.mark.parametrize(
    ("rows", "field", "value"),
    [
        (["EUR|134,05"], "currency", "DKK"),
        (["Alle beløb er i EUR"], "currency", "EUR"),
        (["Konto: 5301-1234567"], "bank_account", "5301 1234567"),
        (["Betalt med Dankort|1.000,00"], "direct_debit", True),
        (["Betalt med gavekort|-100,00", "At betale|900,00"], "direct_debit", None),
        (["Betingelser: Fakturaen er betalt"], "direct_debit", True),
        (["Varen er vores, indtil fakturaen er betalt."], "direct_debit", None),
        (["Forfald 01.04.2026", "Sidste rettidige betaling 10.04.2026"], "due_date", date(2026, 4, 10)),
        (["Forfald 01.04.2026", "Næste betalingsfrist 01.05.2026"], "due_date", date(2026, 4, 1)),
    ],
)  # fmt: skip
def test_what_stands_below_the_total(rows, field, value):
    assert getattr(read("Toner|800,00", "Moms|200,00", "I alt|1.000,00", *rows), field) == value


def test_a_bare_number_and_a_receipts_only_date_are_read():
    head = "Spejlby Service ApS\nKreditnota\nKaren Prøve\nPrøvevej 1\nSpejlby\nNummer   77\n"
    text = f"{head}Ordredato  5. marts 2026\nToner  800,00\nMoms  200,00\nI alt  1.000,00"
    (bill,) = parse_file(text.encode(), "bill.txt").bills
    assert (bill.bill_number, bill.bill_date, bill.total) == ("77", date(2026, 3, 5), -1000)
