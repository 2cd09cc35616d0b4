import pytest

from tests.parsers.made_up import HESS, assert_parsed, edited, only_bill, rows, without_lines

TOTAL = " " * 59 + "Total Charges:"


def test_all_fields():
    bill = assert_parsed(
        HESS,
        account_number="555010/555020",
        bill_number="H55500123",
        service_address="12 Oven Lane, Demotown, MA 01000",
        bill_date="2026-03-12",
        due_date="2026-04-11",
        period_start="2026-02-09",
        period_end="2026-03-09",
        current_charges="1518.50",
        amount_due="1518.50",
        usage="168.40",
        usage_unit="MMBTU",
    )
    assert rows(bill) == [
        ("Commodity", "1095.00", "120.00", "MMBTU", "9.125"),
        ("Commodity", "423.50", "48.40", "MMBTU", "8.750"),
    ]


def test_settlements_and_taxes_are_charges_but_not_usage():
    extra = (
        "GSA Credit   5550001   02/09/2026 02/28/2026   -4.00 MMBTU   $2.500   -$10.00\n"
        "State Sales Tax                                   6.25%       $94.28\n"
    )
    text = edited(HESS, {TOTAL: extra + TOTAL, "1,518.50": "1,602.78"})
    assert rows(assert_parsed(text, usage="168.40"))[2:] == [
        ("GSA Credit", "-10.00", "-4.00", "MMBTU", "2.500"),
        ("State Sales Tax", "94.28", None, None, None),
    ]


def test_a_purchase_order_and_a_deal_that_looks_like_a_date_are_passed_over():
    text = edited(HESS, {"5550001   ": "1122011   ", "5550002   ": "5550002  PO-77  "})
    assert only_bill(text) == only_bill(HESS)


def test_rows_continue_on_the_next_page():
    turn = "Page 1 of 2\n\fInvoice Date: 03/12/2026\nInvoice #: H55500123\nDeal ID\n"
    second_row = "Commodity                5550002"
    text = edited(HESS, {"Page 1 of 1": "Page 2 of 2", second_row: turn + second_row})
    assert only_bill(text) == only_bill(HESS)


@pytest.mark.parametrize(
    ("printed", "read"),
    [
        ("02I09f2026", "2026-02-09"),
        ("0210912026", "2026-02-09"),
        ("020912026", "2026-02-09"),
        ("021122026", "2026-02-12"),
        ("021212026", None),  # the 12th or the 21st
    ],
)
def test_slashes_mangled_by_ocr(printed, read):
    bill = only_bill(edited(HESS, {"02/09/2026": printed}))
    assert (bill["period_start"], bill["status"]) == (read, "review")


def test_copies_that_disagree_give_no_value():
    bill = only_bill(HESS.replace("H55500123", "H55500128", 1))
    assert bill["bill_number"] is None
    assert bill["problems"] == ["bill_number: printed more than once, with different values"]


def test_a_lost_row_withholds_period_and_usage():
    bill = only_bill(without_lines(HESS, "5550002"))
    assert (bill["usage"], bill["period_end"]) == (None, None)
    assert "line_items: do not add up to the current charges" in bill["problems"]
