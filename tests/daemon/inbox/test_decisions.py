import pytest

from daemon.inbox import corrections
from store.bills.review import decisions
from store.bills.review.decisions import BillChanged, WrongFields
from tests.support.bills import SCRIPTED_PARSER, arrive, install_scripted_parser, scripted

SMUDGED = {"number": "1", "account": "a", "start": 1, "amounts": ["5"], "problems": ["smudged"]}
SHOWN = "SELECT status, decision, current_charges_cents FROM bills ORDER BY id"


def test_each_decision_is_an_event_and_undo_steps_back(spejl):
    arrive(spejl, scripted(**SMUDGED))
    states = [spejl.sql(SHOWN)]
    for command in ["approve"], ["correct", "Current-Charges=1.234,50"], ["dismiss"]:
        spejl("bill", command[0], "TEST/1", *command[1:], "--by", "Bookkeeping")
        states.append(spejl.sql(SHOWN))
        total = spejl.sql("SELECT sum(cost_cents) FROM spending")
        assert (
            spejl.sql("SELECT sum(amount_cents) FROM bill_lines WHERE status = 'parsed'") == total
        )
    assert states == [
        [("review", None, 500)],
        [("parsed", "approved", 500)],
        [("parsed", "corrected", 123450)],
        [],
    ]
    for state in reversed(states[:-1]):
        spejl("bill", "undo", "TEST/1")
        assert spejl.sql(SHOWN) == state
    assert "no decision to undo" in spejl.fails("bill", "undo", "TEST/1")
    assert "no bill has the id" in spejl.fails("bill", "approve", "TEST/2")
    history = spejl.lines("history", "bills", "TEST/1")
    decided = [event["data"] for event in history if event["stream"] == "bill_decisions"]
    assert [each["decided_by"] == "Bookkeeping" for each in decided] == [True] * 3 + [False] * 3
    assert all(each["decided_at"] for each in decided)
    spejl("verify")


@pytest.mark.parametrize("command", [["approve"], ["correct", "current_charges=6"], ["dismiss"]])
def test_a_decision_lasts_until_a_version_says_something_else(spejl, command):
    arrive(spejl, scripted(**SMUDGED))
    spejl("bill", command[0], "TEST/1", *command[1:])
    decided = spejl.sql(SHOWN)
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")
    spejl("rebuild")
    arrive(spejl, scripted(**SMUDGED), scripted(**SMUDGED, meter="fills a blank"))
    assert spejl.sql(SHOWN) == decided

    # It has an earlier date, so it would not even be the best version.
    arrive(spejl, scripted(**SMUDGED | {"amounts": ["7"]}, fields={"bill_date": "2026-01-31"}))
    assert spejl.sql(SHOWN) == [("review", None, 700)]
    assert "current_charges: this version differs" in spejl.rows("bills")[0]["problems"]
    spejl("bill", "approve", "TEST/1")
    assert spejl.sql(SHOWN) == [("parsed", "approved", 700)]
    spejl("forget", spejl.rows("bills")[0]["document_id"])
    assert spejl.sql(SHOWN) == [("review", None, 500)]


def test_a_mended_parser_may_agree_with_a_correction_or_change_the_id(spejl):
    arrive(spejl, scripted(**SMUDGED))
    spejl("bill", "correct", "TEST/1", "current_charges=10")
    install_scripted_parser(spejl, mended := SCRIPTED_PARSER.replace("(amount) ", "(amount) * 2 "))
    spejl("reparse")
    assert spejl.sql(SHOWN) == [("parsed", "corrected", 1000)]
    spejl("bill", "dismiss", "TEST/1")
    install_scripted_parser(spejl, mended.replace('says.get("number")', '"2"'))
    spejl("reparse")
    assert spejl.sql("SELECT id, status FROM bills") == [("TEST/2", "review")]


def test_a_bill_that_is_issued_twice_is_settled_either_way(spejl):
    arrive(spejl, *(scripted(number=n, account="a") for n in "23"))
    statuses = "SELECT id, status FROM bills ORDER BY id"
    spejl("bill", "dismiss", "TEST/2")
    assert spejl.sql(statuses) == [("TEST/3", "parsed")]
    spejl("bill", "undo", "TEST/2")
    spejl("bill", "approve", "TEST/3")
    spejl("reparse")
    assert spejl.sql(statuses) == [("TEST/2", "parsed"), ("TEST/3", "parsed")]
    arrive(spejl, scripted(number="1", account="a"))
    assert [status for _, status in spejl.sql(statuses)] == ["parsed", "review", "review"]


@pytest.mark.parametrize(
    ("typed", "wrong"),
    [
        ({"amount_due": "abc", "due_date": "2026-02-30", "tax": "1"}, {"amount_due", "due_date"}),
        ({"amount_due": "1.234", "bill_date": "01/02/2026"}, {"amount_due", "bill_date"}),
        ({"tax": "0.1234", "prepaid": "99999999999", "usage": "NaN"}, {"tax", "prepaid", "usage"}),
        ({"status": "parsed", "amount_due_cents": "1"}, {"status", "amount_due_cents"}),
        ({"currency": "kroner", "bill_date": "1890-01-01"}, {"currency", "bill_date"}),
        ({"period_end": "2025-12-31", "tax": "1"}, {"period_end"}),
        ({"current_charges": ""}, {"current_charges"}),
    ],
)
def test_a_wrong_correction_names_its_fields_and_changes_nothing(spejl, store, typed, wrong):
    arrive(spejl, scripted(**SMUDGED))
    before = spejl.count("events")
    with pytest.raises(WrongFields) as refusal:
        corrections.correct(store, "TEST/1", typed, "me")
    assert refusal.value.fields.keys() == wrong
    assert spejl.count("events") == before


def test_nobody_decides_on_what_they_have_not_seen(spejl, store):
    arrive(spejl, scripted(**SMUDGED))
    seen = spejl.json("bill", "show", "TEST/1")["token"]
    arrive(spejl, scripted(**SMUDGED))
    now = decisions.approve(store, "TEST/1", "one", seen).token
    assert "has changed" in spejl.fails("bill", "dismiss", "TEST/1", "--token", seen)
    arrive(spejl, scripted(**SMUDGED | {"amounts": ["6"]}))
    with pytest.raises(BillChanged):
        decisions.undo(store, "TEST/1", "another", now)
    assert spejl.count("bill_decisions") == 1
