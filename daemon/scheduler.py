"""Jobs on their schedules, through APScheduler: never overlapping, and missed runs made up once."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from daemon.logs import log
from daemon.schedule import Schedule

THREADS = 256  # started only when needed; so many that no job waits for another
PULSE = Schedule("2s")
SILENT_SECONDS = 60
CLOCK_JUMP_SECONDS = 5


@dataclass(frozen=True)
class Job:
    name: str
    schedule: Schedule
    zone: tzinfo
    run: Callable[[], object] = field(compare=False)
    first: Callable[[], datetime] = field(compare=False, default=lambda: datetime.now(UTC))
    definition: object = None
    """A job that is planned again with the same schedule and definition keeps its next time."""


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        self._job = job

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        # Counting from now makes one run of any number that were missed.
        return self._job.schedule.after(now, self._job.zone)


class Scheduler:
    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(THREADS)},
            job_defaults={"misfire_grace_time": None, "max_instances": 1},
        )
        self._groups: dict[str, dict[str, Job]] = {}
        self._running: set[str] = set()
        self._changed = threading.Condition()
        self._stopped = False
        self._pulse = time.monotonic()
        self._clock_offset = time.time() - time.monotonic()

    def start(self) -> None:
        self._scheduler.start()
        self.plan("pulse", [Job("pulse", PULSE, UTC, self._beat)])

    def plan(self, group: str, jobs: Iterable[Job]) -> None:
        """Make these the group's jobs. A run that is under way is left to finish."""
        with self._changed:
            if self._stopped:
                return
            before, now = self._groups.get(group, {}), {job.name: job for job in jobs}
            for name in before.keys() - now.keys():
                self._scheduler.remove_job(name)
            for job in now.values():
                unchanged = job == before.get(job.name)
                self._add(job, self._next_time(job) if unchanged else job.first())
            self._groups[group] = now

    def drop(self, group: str, name: str) -> None:
        with self._changed:
            self.plan(
                group, [job for job in self._groups.get(group, {}).values() if job.name != name]
            )

    @property
    def running(self) -> list[str]:
        with self._changed:
            return sorted(self._running)

    @property
    def planned(self) -> list[str]:
        with self._changed:
            return [name for jobs in self._groups.values() for name in jobs]

    def is_alive(self) -> bool:
        """Call it often: it also notices a clock that has jumped."""
        offset = time.time() - time.monotonic()
        if abs(jump := offset - self._clock_offset) > CLOCK_JUMP_SECONDS:
            log.warning("the clock jumped by %+.0f s; planning the next runs anew", jump)
            self._replan()
        self._clock_offset = offset
        return time.monotonic() - self._pulse < SILENT_SECONDS

    def stop(self, timeout: float) -> bool:
        """False if some job had not ended in time."""
        with self._changed:
            if not self._stopped and self._scheduler.running:
                self._scheduler.shutdown(wait=False)
            self._stopped = True
            return self._changed.wait_for(lambda: not self._running, timeout)

    def _replan(self) -> None:
        """After a jump back, times that were planned by the old clock are too far off."""
        now = datetime.now(UTC)
        with self._changed:
            for job in (job for jobs in self._groups.values() for job in jobs.values()):
                self._add(job, min(self._next_time(job), job.schedule.after(now, job.zone)))

    def _next_time(self, job: Job) -> datetime:
        planned: datetime = self._scheduler.get_job(job.name).next_run_time
        return planned

    def _add(self, job: Job, first: datetime) -> None:
        self._scheduler.add_job(
            self._run, _Trigger(job), [job], id=job.name, next_run_time=first, replace_existing=True
        )

    def _run(self, job: Job) -> None:
        with self._changed:
            if self._stopped:
                return
            self._running.add(job.name)
        try:
            job.run()
        finally:
            with self._changed:
                self._running.discard(job.name)
                self._changed.notify_all()

    def _beat(self) -> None:
        self._pulse = time.monotonic()
