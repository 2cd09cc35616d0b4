"""The main thread: it answers signals, keeps an eye on the service, and reports to systemd."""

import ctypes
import os
import signal
import socket
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from daemon.common import config
from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log, one_line
from daemon.service import Service
from store.migrations import FORMAT_VERSION, format_version

_LONGEST_MIGRATION = 3600  # seconds, which systemd is asked to wait for
_M_ARENA_MAX = -8


def supervise(settings: config.Config, signals: SimpleQueue[int]) -> int:
    """Run until a signal says stop, or a part dies. Returns the exit status."""
    # Otherwise glibc keeps a heap for each thread, as large as the largest job that it has run.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    if 0 < format_version(settings.database) < FORMAT_VERSION:
        notify(f"EXTEND_TIMEOUT_USEC={_LONGEST_MIGRATION * 10**6}")
    with Service(settings) as service:
        service.start()
        notify("READY=1")  # at once: a first load can take far longer than systemd waits
        status = _watch(service, settings, signals)
        notify("STOPPING=1", "STATUS=stopping")
        if not service.stop():
            # A thread is stuck in a system call. What it left undone was never published.
            service.release()
            os._exit(status)
    return status


def _watch(service: Service, settings: config.Config, signals: SimpleQueue[int]) -> int:
    interval, told = watchdog_interval(), None
    while not (dead := service.dead_part()):
        if interval:
            notify("WATCHDOG=1")
        if (activity := service.activity()) != told:
            notify(f"STATUS={one_line(activity)}")
            told = activity
        try:
            received = signals.get(timeout=interval or LONGEST_BEAT)
        except Empty:
            continue
        if received != signal.SIGHUP:
            log.info("stopping on %s", signal.Signals(received).name)
            return 0
        _reload(service, settings)
    log.critical("%s has died; stopping, so as to be started afresh", dead)
    return 1


def _reload(service: Service, settings: config.Config) -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        service.reload(config.load(settings.file))
        log.info("reloaded %s", settings.file)
    except EXPECTED as error:
        log.error("not reloaded, so the old configuration still applies: %s", describe(error))
    notify("READY=1")


LONGEST_BEAT = 1.0  # seconds


def notify(*assignments: str) -> None:
    """Send these assignments to systemd, if it started this process."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.setblocking(False)
        abstract = address.startswith("@")
        sender.sendto("\n".join(assignments).encode(), f"\0{address[1:]}" if abstract else address)


def watchdog_interval() -> float | None:
    """Seconds between pings, if systemd wants them from this process."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    if not (microseconds.isdecimal() and int(microseconds) and is_ours):
        return None
    return min(int(microseconds) / 3e6, LONGEST_BEAT)
