"""A register in memory, as a DAWA server keeps it: a data model, transactions and events."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from store.dawa.names import counted_as

Json = dict[str, Any]


class MemoryRegister:
    """The transactions and events that a `DawaServer` serves."""

    def __init__(self, model: Json) -> None:
        self.model = model
        self.transactions: list[Json] = []
        self.events: dict[str, list[Json]] = defaultdict(list)
        self.unpublished: dict[str, list[Json]] = defaultdict(list)
        """Changes that show in extracts but never in the feed, as real servers have."""
        self.latest = 0
        """Later transactions are hidden, so a recorded history can be played step by step."""

    def commit(self, changes: Iterable[tuple[str, str, Json]], *, publish: bool = True) -> int:
        """Add a transaction of (entity, operation, row), and return its txid."""
        txid = len(self.transactions) + 1
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        first = self.newest_event().get("sekvensnummer", 0) + 1
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for sequence, (entity, operation, row) in enumerate(changes, first):
            event = {"txid": txid, "operation": operation, "tidspunkt": time}
            event |= {"sekvensnummer": sequence, "data": row}
            (self.events if publish else self.unpublished)[entity].append(event)
            counts[counted_as(entity)][f"{operation}s"] += publish
        zero = {"inserts": 0, "updates": 0, "deletes": 0}
        operations = [{"entitet": name, **zero, **count} for name, count in counts.items()]
        self.transactions.append({"txid": txid, "tidspunkt": time, "operationer": operations})
        self.latest = txid
        return txid

    def visible(self, items: Iterable[Json]) -> list[Json]:
        return [item for item in items if item["txid"] <= self.latest]

    def newest_event(self) -> Json:
        logs = [*self.events.values(), *self.unpublished.values()]
        last_events = [event for events in logs for event in self.visible(events)[-1:]]
        return max(last_events, key=lambda event: event["sekvensnummer"], default={})

    def extract(self, entity: str, included: Callable[[Json], bool] = bool) -> list[Json]:
        """The rows after the included events, in key order."""
        rows: dict[tuple[Any, ...], Json] = {}
        changes = self.visible([*self.unpublished[entity], *self.events[entity]])
        for event in sorted(filter(included, changes), key=lambda e: e["sekvensnummer"]):
            key = tuple(str(event["data"][name]) for name in self.model[entity]["key"])
            rows[key] = event["data"]
            if event["operation"] == "delete":
                del rows[key]
        return [rows[key] for key in sorted(rows)]
