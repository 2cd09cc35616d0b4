"""What `status` tells: where each job stands, and whether that is cause for alarm."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

from daemon.config import Config
from daemon.schedule import Schedule
from store import health, log
from store.database import Store, format_version

# A job is stale once this many runs in a row are overdue by the margin.
MISSED_RUNS = 3
MARGIN = timedelta(minutes=1)

State = Literal["ok", "new", "stale", "failing"]


class JobReport(msgspec.Struct):
    name: str
    state: State
    position: int | None
    attempted_at: datetime | None
    succeeded_at: datetime | None
    error: str | None


class Report(msgspec.Struct):
    ok: bool
    database: str
    position: int
    jobs: list[JobReport]


def report(config: Config, now: datetime) -> Report:
    sources = {"dawa": config.dawa.schedule} if config.dawa else {}
    position, outcomes = 0, {}
    cursors: dict[str, Any] = {}
    if format_version(config.database):
        with Store(config.database) as store, store.read():
            position, outcomes = log.head(store), health.read(store)
            cursors = {name: log.cursor(store, name) for name in sources}
    jobs = []
    for name, schedule in sources.items():
        last = outcomes.get(name)
        jobs.append(
            JobReport(
                name,
                _state(config, schedule, last, now),
                (cursors.get(name) or {}).get("version"),
                last.attempted_at if last else None,
                last.succeeded_at if last else None,
                last.error if last else None,
            )
        )
    ok = all(job.state in ("ok", "new") for job in jobs)
    return Report(ok, str(config.database), position, jobs)


def _state(config: Config, schedule: Schedule, last: health.Health | None, now: datetime) -> State:
    if last and last.error:
        return "failing"
    # A job that has never run has been due since it was configured.
    due = last.attempted_at if last else datetime.fromtimestamp(config.file.stat().st_mtime, UTC)
    for _ in range(MISSED_RUNS):
        due = schedule.after(due, config.timezone)
    if now > due + MARGIN:
        return "stale"
    return "ok" if last else "new"
