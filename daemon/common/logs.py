"""Log lines and progress, on stderr."""

import gc
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from store.extracts.chunks import Progress

log = logging.getLogger("spejl")

T = TypeVar("T")

_QUIET_SECONDS = 10
_JOURNALD_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _Stderr(logging.Handler):
    """Looks stderr up for each line, since a progress display redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        if os.environ.get("JOURNAL_STREAM") and not sys.stderr.isatty():
            level = f"<{_JOURNALD_PRIORITIES.get(record.levelno, 6)}>"
        else:
            level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        with suppress(OSError):  # logs on a full disk must not stop the work
            sys.stderr.write(f"{level}{one_line(self.format(record))}\n")
            sys.stderr.flush()


def one_line(text: str) -> str:
    """A file name or a scraped value can then neither forge a line nor steer a terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress_line(table: str, stage: str, rows: int) -> str:
    is_counted = rows or not stage.endswith("ing")
    return f"{table}: {stage} {counted(rows, 'row')}" if is_counted else f"{table}: {stage}"


def set_up() -> None:
    """For each of our processes."""
    gc.set_threshold(50_000)  # loads make millions of rows, none of them in a cycle
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[_Stderr()])
    log.setLevel(logging.INFO)
    # It warns whenever a long run makes it skip the next one, which is as intended.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # Its warnings quote URLs, which can hold a key.
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)


def progress_lines() -> Progress:
    """A line when a table is finished, and now and then while it is not."""
    last_line = time.monotonic()

    def report(table: str, stage: str, rows: int) -> None:
        nonlocal last_line
        if not stage.endswith("ing") or time.monotonic() - last_line > _QUIET_SECONDS:
            log.info("%s", progress_line(table, stage, rows))
            last_line = time.monotonic()

    return report


@contextmanager
def progress() -> Iterator[Progress]:
    """A live line per table on a terminal, and plain lines elsewhere."""
    if not sys.stderr.isatty():
        yield progress_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}", markup=False)
    columns = bars.SpinnerColumn(finished_text="✓"), text, bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(table: str, stage: str, rows: int) -> None:
            if table not in tasks:
                tasks[table] = display.add_task(table)
            total = rows + 1 if stage.endswith("ing") else rows
            line = progress_line(table, stage, rows)
            display.update(tasks[table], description=line, total=total, completed=rows)

        yield report


@contextmanager
def counting(doing: str, noun: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Takes how many are done. A bar on a terminal, and elsewhere a line now and then."""
    if sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        columns = *bars.Progress.get_default_columns(), bars.TextColumn("{task.completed:,}")
        console = Console(stderr=True)
        with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(f"{doing} {noun}s", total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    last_line = time.monotonic()

    def tell(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > _QUIET_SECONDS:
            so_far = f"{done:,} of {counted(total, noun)}" if total else counted(done, noun)
            log.info("%s: %s", doing, so_far)
            last_line = time.monotonic()

    yield tell


def tracked(items: Iterable[T], tell: Callable[[int], None]) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        if not done % 100:
            tell(done)
