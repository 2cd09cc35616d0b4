"""Spaces out the requests to each host, across all the jobs of this process."""

from threading import Event, Lock
from time import monotonic

from pipelines.errors import Stopped

_FORGET_AFTER = 86_400.0
_lock = Lock()
_last_turns: dict[str, float] = {}


def wait_for_turn(host: str, delay: float, stop: Event) -> None:
    with _lock:
        now = monotonic()
        turn = max(now, _last_turns.pop(host, now - delay) + delay)
        _last_turns[host] = turn
        while _last_turns[oldest := next(iter(_last_turns))] < now - _FORGET_AFTER:
            del _last_turns[oldest]
    pause(turn - now, stop)


def pause(seconds: float, stop: Event) -> None:
    if stop.wait(seconds):
        raise Stopped
