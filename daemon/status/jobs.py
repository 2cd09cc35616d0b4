"""The status of each pipeline. It is imported only if there are any, since it loads them."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from daemon.config import Config
from daemon.jobs.board import due
from daemon.jobs.folder import discover
from daemon.status.job import JobStatus
from store.health import Health


def pipelines(config: Config, outcomes: Mapping[str, Health], now: datetime) -> Iterator[JobStatus]:
    for entry in discover(config):
        last = outcomes.get(entry.owner)
        job = JobStatus.after(entry.owner, last)
        if entry.problems:
            job.state, job.error = "failing", "; ".join(entry.problems)
        elif entry.schedule:
            job.expect(
                due(entry, entry.schedule, last, config), entry.schedule, config.timezone, now
            )
        yield job
