import base64
import json
from decimal import Decimal

import pytest
from msgspec.structs import replace

from parsers.errors import Incomplete
from parsers.formats.detect import check_complete
from parsers.result import total_of
from tests.parsers.made_up import parse_file as parse
from tests.parsers.pdf_files import pdf, stream
from tests.support.bills import E_INVOICE, e_invoice

BODY = E_INVOICE.partition("?>")[2]


def test_the_samples_give_their_expected_values(shared_data):
    folder = shared_data / "e-invoices"
    samples = json.loads((folder / "expected.json").read_text())
    assert len(samples) == 25
    for name, expected in samples.items():
        result = parse((folder / name).read_bytes(), name)
        assert (result.status, result.problems) == ("parsed", []), name
        (bill,), sign = result.bills, -1 if expected["is_credit_note"] else 1
        start, end = expected.get("line_period") or (None, None)
        wanted = {
            "supplier_code": expected.get("supplier_vat") or f"DK{expected['supplier_cvr']}",
            "supplier_name": expected["supplier_name"],
            "bill_number": expected["number"],
            "refers_to": expected.get("corrects") or expected.get("invoice_number"),
            "bill_date": expected["issue_date"],
            "due_date": expected.get("due_date"),
            "period_start": expected["period_start"] or start,
            "period_end": expected["period_end"] or end,
            "currency": expected["currency"],
            "service_address": expected["delivery_address"],
        }
        given = {
            "delivery_id": "metering_point",
            "meter": "meter_number",
            "account": "account_number",
        }
        wanted |= {field: expected[key] for key, field in given.items() if expected.get(key)}
        assert {f: getattr(bill, f) and str(getattr(bill, f)) for f in wanted} == wanted, name
        money = {
            "tax_inclusive": "current_charges",
            "payable": "amount_due",
            "tax": "tax",
            "prepaid": "prepaid",
        }
        for key, field in money.items():
            assert getattr(bill, field) == (expected.get(key) and sign * Decimal(expected[key])), (
                name
            )
        if "usage" in expected:
            assert (bill.usage, bill.usage_unit) == (Decimal(expected["usage"]), "kWh"), name
        if count := expected["line_count"]:
            assert total_of(bill.line_items[:count]) == sign * Decimal(expected["line_sum"]), name
            assert total_of(bill.line_items) == bill.current_charges, name


def factur_x(name, xml):
    return pdf(
        "",
        objects=[
            f"<< /Type /Filespec /F ({name}) /UF ({name}) /EF << /F 6 0 R >> >>",
            stream(xml.decode("latin-1"), "/Type /EmbeddedFile"),
        ],
        catalog=f"/Names << /EmbeddedFiles << /Names [({name}) 5 0 R] >> >>",
    )


SAVED = {
    "mark and CRLF.XML": E_INVOICE.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines.xml": f"\n\n{E_INVOICE}\n\n".encode(),
    "declared otherwise.xml": E_INVOICE.encode("cp1252"),
    "declared as latin.xml": E_INVOICE.replace("UTF-8", "iso-8859-1").encode(),
    "dos.xml": E_INVOICE.replace("UTF-8", "IBM865").encode("cp865"),
    "wide.txt": E_INVOICE.encode("utf-16"),
    "wide with no mark.xml": E_INVOICE.replace("UTF-8", "UTF-16").encode("utf-16-be"),
    "no suffix": BODY.encode(),
    "prefixes.xml": E_INVOICE.replace("cbc", "n1").replace("-04<", "-04+01:00<").encode(),
    "envelope.xml": f"<Envelope><Header><ID>9</ID></Header>{BODY}</Envelope>".encode(),
    "base64.xml": b"<Envelope><Data>%b</Data></Envelope>" % base64.b64encode(e_invoice()),
    "hybrid.pdf": factur_x("XRechnung.XML", e_invoice()),
}


@pytest.mark.parametrize("name", SAVED)
def test_it_reads_the_same_however_it_was_saved(name):
    clean = parse(e_invoice(), "a.xml")
    assert (clean.status, clean.supplier_code) == ("parsed", "DK99999911")
    assert [item.rate for item in clean.bills[0].line_items] == [
        Decimal("1.2"),
        Decimal("0.4"),
        None,
    ]
    assert replace(parse(SAVED[name], name), words=clean.words) == clean


def test_no_beginning_of_one_is_taken_for_whole():
    content = e_invoice().rstrip()
    for size in *range(1, 200), *range(len(content) - 200, len(content)):
        with pytest.raises(Incomplete):
            check_complete(content[:size], "a.xml")


@pytest.mark.parametrize(
    ("edit", "status", "problem"),
    [
        ((">480.00<", ">490.00<"), "review", "do not add up"),
        ((">800.00</cbc:Pay", ">700.00</cbc:Pay"), "review", "amount_due"),
        ((">800.00<", ">800,00<"), "review", "not a number"),
        ((">800.00<", f">{'9' * 20}<"), "review", "not whole cents"),
        (("2026-03-25", "2026-13-25"), "review", "DueDate: not a date"),
        ((">380<", ">325<"), "review", "pro forma"),
        (("</cbc:ID>", "</cbc:Id>"), "failed", "malformed at line 7"),
        (("Invoice", "Order"), "other", "a UBL Order"),
        (("urn:oasis", "urn:other"), "failed", "no e-invoice"),
        (("<!-- Made up. -->", '<!DOCTYPE Invoice [<!ENTITY a "b">]>'), "failed", "entities"),
    ],
)
def test_what_is_wrong_is_named(edit, status, problem):
    result = parse(e_invoice(edit), "a.xml")
    assert result.status == status and problem in " ".join(result.problems)


def line(quantity, start=None, end=None):
    period = f"<StartDate>2026-{start}</StartDate><EndDate>2026-{end}</EndDate>" if start else ""
    return (
        f'<InvoiceLine><InvoicedQuantity unitCode="MWH">{quantity}</InvoicedQuantity>'
        f"<InvoicePeriod>{period}</InvoicePeriod></InvoiceLine>"
    )


@pytest.mark.parametrize(
    ("lines", "usage"),
    [
        ([line(5), line(5)], 5),
        ([line(2), line(3), line(5)], 5),
        ([line(2), line(3)], None),
        ([line(5, "01-01", "01-31"), line(5, "01-01", "01-31"), line(5, "02-01", "02-28")], 10),
        ([line(5, "01-01", "01-31"), line(5, "02-01", "02-28"), line(10)], 10),
    ],
)
def test_usage_is_counted_once_or_not_at_all(lines, usage):
    content = e_invoice(("KWH", "EA"), ("</Invoice>", "".join(lines) + "</Invoice>"))
    assert parse(content, "a.xml").bills[0].usage == usage


def test_a_personal_number_is_never_kept():
    content = e_invoice(
        ('"0184"', '"DK:CPR"'), ("<cbc:ID>700456", '<cbc:ID schemeID="DK:CPR">700456')
    )
    (bill,) = parse(content, "a.xml").bills
    assert (bill.supplier_code, bill.account_number) == ("SPEJLBYSTRØMAS", None)
