"""Followers: work that must happen after commits, and so resumes from a stored position.

Each has a thread of its own, so that a slow one holds up no other. One more thread watches the
log for them all, so that an idle one costs nothing.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log
from store.errors import Stopped
from store.log import head
from store.open import open_store
from store.projection.derived import Store

POLL_SECONDS = 0.2
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0  # seconds after a failure
PAUSE_GROWTH = 1.5


class Follower(ABC):
    """Acts on the log at least once: it does the work first, and stores its position after."""

    def __init__(self, name: str, definition: object = None) -> None:
        self.name = name
        self.definition = definition
        """A follower that is planned again with the same name and definition goes on as it was."""
        self.stop = threading.Event()
        self.error: str | None = None

    @abstractmethod
    def catch_up(self, store: Store) -> float | None:
        """Do what is owed. Returns the seconds until more falls due by the clock, if any does."""

    def note_failure(self, store: Store, error: str, pause: float) -> None:  # noqa: B027
        """Record a failure for `status`, and that the next try comes after `pause` seconds."""


class _Runner(threading.Thread):
    """Gives a follower a turn whenever it is woken, and ever more seldom while it fails."""

    def __init__(self, follower: Follower, database: Path, *, once: bool = False) -> None:
        super().__init__(name=follower.name, daemon=True)
        self.follower = follower
        self.news = threading.Event()
        self.nudge = threading.Event()
        """Cuts the pause after a failure short."""
        self._database = database
        self._once = once
        self._pause = FIRST_PAUSE

    def end(self) -> None:
        for event in self.follower.stop, self.news, self.nudge:
            event.set()

    def run(self) -> None:
        with suppress(Stopped):
            while not self.follower.stop.is_set():
                self.nudge.clear()
                try:
                    self._follow()
                except Exception as error:
                    self._report(error)
                if self._once:
                    return
                self.nudge.wait(self._pause)
                self._pause = min(self._pause * PAUSE_GROWTH, LONGEST_PAUSE)

    def _follow(self) -> None:
        follower = self.follower
        lock = f".follower {sha256(follower.name.encode()).hexdigest()[:16]}"
        # After a reload, the lock makes it wait for the follower that it replaces.
        with self._open() as store, store.locks.hold(lock, wait=True):
            while not follower.stop.is_set():
                self.news.clear()
                due_in = follower.catch_up(store)
                if follower.error:
                    log.info("%s: working again", follower.name)
                follower.error, self._pause = None, FIRST_PAUSE
                if self._once:
                    return
                store.execute("PRAGMA shrink_memory")
                self.news.wait(due_in)

    def _report(self, error: Exception) -> None:
        follower, cause = self.follower, describe(error)
        if cause != follower.error:
            log.error("%s: %s", follower.name, cause, exc_info=not isinstance(error, EXPECTED))
        follower.error = cause
        with suppress(*EXPECTED), self._open() as store:
            follower.note_failure(store, cause, self._pause)

    def _open(self) -> Store:
        return open_store(self._database, writable=True, create=False, stop=self.follower.stop)


def run_once(followers: Iterable[Follower], database: Path) -> bool:
    """Give each one turn, side by side, and say whether all succeeded."""
    runners = [_Runner(follower, database, once=True) for follower in followers]
    for runner in runners:
        runner.start()
    for runner in runners:
        runner.join()
    return not any(runner.follower.error for runner in runners)


class Followers:
    """Keeps followers running, and wakes them when the log grows, whichever process wrote to it."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._runners: dict[str, _Runner] = {}
        self._stop = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="the log's watcher", daemon=True)

    def start(self) -> None:
        self._watcher.start()

    def plan(self, followers: Iterable[Follower]) -> None:
        """Make these the ones that run. One that goes on tries again at once, if it was failing."""
        before, runners = dict(self._runners), {}
        for follower in followers:
            if (
                old := before.get(follower.name)
            ) and old.follower.definition == follower.definition:
                runners[follower.name] = before.pop(follower.name)
                old.nudge.set()
            else:
                runners[follower.name] = _Runner(follower, self._database)
        for runner in before.values():
            runner.end()
        for runner in runners.values():
            if not runner.ident:
                runner.start()
        self._runners = runners

    @property
    def failing(self) -> list[str]:
        return [name for name, runner in self._runners.items() if runner.follower.error]

    def dead_part(self) -> str | None:
        """The name of a thread that has died, if one has."""
        threads = self._watcher, *self._runners.values()
        return next((thread.name for thread in threads if not thread.is_alive()), None)

    def stop(self, timeout: float) -> bool:
        """Ask all to end, and return whether they did so in time."""
        deadline = time.monotonic() + timeout
        self._stop.set()
        for runner in self._runners.values():
            runner.end()
        threads = [thread for thread in (self._watcher, *self._runners.values()) if thread.ident]
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in threads)

    def _watch(self) -> None:
        seen = None
        while not self._stop.wait(POLL_SECONDS):
            # The other jobs report a database that cannot be read.
            with suppress(*EXPECTED), open_store(self._database) as store:
                while not self._stop.wait(POLL_SECONDS):
                    if (now := head(store)) != seen:
                        seen = now
                        for runner in self._runners.values():
                            runner.news.set()
