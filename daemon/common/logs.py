"""Log lines and progress, on stderr."""

import gc
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TypeVar

from store.extracts.chunks import Progress

log = logging.getLogger("spejl")

T = TypeVar("T")
Show = Callable[[str, str, bool], None]
"""Takes a task's name, the line that tells how far it has come, and whether it is finished."""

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
    """A number and its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress_line(table: str, stage: str, rows: int) -> str:
    """How far the work on a table has come, as one line."""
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
    """Report on tables in the log alone: when one is finished, and now and then before that."""
    return partial(_report_table, _log_lines())


@contextmanager
def progress() -> Iterator[Progress]:
    """Report on tables, with a live line for each on a terminal."""
    with _display(transient=False) as show:
        yield partial(_report_table, show)


@contextmanager
def counting(doing: str, noun: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Report on one job. Call what it yields with how many items are done."""

    def tell(done: int) -> None:
        so_far = f"{done:,} of {counted(total, noun)}" if total else counted(done, noun)
        show(doing, f"{doing}: {so_far}", False)

    with _display(transient=True) as show:
        yield tell


def _report_table(show: Show, table: str, stage: str, rows: int) -> None:
    """A report with no table is about the whole: `stage` is its line, and `rows` 1 at the end."""
    if table:
        show(table, progress_line(table, stage, rows), not stage.endswith("ing"))
    else:
        show("", stage, bool(rows))


def _log_lines() -> Show:
    last_line = time.monotonic()

    def show(_: str, line: str, is_finished: bool) -> None:
        nonlocal last_line
        if is_finished or time.monotonic() - last_line > _QUIET_SECONDS:
            log.info("%s", line)
            last_line = time.monotonic()

    return show


@contextmanager
def _display(transient: bool) -> Iterator[Show]:
    """A live line for each task on a terminal, and lines in the log elsewhere."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    text, console = bars.TextColumn("{task.description}", markup=False), Console(stderr=True)
    columns = bars.SpinnerColumn(finished_text="✓"), text, bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, console=console, transient=transient, redirect_stdout=False
    ) as live:
        task_of = cache(live.add_task)
        yield lambda name, line, is_finished: live.update(
            task_of(name), description=line, total=1, completed=is_finished
        )


def tracked(items: Iterable[T], tell: Callable[[int], None]) -> Iterator[T]:
    """The same items, while `tell` gets their count at every hundredth."""
    for done, item in enumerate(items, 1):
        yield item
        if not done % 100:
            tell(done)
