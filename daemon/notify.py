"""systemd's notify protocol. Without systemd, nothing is sent."""

import os
import socket
from contextlib import suppress

LONGEST_BEAT = 1.0  # seconds


def notify(*assignments: str) -> None:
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
