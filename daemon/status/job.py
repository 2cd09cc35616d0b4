"""One line of the status, and the rule for when a scheduled job is stale."""

from datetime import datetime, timedelta, tzinfo
from typing import Literal

import msgspec

from daemon.schedule import Schedule
from store.health import Health

# A job is stale once this many runs in a row are overdue by the margin.
MISSED_RUNS = 3
MARGIN = timedelta(minutes=1)


class JobStatus(msgspec.Struct):
    name: str
    state: Literal["ok", "new", "absent", "stale", "failing"] = "new"
    position: int | None = None
    attempted_at: datetime | None = None
    succeeded_at: datetime | None = None
    next_at: datetime | None = None
    error: str | None = None
    counts: dict[str, int] = {}

    @classmethod
    def after(cls, name: str, last: Health | None) -> "JobStatus":
        if last is None:
            return cls(name)
        job = cls(name, "failing" if last.error else "ok", error=last.error)
        job.attempted_at, job.succeeded_at = last.attempted_at, last.succeeded_at
        return job

    def mark_stale(self, cause: str) -> None:
        if self.state != "failing":
            self.state, self.error = "stale", cause

    def expect(self, due: datetime, schedule: Schedule, zone: tzinfo, now: datetime) -> None:
        self.next_at = due
        for _ in range(MISSED_RUNS - 1):
            due = schedule.after(due, zone)
        if now > due + MARGIN:
            self.mark_stale("its runs are overdue; is the daemon running?")
