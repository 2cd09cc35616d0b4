"""A job's own table."""

from collections.abc import Iterator, Sequence
from typing import Any

from pipelines.runtime.summariser import is_blank
from pipelines.runtime.table import Table as Rows
from store.batch import Batch
from store.tables import ColumnType, Table, logged_blob


def store_rows(batch: Batch, name: str, rows: Rows, run_id: str, *, complete: bool) -> int:
    """Log the rows that changed, and count those that were taken.

    Only a complete run can tell that a row or a value is gone.
    """
    if not (complete or len(rows)):
        return 0
    writer = batch.stream(_declaration(batch, name, rows))
    stamped = _stamped(rows, writer.stream.table, run_id)
    ignoring = {"run_id", *rows.uncompared_columns}
    if complete:
        writer.replace(stamped, ignoring=ignoring)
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


def _declaration(batch: Batch, name: str, rows: Rows) -> Table:
    before = batch.declared(name)
    if before and not len(rows):
        return before
    # Other columns have no type, so that each value stays what the page or the query gave.
    columns: dict[str, ColumnType] = dict.fromkeys((*rows.columns, "run_id"), "")
    for column in rows.key:
        is_whole_numbers = len(rows) and all(type(row[column]) is int for row in rows)
        columns[column] = "INTEGER" if is_whole_numbers else "TEXT"
    return Table(name, rows.key, columns)


def _stamped(rows: Rows, table: Table, run_id: str) -> Iterator[dict[str, Any]]:
    text_keys: Sequence[str] = [name for name in table.key if table.columns[name] == "TEXT"]
    for row in rows:
        blobs = {name: logged_blob(value) for name, value in row.items() if type(value) is bytes}
        yield row | blobs | {name: str(row[name]) for name in text_keys} | {"run_id": run_id}
