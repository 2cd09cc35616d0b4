"""Where each job stands, from the database and the folders. It needs no daemon."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Literal

import msgspec

from daemon import mailbox
from daemon.common.config import Config, DatafordelerSettings
from daemon.common.timing import Schedule, roughly
from daemon.inbox import listing
from daemon.notify.standing import standings
from daemon.sources import progress
from daemon.sources.datafordeler import model
from daemon.sources.datafordeler.cursor import NAME, hold_kind, job_of, read_cursor
from daemon.sources.progress import TableProgress
from store import log
from store.addresses.table.build import count_dangling
from store.bills import queries
from store.bills.tables import OWNER
from store.listing import pipeline_runs
from store.log import feed
from store.migrations import format_version
from store.open import open_store
from store.projection.derived import Store
from store.state import health, holds, run_requests
from store.state.health import Health

if TYPE_CHECKING:
    from daemon.pipeline_jobs.folder import JobEntry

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
    running: bool = False
    """`state` and `error` stay those of the last run meanwhile, so that no alert comes and goes."""
    progress: list[TableProgress] | None = None
    """Of a sync that is running now."""
    loading: str | None = None
    """Of a sync that loads whole tables: its bytes, tables and time left, in words."""
    ends_at: datetime | None = None
    has_schedule: bool = True

    @property
    def shown_state(self) -> str:
        """The state as a person is told it."""
        return "running" if self.running else self.state

    @property
    def shown_error(self) -> str | None:
        """The error as a person is told it: while the job runs, as that of the run before."""
        return f"Before this run: {self.error}" if self.running and self.error else self.error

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


def _is_overdue(due: datetime, schedule: Schedule, zone: tzinfo, now: datetime) -> bool:
    for _ in range(MISSED_RUNS - 1):
        due = schedule.after(due, zone)
    return now > due + MARGIN


# Datafordeleren publishes daily, so polls that find nothing for this long are no comfort.
LONGEST_SILENCE = timedelta(days=4)
LONGEST_WAIT = timedelta(minutes=10)
LEAST_FREE_BYTES = 10_000_000
DAEMON_LOCK = ".running"
_OVERDUE = "its runs are overdue; is the daemon running?"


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
        found = jobs(config, store, now)
        head = feed.cursor_at(store, log.head(store)) if store else feed.Cursor(0)
        return Report(
            all(job.state not in ("failing", "stale") for job in found),
            str(config.database),
            store is not None and store.locks.is_held(DAEMON_LOCK),
            head.position,
            str(head),
            count_dangling(store) if store else None,
            found,
        )


def jobs(config: Config, store: Store | None, now: datetime) -> list[JobStatus]:
    """How each source, pipeline and other job is doing."""
    outcomes = health.read(store) if store else {}
    found = [_source(config, store, name, outcomes.get(name), now) for name in config.sources]
    if store and config.datafordeler:
        found += _registers(store, config.datafordeler, outcomes)
    if config.mailbox:
        last = mailbox.last_poll(store) if store else None
        found.append(_scheduled(config, store, mailbox.NAME, config.mailbox.schedule, last, now))
    found.append(_inbox(config, store, outcomes.get(OWNER), now))
    for supplier in config.workers.suppliers if config.workers else ():
        found.append(_workers(store, supplier.upper(), outcomes))
    if any(config.pipelines.path.glob("*")):
        found += [job for _, job in pipelines(config, store, now)]
    found += [JobStatus(**each) for each in standings(config, store, now)]
    if store and (free := shutil.disk_usage(store.path).free) < LEAST_FREE_BYTES:
        # With no room, the jobs cannot even record that they are failing.
        found.append(JobStatus("disk", "failing", error=f"only {free / 1e6:.0f} MB is free"))
    if not store:
        cause = f"there is no {config.database}; `spejl run` or `spejl sync` makes it"
        found.append(JobStatus("database", "failing", error=cause))
    return found


def first_steps(config: Config) -> list[str]:
    """What to do in a folder that has no database yet."""
    for_addresses = f"name a source in {config.file.name}"
    if config.datafordeler or not config.file.exists():  # `spejl init` names Datafordeleren
        for_addresses = "set `SPEJL_DATAFORDELER_API_KEY`"
    return [
        *([] if config.file.exists() else [f"Run `spejl init`, which writes {config.file}."]),
        *([] if config.dawa else [f"For addresses, {for_addresses} before the daemon starts."]),
        "Start the daemon with `spejl run`. It makes the database, and keeps it up to date.",
        f"For bills, drop PDFs, e-invoices or mails in {config.inbox.path}.",
        f"To follow a site, put a job's YAML file in {config.pipelines.path}.",
    ]


def _scheduled(
    config: Config,
    store: Store | None,
    name: str,
    schedule: Schedule,
    last: Health | None,
    now: datetime,
) -> JobStatus:
    """A job that the settings name. If it has never run, it has been due since they were saved."""
    job = JobStatus.after(name, last)
    since = job.attempted_at or datetime.fromtimestamp(config.file.stat().st_mtime, UTC)
    due = schedule.after(since, config.timezone)
    job.next_at = due if last else since
    job.running = store is not None and health.is_running(store, name)
    if not job.running and _is_overdue(due, schedule, config.timezone, now):
        job.mark_stale(_OVERDUE)
    return job


def _source(
    config: Config, store: Store | None, name: str, last: Health | None, now: datetime
) -> JobStatus:
    job = _scheduled(config, store, name, config.sources[name].schedule, last, now)
    if store and job.running:
        load = progress.read(store, name)
        job.progress, job.loading, job.ends_at = load.tables, load.summary, load.ends_at
    cursor = (store and log.cursor(store, name)) or {}
    job.position = cursor.get("version")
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
        job.running = bool(register) and health.is_running(store, NAME)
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
            # A long queue is no fault while the daemon's own parsers are getting through it.
            remote = map(str.upper, config.workers.suppliers if config.workers else ())
            moved_at = log.recorded_at(store, log.last_batch(store, OWNER)) or now.isoformat()
            job.running = (
                store.locks.is_held(DAEMON_LOCK)
                and document["supplier_code"] not in remote
                and now - datetime.fromisoformat(moved_at) < LONGEST_WAIT
            )
            if waited > LONGEST_WAIT and not job.running:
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


def pipelines(
    config: Config, store: Store | None, now: datetime
) -> Iterator[tuple["JobEntry", JobStatus]]:
    """Each job in the folder, and how it is doing. It imports none of the user's Python."""
    from daemon.pipeline_jobs.folder import discover, with_conflicts
    from daemon.pipeline_jobs.planner import due

    outcomes = health.read(store) if store else {}
    for entry in with_conflicts(discover(config)):
        last, check = outcomes.get(entry.owner), outcomes.get(entry.check_name)
        job = JobStatus.after(entry.owner, last)
        outdated_by = max(entry.written_at, job.succeeded_at or entry.written_at)
        if entry.problems:
            job.state, job.error = "failing", "; ".join(entry.problems)
        elif check and check.error and check.attempted_at >= outdated_by:
            job.state, job.error = "failing", check.error
        else:
            job.running = store is not None and _is_under_way(store, entry.owner)
            if entry.is_mended(last) and not job.running:
                job.error = f"it has been edited since it failed with: {job.error}"
            job.has_schedule = entry.schedule is not None
            if schedule := entry.schedule:
                job.next_at, zone = due(entry, schedule, last, config), config.timezone
                if not job.running and _is_overdue(job.next_at, schedule, zone, now):
                    # The turns that passed during a long run were not missed.
                    late = job.next_at + _last_duration(store, entry.name)
                    if _is_overdue(late, schedule, zone, now):
                        job.mark_stale(_OVERDUE)
        yield entry, job


def _last_duration(store: Store | None, name: str) -> timedelta:
    for run in pipeline_runs(store, name, 1).rows if store else ():
        return datetime.fromisoformat(run["finished_at"]) - datetime.fromisoformat(
            run["started_at"]
        )
    return timedelta()


def _is_under_way(store: Store, name: str) -> bool:
    """Whether it runs, or the daemon is about to run it on request."""
    is_asked = run_requests.is_waiting(store, name) and store.locks.is_held(DAEMON_LOCK)
    return is_asked or health.is_running(store, name)
