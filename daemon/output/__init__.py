"""Results on stdout: tables for people, JSON and CSV for programs."""

import csv
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any

import click
import msgspec
from rich.cells import cell_len

from daemon.common.logs import one_line
from pipelines.csv_cells import guard_formula
from store.log.feed import Event
from store.tables import Rows

_TABLE_PAGE = 1000


def json_lines(values: Iterable[Any]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(value) + b"\n" for value in values)
    sys.stdout.buffer.flush()


def json_document(value: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def json_array(rows: Rows) -> None:
    write = sys.stdout.buffer.write
    write(b"[")
    for number, row in enumerate(objects(rows)):
        write((b",\n " if number else b"") + msgspec.json.encode(row))
    write(b"]\n")


def objects(rows: Rows) -> Iterator[dict[str, Any]]:
    """A join can repeat a column's name; later ones become `id:2` and so on."""
    seen: Counter[str] = Counter()
    names = []
    for name in rows.columns:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}:{seen[name]}")
    return (dict(zip(names, values, strict=True)) for values in rows.values)


def csv_file(rows: Rows, delimiter: str = ",", file: IO[str] | None = None) -> None:
    writer = csv.writer(file or sys.stdout, delimiter=delimiter)
    writer.writerow(map(_csv_cell, rows.columns))
    writer.writerows(map(_csv_cell, values) for values in rows.values)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return guard_formula(value)
    return value.hex() if isinstance(value, bytes) else value


def table(rows: Rows, right: Collection[str] = ()) -> None:
    """`right` names the columns that are aligned to the right. Each page has its heading."""
    values = iter(rows.values)
    page = list(islice(values, _TABLE_PAGE))
    while rows.columns:
        texts = [list(map(_readable, row)) for row in (rows.columns, *page)]
        are_right = [name in right for name in rows.columns]
        columns = map(_aligned, zip(*texts, strict=True), are_right)
        heading, *lines = map("   ".join, zip(*columns, strict=True))
        if sys.stdout.isatty() and cell_len(heading) > shutil.get_terminal_size().columns:
            _print_wrapped(texts, are_right)
        else:
            click.secho(heading, bold=True)
            click.echo("\n".join(["─" * cell_len(heading), *lines]))
        if not (page := list(islice(values, _TABLE_PAGE))):
            return


def _aligned(texts: Sequence[str], is_right: bool) -> list[str]:
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    most, pad = max(widths), str.rjust if is_right else str.ljust
    return [pad(text, most + len(text) - width) for text, width in zip(texts, widths, strict=True)]


def _print_wrapped(texts: list[list[str]], are_right: list[bool]) -> None:
    """It takes half a millisecond for a row, and 40 to import."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(Text(name), overflow="fold", justify="right" if is_right else "left")
        for name, is_right in zip(texts[0], are_right, strict=True)
    )
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in texts[1:]:
        grid.add_row(*map(Text, row))
    Console().print(grid)


def _readable(value: Any) -> str:
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    return "" if value is None else one_line(str(value))


def as_changes(events: Iterable[Event]) -> Rows:
    """A row's events told as what changed from each to the next."""
    lines: list[tuple[object, ...]] = []
    before: dict[str, Any] = {}
    for event in events:
        changed = [
            f"{name}: {before.get(name)} → {event.data.get(name)}"
            for name in {**before, **event.data}
            if before and name != "run_id" and before.get(name) != event.data.get(name)
        ]
        times = [
            (time or "")[:19].replace("T", " ") for time in (event.recorded_at, event.occurred_at)
        ]
        lines.append((event.position, *times, event.operation, changed[0] if changed else ""))
        lines += [("", "", "", "", change) for change in changed[1:]]
        before = {} if event.operation == "delete" else event.data
    return Rows(("position", "recorded (UTC)", "at the source", "operation", "change"), lines)
