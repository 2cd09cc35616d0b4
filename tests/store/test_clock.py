import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.log.clock import last_at

NOW = "2030"


def day(number):
    return f"2027-{number:03}"


@given(
    st.integers(1, 8),
    st.integers(0, 8),
    st.integers(1, 30),
    st.sampled_from(["1970", "2019", "2040"]),
)
def test_a_spell_with_an_impossible_clock_changes_no_other_answer(count, place, spell, year):
    right = [day(2 * n) for n in range(1, count + 1)]
    times = [*right[:place], *(f"{year}-{n:03}" for n in range(spell)), *right[place:]]
    for n, time in enumerate(right, 1):
        assert last_at(times, time, NOW) == times.index(time)
        assert last_at(times, day(2 * n + 1), NOW) == times.index(time)
    assert last_at(times, NOW, NOW) == len(times) - 1


@pytest.mark.parametrize("wrong", [day(1), day(15), day(65), day(300)])
def test_nor_does_one_batch_whose_time_is_possible_but_out_of_order(wrong):
    times = [day(10), day(20), day(30), day(40), wrong, day(50), day(60), day(70)]
    moments = [day(n) for n in (5, 10, 25, 45, 50, 69, 400)]
    assert [last_at(times, moment, NOW) for moment in moments] == [None, 0, 1, 3, 5, 6, 7]


def test_of_two_that_disagree_the_earlier_is_believed():
    assert last_at([day(10), day(30), day(20), day(40)], day(25), NOW) == 0


def test_an_empty_log_has_no_answer():
    assert last_at([], NOW, NOW) is None
