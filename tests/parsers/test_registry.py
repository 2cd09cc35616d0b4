import pickle

import msgspec
import pytest

from parsers.result import Result
from tests.parsers.made_up import BUILT_IN, GAS, HESS, only_bill, parse, parse_file, scraped


def test_a_result_can_be_sent_between_processes():
    result = parse_file(HESS.encode(), "a.txt")
    assert (result.parser, result.parser_version) == ("hess", "1")
    assert pickle.loads(pickle.dumps(result)) == result
    assert msgspec.json.decode(msgspec.json.encode(result), type=Result) == result


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((scraped(code, "foo"), "the pages hold no bill") for code in BUILT_IN.supplier_codes),
        (scraped("NST"), "the pages hold no bill"),
        (scraped("XYZ", HESS), "unknown supplier XYZ; there are parsers for HES, NGA, NGE, NST"),
        ("a shopping list", "unknown supplier: no bill was found in the text"),
        ({"a": 1}, "the document has neither a supplierCode nor text in textPages"),
        ("", "the file is empty"),
    ],
)
def test_failures_name_their_cause(content, cause):
    result = parse(content)
    assert (result["status"], result["problems"], result["bills"]) == ("failed", [cause], [])


@pytest.mark.parametrize("code", ["NGE", "HES"])
def test_the_printed_bill_wins_over_a_wrong_code(code):
    bill = only_bill(scraped(code, *GAS.split("\f")))
    assert (bill["supplier_code"], bill["usage"]) == ("NGA", "200")
    assert bill["problems"] == [f"supplier_code: the bill is from NGA, not from {code}"]


def test_one_failure_in_a_list_keeps_the_other_bills():
    result = parse([scraped("HES", HESS), scraped("HES", "foo")])
    assert (result["status"], result["bills"][0]["status"]) == ("review", "parsed")
    assert result["problems"] == ["document 2: the pages hold no bill"]


def test_problems_never_quote_the_document():
    result = parse(scraped("HES", HESS, loginID="secret", billDate="secret", billNumber="secret"))
    assert result["status"] == "review"
    assert "secret" not in str(result)
