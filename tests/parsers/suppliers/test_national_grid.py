import re

from tests.parsers.made_up import (
    ELECTRIC,
    GAS,
    OLD_GAS,
    assert_parsed,
    edited,
    only_bill,
    rows,
    without_lines,
)


def test_electric():
    bill = assert_parsed(
        ELECTRIC,
        supplier_code="NGE",
        account_number="55501-00042",
        meter_number="55500771",
        service_address="12 OVEN LANE, DEMOTOWN MA 01000",
        bill_date="2026-03-06",
        due_date="2026-03-30",
        period_start="2026-02-03",
        period_end="2026-03-04",
        previous_balance="1020.40",
        payments="-900.00",
        balance_forward="120.40",
        current_charges="1046.90",
        amount_due="1167.30",
        usage="4200",
        usage_unit="kWh",
    )
    assert rows(bill) == [
        ("Customer Charge", "12.00", None, None, None),
        ("Distribution Charge", "300.30", "4200", "kWh", "0.0715"),
        ("Transition Charge", "-2.10", "4200", "kWh", "-0.0005"),
        ("Transmission Charge", "130.20", "4200", "kWh", "0.031"),
        ("Basic Service Fixed", "546.00", "4200", "kWh", "0.13"),
        ("Sales Tax", "61.65", None, None, None),
        ("Paperless Billing Credit", "-1.15", None, None, None),
    ]


def test_gas_in_the_new_design():
    assert_parsed(GAS, supplier_code="NGA", usage="200", usage_unit="therms", amount_due="392.60")


def test_gas_in_the_old_design():
    bill = assert_parsed(
        OLD_GAS,
        account_number="55502-00077",
        meter_number="555008821",
        service_address="12 OVEN LANE, DEMOTOWN, MA 01000",
        bill_date="2022-02-10",
        period_start="2022-01-09",
        period_end="2022-02-08",
        previous_balance="980.00",
        current_charges="1304.50",
        amount_due="1384.50",
        usage="900",
    )
    assert rows(bill) == [
        ("Minimum Charge", "15.00", "30", "days", "0.5000"),
        ("First 100.0 therms", "60.00", "100.0", "therms", "0.6000"),
        ("Next 800.0 therms", "320.00", "800.0", "therms", "0.4000"),
        ("Distribution Adjustment", "189.90", "900", "therms", "0.21100"),
        ("GAS SUPPLY CHARGE", "720.00", None, None, "0.80000"),
        ("Paperless Bill Credit", "-0.40", None, None, None),
    ]


def test_a_credit_shows_nothing_due():
    text = re.sub(r"Mar 30, 2026 +\$ 1,167.30", "No payment due    $ 0.00", ELECTRIC)
    text = edited(text, {"- 900.00": "- 3,020.40", " 120.40": " -2,000.00"})
    assert_parsed(
        edited(text, {"$ 1,167.30": "-$ 953.10"}),
        amount_due="0.00",
        account_balance="-953.10",
        due_date=None,
    )


def test_payments_are_added_up():
    second = "- 400.00\n    Payment Received on FEB 27 (Check)    - 500.00"
    assert_parsed(edited(ELECTRIC, {"- 900.00": second}), payments="-900.00")


def test_the_last_of_several_columns_is_the_total():
    columns = {"1,020.40": "600.00   420.40   1,020.40", "+ 1,046.90": "500.90   546.00   1,046.90"}
    assert only_bill(edited(ELECTRIC, columns)) == only_bill(ELECTRIC)


def test_a_row_that_has_lost_its_total_column_is_not_read():
    bill = only_bill(edited(ELECTRIC, {"1,020.40": "600.00   420.40"}))
    assert (bill["previous_balance"], bill["status"]) == (None, "review")


def test_a_changed_meter_gives_two_rows_of_usage():
    two = "1200 kWh\n    Feb 20 - Mar 4   12   3000 Actual   0 Actual   3000 kWh"
    assert_parsed(edited(ELECTRIC, {"Actual       4200 kWh": f"Actual  {two}"}), usage="4200")


def test_a_heading_repeated_on_the_next_page_keeps_the_rows_before_it():
    text = edited(ELECTRIC, {"Billed Demand ": "Delivery Services (continued)\nBilled Demand "})
    assert only_bill(text) == only_bill(ELECTRIC)


def test_a_deposit_bill_has_no_usage_or_period_start():
    text = """\
MADE-UP BILL       SERVICE FOR            BILLING PERIOD
                   DEMO BAKERY              to Jan 5, 2026
                   12 OVEN LANE           ACCOUNT NUMBER
                   DEMOTOWN MA 01000      55501-00042    Jan 30, 2026    $ 800.00
POWER OUTAGE       ACCOUNT BALANCE
DATE BILL ISSUED   Previous Balance                                          0.00
Jan 6, 2026        Payment Received  No payments have been received        - 0.00
                   Current Charges                                       + 800.00
                   Other Charges/Adjustments
                     Security Deposit                                      800.00
                                  Total Other Charges/Adjustments        $ 800.00
"""
    bill = assert_parsed(text, period_start=None, period_end="2026-01-05", usage=None)
    assert rows(bill) == [("Security Deposit", "800.00", None, None, None)]


def test_the_next_reading_is_never_taken_for_the_bill_date():
    assert only_bill(edited(OLD_GAS, {"Feb 10 '22": ""}))["bill_date"] is None


def test_markdown_written_by_ocr():
    text = edited(
        ELECTRIC,
        {
            "0.0715 x 4200 kWh": r"| $0.0715 \times 4200 \mathrm{kWh}$ |",
            "   -2.10": " | $-2.10$ |",
            "Total Supply Services   ": r"| **Total Supply Services** |",
            "$ 546.00": r"$\$ 546.00$ |",
        },
    )
    assert only_bill(text) == only_bill(ELECTRIC)


def test_a_lost_row_names_its_section():
    problems = only_bill(without_lines(ELECTRIC, "Transmission"))["problems"]
    assert "line_items: do not add up to Total Delivery Services" in problems


def test_a_bill_for_both_fuels_has_its_cost_and_no_usage():
    charge = "Sales Tax                      6.25 %  "
    by_rows = edited(ELECTRIC, {charge: "Gas Supply       1.233 x 50 therms     "})
    meter = "Feb 3 - Mar 4    29  410 Actual  361 Actual  49  1.0204  50\nMETER NUMBER 55500999"
    by_meters = edited(ELECTRIC, {"Supply Services\n": f"{meter}\nSupply Services\n"})
    for text in by_rows, by_meters:
        assert_parsed(text, current_charges="1046.90", usage=None, usage_unit=None)
