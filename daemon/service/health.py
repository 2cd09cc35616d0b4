"""Keeping the stream `health` equal to what `status` reports."""

import time
from datetime import UTC, datetime

from daemon import status
from daemon.common.config import Config
from daemon.followers import Follower
from store.projection.derived import Store
from store.rules import deliveries
from store.rules import health as stream
from store.state import health

POLL_SECONDS = 0.3
START_SECONDS = 5  # the time that overdue jobs get to begin, after the daemon has been down
# A job also turns stale with no write, so all are looked at now and then: as often as this
# share of a core allows, since every pipeline's YAML is read.
_SHARE_OF_CORE = 0.001
_LONGEST_PAUSE = 30  # seconds


class HealthRecorder(Follower):
    """Logs a job's change of state as soon as it has failed or recovered."""

    def __init__(self, config: Config, *, is_starting: bool) -> None:
        super().__init__(stream.OWNER, config)
        self.events = 0
        """How many it has logged."""
        self._config = config
        self._started_by = time.monotonic() + START_SECONDS * is_starting
        self._next_look = 0.0
        self._version = None
        self._failing: object = None

    def catch_up(self, store: Store) -> float:
        version, failing = store.value("PRAGMA data_version"), self._failing
        if version != self._version:
            outcomes = health.read(store).items(), deliveries.read(store).items()
            failing = {name: bool(last.error) for each in outcomes for name, last in each}
        if failing != self._failing or time.monotonic() >= self._next_look:
            began = time.thread_time()
            self._record(store)
            pause = (time.thread_time() - began) / _SHARE_OF_CORE
            self._next_look = time.monotonic() + min(pause, _LONGEST_PAUSE)
        self._version, self._failing = version, failing
        return POLL_SECONDS

    def _record(self, store: Store) -> None:
        with store.read():
            jobs = status.jobs(self._config, store, datetime.now(UTC))
        is_starting = time.monotonic() < self._started_by
        rows = [{"name": job.name, "state": job.state, "error": job.error} for job in jobs]
        about_to_run = [job.name for job in jobs if job.state == "stale" and is_starting]
        self.events += stream.publish(store, rows, kept=about_to_run)
