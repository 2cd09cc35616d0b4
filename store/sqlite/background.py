"""Reading the file in a second thread, so that a long job can use a second core.

It pays where one of the two threads spends its time in SQLite, which lets the other run Python.
"""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

from store.sqlite.connection import Database

Item = TypeVar("Item")

_POLL_SECONDS = 0.1


@contextmanager
def in_background(
    store: Database,
    reading: Callable[[Database], Iterator[Item]],
    meanwhile: Callable[[], object],
) -> Iterator[Iterator[Item]]:
    """Start a reading on a connection of its own, and keep it one item ahead of the caller.

    It sees only what is committed. `meanwhile` is called now and then while the caller waits.
    """
    stop = Event()

    def every_item() -> Generator[Item, None, None]:
        with Database(store.path, False, stop) as reader, reader.interruptible():
            reader.execute("PRAGMA threads = 1")
            yield from reading(reader)

    def taken(coming: Future[Item | None]) -> Iterator[Item]:
        while True:
            while not wait([coming], _POLL_SECONDS).done:
                store.check_stop()
                meanwhile()
            if (item := coming.result()) is None:
                return
            coming = thread.submit(next, items, None)
            yield item

    items = every_item()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield taken(thread.submit(next, items, None))
        finally:
            stop.set()
            thread.submit(items.close)
