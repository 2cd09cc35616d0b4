"""What `status` tells: where each job stands, and whether that is cause for alarm."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

from daemon.config import Config
from daemon.schedule import Schedule
from store import health, log
from store.addresses.build import count_dangling
from store.database import Store, format_version

# A job is stale once this many runs in a row are overdue by the margin.
MISSED_RUNS = 3
MARGIN = timedelta(minutes=1)
# Datafordeleren publishes daily, so polls that find nothing for this long are no comfort.
LONGEST_SILENCE = timedelta(days=4)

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
    dangling_addresses: int | None
    jobs: list[JobReport]


def report(config: Config, now: datetime) -> Report:
    sources = {name: settings.schedule for name, settings in config.sources.items()}
    position, outcomes, dangling = 0, {}, None
    cursors: dict[str, Any] = {}
    if format_version(config.database):
        with Store(config.database) as store, store.read():
            position, outcomes = log.head(store), health.read(store)
            cursors = {name: log.cursor(store, name) or {} for name in sources}
            dangling = count_dangling(store)
    jobs = []
    for name, schedule in sources.items():
        last, cursor = outcomes.get(name), cursors.get(name, {})
        state = _state(config, schedule, last, now)
        advanced_at = datetime.fromisoformat(cursor.get("advanced_at") or now.isoformat())
        jobs.append(
            JobReport(
                name,
                "stale" if state == "ok" and now - advanced_at > LONGEST_SILENCE else state,
                cursor.get("version"),
                last.attempted_at if last else None,
                last.succeeded_at if last else None,
                last.error if last else None,
            )
        )
    ok = all(job.state in ("ok", "new") for job in jobs)
    return Report(ok, str(config.database), position, dangling, jobs)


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
