"""A row's events told as what changed from each to the next."""

from collections.abc import Iterable
from typing import Any

from store.feed import Event
from store.query import Rows


def as_changes(events: Iterable[Event]) -> Rows:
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
