"""The daemon: every job on its schedule, each in a thread of its own."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Self

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from daemon import sources
from daemon.config import Config
from daemon.errors import EXPECTED, describe
from daemon.logs import log, progress_lines
from daemon.schedule import Schedule
from daemon.sources.base import Gone, Source, SyncOptions
from daemon.sources.datafordeler.source import let_time_pass
from store.database import Store
from store.errors import AlreadyRunning, Stopped

STOP_SECONDS = 5
THREADS = 32
CLOCK = Schedule("2s")


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: Schedule, zone: tzinfo) -> None:
        self._schedule = schedule
        self._zone = zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        # Counting from now makes one run of any number that were missed.
        return self._schedule.after(now, self._zone)


class Service:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._stopping = threading.Event()
        self._sources = sources.configured(config, self._stopping)
        self._resources = ExitStack()
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(THREADS)},
            job_defaults={"misfire_grace_time": None, "max_instances": 1},
        )

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            store = resources.enter_context(self._open())
            resources.enter_context(store.locks.hold("spejl run"))
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._resources.close()

    def run_once(self) -> bool:
        """True if every job succeeded."""
        outcomes = [self._attempt(s.name, partial(self._sync, s)) for s in self._sources]
        return all(outcomes)

    def start(self) -> None:
        for source in self._sources:
            self._scheduler.add_job(
                self._attempt,
                _Trigger(source.settings.schedule, self._config.timezone),
                args=[source.name, partial(self._sync, source)],
                id=source.name,
                next_run_time=datetime.now(UTC),
            )
        if self._config.datafordeler:
            self._scheduler.add_job(
                self._attempt, _Trigger(CLOCK, UTC), args=["datafordeler", _follow_clock]
            )
        self._scheduler.start()
        log.info("running on %s", self._config.database)

    def stop(self) -> bool:
        """False if some job had not ended in time."""
        self._stopping.set()
        if not self._scheduler.running:
            return True
        ending = threading.Thread(target=self._scheduler.shutdown, daemon=True)
        ending.start()
        ending.join(STOP_SECONDS)
        return not ending.is_alive()

    def _open(self) -> Store:
        return Store(self._config.database, writable=True, stop=self._stopping)

    def _attempt(self, name: str, job: Callable[[Store], None]) -> bool:
        """Run a job, so that whatever goes wrong in it leaves the daemon running."""
        with suppress(Stopped):
            try:
                with self._open() as store:
                    job(store)
                return True
            except Exception as error:
                log.error("%s: %s", name, describe(error), exc_info=not isinstance(error, EXPECTED))
                if isinstance(error, Gone) and not self._stopping.is_set():
                    with suppress(LookupError):
                        self._scheduler.pause_job(name)
        return False

    def _sync(self, source: Source, store: Store) -> None:
        outcome = sources.sync(source, store, SyncOptions(), progress_lines())
        if outcome.events:
            log.info("%s: %s", source.name, outcome)


def _follow_clock(store: Store) -> None:
    # A sync that is running has the lock, and the next tick will do.
    with suppress(AlreadyRunning):
        let_time_pass(store)
