"""The same made-up bill, written or damaged in other ways."""

import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.parsers.made_up import (
    DEMO_BILLS,
    DESIGNS,
    HESS,
    as_pdf,
    assert_never_wrong,
    assert_parsed,
    edited,
    only_bill,
    parse,
)

each_design = pytest.mark.parametrize("text", DESIGNS.values(), ids=DESIGNS)
RESPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "indented": lambda text: re.sub(r"(?m)(^|\f)(?=[^\f])", r"\1" + " " * 9, text),
    "wider": lambda text: re.sub("   +", lambda gap: gap[0] + " " * 3, text),
    "narrower": lambda text: re.sub("   +", "  ", text),
    "tabs": lambda text: re.sub("   +", "\t", text),
    "double spaced": lambda text: text.replace("\n", "  \n\n"),
    "no page breaks": lambda text: text.replace("\f", "\n"),
    "blank pages": lambda text: text.replace("\f", "\f\n\f"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "typeset minus": lambda text: re.sub(r"(?<= )-", "\u2212", text),
    "pdf": as_pdf,
    "sideways pdf": lambda text: as_pdf(text, sideways=True),
}


def test_there_is_a_good_demo_bill_for_each_supplier():
    results = [parse(path.read_bytes(), path.name) for path in DEMO_BILLS.glob("*.json")]
    assert {result["supplier_code"]: result["status"] for result in results} == dict.fromkeys(
        ["HES", "NGA", "NGE", "NST"], "parsed"
    )


@each_design
@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_a_respelling_changes_nothing(text, respell):
    assert only_bill(respell(text)) == assert_parsed(text)


@each_design
def test_columns_run_together_are_never_misread(text):
    assert_never_wrong(only_bill(re.sub(" +", " ", text)), only_bill(text))


@each_design
@pytest.mark.parametrize("page_break", ["\f", "\n"])
def test_a_document_holds_several_bills(text, page_break):
    other = text.replace("5550", "6660")
    bills = parse(f"{text}\f{other}".replace("\f", page_break))["bills"]
    assert bills == [only_bill(text), only_bill(other)]


def test_a_scan_holds_bills_from_several_suppliers():
    result = parse("\f".join(DESIGNS.values()))
    assert result["bills"] == [only_bill(text) for text in DESIGNS.values()]
    assert (result["status"], result["supplier_code"]) == ("parsed", None)


@each_design
def test_a_smudge_on_any_figure_is_never_misread(text):
    truth = only_bill(text)
    for figure in re.finditer(r"\d[\d,./-]*\d", text):
        for position in {figure.start(), figure.end() - 1}:
            smudged = f"{text[:position]}¤{text[position + 1 :]}"
            assert_never_wrong(only_bill(smudged, supplier=truth["supplier_code"]), truth)


@each_design
def test_a_lost_decimal_point_is_never_misread(text):
    truth = only_bill(text)
    for point in re.finditer(r"\.(?= ?\d\d(?:\s|$))", text):
        assert_never_wrong(only_bill(text[: point.start()] + text[point.end() :]), truth)


@each_design
def test_a_text_cut_off_at_any_line_is_never_misread(text):
    truth = only_bill(text)
    for line_end in re.finditer("\n", text):
        for bill in parse(text[: line_end.start()], supplier=truth["supplier_code"])["bills"]:
            assert_never_wrong(bill, truth)


@each_design
def test_a_misread_digit_in_any_amount_is_noticed_or_harmless(text):
    truth = only_bill(text)
    for cent in re.finditer(r"(?m)(?<=\d)\d(?= {10}|$)", text):
        if "." in text[cent.start() - 3 : cent.start()]:
            digit = (int(cent[0]) + 1) % 10
            bill = only_bill(f"{text[: cent.start()]}{digit}{text[cent.end() :]}")
            assert bill["status"] == "review" or bill == truth


cents = st.integers(-(10**9), 10**9).map(lambda cents: Decimal(cents).scaleb(-2))


@given(cents, cents, st.sampled_from(["-${}", "$-{}", "(${})", "${} CR"]))
def test_any_amounts_and_credits_are_read_exactly(first, second, negative):
    def printed(amount):
        return (negative if amount < 0 else "${}").format(f"{abs(amount):,}")

    text = HESS.replace("$1,095.00", "<1>").replace("$423.50", "<2>").replace("$1,518.50", "<3>")
    text = edited(text, {"<1>": printed(first), "<2>": printed(second)})
    bill = assert_parsed(text.replace("<3>", printed(first + second)))
    assert [Decimal(item["amount"]) for item in bill["line_items"]] == [first, second]
    assert Decimal(bill["amount_due"]) == first + second


@each_design
@settings(max_examples=60)
@given(data=st.data())
def test_shuffled_and_damaged_text_never_breaks_a_parser(text, data):
    lines = st.sampled_from(text.split("\n")) | st.text(max_size=20)
    damaged = "\n".join(data.draw(st.lists(lines, min_size=1, max_size=40)))
    result = parse(damaged, supplier=only_bill(text)["supplier_code"])
    assert not [problem for problem in result["problems"] if " raised " in problem]


@each_design
@pytest.mark.parametrize("filler", [" ", "1", "1,", "1 ", "$ ", "Aa ", "1.00  ", "- "])
def test_a_very_long_line_of_noise_changes_nothing(text, filler):
    assert only_bill(f"{text}\n{filler * 30_000}.") == only_bill(text)
