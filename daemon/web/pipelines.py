"""A pipeline: its runs, its rows, what has changed in them, and one row over time."""

import hashlib
import re
import shlex
import threading
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from starlette.responses import Response

from daemon import status
from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log as logger
from daemon.pipeline_jobs.folder import JobEntry
from daemon.pipeline_jobs.planner import run_as_requested
from daemon.pipeline_jobs.tables import owner_of
from daemon.web import plots, series
from daemon.web.page_request import Notice, PageRequest
from pipelines.runtime.job import Job
from store import listing, log
from store.listing import PAGE, Listing
from store.log import Stream, activity, feed
from store.open import open_store
from store.projection.derived import Store
from store.state import health, run_requests
from store.tables import Key, Row, Table, as_json, fold

_PREFIX = owner_of("")
_POINTS = 1000
_HELD = "the run was held"
_NUMBERING = "digest", "occurrence"  # the key of a job that names none


class Columns(NamedTuple):
    """A table's columns as they are shown: those that a row is known by, and the others."""

    naming: list[str]
    others: list[str]

    @classmethod
    def of(cls, table: Table) -> "Columns":
        hidden = {"run_id", *(_NUMBERING if table.key[-1] == _NUMBERING[-1] else ())}
        shown = [name for name in dict.fromkeys([*table.key, *table.columns]) if name not in hidden]
        naming = [name for name in table.key if name in shown] or shown[:1]
        return cls(naming, [name for name in shown if name not in naming])

    @property
    def all(self) -> list[str]:
        return [*self.naming, *self.others]


def show_all(request: PageRequest) -> Response:
    """The list of pipelines."""
    jobs = [job for _, job in _jobs(request)]
    streams = log.streams(request.store).values() if request.has_database else ()
    owners = {stream.owner for stream in streams if stream.owner.startswith(_PREFIX)}
    others = [owner.removeprefix(_PREFIX) for owner in sorted(owners - {j.name for j in jobs})]
    return request.render("pipelines", jobs=jobs, others=others)


def show(request: PageRequest) -> Response:
    """One pipeline, with its runs, rows and changes."""
    name, (entry, job) = request.get("name"), _job(request)
    values: Row = {"name": name, "job": job, "held_words": _HELD}
    if entry and job:
        path, config = entry.file.path, request.config.file
        settings = ["--config", str(config)] if config.exists() else []
        values |= {
            "command": shlex.join(["spejl", *settings, "pipeline", "run", str(path)]),
            "is_sound": bool(entry.job),
            "held": _held(job),
        }
    if request.has_database:
        store = request.store
        with store.read():
            values["runs"] = listing.pipeline_runs(store, name, request.count("runs") or 1)
            if stream := _stream(request, entry):
                table = stream.table
                values |= {
                    "table": table,
                    "columns": Columns.of(table),
                    "listing": listing.table_rows(
                        store, table, request.get("q"), request.page_number
                    ),
                    "changes": _changes(store, stream, request.count("changes") or 1),
                }
    if not (job or "table" in values or ("runs" in values and values["runs"].total)):
        raise Notice(404, "There is no such pipeline", "Its file may have been renamed.")
    return request.render("pipeline", **values)


def _changes(store: Store, stream: Stream, page: int) -> Listing:
    """A page of a table's events, the newest batch first, each with the size of its batch."""
    batches = activity.batches_of(store, stream)
    wanted = list(islice(chain(*batches.values()), (page - 1) * PAGE, page * PAGE))
    events = feed.select(store, "position IN (SELECT value FROM json_each(?))", [as_json(wanted)])
    rows = [(e, len(batches[e.batch])) for e in sorted(events, key=lambda event: -event.batch)]
    return Listing.out_of(rows, page, sum(map(len, batches.values())))


def run(request: PageRequest) -> Response:
    """Run a job now, or accept its held run. The daemon does it, or with none, this process."""
    entry, job = _job(request)
    if not (entry and entry.job and job):
        raise Notice(409, "It was not run", "The job's file is gone, or has a mistake in it.")
    accepted = request.posted("accept")
    if accepted and accepted != _held(job):
        text = "The job has run again since you saw it, with another result. Go back, and look."
        raise Notice(409, "Nothing was accepted", text)
    if accepted or not job.running:
        with open_store(request.config.database, writable=True) as store:
            run_requests.make(store, entry.owner, accept_losses=bool(accepted))
            if not store.locks.is_held(status.DAEMON_LOCK):
                begun = threading.Event()
                work = partial(_run_here, entry, entry.job, begun)
                threading.Thread(target=work, daemon=True).start()
                begun.wait(1)  # so that the next page says that it runs
    return request.go_to("pipeline", name=entry.name)


def _run_here(entry: JobEntry, job: Job, begun: threading.Event) -> None:
    try:
        opened = open_store(entry.file.config.database, writable=True, create=False)
        with opened as store, health.running(store, entry.owner):
            begun.set()
            run_as_requested(entry.file, job, store, threading.Event())
    except EXPECTED as error:
        logger.error("%s: %s", entry.owner, describe(error))


def _held(job: status.JobStatus) -> str | None:
    """A token for the cause of a held run, so that only the cause that was shown is accepted."""
    error = job.error or ""
    cause = error[error.find(_HELD) :].encode(errors="replace")
    return hashlib.sha256(cause).hexdigest() if _HELD in error else None


def show_row(request: PageRequest) -> Response:
    """One row, with its changes and a plot of one of its numbers."""
    store, (entry, job) = request.store, _job(request)
    stream = _stream(request, entry)
    key = stream and [stream.table.name, _key(request, stream)]
    events = feed.select(store, "stream = ? AND key = ?", key) if key else []
    if not stream or not events:
        raise Notice(404, "There is no such row", "The pipeline has never had one with this key.")
    table, page, latest = stream.table, request.count("changes") or 1, events[-1]
    columns, newer = Columns.of(table), (page - 1) * PAGE
    plotted = events[: max(len(events) - newer, 1)][-_POINTS:]
    neighbours = listing.table_rows(store, table, "", 1).rows
    locale = entry.job.settings.locale if entry and entry.job else None
    numbers = {
        name: found
        for name in columns.others
        if (found := series.read(plotted, name, neighbours, locale))
    }
    column, plot = request.get("column"), None
    if numbers:
        if column not in numbers:  # the one that has moved the most often
            column = max(numbers, key=lambda name: len({point.value for point in numbers[name]}))
        # The newest value is known only up to the last good run.
        is_current = job and latest.new and plotted[-1] is latest
        end = job.succeeded_at if job and is_current else None
        plot = plots.steps(column, numbers[column], end, request.config.timezone)
    return request.render(
        "row",
        name=request.get("name"),
        columns=columns,
        row=latest.data,
        is_gone=not latest.new,
        changes=Listing.out_of(events[::-1][newer : newer + PAGE], page, len(events)),
        plotted=len(plotted),
        numbers=list(numbers),
        column=column,
        plot=plot,
    )


def _jobs(request: PageRequest) -> list[tuple[JobEntry, status.JobStatus]]:
    store = request.store if request.has_database else None
    return list(status.pipelines(request.config, store, datetime.now(UTC)))


def _job(request: PageRequest) -> tuple[JobEntry, status.JobStatus] | tuple[None, None]:
    """The job that the URL names, if it is in the folder."""
    named = (each for each in _jobs(request) if each[0].name == request.get("name"))
    return next(named, (None, None))


def _stream(request: PageRequest, entry: JobEntry | None) -> Stream | None:
    """The table that its file names or, if the file is broken or gone, its newest."""
    streams = log.streams(request.store)
    if entry and entry.job and entry.job.table:
        stream = streams.get(fold(entry.job.table))
        return stream if stream and stream.owner.startswith(_PREFIX) else None
    own = (stream for stream in streams.values() if stream.owner == owner_of(request.get("name")))
    return max(own, key=lambda stream: stream.id, default=None)


def _key(request: PageRequest, stream: Stream) -> Key:
    text, table = request.get("key"), stream.table
    is_number = [table.columns[name] for name in table.key] == ["INTEGER"]
    return int(text) if is_number and re.fullmatch("-?[0-9]{1,18}", text) else text
