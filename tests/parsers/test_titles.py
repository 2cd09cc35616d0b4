"""A template reads a supplier's quotes, credit notes and reminders as well as its invoices."""

from datetime import date
from decimal import Decimal

import pytest

from parsers.registry import Registry
from tests.parsers.made_up import parse_file
from tests.support.invoices import TEMPLATE, Invoice

INVOICE = Invoice("7", date(2026, 3, 5), [("El", 125000)])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suppliers")
    (folder / "print.yml").write_text(TEMPLATE)
    registry = Registry(folder)
    return lambda content: parse_file(
        content if isinstance(content, bytes) else content.encode(), "a", registry=registry
    )


TITLES = {
    "invoice": [
        *("Faktura", "F A K T U R A", "Din elregning", "Tax Invoice", "Faktura/Kreditnota"),
        *("Tilbud nr. 10\nFAKTURA", "Faktura 7\nVare   Antal   Tilbud   Beløb", "Tilbudsavis ApS"),
        *("Faktura\nTilbud til dig: spar 20%", "Invoice\nReminder: pay within 14 days"),
        *("Quote: Q-17\nInvoice", "Rechnung\nLieferschein 4711", "Fakturanr. 7\nVed rykker: gebyr"),
        *("Purchase Order   4500123\nInvoice", "Faktura nr. 7\nFølgeseddel", "Gutschein"),
    ],
    "other": [
        *("TILBUD - dette er ikke en faktura", "Tilbud på ladestander", "Ordrebekræftelse"),
        *("QUOTATION", "Angebot Nr. 12", "Devis n° 2026-7", "Offert", "PRO FORMA INVOICE"),
        "Kontoudtog\nDato   Faktura   Beløb   Saldo",
    ],
    "credit": [
        *("KREDITNOTA", "K R E D I T N O T A", "Credit Note CN-7", "Gutschrift", "Avoir AV-17"),
        *(
            "Kreditnotanr. 7\nFakturanr. 5",
            "Kreditfaktura",
            "Creditnota\nFactuur 5",
            "Stornorechnung",
        ),
    ],
    "reminder": [
        *("RYKKER", "2. rykker", "Rykker 1", "Payment reminder", "1st Reminder", "Purring"),
        *("Zahlungserinnerung", "Påmindelse om betaling", "Aanmaning\nFactuur", "*** RYKKER ***"),
    ],
    "correction": [
        "Rettet faktura",
        "Corrected invoice",
        "Rechnungskorrektur",
        "Faktura\nErstatter faktura nr. 5",
    ],
}


@pytest.mark.parametrize("kind", TITLES)
def test_the_title_says_what_a_document_is(read, kind):
    for title in TITLES[kind]:
        result = read(INVOICE.printed(title))
        found = [(bill.role or "invoice", bill.current_charges) for bill in result.bills]
        expected = [] if kind == "other" else [(kind, -1250 if kind == "credit" else 1250)]
        assert (found, result.status) == (expected, "parsed" if expected else "other"), title


def test_a_credit_note_that_prints_its_sign_keeps_it(read):
    (bill,) = read(INVOICE.but(lines=[("El", -125000)], names=["5"]).printed("Kreditnota")).bills
    assert (bill.status, bill.current_charges, bill.refers_to) == ("parsed", -1250, "5")


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ("Betales der ikke, pålægges et rykkergebyr på 100,00 kr.", "parsed"),
        ("Rykkergebyr 0,00", "parsed"),
        ("Rykkergebyr 100,00", "review"),
        ("Med gebyr på 100,00 kr. skylder du 1.350,00 kr.", "review"),
    ],
)
def test_a_reminders_fee_is_noticed_where_the_template_does_not_read_it(read, more, status):
    assert read(INVOICE.printed("Rykker", more)).status == status


@pytest.mark.parametrize(
    ("net", "tax", "total", "status"),
    [
        ("1000,00", "250,00", "12500,00", "review"),
        ("1000,00", "250,00", "1250,03", "review"),
        ("1000,30", "250,08", "1250,50", "parsed"),
        ("1000,00", "25", "1250,00", "parsed"),
    ],
)
def test_net_plus_tax_is_the_total(read, net, tax, total, status):
    text = INVOICE.printed().decode().replace("1000,00", net).replace("1250,00", total)
    assert read(text.replace("Moms 250,00", f"Moms {tax}")).status == status


def test_a_combined_bill_has_no_usage(read):
    metered = INVOICE.but(lines=[("El", 125000, 300, "KWH")])
    rows = "El 300 kWh 600,00", "Naturgas 60 m3 400,00"
    assert read(metered.printed(None, rows[0])).bills[0].usage == Decimal(300)
    assert [(b.status, b.usage) for b in read(metered.printed(None, *rows)).bills] == [
        ("parsed", None)
    ]
