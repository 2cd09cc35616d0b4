"""The status of each pipeline. It reads their YAML, but imports none of the user's Python."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from daemon.config import Config
from daemon.jobs.board import due
from daemon.jobs.folder import discover, with_conflicts
from daemon.status.job import JobStatus
from store.health import Health


def pipelines(config: Config, outcomes: Mapping[str, Health], now: datetime) -> Iterator[JobStatus]:
    for entry in with_conflicts(discover(config)):
        last, check = outcomes.get(entry.owner), outcomes.get(entry.check_name)
        job = JobStatus.after(entry.owner, last)
        outdated_by = max(entry.written_at, job.succeeded_at or entry.written_at)
        if entry.problems:
            job.state, job.error = "failing", "; ".join(entry.problems)
        elif check and check.error and check.attempted_at >= outdated_by:
            job.state, job.error = "failing", check.error
        elif entry.schedule:
            job.expect(
                due(entry, entry.schedule, last, config), entry.schedule, config.timezone, now
            )
        yield job
