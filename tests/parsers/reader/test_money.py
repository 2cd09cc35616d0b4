"""Bills whose cost or VAT is easily taken from the wrong row. All are made up."""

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
