"""Rows as a table on stdout, for people to read."""

import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

import click
from rich.cells import cell_len

from daemon.common.logs import one_line
from store.log.feed import Event
from store.tables import Rows

_LONGEST_RULE = 120
_TABLE_PAGE = 1000


def table(rows: Rows, right: Collection[str] = ()) -> None:
    """Print the rows, with a heading for each thousand. The columns in `right` align that way."""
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
            click.secho(heading.rstrip(), bold=True)
            rule = "─" * min(cell_len(heading), max(cell_len(heading.rstrip()), _LONGEST_RULE))
            click.echo("\n".join([rule, *map(str.rstrip, lines)]))
        if not (page := list(islice(values, _TABLE_PAGE))):
            return


def _aligned(texts: Sequence[str], is_right: bool) -> list[str]:
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    most, pad = max(widths), str.rjust if is_right else str.ljust
    return [pad(text, most + len(text) - width) for text, width in zip(texts, widths, strict=True)]


def _print_wrapped(texts: list[list[str]], are_right: list[bool]) -> None:
    """Fold the cells to the terminal's width. It is slow, so only tables that need it use it."""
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
