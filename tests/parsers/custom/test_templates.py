import json
import unicodedata

import pytest

from parsers.registry import Registry
from tests.parsers.made_up import EXAMPLES, as_pdf, only_bill, parse, rows

DANISH = (EXAMPLES / "nrgi-made-up.txt").read_text(encoding="utf-8")


@pytest.fixture
def extract(tmp_path):
    def run(text, fields, **options):
        template = {"keywords": ["Made-up"], "fields": fields, "options": options}
        (tmp_path / "my shop.json").write_text(json.dumps(template))
        return only_bill(f"Made-up\n{text}", registry=Registry(tmp_path))

    return run


@pytest.mark.parametrize(
    "content", [DANISH, DANISH.replace("\n", "\r\n"), as_pdf(DANISH)], ids=["text", "crlf", "pdf"]
)
def test_the_manuals_danish_template(content):
    bill = only_bill(content, registry=Registry(EXAMPLES))
    assert (bill["status"], bill["supplier_code"], bill["currency"]) == ("parsed", "NRGI", "DKK")
    assert (bill["amount_due"], bill["usage"]) == ("1730.85", "1050.500")
    assert bill["bill_date"] == "2026-02-09"
    assert rows(bill)[-1] == ("Rabat på nettarif", "-21.01", "1050.500", "kWh", "-0.02000")


def test_a_template_saved_with_separate_accents_and_no_break_spaces(tmp_path):
    source = (EXAMPLES / "nrgi.yml").read_text(encoding="utf-8").replace("I alt", "I\u00a0alt")
    (tmp_path / "nrgi.yml").write_bytes(unicodedata.normalize("NFD", source).encode("utf-8-sig"))
    bill = only_bill(DANISH, registry=Registry(tmp_path))
    assert bill == only_bill(DANISH, registry=Registry(EXAMPLES))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_template_and_a_bill_as_notepad_saves_them(tmp_path, encoding):
    source = (EXAMPLES / "nrgi.yml").read_text(encoding="utf-8")
    (tmp_path / "nrgi.yml").write_text(source, encoding=encoding)
    bill = only_bill(DANISH.encode(encoding), registry=Registry(tmp_path))
    assert bill == only_bill(DANISH, registry=Registry(EXAMPLES))


def test_an_en_dash_is_a_minus_before_an_amount_but_not_in_a_range(extract):
    fields = {"amount": r"Total[^\d-]*(-?[\d.]+)", "period_end": "\u2013(2026\\S+)"}
    bill = extract("2026-01-01\u20132026-01-31 Total \u2013310.00", fields)
    assert (bill["amount_due"], bill["period_end"]) == ("-310.00", "2026-01-31")


def test_a_misspelt_field_is_named_but_one_of_the_users_own_is_not(tmp_path):
    (tmp_path / "a.yml").write_text("{keywords: x, fields: {bill_numbr: (x)}}")
    (tmp_path / "b.yml").write_text("{keywords: x, fields: {order_number: (x), amount_tax: (x)}}")
    (problem,) = Registry(tmp_path).problems
    assert problem.endswith("there is no field bill_numbr; did you mean bill_number?")


def test_a_rule_that_the_library_refuses_is_named(tmp_path):
    (tmp_path / "a.yml").write_text("{keywords: x, fields: {lines: {parser: lines, end: y}}}")
    (problem,) = parse("x", registry=Registry(tmp_path))["problems"]
    assert problem.startswith("a.yml is not a valid template") and "start" in problem


def test_the_librarys_field_names(extract):
    fields = {"amount": r"Total (\S+)", "date": r"On (\S+)", "invoice_number": r"No (\S+)"}
    bill = extract("Total 1,234.10 On 2026-01-02 No 007", fields)
    assert (bill["amount_due"], bill["bill_date"]) == ("1234.10", "2026-01-02")
    assert (bill["bill_number"], bill["supplier_code"]) == ("007", "MY_SHOP")
    assert bill["currency"] is None


@pytest.mark.parametrize("printed", ["1.234,56", "12,50", "1.200"])
def test_a_number_with_the_wrong_separator_is_not_read(extract, printed):
    bill = extract(f"Total {printed}", {"amount": r"Total (\S+)"})
    assert bill["amount_due"] is None
    assert "decimal_separator" in bill["problems"][0]


@pytest.mark.parametrize(
    ("options", "day"),
    [
        ({}, None),
        ({"languages": ["da"]}, "2026-08-01"),
        ({"date_formats": ["%m.%d.%Y"]}, "2026-01-08"),
    ],
)
def test_the_order_of_day_and_month_is_never_guessed(extract, options, day):
    assert extract("Dato 01.08.2026", {"date": r"Dato (\S+)"}, **options)["bill_date"] == day


@pytest.mark.parametrize(
    ("text", "group", "amount"),
    [
        ("=0.10 =0.20", {"group": "sum"}, "0.30"),
        ("=0.10 =0,20", {"group": "sum"}, None),
        ("=0.00 =9.00", {"group": "first"}, "0.00"),
        ("=1.00 =1.00", {}, "1.00"),
        ("=1.00 =2.00", {}, None),
    ],
)
def test_several_matches(extract, text, group, amount):
    rule = {"parser": "regex", "regex": r"=(\S+)", "type": "float", **group}
    assert extract(text, {"amount": rule})["amount_due"] == amount


def test_required_fields_are_named_when_missing(tmp_path):
    (tmp_path / "a.yml").write_text("{keywords: x, fields: {iban: DK}, required_fields: [iban]}")
    result = parse("x", registry=Registry(tmp_path))
    assert result["problems"] == ["a.yml did not find its required fields: iban"]


def test_a_bundled_template_takes_what_nobody_claims_if_its_total_is_proven():
    text = (
        "Made-up invoice from Amazon Web Services\nInvoice Number: 555\n"
        "Invoice Date: March 3 , 2026\nTOTAL AMOUNT DUE ON March 3 , 2026  $1204.11"
    )
    result = parse(text)
    assert (result["bills"][0]["amount_due"], result["status"]) == ("1204.11", "review")
    result = parse(f"{text}\nStorage    $1200.00\nTransfer    $4.11")
    assert result["parser"].startswith("invoice2data/") and result["status"] == "parsed"
    assert result["bills"][0]["supplier_name"] == "Amazon Web Services"
