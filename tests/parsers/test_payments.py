"""Reading how to pay. Every number is made up, with check digits that hold."""

# ruff: noqa: E501

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsers import payments
from parsers.formats.einvoice import read_invoices
from parsers.registry import Registry
from parsers.result import Bill
from tests.support.bills import e_invoice

LINE, IBAN = "+71<000000000000117+12345674<", "DK5000400440116243"
FIELDS = "payment_line", "iban", "bank_account", "payment_reference", "direct_debit"


def fields_of(bill):
    return {name: value for name in FIELDS if (value := getattr(bill, name))}


def read(text):
    payments.read_printed(bill := Bill(amount_due=Decimal(1)), text)
    return bill


@pytest.mark.parametrize(
    ("text", "field", "value"),
    [
        (f"Betal med {LINE} i netbank", "payment_line", LINE),
        ("+71 < 000000000000117   + 12345674 <", "payment_line", LINE),
        ("FIK 71<0000 0000 0000 117+12345674", "payment_line", LINE),
        ("Kortart: +71\nBetalings-ID: 000000000000117\nKreditornr.: 84771201", "payment_line", "+71<000000000000117+84771201<"),
        ("+73<      +12345674<", "payment_line", "+73<+12345674<"),
        ("+75<0000000000000117+12345674<", "payment_line", "+75<0000000000000117+12345674<"),
        ("IBAN: DK50 0040 0440 1162 43 BIC XXXXDKKK", "iban", IBAN),
        ("USt-IdNr. DE123456789 · IBAN DE89370400440532013000glued", "iban", "DE89370400440532013000"),
        ("Reg.nr. 9999 Kontonr. 0001188420", "bank_account", "9999 0001188420"),
        ("Reg. nr.:   9999\nKonto nr.:  1188420", "bank_account", "9999 1188420"),
        ("Reg.nr. og kontonr. 9999 1188420", "bank_account", "9999 1188420"),
        ("Reg./konto: 9999-1188420", "bank_account", "9999 1188420"),
        ("Bank: Fabelbanken, reg. 9999, konto 118 842 0001.", "bank_account", "9999 1188420001"),
        ("Beløbet indsættes på konto 9999 - 1188420", "bank_account", "9999 1188420"),
        ("Reg.nr. 0040 kontonr. 044 01 16243", "bank_account", "0040 0440116243"),
        ("Reg.nr. 0040 Kontonr. 0440 116 243 8000 Aarhus", "bank_account", "0040 0440116243"),
        ("Kontonr.: 0040-0440116243", "bank_account", "0040 0440116243"),
        ("Kontonr.      Reg.nr.\n0440116243    0040", "bank_account", "0040 0440116243"),
        ("Brug ikke længere reg. 0040 konto 0440116243. Betal til reg. 9999 konto 1188420", "bank_account", "9999 1188420"),
        ("Kreditornr.    Betalings-ID\n84771201       000000000000117", "payment_line", "+71<000000000000117+84771201<"),
        ("Indbetales til 9999 1188420.", "bank_account", "9999 1188420"),
        ("Bankregistreringsnr.   Bankkontonr.\n9999                   1188420", "bank_account", "9999 1188420"),
        ("Fakturaen er betalt med Dankort.", "direct_debit", True),
        ("Beløbet vil blive hævet via Leverandørservice.", "direct_debit", True),
        ("Sort code 99-41-07, account number 41995606.", "bank_account", "994107 41995606"),
        ("Bankgiro 5050-1055", "bank_account", "50501055"),
        ("Kontonummer 8601.11.17947", "bank_account", "86011117947"),
        ("Reference RF18 5390 0754 7034", "payment_reference", "RF18539007547034"),
        ("KID: 1234566", "payment_reference", "1234566"),
        ("Kroner      OCR-nummer\n125 00      1234566", "payment_reference", "1234566"),
        ("Verwendungszweck: RE-2026-17.", "payment_reference", "RE-2026-17"),
        ("Beløbet trækkes via Betalingsservice, så du skal ikke gøre noget.", "direct_debit", True),
        ("Regningen er tilmeldt Betalingsservice. Hvis du flytter, så ring.", "direct_debit", True),
        ("We will collect £5.00 by Direct Debit on 1 May", "direct_debit", True),
        (f"Den Betrag buchen wir von Ihrem Konto {IBAN} ab.", "direct_debit", True),
    ],
)  # fmt: skip
def test_each_way_of_printing_it_is_read(text, field, value):
    assert fields_of(read(text)) == {field: value}


@pytest.mark.parametrize(
    "text",
    [
        "Tilmeld regningen til Betalingsservice, så trækkes den automatisk.",
        "Hvis du er tilmeldt Betalingsservice, trækkes beløbet automatisk.",
        "Hvis du er tilmeldt Betalingsservice,\ntrækkes beløbet automatisk på forfaldsdagen.",
        "Tilmeld dig Betalingsservice, så bliver\nbeløbet trukket automatisk via Betalingsservice.",
        "Med Betalingsservice bliver beløbet trukket automatisk.",
        "Regningen er ikke tilmeldt Betalingsservice.",
        "Beløbet trækkes ikke automatisk.",
        "Regningen kan betales via Betalingsservice.",
        "Save £6 a month when you pay by Direct Debit.",
        "Kontonr. 904 118 226, tlf. +71 12 34 56",
        f"Beløbet udbetales til din konto {IBAN}",
    ],
)
def test_an_offer_or_the_customers_own_account_is_not_how_to_pay(text):
    assert fields_of(read(text)) == {}


@pytest.mark.parametrize(
    ("terms", "day"),
    [
        ("Betalingsbetingelser:    Netto 8 dage", date(2026, 3, 13)),
        ("Betaling: 30 dage netto. Reklamation skal ske inden 60 dage.", date(2026, 4, 4)),
        ("Løbende måned + 15 dage", date(2026, 4, 15)),
        ("Lb. md. 20 dage netto", date(2026, 4, 20)),
        ("Beløbet bedes indbetalt inden 14 dage fra fakturadato.", date(2026, 3, 19)),
        ("2% ved betaling inden 8 dage, ellers netto 30 dage", date(2026, 4, 4)),
        ("Payment is due within 14 days", date(2026, 3, 19)),
        ("Net 30 days end of month", None),
        ("Ved betaling 10 dage efter forfald sendes en rykker.", None),
        ("Abonnement 30 dage, 14 dages returret", None),
    ],
)
def test_the_terms_give_the_due_date(terms, day):
    payments.read_printed(bill := Bill(amount_due=Decimal(1), bill_date=date(2026, 3, 5)), terms)
    assert bill.due_date == day


@given(st.data())
def test_a_wrong_digit_is_never_taken(data):
    field, text, start = data.draw(st.sampled_from([("payment_line", LINE, 4), ("iban", IBAN, 2)]))
    at = data.draw(st.sampled_from([n for n in range(start, len(text)) if text[n].isdigit()]))
    digit = data.draw(st.sampled_from([d for d in "0123456789" if d != text[at]]))
    bill = read(text[:at] + digit + text[at + 1 :])
    assert (getattr(bill, field), bill.lacks) == (None, [field])


@pytest.mark.parametrize(
    ("code", "xml", "expected"),
    [
        (93, "<InstructionID>000000000000117</InstructionID><PaymentID>71</PaymentID><CreditAccount><AccountID>12345674</AccountID></CreditAccount>", {"payment_line": LINE}),
        (93, "<PaymentID>71#000000000000117</PaymentID><PayeeFinancialAccount><ID>12345674</ID></PayeeFinancialAccount>", {"payment_line": LINE}),
        (42, "<PayeeFinancialAccount><ID>1188420</ID><PaymentNote>F 7</PaymentNote><FinancialInstitutionBranch><ID>9999</ID></FinancialInstitutionBranch></PayeeFinancialAccount>", {"bank_account": "9999 1188420", "payment_reference": "F 7"}),
        (93, "<PaymentID>71#0000000000000117</PaymentID><PayeeFinancialAccount><ID>12345674</ID></PayeeFinancialAccount>", {"payment_line": LINE}),
        (93, "<PaymentID>73#F 7</PaymentID><PayeeFinancialAccount><ID>12345674</ID></PayeeFinancialAccount>", {"payment_line": "+73<+12345674<", "payment_reference": "F 7"}),
        (42, "<PayeeFinancialAccount><ID>99990001188420</ID><FinancialInstitutionBranch><ID>9999</ID></FinancialInstitutionBranch></PayeeFinancialAccount>", {"bank_account": "9999 0001188420"}),
        (58, f"<PayeeFinancialAccount><ID>{IBAN.lower()}</ID></PayeeFinancialAccount>", {"iban": IBAN}),
        (58, f"<PayeeFinancialAccount><ID>{IBAN[:-1]}0</ID></PayeeFinancialAccount>", {}),
        (48, "", {"direct_debit": True}),
        (10, "", {"direct_debit": True}),
        (48, f"</PaymentMeans><PaymentMeans><PayeeFinancialAccount><ID>{IBAN}</ID></PayeeFinancialAccount>", {"iban": IBAN}),
        (42, "<PayeeFinancialAccount><ID>22</ID></PayeeFinancialAccount></PaymentMeans><PaymentMeans><PayeeFinancialAccount><ID>11</ID></PayeeFinancialAccount>", {"bank_account": "11"}),
        (49, f"<PaymentMandate><PayerFinancialAccount><ID>{IBAN}</ID></PayerFinancialAccount></PaymentMandate>", {"direct_debit": True}),
    ],
)  # fmt: skip
def test_an_e_invoices_means_of_payment_are_read(code, xml, expected):
    means = f"<PaymentMeans><PaymentMeansCode>{code}</PaymentMeansCode>{xml}</PaymentMeans>"
    (result,) = read_invoices(e_invoice(("</Invoice>", f"{means}</Invoice>")))
    (bill,) = Registry().parse_document(result).bills
    assert (bill.status, fields_of(bill)) == ("parsed", expected)
