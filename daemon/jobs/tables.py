"""The record of runs, and a job's own table."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from store.batch import Batch
from store.tables import ColumnType, Table, typed

if TYPE_CHECKING:
    from pipelines.output.table import Table as Rows

RUNS_OWNER = "pipelines"
RUNS = Table(
    "pipeline_runs",
    ("id",),
    typed("TEXT", "id pipeline started_at finished_at status error")
    | typed("INTEGER", "rows pages"),
)


def owner_of(job: str) -> str:
    return f"pipeline:{job}"


def store_rows(batch: Batch, name: str, rows: "Rows", run_id: str, *, complete: bool) -> None:
    """Log the rows that changed. Only a complete run can tell that a row is gone."""
    if not (complete or len(rows)):
        return
    writer = batch.stream(_declaration(batch, name, rows))
    stamped = _stamped(rows, writer.stream.table, run_id)
    ignoring = {"run_id", *rows.run_date_columns}
    if complete:
        writer.replace(stamped, ignoring=ignoring)
    else:
        writer.check_key()
        for row in stamped:
            writer.put(row, ignoring=ignoring)


def _declaration(batch: Batch, name: str, rows: "Rows") -> Table:
    before = batch.declared(name)
    if before and not len(rows):
        return before
    # Other columns have no type, so that each value stays what the page or the query gave.
    columns: dict[str, ColumnType] = dict.fromkeys((*rows.columns, "run_id"), "")
    for column in rows.key:
        is_whole_numbers = len(rows) and all(type(row[column]) is int for row in rows)
        columns[column] = "INTEGER" if is_whole_numbers else "TEXT"
    return Table(name, rows.key, columns)


def _stamped(rows: "Rows", table: Table, run_id: str) -> Iterator[dict[str, Any]]:
    text_keys: Sequence[str] = [name for name in table.key if table.columns[name] == "TEXT"]
    for row in rows:
        yield row | {name: str(row[name]) for name in text_keys} | {"run_id": run_id}
