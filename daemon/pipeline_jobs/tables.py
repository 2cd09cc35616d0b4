"""The table `pipeline_runs`, which has a row for each run that has ended, and a job's own table."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from pipelines.errors import RunFailed
from pipelines.holds.summariser import Summariser, is_blank
from pipelines.holds.summary import RunSummary
from pipelines.runtime.columns import TableColumns
from pipelines.runtime.job import Job
from pipelines.runtime.table import ResultTable
from store import log
from store.errors import AlreadyRunning
from store.projection.derived import Store
from store.projection.projector import live_rows
from store.state.page_cache import PageCache
from store.tables import ColumnType, Table, logged_blob, typed
from store.times import stamp
from store.write.batch import Batch, open_batch

_KILLED = "the run was killed before it was complete"
RUNS_OWNER = "pipelines"
RUNS = Table(
    "pipeline_runs",
    ("id",),
    typed("TEXT", "id pipeline started_at finished_at status error")
    | typed("INTEGER", "rows pages"),
)


class RunReport(NamedTuple):
    """How a run ended: its numbers of rows and pages, and its error if it failed."""

    rows: int
    pages: int
    error: str | None


class _RunsCursor(msgspec.Struct):
    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    running: dict[str, dict[str, str]] = {}
    """The `id` and `started_at` of each job's unfinished run."""


def owner_of(job: str) -> str:
    """The name under which a job owns its stream, its lock and its health."""
    return f"pipeline:{job}"


def start(store: Store, job: str, at: datetime) -> str:
    """Note that a run has begun, under the job's lock, and return its id."""
    close_killed(store)
    with _open_runs(store) as (batch, cursor):
        batch.stream(RUNS)
        cursor.running[job] = {"id": secrets.token_hex(8), "started_at": stamp(at)}
        batch.publish(msgspec.to_builtins(cursor))
    return cursor.running[job]["id"]


@contextmanager
def finishing(store: Store, job: str, error: str | None, **outcome: Any) -> Iterator[None]:
    """Log the job's run, in one transaction with what the block writes."""
    row = {"pipeline": job, "finished_at": stamp(), "rows": 0, "pages": 0, "error": error}
    row |= {"status": "failed" if error else "ok", **outcome}
    with _open_runs(store) as (batch, cursor):
        if started := cursor.running.pop(job, None):
            batch.stream(RUNS).append("insert", started | row)
        # Preparing may wait for a thread that wants the write lock, so it must come before that.
        batch.prepare()
        with store.write():
            yield
            batch.publish(msgspec.to_builtins(cursor))


def fail(store: Store, job: str, error: str | None, **outcome: Any) -> None:
    """Log the job's run as ended, with no rows."""
    with finishing(store, job, error, **outcome):
        pass


def close_killed(store: Store, job: str | None = None, cause: str = _KILLED) -> None:
    """Log as failed the unfinished run of this job, or of any, unless another holds its lock."""
    for name in [job] if job else _cursor(store).running:
        with suppress(AlreadyRunning), store.locks.hold(owner_of(name)):
            fail(store, name, cause)


def _cursor(store: Store) -> _RunsCursor:
    return msgspec.convert(log.cursor(store, RUNS_OWNER) or {}, _RunsCursor)


@contextmanager
def _open_runs(store: Store) -> Iterator[tuple[Batch, _RunsCursor]]:
    with store.locks.hold(RUNS_OWNER, wait=True), open_batch(store, RUNS_OWNER) as batch:
        yield batch, _cursor(store)


def salt(store: Store) -> bytes:
    """The database's own salt for the hashes that stand for secrets in URLs."""
    return bytes.fromhex(_cursor(store).salt)


def baseline(store: Store, job: Job, owner: str) -> RunSummary:
    """The summary of the last run. It is disposable, and the table stands in if it is deleted."""
    if summary := PageCache(store).summary(f"{owner} {job.table}"):
        return msgspec.json.decode(summary, type=RunSummary)
    stream = log.streams(store).get(job.table or "")
    if stream and stream.owner == owner and not job.keeps_all:
        rows = live_rows(store, stream.table.name)
        return Summariser(job, TableColumns(job)).from_stored_rows(rows)
    return {}


def put_baseline(store: Store, job: Job, owner: str, summary: RunSummary) -> None:
    PageCache(store).put_summary(f"{owner} {job.table}", msgspec.json.encode(summary))


class PastRows:
    """Logs the changes of a job's past runs, in order, each with the time of its pages."""

    def __init__(self, store: Store, batch: Batch, table: str, job: str) -> None:
        self._batch, self._name = batch, table
        self._rows: list[Any] = list(live_rows(store, table))
        runs = "SELECT id, started_at FROM pipeline_runs WHERE pipeline = ? AND status = 'failed'"
        self._failed_at = dict(store.execute(runs, [job]))

    def add(self, rows: ResultTable, run_id: str, fetched_at: str) -> None:
        declared = _declaration(self._batch.declared(self._name), self._name, rows)
        writer = self._batch.stream(declared)
        table = writer.stream.table
        if len(rows) and any(
            table.columns[n] == "INTEGER" != declared.columns[n] for n in rows.key
        ):
            raise RunFailed("the key is a whole number in only some runs; give it `type: text`")
        if writer.rekeyed:
            self._rows = _under_new_key(writer.rows(), table) if rows.keeps_all else []
            writer.replace(self._rows)
        before = {table.key_of(row): row for row in self._rows}
        # A later run that failed in part has stored some rows, which must not go back in time.
        newer = {
            key: row
            for key, row in before.items()
            if self._failed_at.get(row.get("run_id"), "") > fetched_at
        }
        now = {table.key_of(row): row for row in _stamped(rows, table, run_id)}
        for key, row in now.items():
            if key not in newer:
                writer.put(row, None, fetched_at, ignoring={"run_id", *rows.uncompared_columns})
        for key, row in before.items() if not rows.keeps_all else ():
            if key not in now and key not in newer:
                writer.append("delete", writer.get(row) or row, None, fetched_at)
        self._rows = list((now | newer).values())


def store_rows(batch: Batch, name: str, rows: ResultTable, run_id: str, *, complete: bool) -> int:
    """Log the rows that changed, and count those that were taken.

    Only a complete run can tell that a row or a value is gone.
    """
    if not (len(rows) or (complete and not rows.keeps_all)):
        return 0
    before = batch.declared(name)
    writer = batch.stream(_declaration(before, name, rows))
    stamped = _stamped(rows, writer.stream.table, run_id)
    ignoring = {"run_id", *rows.uncompared_columns}
    if complete and not (rows.keeps_all and before):
        writer.replace(stamped, ignoring=ignoring)
        return len(rows)
    if complete:
        if writer.rekeyed:
            writer.replace(_under_new_key(writer.rows(), writer.stream.table))
        for row in stamped:
            writer.put(row, ignoring=ignoring)
        return len(rows)
    writer.check_key()
    taken = 0
    for row in stamped:
        stored = writer.get(row) or {}
        blank = (column for column in stored if is_blank(row.get(column), rows.blanks))
        if all(is_blank(stored[column], rows.blanks) for column in blank):
            writer.put(row, ignoring=ignoring)
            taken += 1
    return taken


def _under_new_key(kept: list[dict[str, Any]], table: Table) -> list[dict[str, Any]]:
    """The kept rows under a new key. Raises RunFailed if it cannot tell them apart."""
    keys = {tuple(row.get(name) for name in table.key) for row in kept}
    if len(keys) < len(kept) or any(None in key for key in keys):
        raise RunFailed(
            f"the rows that are kept cannot be told apart by {', '.join(table.key)}; "
            "go back to the old `key`, or name a new `table`"
        )
    text_keys = [name for name in table.key if table.columns[name] == "TEXT"]
    return [row | {name: str(row[name]) for name in text_keys} for row in kept]


def _declaration(before: Table | None, name: str, rows: ResultTable) -> Table:
    if before and not len(rows):
        return before
    # Other columns have no type, so that each value stays what the page or the query gave.
    columns: dict[str, ColumnType] = dict.fromkeys((*rows.columns, "run_id"), "")
    for column in rows.key:
        is_whole_numbers = len(rows) and all(type(row[column]) is int for row in rows)
        if rows.keeps_all and before and column in before.key:
            is_whole_numbers = is_whole_numbers and before.columns[column] == "INTEGER"
        columns[column] = "INTEGER" if is_whole_numbers else "TEXT"
    return Table(name, rows.key, columns)


def _stamped(rows: ResultTable, table: Table, run_id: str) -> Iterator[dict[str, Any]]:
    text_keys: Sequence[str] = [name for name in table.key if table.columns[name] == "TEXT"]
    for row in rows:
        blobs = {name: logged_blob(value) for name, value in row.items() if type(value) is bytes}
        yield row | blobs | {name: str(row[name]) for name in text_keys} | {"run_id": run_id}
