"""A reading in a second thread ends with its caller, and its errors are the caller's."""

import threading

import pytest

from store.errors import Stopped
from store.sqlite.background import in_background

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def test_items_come_in_order_and_then_the_error(store):
    def reading(reader):
        yield from (reader.value("SELECT ? * 2", [number]) for number in range(50))
        raise LookupError

    taken = []
    with pytest.raises(LookupError), in_background(store, reading, lambda: None) as items:
        taken.extend(items)
    assert taken == list(range(0, 100, 2))


def test_a_stop_ends_a_query_that_is_under_way(store):
    def reading(reader):
        yield reader.value(ENDLESS)

    threads = threading.active_count()
    with pytest.raises(Stopped), in_background(store, reading, store.stop.set) as items:
        next(items)
    assert threading.active_count() == threads
