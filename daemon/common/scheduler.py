"""Tasks on their schedules, by APScheduler: never overlapping, and missed runs made up once."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from daemon.common.logs import log
from daemon.common.timing import Schedule

THREADS = 256  # started only when needed; so many that no task waits for another
PULSE = Schedule("2s")
SILENT_SECONDS = 60
CLOCK_JUMP_SECONDS = 5


@dataclass(frozen=True)
class ScheduledTask:
    """Work to do on a schedule. `first` gives the time of its first run."""

    name: str
    schedule: Schedule
    zone: tzinfo
    run: Callable[[], object] = field(compare=False)
    first: Callable[[], datetime] = field(compare=False, default=lambda: datetime.now(UTC))
    definition: object = None
    """A task that is planned again with the same schedule and definition keeps its next time."""


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, task: ScheduledTask) -> None:
        self._job = task

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        # Counting from now makes one run of any number that were missed.
        return self._job.schedule.after(now, self._job.zone)


class Scheduler:
    """Runs groups of tasks, each task in a thread of its own."""

    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(THREADS)},
            job_defaults={"misfire_grace_time": None, "max_instances": 1},
        )
        self._groups: dict[str, dict[str, ScheduledTask]] = {}
        self._running: set[str] = set()
        self._changed = threading.Condition()
        self._stopped = False
        self._pulse = time.monotonic()
        self._clock_offset = time.time() - time.monotonic()

    def start(self) -> None:
        self._scheduler.start()
        self.plan("pulse", [ScheduledTask("pulse", PULSE, UTC, self._beat)])

    def plan(self, group: str, tasks: Iterable[ScheduledTask]) -> None:
        """Make these the group's tasks. A run that is under way is left to finish."""
        with self._changed:
            if self._stopped:
                return
            before, now = self._groups.get(group, {}), {task.name: task for task in tasks}
            for name in before.keys() - now.keys():
                self._scheduler.remove_job(name)
            for task in now.values():
                unchanged = task == before.get(task.name)
                self._add(task, self._next_time(task) if unchanged else task.first())
            self._groups[group] = now

    def drop(self, group: str, name: str) -> None:
        with self._changed:
            self.plan(
                group, [task for task in self._groups.get(group, {}).values() if task.name != name]
            )

    @property
    def running(self) -> list[str]:
        with self._changed:
            return sorted(self._running)

    @property
    def planned(self) -> list[str]:
        with self._changed:
            return [name for tasks in self._groups.values() for name in tasks]

    def is_alive(self) -> bool:
        """Whether tasks still get run. Call it often, as it also notices a jump of the clock."""
        offset = time.time() - time.monotonic()
        if abs(jump := offset - self._clock_offset) > CLOCK_JUMP_SECONDS:
            log.warning("the clock jumped by %+.0f s; planning the next runs anew", jump)
            self._replan()
        self._clock_offset = offset
        return time.monotonic() - self._pulse < SILENT_SECONDS

    def stop(self, timeout: float) -> bool:
        """Start no more tasks, and wait. Returns False if one had not ended in time."""
        with self._changed:
            if not self._stopped and self._scheduler.running:
                self._scheduler.shutdown(wait=False)
            self._stopped = True
            return self._changed.wait_for(lambda: not self._running, timeout)

    def _replan(self) -> None:
        """Bring the next runs nearer, since the clock may have jumped back."""
        now = datetime.now(UTC)
        with self._changed:
            for task in (task for tasks in self._groups.values() for task in tasks.values()):
                self._add(task, min(self._next_time(task), task.schedule.after(now, task.zone)))

    def _next_time(self, task: ScheduledTask) -> datetime:
        planned: datetime = self._scheduler.get_job(task.name).next_run_time
        return planned

    def _add(self, task: ScheduledTask, first: datetime) -> None:
        self._scheduler.add_job(
            self._run,
            _Trigger(task),
            [task],
            id=task.name,
            next_run_time=first,
            replace_existing=True,
        )

    def _run(self, task: ScheduledTask) -> None:
        with self._changed:
            if self._stopped:
                return
            self._running.add(task.name)
        try:
            task.run()
        finally:
            with self._changed:
                self._running.discard(task.name)
                self._changed.notify_all()

    def _beat(self) -> None:
        self._pulse = time.monotonic()
