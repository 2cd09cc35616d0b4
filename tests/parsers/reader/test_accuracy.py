"""The reader on whole documents: made-up layouts, and real ones in the shared data."""

import random

import pytest

from tests.parsers.made_up import parse_file
from tests.support.accuracy import COUNTS, FOUR, LAYOUTS, NEVER_WRONG, TOTAL, UTILITY, score

LEAST_SHARES = {TOTAL: 0.98, FOUR: 0.96, UTILITY: 0.92, COUNTS: 0.92, NEVER_WRONG: 1}


def assert_accurate(scores):
    for measure, results in scores.items():
        missed = [name for name, is_met in results.items() if not is_met]
        assert 1 - len(missed) / len(results) >= LEAST_SHARES[measure], (measure, missed)


def test_made_up_layouts():
    scores = score(LAYOUTS)
    assert scores.keys() == LEAST_SHARES.keys()
    assert_accurate(scores)


def test_real_documents(shared_data):
    scores = score(shared_data / "printed-bills")
    assert len(scores[TOTAL]) > 30
    assert_accurate(scores)


@pytest.mark.parametrize("seed", range(2))
def test_a_misread_digit_never_gives_another_cost_that_counts(seed, long):
    """One digit of one amount is changed, as OCR might. The bill keeps its cost or waits."""
    chance, files, tried = random.Random(seed), sorted(LAYOUTS.glob("*.txt")), 0
    for file in chance.sample(files, len(files) if long else 25):
        text = file.read_text()
        places = [n for n in range(len(text) - 4) if is_last_whole_digit(text[n : n + 5])]
        before = parse_file(text.encode(), file.name).bills
        if places and before and before[0].status == "parsed":
            place = chance.choice(places)
            misread = text[:place] + str((int(text[place]) + 5) % 10) + text[place + 1 :]
            after = parse_file(misread.encode(), file.name).bills
            counted = {bill.total for bill in after if bill.status == "parsed"}
            assert counted <= {before[0].total}, (file.name, misread[place - 40 : place + 4])
            tried += 1
    assert tried > 15


def is_last_whole_digit(text):
    return (text[0] + text[2:4]).isdigit() and text[1] in ",." and text[4].isspace()
