"""A pipeline: its runs, its rows, what has changed in them, and one row over time."""

import re
from datetime import UTC, datetime
from typing import Any

from starlette.responses import Response

from daemon import status
from daemon.pipeline_jobs.folder import discover
from daemon.pipeline_jobs.tables import owner_of
from daemon.web import plots
from daemon.web.page_request import Notice, PageRequest
from parsers.values import read_number
from store import log
from store.listing import pipeline_runs, table_rows
from store.log import Stream, activity
from store.log.activity import Change
from store.state import health
from store.tables import Key, fold

_PREFIX = owner_of("")
_RUNS, _CHANGES, _POINTS = 10, 30, 1000
_LARGEST = 1e15


def show_all(request: PageRequest) -> Response:
    """The list of pipelines."""
    jobs = _jobs(request)
    streams = log.streams(request.store).values() if request.has_database else ()
    owners = {stream.owner for stream in streams if stream.owner.startswith(_PREFIX)}
    others = [owner.removeprefix(_PREFIX) for owner in sorted(owners - jobs.keys())]
    return request.render("pipelines", jobs=list(jobs.values()), others=others)


def show(request: PageRequest) -> Response:
    """One pipeline, with its runs, rows and latest changes."""
    name, store = request.get("name"), request.store
    job, stream = _jobs(request).get(owner_of(name)), _stream(request)
    with store.read():
        runs = pipeline_runs(store, name, _RUNS)
        if not (job or stream or runs):
            raise Notice(404, "There is no such pipeline", "Its file may have been renamed.")
        if not stream:
            return request.render("pipeline", name=name, job=job, runs=runs)
        return request.render(
            "pipeline",
            name=name,
            job=job,
            runs=runs,
            table=stream.table,
            columns=_columns(stream),
            listing=table_rows(store, stream.table, request.get("q"), request.page_number),
            changes=activity.recent_changes(store, stream, _CHANGES),
        )


def show_row(request: PageRequest) -> Response:
    """One row, with its changes and a plot of one of its numbers."""
    stream = _stream(request)
    changes = stream and activity.changes_of_row(
        request.store, stream, _key(request, stream), _POINTS
    )
    if not stream or not changes:
        raise Notice(404, "There is no such row", "The pipeline has never had one with this key.")
    columns = [name for name in _columns(stream) if name not in stream.table.key]
    series = {name: found for name in columns if (found := _numbers(changes, name))}
    column, plot, zone = request.get("column"), None, request.config.timezone
    if series:
        if column not in series:  # the one that has moved the most often
            column = max(series, key=lambda name: len({value for _, value in series[name]}))
        values = [(at.astimezone(zone), value) for at, value in series[column]]
        # A value is known only up to the last good run, or until its row went.
        last = (
            health.read(request.store).get(owner_of(request.get("name")))
            if changes[0].new
            else None
        )
        end = (last and last.succeeded_at) or datetime.fromisoformat(changes[0].recorded_at)
        plot = plots.steps(column, values, end)
    return request.render(
        "row",
        name=request.get("name"),
        table=stream.table,
        columns=_columns(stream),
        row=changes[0].new or changes[0].old or {},
        is_gone=not changes[0].new,
        changes=changes[:100],
        numbers=list(series),
        column=column,
        plot=plot,
    )


def _jobs(request: PageRequest) -> dict[str, status.JobStatus]:
    outcomes = health.read(request.store) if request.has_database else {}
    return {job.name: job for job in status.pipelines(request.config, outcomes, datetime.now(UTC))}


def _stream(request: PageRequest) -> Stream | None:
    """The table that its file names or, if the file is broken or gone, its newest."""
    name, streams = request.get("name"), log.streams(request.store)
    for entry in discover(request.config):
        if entry.name == name and entry.job and entry.job.table:
            stream = streams.get(fold(entry.job.table))
            return stream if stream and stream.owner.startswith(_PREFIX) else None
    own = (stream for stream in streams.values() if stream.owner == owner_of(name))
    return max(own, key=lambda stream: stream.id, default=None)


def _columns(stream: Stream) -> list[str]:
    names = dict.fromkeys([*stream.table.key, *stream.table.columns])
    return [name for name in names if name != "run_id"]


def _key(request: PageRequest, stream: Stream) -> Key:
    text, table = request.get("key"), stream.table
    is_number = [table.columns[name] for name in table.key] == ["INTEGER"]
    return int(text) if is_number and re.fullmatch("-?[0-9]{1,18}", text) else text


def _numbers(changes: list[Change], column: str) -> list[tuple[datetime, float]]:
    """A column's values over time, oldest first.

    Text counts if one decimal mark reads all of it.
    """
    values = [(at, row[column]) for at, _, _, row in changes if row and row.get(column) is not None]
    for point in ".,":
        numbers = []
        for at, value in reversed(values):
            if (number := _number(value, point)) is not None:
                numbers.append((datetime.fromisoformat(at), number))
            elif value != "":
                break
        else:
            return numbers
    return []


def _number(value: Any, point: str) -> float | None:
    if isinstance(value, str):
        value = read_number(value, point) if len(value) < 40 else None
    elif not isinstance(value, int | float):
        return None
    return round(float(value), 9) if value is not None and abs(value) < _LARGEST else None
