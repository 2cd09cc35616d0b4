"""Which documents are one bill, which of them wins, and which bills repeat another."""

import lzma
import shutil
from pathlib import Path

import pytest

from tests.support.bills import (
    SCRIPTED_PARSER,
    arrive,
    drop,
    in_one_file,
    install_scripted_parser,
    scripted,
)
from tests.support.command import wait_for


def bills(spejl):
    query = "SELECT id, current_charges_cents / 100, status FROM bills"
    return {id_: (amount, status) for id_, amount, status in spejl.sql(query)}


def under_review(spejl):
    return dict(spejl.sql("SELECT id, problems ->> '$[#-1]' FROM bills WHERE status = 'review'"))


def assert_settled(spejl):
    before = spejl.rows("bills")
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")
    spejl("verify")
    assert spejl.rows("bills") == before


def test_the_shared_cases(spejl, shared_data):
    cases = shared_data.parent / "cases" / "bills"
    shutil.copy(cases / "suppliers" / "varme.yml", spejl.folder / "suppliers")
    spejl.configure(inbox={"settle": "100ms"})
    for name in "reissued-new-number", "3", "number-reused-a", "number-reused-b":
        drop(spejl, f"{name}.txt", (cases / f"varme-{name}.txt").read_bytes())
        said = spejl("run", "--once").stderr
        assert ("VARME/203: review" in said) == (name == "3")
    assert bills(spejl) == {
        "VARME/1": (1000, "parsed"),
        "VARME/1~500002/2026-02-28": (7000, "parsed"),
        "VARME/103": (2940, "parsed"),
        "VARME/203": (2950, "review"),
    }
    assert under_review(spejl)["VARME/203"].endswith(" VARME/103")


def test_one_number_is_one_bill_unless_accounts_or_periods_differ(spejl):
    arrive(
        spejl,
        scripted(number="1", account="012-34", amounts=["1"]),
        scripted(number="1", account="1234", amounts=["2"]),
        scripted(number="1", amounts=["3"]),
        scripted(number="2", account="a", start=1, end=15, amounts=["4"]),
    )
    arrive(spejl, scripted(number="1", account="99", amounts=["5"]))
    arrive(spejl, scripted(number="2", account="a", start=15, amounts=["6"]))
    assert bills(spejl) == {
        "TEST/1": (3, "parsed"),
        "TEST/1~99/2026-01-31": (5, "parsed"),
        "TEST/2": (4, "parsed"),
        "TEST/2~A/2026-01-31": (6, "parsed"),
    }
    spejl("forget", "3.json")
    assert_settled(spejl)
    assert "TEST/2~A/2026-01-31" in bills(spejl)


def test_a_parser_that_reads_the_account_anew_splits_no_bill(spejl):
    arrive(spejl, *(scripted(number="1", account="a", amounts=[n]) for n in "123"))
    changed = SCRIPTED_PARSER.replace('says.get("account")', '"x" + says["account"]')
    install_scripted_parser(spejl, changed)
    spejl("reparse")
    assert bills(spejl) == {"TEST/1": (3, "parsed")}
    assert spejl.sql("SELECT DISTINCT bill_ids FROM documents") == [('["TEST/1"]',)]


@pytest.fixture
def format_1(spejl):
    """Format 1's own work, from the scripted documents that it holds as 0.json to 7.json."""
    packed = Path(__file__).with_name("made-up-format-1.db.xz")
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    return bills(spejl)


def test_the_upgrade_recovers_the_bills_that_format_1_merged_and_no_id_changes(spejl, format_1):
    spejl("run", "--once")
    assert bills(spejl) == format_1 | {
        "TEST/1~A/2026-01-31": (1, "parsed"),
        "TEST/2~C/2026-01-15": (3, "parsed"),
        "TEST/4": (6, "review"),
    }
    assert_settled(spejl)


def test_a_file_of_format_1_carries_on(spejl, format_1):
    arrive(
        spejl,
        scripted(number="1", account="a", amounts=["10"], day=3),
        scripted(number="5", amounts=["7"]),
        scripted(number="6", meter="m", amounts=["11"], day=2),
    )
    assert bills(spejl) == format_1 | {
        "TEST/1~A/2026-01-31": (10, "parsed"),
        "TEST/2~C/2026-01-15": (3, "parsed"),
        "TEST/4": (6, "review"),
        "TEST/5": (7, "parsed"),
        "TEST/6": (11, "review"),
    }
    spejl("forget", "8.json")
    assert bills(spejl)["TEST/1~A/2026-01-31"] == (1, "parsed")


CREDIT = {"amounts": ["-1"], "day": 3}
REPEATS = {
    "the same": ({}, {}, None, True),
    "spelled otherwise": (
        {"unit": "kWh", "meter": "01-2"},
        {"unit": "KWH", "meter": "12"},
        None,
        True,
    ),
    "one prints more": ({}, {"meter": "m", "unit": "kWh", "start": 1}, None, True),
    "another end": ({}, {"end": 30}, None, False),
    "another start": ({"start": 1}, {"start": 2}, None, False),
    "another meter": ({"meter": "m"}, {"meter": "n"}, None, False),
    "another unit": ({"unit": "kWh"}, {"unit": "m3"}, None, False),
    "another account": ({}, {"account": "other"}, None, False),
    "no account": ({"account": None}, {"account": None}, None, False),
    "only a meter": ({"account": None, "meter": "m"}, {"account": None, "meter": "m"}, None, True),
    "nothing to pay": ({"amounts": ["0"]}, {}, None, False),
    "the first is credited": ({}, {}, CREDIT, False),
    "the second is credited": ({}, {}, CREDIT | {"amounts": ["-2"]}, False),
    "a part is credited": ({}, {}, CREDIT | {"amounts": ["-0.50"]}, True),
    "another period is credited": ({}, {}, CREDIT | {"end": 30}, True),
    "the credit is not summed": ({}, {}, CREDIT | {"problems": ["smudged"]}, True),
}


def test_which_bills_repeat_another(spejl):
    documents = []
    for n, (first, second, third, _) in enumerate(REPEATS.values()):
        second = {"amounts": ["2"], "day": 2} | second
        for letter, says in ("C", third), ("B", second), ("A", first):
            if says is not None:
                documents.append(scripted(**{"number": f"{n}{letter}", "account": f"a{n}"} | says))
    arrive(spejl, *documents)
    found = under_review(spejl)
    for n, (case, (*_, is_repeated)) in enumerate(REPEATS.items()):
        assert found.get(f"TEST/{n}B", "").endswith(f" TEST/{n}A") == is_repeated, case
        assert f"TEST/{n}A" not in found, case
    assert_settled(spejl)


def test_a_corrected_period_under_the_same_number_is_not_summed_twice(spejl):
    same = {"number": "1", "account": "a", "start": 1}
    arrive(spejl, in_one_file(scripted(**same, end=30), scripted(**same, day=2)))
    assert list(under_review(spejl)) == ["TEST/1~A/2026-01-31"]


def test_the_review_ends_with_its_cause_and_returns_with_it(spejl):
    def summed():
        lines = spejl.sql("SELECT sum(amount_cents) / 100 FROM bill_lines WHERE status = 'parsed'")
        assert lines == [(sum(n for n, status in bills(spejl).values() if status == "parsed"),)]
        return lines[0][0]

    arrive(spejl, scripted(number="1", account="a", amounts=["100"]))
    arrive(spejl, scripted(number="2", account="a", amounts=["110"], day=2))
    assert summed() == 100
    spejl("rebuild")
    arrive(spejl, scripted(number="3", account="a", amounts=["-100"], day=3))
    assert summed() == 110
    spejl("forget", "2.json")
    assert summed() == 100
    spejl("forget", "0.json")
    assert summed() == 110
    assert spejl.sql("SELECT problems FROM bills") == [("[]",)]


def test_the_latest_arrival_wins_also_when_its_bytes_are_known(spejl):
    for amount in "1", "2", "1", "1":
        drop(spejl, "a.json", scripted(number="1", amounts=[amount]))
        spejl("run", "--once")
        assert bills(spejl) == {"TEST/1": (int(amount), "parsed")}
    history = spejl.lines("history", "bills", "TEST/1")
    assert [event["data"]["current_charges_cents"] for event in history] == [100, 200, 100]
    assert_settled(spejl)


def test_files_that_waited_together_arrive_in_the_order_of_their_drops(spejl):
    first = drop(spejl, "z.json", scripted(number="1", amounts=["1"]))
    wait_for(
        lambda: (
            drop(spejl, "a.json", scripted(number="1", amounts=["2"])).stat().st_ctime_ns
            > first.stat().st_ctime_ns
        )
    )
    spejl("run", "--once")
    assert bills(spejl) == {"TEST/1": (2, "parsed")}
