"""Keeping the schedule in step with the pipelines folder."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from daemon import scheduler
from daemon.config import Config
from daemon.errors import Failure
from daemon.fingerprint import Fingerprint, fingerprint
from daemon.jobs import runner
from daemon.jobs.folder import Entry, discover
from daemon.jobs.runs import close_killed, owner_of
from daemon.logs import counted, log
from daemon.schedule import Schedule
from pipelines.runtime.job import Job
from store import health
from store.database import Store

Attempt = Callable[[str, Callable[[Store], object]], bool]


class Board:
    def __init__(self, config: Config, stop: threading.Event, attempt: Attempt) -> None:
        self._config = config
        self._stop = stop
        self._attempt = attempt
        self._seen: Fingerprint | None = None
        self._problems: set[str] = set()

    def run_once(self) -> list[bool]:
        """Whether each job, scheduled or not, was sound and succeeded."""
        return [
            entry.job is not None and self._attempt(entry.owner, partial(self._run, entry.job))
            for entry in self._discover()
        ]

    def replan(self, store: Store) -> list[scheduler.Job] | None:
        """The jobs to schedule, or None if nothing has been edited."""
        close_killed(store)
        base = self._config.folder
        properties = base / "scoopi.properties", base / "conf" / "scoopi.properties"
        if (now := fingerprint(self._config.pipelines.path, *properties)) == self._seen:
            return None
        outcomes = health.read(store)
        jobs = [
            scheduler.Job(
                entry.owner,
                entry.schedule,
                self._config.timezone,
                partial(self._attempt, entry.owner, partial(self._run, entry.job)),
                partial(self._first, entry, entry.schedule, outcomes.get(entry.owner)),
            )
            for entry in self._discover()
            if entry.job and entry.schedule
        ]
        self._seen = now
        return jobs

    def _discover(self) -> list[Entry]:
        entries = discover(self._config)
        problems = {f"{e.owner}: {problem}" for e in entries for problem in e.problems}
        for problem in sorted(problems - self._problems):
            log.error("%s", problem)
        self._problems = problems
        return entries

    def _first(self, entry: Entry, schedule: Schedule, last: health.Health | None) -> datetime:
        now, zone = datetime.now(UTC), self._config.timezone
        return min(due(entry, schedule, last, self._config), schedule.after(now, zone))

    def _run(self, job: Job, store: Store) -> None:
        with store.locks.hold(owner_of(job.name), wait=True):
            # It is told to stop itself, so that the end of its run can still be logged.
            store.stop = threading.Event()
            result, error = runner.run(job, self._config, store, self._stop)
        if error and not self._stop.is_set():
            raise Failure(error)
        if not error:
            log.info("%s: %s", owner_of(job.name), counted(result.row_count, "row"))


def due(entry: Entry, schedule: Schedule, last: health.Health | None, config: Config) -> datetime:
    """A time in the past is a run that was missed. A new job with an interval starts at once."""
    if last:
        return schedule.after(last.attempted_at, config.timezone)
    if schedule.is_interval:
        return entry.written_at
    return schedule.after(entry.written_at, config.timezone)
