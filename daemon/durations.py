"""Lengths of time as people write them: 30s, 5m, 1h30m, 7 days."""

import re
from datetime import timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(
    r"(\d{1,9}(?:\.\d{1,9})?) ?"
    r"(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)
_LONGEST = timedelta(days=3660)


class Duration(timedelta):
    @classmethod
    def parse(cls, text: str) -> "Duration":
        words = " ".join(text.lower().split())
        if not words or _PART.sub("", words):
            raise ValueError(f'{text!r} is not a length of time, such as "30s", "5m" or "1h"')
        seconds = sum(
            float(number) * _SECONDS.get(unit, _SECONDS[unit[0]])
            for number, unit in _PART.findall(words)
        )
        if not 0 < seconds <= _LONGEST.total_seconds():
            raise ValueError(f"{text!r} must be more than zero and at most ten years")
        return cls(seconds=seconds)


def roughly(length: timedelta) -> str:
    seconds = max(0, int(length.total_seconds()))
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"
