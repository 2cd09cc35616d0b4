"""The real samples against their model-labelled expectations."""

import json

import pytest

from parsers.registry import Registry
from tests.parsers.made_up import EXAMPLES, assert_never_wrong, parse

EXACT = {
    "hes-2011-04-two-lines.json": ["bill_date: contradicts the scraper's billDate"],
    "hes-2011-05-one-line.json": [],
    "nga-2023-08-ma-old-design-fragment.json": ["bill_date: missing"],
    "nga-2024-04-ma-old-design.json": [],
    "nga-2024-07-ma-new-design.json": [],
    "nga-2024-07-ma-new-design.pdf": [],
    "nge-2011-01-ma-time-of-use.json": [],
    "nge-2016-04-ma-past-due-markdown.json": ["bill_date: missing"],
    "nge-2026-02-ma-credit-mockup.json": [],
    "nst-2011-02-scraper-fields-no-text.json": ["amount_due and current_charges: both missing"],
    "nst-2024-04-ct-gas.json": [],
    "nst-2024-07-ct-electric-time-of-use.json": [],
}
OCR = [
    "hes-2011-12-ocr-two-invoices.json",
    "nge-2016-03-ri-sample-ocr.json",
    "nst-2020-07-ma-residential-ocr.json",
]


@pytest.fixture
def sample(shared_data):
    def read(name):
        path = shared_data / "bills" / name
        first = json.loads(path.with_suffix(".expected.json").read_bytes())
        further = first.pop("further_bills", [])
        first = {field: value for field, value in first.items() if not field.startswith("_")}
        return path.read_bytes(), [first, *further]

    return read


def assert_exact(result, expected):
    for bill, fields in zip(result["bills"], expected, strict=True):
        assert {field: bill[field] for field in fields} == fields


@pytest.mark.parametrize("name", EXACT)
def test_every_field_is_right(sample, name):
    content, expected = sample(name)
    result = parse(content, name)
    assert_exact(result, expected)
    assert result["problems"] == EXACT[name]
    assert result["status"] == ("review" if EXACT[name] else "parsed")
    assert result["supplier_code"] == name[:3].upper()


@pytest.mark.parametrize("name", OCR)
def test_ocr_is_never_wrong(sample, name):
    content, expected = sample(name)
    for bill, fields in zip(parse(content, name)["bills"], expected, strict=True):
        assert_never_wrong(bill, fields)
        assert bill["period_end"] and bill["usage"] and bill["line_items"]


@pytest.mark.parametrize("name", [name for name in [*EXACT, *OCR] if name[-8:] != "ext.json"])
def test_the_text_alone_names_the_supplier(sample, name):
    content, expected = sample(name)
    if name.endswith(".json"):
        content = "\f".join(json.loads(content)["payload"]["textPages"])
    result = parse(content, "scan")
    assert result["supplier_code"] == name[:3].upper()
    assert len(result["bills"]) == len(expected)


def test_the_hess_parser_reads_its_successors_invoice(sample):
    content, expected = sample("nrg-2024-02-gas-supply.json")
    result = parse(content, "nrg.json", supplier="hes")
    assert_exact(result, expected)
    assert result["status"] == "parsed"
    assert parse("\f".join(json.loads(content)["payload"]["textPages"])) == result


@pytest.mark.parametrize("name", ["nrgi-2026-09-dk-electric.json", "water-2023-12-municipal.json"])
def test_the_manuals_examples_add_a_supplier(sample, name):
    content, expected = sample(name)
    assert parse(content, name)["parser"] == "reader"
    result = parse(content, name, registry=Registry(EXAMPLES))
    assert_exact(result, expected)
    assert result["status"] == "parsed"
