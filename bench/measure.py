"""Timing the real command, watching its memory and disk, and printing figures."""

import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from daemon.demo.loopback import Loopback, Reply, Request
from store.open import open_store

SPEJL = str(Path(sys.executable).with_name("spejl"))


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    peak_disk_mb: float


def say(name: str, figure: str) -> None:
    print(f"{name:<58} {figure}", flush=True)


def run(folder: Path, *arguments: object) -> Run:
    """Memory is the resident size of the command and its children, sampled 10 times a second."""
    free = least_free = shutil.disk_usage(folder).free
    peak, started, done = 0, time.perf_counter(), threading.Event()
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [SPEJL, *map(str, arguments)], cwd=folder, stdout=log, stderr=log
        )

    def watch() -> None:
        nonlocal peak, least_free
        while not done.wait(0.1):
            peak = max(peak, resident_bytes(process.pid))
            least_free = min(least_free, shutil.disk_usage(folder).free)

    threading.Thread(target=watch).start()
    status, seconds = process.wait(), time.perf_counter() - started
    done.set()
    if status:
        raise SystemExit(f"spejl {arguments[0]} failed: {(folder / 'log').read_text()[-2000:]}")
    return Run(seconds, peak / 1e6, (free - least_free) / 1e6)


def resident_bytes(pid: int) -> int:
    with suppress(OSError):
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return own + sum(resident_bytes(int(c)) for file in lists for c in file.read_text().split())
    return 0


def latencies(work: Callable[[Any], object], inputs: Iterable[Any]) -> str:
    times = []
    for each in inputs:
        started = time.perf_counter()
        work(each)
        times.append((time.perf_counter() - started) * 1000)
    p95 = statistics.quantiles(times, n=20)[-1]
    return f"median {statistics.median(times):.2f} ms, 95th percentile {p95:.2f} ms"


def file_reply(path: Path) -> Reply:
    def chunks() -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from iter(partial(file.read, 1 << 18), b"")

    return Reply(chunks())


@contextmanager
def served(respond: Callable[[Request], Reply]) -> Iterator[str]:
    """A loopback server in another process."""
    context = multiprocessing.get_context("fork")
    urls = context.SimpleQueue()

    def serve() -> None:
        with Loopback(respond) as server:
            urls.put(server.url)
            threading.Event().wait()

    process = context.Process(target=serve, daemon=True)
    process.start()
    try:
        yield urls.get()
    finally:
        process.kill()


def fresh(folder: Path, configuration: str) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "spejl.toml").write_text(configuration)
    return folder


def run_beside_a_writer(folder: Path, *arguments: object) -> tuple[Run, float]:
    """Like `run`, with the longest time that a bill dropped meanwhile would have to wait."""
    longest = 0.0
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run, folder, *arguments)
        while time.sleep(2) or not running.done():
            with open_store(folder / "spejl.db", writable=True) as store:
                started = time.perf_counter()
                with store.write():
                    longest = max(longest, time.perf_counter() - started)
    return running.result(), longest
