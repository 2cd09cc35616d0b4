"""How each rule is doing, for `status`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from daemon.common.config import Config, Rule
from daemon.common.timing import roughly
from store import log
from store.log.backlog import backlog
from store.projection.derived import Store
from store.rules import deliveries
from store.rules.health import HEALTH
from store.tables import fold

LONGEST_DELAY = timedelta(minutes=10)


def standings(config: Config, store: Store | None, now: datetime) -> Iterator[dict[str, Any]]:
    """The fields of a `JobStatus` for each rule. Its receiver that is furthest behind decides."""
    stored = deliveries.read(store) if store and config.notify else {}
    streams = log.streams(store, derived=True) if store and stored else {}
    for rule in config.notify:
        found = (
            (to, stored.get(deliveries.Key(rule.name, id_))) for id_, to in rule.receivers.items()
        )
        rows = {to: row for to, row in found if row and row.stream == fold(rule.stream)}
        job = _standing(rule, rows, store, now) if store and rows else {"state": "new"}
        if job["state"] == "ok" and fold(rule.stream) not in (*streams, HEALTH.name):
            job |= {"state": "absent", "error": f"the log has no stream {rule.stream} yet"}
        yield {"name": rule.job, **job}


def _standing(
    rule: Rule, rows: dict[str, deliveries.Delivery], store: Store, now: datetime
) -> dict[str, Any]:
    last = min(rows.values(), key=lambda row: (row.position, not row.error))
    due_by = now - (rule.wait or timedelta())
    spans = backlog(store, rule.stream, last.position, log.head(store), store.numbered_sources)
    overdue = [span for span in spans if span.recorded_at <= due_by]
    delay = due_by - overdue[0].recorded_at if overdue else timedelta()
    remarks = [
        ": ".join(filter(None, [rule.ordinal(to), row.error]))
        for to, row in rows.items()
        if row.error
    ]
    state = "failing" if remarks else "stale" if delay > LONGEST_DELAY else "ok"
    if overdue and state != "ok":
        remarks.append(f"it is {roughly(delay)} behind")
    return {
        "state": state,
        "error": "; ".join(remarks) or None,
        "position": last.position,
        "attempted_at": last.attempted_at,
        "succeeded_at": last.succeeded_at,
        "next_at": last.retry_at,
        "counts": {"events behind": sum(span.events for span in overdue)} if overdue else {},
    }
