"""The status of every job, from the database and the folders. It needs no daemon."""

import shutil
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import msgspec

from daemon.config import Config
from daemon.durations import roughly
from daemon.inbox import listing
from daemon.inbox.tables import OWNER
from daemon.status.job import JobStatus
from store import feed, health, holds, log
from store.addresses.build import count_dangling
from store.bills import queries
from store.database import Store, format_version
from store.health import Health

# Datafordeleren publishes daily, so polls that find nothing for this long are no comfort.
LONGEST_SILENCE = timedelta(days=4)
LONGEST_WAIT = timedelta(minutes=10)
LEAST_FREE_BYTES = 10_000_000
DAEMON_LOCK = ".running"


class Report(msgspec.Struct):
    ok: bool
    database: str
    daemon_running: bool
    position: int
    cursor: str
    dangling_addresses: int | None
    jobs: list[JobStatus]


def report(config: Config, now: datetime) -> Report:
    with ExitStack() as opened:
        store = None
        if format_version(config.database):
            store = opened.enter_context(Store(config.database))
            opened.enter_context(store.read())
        outcomes = health.read(store) if store else {}
        jobs = [_source(config, store, name, outcomes.get(name), now) for name in config.sources]
        jobs.append(_inbox(config, store, outcomes.get(OWNER), now))
        for supplier in config.workers.suppliers if config.workers else ():
            jobs.append(_workers(store, supplier.upper(), outcomes))
        if any(config.pipelines.path.glob("*")):
            from daemon.status.jobs import pipelines

            jobs += pipelines(config, outcomes, now)
        if store and (free := shutil.disk_usage(store.path).free) < LEAST_FREE_BYTES:
            # With no room, the jobs cannot even record that they are failing.
            jobs.append(JobStatus("disk", "failing", error=f"only {free / 1e6:.0f} MB is free"))
        if not store:
            cause = f"there is no {config.database}; `spejl run` or `spejl sync` makes it"
            jobs.append(JobStatus("database", "failing", error=cause))
        head = feed.cursor_at(store, log.head(store)) if store else feed.Cursor(0)
        return Report(
            all(job.state not in ("failing", "stale") for job in jobs),
            str(config.database),
            store is not None and store.locks.is_held(DAEMON_LOCK),
            head.position,
            str(head),
            count_dangling(store) if store else None,
            jobs,
        )


def _source(
    config: Config, store: Store | None, name: str, last: Health | None, now: datetime
) -> JobStatus:
    job = JobStatus.after(name, last)
    schedule, zone = config.sources[name].schedule, config.timezone
    # A source that has never been synced has been due since it was configured.
    since = job.attempted_at or datetime.fromtimestamp(config.file.stat().st_mtime, UTC)
    job.expect(schedule.after(since, zone), schedule, zone, now)
    job.next_at = job.next_at if last else since
    cursor = (store and log.cursor(store, name)) or {}
    job.position = cursor.get("version")
    silence = now - datetime.fromisoformat(cursor.get("advanced_at") or now.isoformat())
    if silence > LONGEST_SILENCE:
        job.mark_stale(f"nothing new has been published for {roughly(silence)}")
    if held := [hold.cause for hold in holds.read(store, name).values()] if store else []:
        job.state = "failing"
        job.error = "; ".join(dict.fromkeys(filter(None, [job.error, *held])))
    if gaps := cursor.get("gaps"):
        owed = (
            f"a delta of generation {gaps[0]} never came, so a reconcile is owed at the next total"
        )
        job.error = "; ".join(filter(None, [job.error, owed]))
    return job


def _inbox(config: Config, store: Store | None, last: Health | None, now: datetime) -> JobStatus:
    """A document that fails is the user's to look at, and does not make the inbox fail."""
    job = JobStatus.after(OWNER, last)
    dropped = []
    for path in listing.files(config.inbox.path, []):
        with suppress(FileNotFoundError):  # the daemon has just taken it
            dropped.append(datetime.fromtimestamp(path.stat().st_ctime, UTC))
    if dropped and now - min(dropped) > LONGEST_WAIT:
        job.mark_stale(f"a file has waited {roughly(now - min(dropped))}; is the daemon running?")
    if store:
        job.counts = queries.document_counts(store)
        if in_review := queries.count_bills_under_review(store):
            job.counts["bills to review"] = in_review
        if document := queries.newest_failed(store):
            job.error = job.error or f"{document['file_name']}: {'; '.join(document['problems'])}"
        if document := queries.oldest_pending(store):
            waited = now - datetime.fromisoformat(document["last_dropped_at"])
            if waited > LONGEST_WAIT:
                job.mark_stale(f"{document['file_name']} has been pending for {roughly(waited)}")
    if dropped:
        job.counts["in the folder"] = len(dropped)
    return job


def _workers(store: Store | None, supplier: str, outcomes: dict[str, Health]) -> JobStatus:
    """As the daemon last saw them. Having none is a failure only while documents wait."""
    last = outcomes.get(name := f"workers:{supplier}")
    job = JobStatus.after(name, last)
    if store and last:
        job.counts = {"workers": last.count or 0}
        if job.state == "ok" and not last.count:
            job.state = "absent"
            if queries.oldest_pending(store, supplier):
                job.state, job.error = "failing", "documents are pending, and there is no worker"
    return job
