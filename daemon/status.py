"""Where each job stands, from the database and the folders. It needs no daemon."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

import msgspec

from daemon.common.config import Config, DatafordelerSettings
from daemon.common.timing import Schedule, roughly
from daemon.inbox import listing
from daemon.sources import progress
from daemon.sources.datafordeler import model
from daemon.sources.datafordeler.cursor import NAME, hold_kind, job_of, read_cursor
from daemon.sources.progress import TableProgress
from store import log
from store.addresses.table.build import count_dangling
from store.bills import queries
from store.bills.tables import OWNER
from store.log import feed
from store.migrations import format_version
from store.open import open_store
from store.projection.derived import Store
from store.state import health, holds
from store.state.health import Health

# A job is stale once this many runs in a row are overdue by the margin.
MISSED_RUNS = 3
MARGIN = timedelta(minutes=1)


class JobStatus(msgspec.Struct):
    """How one source or pipeline is doing."""

    name: str
    state: Literal["ok", "new", "absent", "stale", "failing"] = "new"
    position: int | None = None
    attempted_at: datetime | None = None
    succeeded_at: datetime | None = None
    next_at: datetime | None = None
    error: str | None = None
    counts: dict[str, int] = {}
    progress: list[TableProgress] | None = None
    """Of a sync that is running now."""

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
    """Gather what `spejl status` shows. It works with no database, too."""
    with ExitStack() as opened:
        store = None
        if format_version(config.database):
            store = opened.enter_context(open_store(config.database))
            opened.enter_context(store.read())
        outcomes = health.read(store) if store else {}
        jobs = [_source(config, store, name, outcomes.get(name), now) for name in config.sources]
        if store and config.datafordeler:
            jobs += _registers(store, config.datafordeler, outcomes)
        jobs.append(_inbox(config, store, outcomes.get(OWNER), now))
        for supplier in config.workers.suppliers if config.workers else ():
            jobs.append(_workers(store, supplier.upper(), outcomes))
        if any(config.pipelines.path.glob("*")):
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
    job.progress = progress.read(store, name) if store else None
    silence = now - datetime.fromisoformat(cursor.get("advanced_at") or now.isoformat())
    if silence > LONGEST_SILENCE:
        job.mark_stale(f"nothing new has been published for {roughly(silence)}")
    if held := [hold.cause for hold in holds.read(store, name).values()] if store else []:
        job.state = "failing"
        job.error = "; ".join(dict.fromkeys(filter(None, [job.error, *held])))
    if moved_in := cursor.get("incomplete"):
        lacking = f"rows that moved into the area in generation {moved_in} lack parts"
        job.error = "; ".join(
            filter(None, [job.error, f"{lacking}, so a reconcile is owed at the next total"])
        )
    if gaps := cursor.get("gaps"):
        owed = (
            f"a delta of generation {gaps[0]} never came, so a reconcile is owed at the next total"
        )
        job.error = "; ".join(filter(None, [job.error, owed]))
    return job


def _registers(
    store: Store, settings: DatafordelerSettings, outcomes: Mapping[str, Health]
) -> Iterator[JobStatus]:
    """The registers beside DAR that are turned on, or that have been."""
    cursor, held = read_cursor(store), holds.read(store, NAME)
    chosen = {register.name: register for register in model.chosen(settings.registers)}
    for name in model.REGISTERS:
        loaded, register = cursor.registers.get(name, {}), chosen.get(name)
        if register is model.DAR or not (register or loaded):
            continue
        job = JobStatus.after(job_of(name), outcomes.get(job_of(name)))
        job.position = next((each.position.generation for each in loaded.values()), None)
        entities = register.entities if register else ()
        lacking = [e.name for e in entities if not (e.name in loaded or e.may_be_empty)]
        if not register or (name not in settings.registers and len(loaded) > 1):
            job.state, job.error = "absent", "it is turned off, and its tables stay as they were"
        elif any(hold_kind(name, entity.name) in held for entity in entities):
            job.state, job.error = "failing", "a file is held"
        elif job.state == "ok" and lacking:
            job.state = "ok" if loaded else "absent"
            job.error = f"no total with rows is listed for {', '.join(lacking)}"
        yield job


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


def pipelines(config: Config, outcomes: Mapping[str, Health], now: datetime) -> Iterator[JobStatus]:
    """It reads their YAML, but imports none of the user's Python."""
    from daemon.pipeline_jobs.folder import discover, with_conflicts
    from daemon.pipeline_jobs.planner import due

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
