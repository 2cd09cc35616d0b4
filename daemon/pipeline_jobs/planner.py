"""Keeping the schedule in step with the pipelines folder."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from daemon.common import scheduler
from daemon.common.config import Config
from daemon.common.errors import Failure
from daemon.common.fingerprint import Fingerprint, fingerprint
from daemon.common.logs import counted, log
from daemon.common.timing import Schedule
from daemon.pipeline_jobs import isolation
from daemon.pipeline_jobs.folder import JobEntry, JobFile, discover, with_conflicts
from daemon.pipeline_jobs.tables import RunReport, close_killed, owner_of
from pipelines.runtime.job import Job
from store.projection.derived import Store
from store.state import health, run_requests

_CHECKS_AT_ONCE = 8
_ON_REQUEST = Schedule("3650d")  # for a job that has no schedule of its own

RunTask = Callable[[str, Callable[[Store], object]], bool]


class PipelinePlanner:
    """Turns the pipelines folder into scheduled tasks, and does so again when it changes."""

    def __init__(self, config: Config, stop: threading.Event, attempt: RunTask) -> None:
        self._config = config
        self._stop = stop
        self._attempt = attempt
        self._seen: Fingerprint | None = None
        self._problems: set[str] = set()
        self._entries: dict[Path, JobEntry] = {}
        self._checks: dict[Path, Future[JobEntry]] = {}
        self._checkers = ThreadPoolExecutor(_CHECKS_AT_ONCE, "pipeline-check")

    def run_once(self) -> list[bool]:
        """Runs every job, scheduled or not, and returns whether each was sound and succeeded."""
        checked = partial(isolation.checked, stop=self._stop)
        entries = with_conflicts(list(self._checkers.map(checked, discover(self._config))))
        self._attempt("pipelines", partial(self._report, entries))
        return [
            entry.job is not None
            and self._attempt(entry.owner, partial(self._run, entry.file, entry.job))
            for entry in entries
        ]

    def replan(self, store: Store) -> list[scheduler.ScheduledTask] | None:
        """The jobs to schedule, or None if nothing has changed."""
        close_killed(store)
        base = self._config.folder
        properties = base / "scoopi.properties", base / "conf" / "scoopi.properties"
        if (now := fingerprint(self._config.pipelines.path, *properties)) != self._seen:
            self._discover(store)
        elif not (self._requested(store) or any(check.done() for check in self._checks.values())):
            return None
        self._seen = None  # If the rest fails, the next call starts over.
        for path in [path for path, check in self._checks.items() if check.done()]:
            self._entries[path] = self._checks.pop(path).result()
        entries = with_conflicts(list(self._entries.values()))
        outcomes = health.read(store)
        self._report(entries, store)
        self._seen = now
        requested = self._requested(store)
        return [
            scheduler.ScheduledTask(
                entry.owner,
                entry.schedule or _ON_REQUEST,
                self._config.timezone,
                partial(self._attempt, entry.owner, partial(self._run, entry.file, entry.job)),
                partial(self._first, entry, outcomes.get(entry.owner), entry.owner in requested),
                definition=object() if entry.owner in requested else None,  # forces a new time
            )
            for entry in entries
            if entry.job and (entry.schedule or entry.owner in requested)
        ]

    def _requested(self, store: Store) -> set[str]:
        sound = (entry.owner for entry in self._entries.values() if entry.job)
        return {owner for owner in sound if run_requests.is_waiting(store, owner)}

    def _discover(self, store: Store) -> None:
        """Finds the jobs, and asks for a run of each scheduled one that has been mended.

        One with its own Python is planned as it was, until a background check ends.
        """
        for check in self._checks.values():
            check.cancel()
        before, self._entries, self._checks = self._entries, {}, {}
        outcomes = health.read(store)
        for entry in discover(self._config):
            path = entry.file.path
            is_edited = path not in before or before[path].fingerprint != entry.fingerprint
            if is_edited and entry.schedule and entry.is_mended(outcomes.get(entry.owner)):
                run_requests.make(store, entry.owner)
            if not (entry.job and entry.job.has_own_code):
                self._entries[path] = entry
                continue
            self._checks[path] = self._checkers.submit(isolation.checked, entry, self._stop)
            if path in before:
                self._entries[path] = before[path]

    def _report(self, entries: list[JobEntry], store: Store) -> None:
        """Logs new problems, and records them for `status`, which cannot check Python itself."""
        if self._stop.is_set():
            return
        problems = {f"{e.owner}: {problem}" for e in entries for problem in e.problems}
        for problem in sorted(problems - self._problems):
            log.error("%s", problem)
        self._problems = problems
        recorded = health.read(store)
        for entry in entries:
            if entry.problems or ((last := recorded.get(entry.check_name)) and last.error):
                health.record(store, entry.check_name, "; ".join(entry.problems) or None)

    def _first(self, entry: JobEntry, last: health.Health | None, is_requested: bool) -> datetime:
        now, zone, schedule = datetime.now(UTC), self._config.timezone, entry.schedule
        if is_requested or not schedule:
            return now
        return min(due(entry, schedule, last, self._config), schedule.after(now, zone))

    def _run(self, file: JobFile, job: Job, store: Store) -> None:
        # The run watches for a stop itself, so that its end can still be logged.
        store.stop = threading.Event()
        rows, _, error = run_as_requested(file, job, store, self._stop)
        if error and not self._stop.is_set():
            raise Failure(error)
        if not error:
            log.info("%s: %s", owner_of(job.name), counted(rows, "row"))


def run_as_requested(file: JobFile, job: Job, store: Store, stop: threading.Event) -> RunReport:
    """Runs a job. That answers any request for a run, which may ask it to accept losses."""
    with health.running(store, owner_of(job.name)):
        if run_requests.take(store, owner_of(job.name)):
            file = replace(file, overrides={"run.acceptLosses": "true"})
            job, _ = file.load()
        return isolation.run(file, job, store, stop)


def due(
    entry: JobEntry, schedule: Schedule, last: health.Health | None, config: Config
) -> datetime:
    """When a job is next due, which is in the past if it was missed or is new with an interval."""
    if last:
        return schedule.after(last.attempted_at, config.timezone)
    if schedule.is_interval:
        return entry.written_at
    return schedule.after(entry.written_at, config.timezone)
