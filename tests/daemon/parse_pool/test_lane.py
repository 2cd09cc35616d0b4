"""When requests are sent again, against simulated workers and a simulated clock."""

import heapq
import random
from collections import Counter
from math import inf

import pytest

from daemon.parse_pool.nats.lane import Lane

FROZEN = inf


def simulate(workers, documents, seed, *, listed=True, ignored=()):
    """`workers` gives each one's seconds for a document. Returns seconds, copies and time-outs."""
    chance, lane, now = random.Random(seed), Lane(timeout=60), 0.0
    lane.listed(frozenset(range(len(workers) * listed)), now)
    waiting, free_at, replies = list(range(documents)), [0.0] * len(workers), []
    in_flight, copies, timeouts = set(), 0, Counter()
    while waiting or in_flight:
        while waiting and len(in_flight) < lane.room(4, now):
            in_flight.add(lane.add(waiting.pop(0), now))
        for request in lane.due(now):
            number, worker = lane.number_copy(request, now), chance.randrange(len(workers))
            copies += 1
            free_at[worker] = max(free_at[worker], now) + workers[worker]
            if request.body not in ignored:
                heapq.heappush(replies, (free_at[worker], number))
        now += max(0.025, min(workers) / 20)
        while replies and replies[0][0] <= now:
            in_flight.discard(lane.answered(heapq.heappop(replies)[1], now))
        for request in lane.timed_out(now):
            in_flight.remove(request)
            timeouts[request.body] += 1
            waiting += [request.body] * (timeouts[request.body] < 3)
    return now, copies, timeouts


@pytest.mark.parametrize("listed", [True, False])
def test_a_frozen_worker_costs_seconds_and_no_attempt(listed):
    for seed in range(40):
        seconds, _, timeouts = simulate([0.005, FROZEN], 300, seed, listed=listed)
        assert seconds < 30 and not timeouts, seed


def test_a_frozen_worker_beside_a_slow_one_fails_no_document():
    for seed in range(20):
        *_, timeouts = simulate([20, FROZEN], 50, seed)
        assert max(timeouts.values(), default=0) < 3, seed


def test_one_slow_worker_gets_each_document_once():
    assert simulate([50], 20, 0)[1:] == (20, {})


@pytest.mark.parametrize("workers", [[20, 20], [2, 2, 2, 2], [0.5, 0.5]])
def test_slow_workers_get_few_needless_copies(workers):
    for seed in range(10):
        _, copies, timeouts = simulate(workers, 200, seed)
        assert copies < 200 * 4 / 3 and not timeouts, seed


@pytest.mark.parametrize("workers", [[0.2], [0.2, 0.2]])
def test_other_replies_do_not_put_off_a_time_out(workers):
    seconds, _, timeouts = simulate(workers, 600, 0, ignored=[0])
    assert timeouts == {0: 3}
    assert seconds < 600 * 0.2 + 2 * 60 + 15
