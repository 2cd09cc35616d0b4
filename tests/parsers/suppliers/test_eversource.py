import re

import pytest

from tests.parsers.made_up import (
    EVERSOURCE,
    assert_parsed,
    edited,
    only_bill,
    parse,
    rows,
    without_lines,
)

MULTIPLIER = "70 X Meter Constant of 40 = 2800 Billed Usage"
RECORD = {
    "supplierCode": "nst",
    "accountNumber": "55503000099",
    "billDate": "2026 03 17",
    "fromDate": "2026-02-13 00:00:00 +00:00",
    "toDate": "2026 03 16",
    "costDelivery": 413.65,
    "use": {"quantity": 2800, "units": "kwh"},
    "costOther": {"total": ".55", "costs": [{"description": "MADE-UP FEE", "value": ".55"}]},
}


def with_service(box):
    """The bill with a further service box, whose one charge is 0.00."""
    last_total = EVERSOURCE.rindex(" " * 52 + "Total Current Charges")
    return f"{EVERSOURCE[:last_total]}{box}\n{EVERSOURCE[last_total:]}"


def test_all_fields():
    bill = assert_parsed(
        EVERSOURCE,
        account_number="5550 300 0099",
        meter_number="5550993",
        service_address="3 SHOPFRONT ROW, DEMOTOWN MA 01000",
        bill_date="2026-03-17",
        due_date="2026-04-14",  # not the earlier day from which a late charge applies
        period_start="2026-02-13",
        period_end="2026-03-16",
        previous_balance="702.15",
        balance_forward="0.00",
        current_charges="796.50",
        amount_due="796.50",
        usage="2800",
        usage_unit="kWh",
    )
    assert rows(bill) == [
        ("Generation Service Charge", "336.00", "2800", "kWh", "0.12000"),
        ("Customer Charge", "20.00", None, None, None),
        ("Distribution Charge", "220.00", "2000", "kWh", "0.11000"),
        ("Distribution Charge", "72.00", "800", "kWh", "0.09000"),
        ("Transition Charge", "-2.80", "2800", "kWh", "-0.00100"),
        ("Transmission Charge", "104.45", "2800", "kWh", "0.03730"),
        ("Sales Tax", "46.85", None, None, None),
    ]


def test_a_blanked_account_number_is_no_problem():
    assert_parsed(edited(EVERSOURCE, {"5550 300 0099": ""}), account_number=None)


def test_no_payment_due():
    text = re.sub(r"by 04/14/26 +\$796.50", "No Payment Due", EVERSOURCE)
    text = re.sub(r"(Total Amount Due +)\$796.50", r"\1-$203.50", text)
    text = edited(text, {"-$702.15": "-$1,702.15", " $0.00": " -$1,000.00"})
    assert_parsed(text, amount_due="0.00", account_balance="-203.50", due_date=None)


def test_a_credit_marked_cr_is_negative():
    assert_parsed(
        edited(EVERSOURCE, {"-$702.15": "$702.15 cr", "-$2.80": "$2.80cr"}), payments="-702.15"
    )


@pytest.mark.parametrize(
    ("charges", "heading"),
    [
        ("Customer Charge  $20.00", "Monthly CCF Use"),
        ("Demand Chrg  10.00CCF X $1.50  $15.00\nSER Mechanism  10.00CCF X $0.50  $5.00", ""),
    ],
)
def test_zero_usage_of_gas(charges, heading):
    text = f"""EVERSOURCE (made up)  Total Amount Due
Account Number: 5550 000 0001  by 08/28/26  $20.00
Statement Date: 08/03/26  Balance Forward  $0.00
Service from 06/30/26 - 07/31/26  31 Days
5550001  1200  1200  0  Actual
{heading}
Total Charges for Gas
{charges}
Total Current Charges  $20.00"""
    assert_parsed(text, usage="0", usage_unit="CCF")


def test_several_services_share_one_bill():
    box = (
        "Svc Addr: 9 MILL YARD\n          DEMOTOWN MA 01000\n"
        "Service from 02/11/26 - 03/12/26     29 Days\n5550994    500    350    150    Actual"
    )
    assert_parsed(
        with_service(box),
        period_start="2026-02-11",
        period_end="2026-03-16",
        usage="2950",
        meter_number=None,
        service_address=None,
    )


def test_a_corrected_bill_spans_its_three_periods():
    boxes = (
        "Service from 01/14/26 - 02/13/26     30 Days\n5550993    1200    1100    100    Actual\n"
        "Service from 12/15/25 - 01/14/26     30 Days\n5550993    1100    1050     50    Estimate"
    )
    assert_parsed(
        with_service(boxes), period_start="2025-12-15", usage="2950", meter_number="5550993"
    )


@pytest.mark.parametrize("billed", ["2800 Therms", "2,800 Billed Therms", "2800 Therms Billed"])
def test_gas_in_therms(billed):
    text = edited(
        EVERSOURCE,
        {"kWh": "Therms", "Electricity": "Gas", MULTIPLIER: f"2718 X Therm Factor 1.03 = {billed}"},
    )
    assert_parsed(text, usage="2800", usage_unit="therms")


def test_a_meters_reading_is_not_taken_for_usage_when_its_multiplier_is_lost():
    bill = only_bill(edited(EVERSOURCE, {MULTIPLIER: " " * len(MULTIPLIER)}))
    assert (bill["usage"], bill["status"], bill["lacks"]) == (None, "parsed", ["usage"])


def test_the_previous_bills_amount_is_never_the_amount_due():
    assert only_bill(without_lines(EVERSOURCE, "by 04/14", "Total Amount"))["amount_due"] is None


def test_hess_as_the_gas_supplier_does_not_make_it_a_hess_bill():
    assert_parsed(EVERSOURCE + "Your gas supplier is HESS CORPORATION", supplier_code="NST")


def test_the_scrapers_record():
    bill = only_bill(RECORD)
    assert (bill["period_start"], bill["cost_delivery"]) == ("2026-02-13", "413.65")
    assert (bill["usage"], bill["usage_unit"]) == ("2800", "kWh")
    assert rows(bill) == [("MADE-UP FEE", "0.55", None, None, None)]
    assert bill["problems"] == ["amount_due and current_charges: both missing"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"costDelivery": "413,65"}, "cost_delivery: unreadable"),
        ({"toDate": "03/04/2026"}, "period_end: unreadable or ambiguous"),
        ({"costOther": {"total": "1.00", "costs": []}}, "line_items: do not add up"),
        ({"use": [1]}, "the NStar record is malformed"),
    ],
)
def test_a_faulty_record(change, problem):
    assert parse(RECORD | change)["problems"][0].startswith(problem)
