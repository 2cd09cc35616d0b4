"""Running today's parsers over stored documents."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from daemon.common.config import Config
from daemon.common.logs import counted
from daemon.common.logs import log as daemon_log
from daemon.inbox import results
from daemon.inbox.archive import Archive
from daemon.parse_pool.dispatch import Dispatcher, open_parsing
from parsers import reader
from parsers.registry import BUNDLED
from parsers.result import Result
from store import log
from store.bills import queries
from store.bills.documents import open_documents
from store.bills.tables import ENTERED, OWNER
from store.projection.derived import Store
from store.tables import Row

_GATHER_SECONDS = 0.03


@dataclass
class Reparsed:
    """What came of parsing documents again."""

    statuses: Counter[str] = field(default_factory=Counter)
    events: int = 0
    kept: list[tuple[str, list[str]]] = field(default_factory=list)
    """The name and problems of each document that now fails, and has kept its bills."""
    without_worker: int = 0
    faults: list[OSError] = field(default_factory=list)
    """Files that could not be moved to match their new status."""


def reparse(
    store: Store,
    config: Config,
    documents: Iterable[Row],
    *,
    may_lose: Callable[[list[str]], bool] = lambda problems: False,
    progress: Callable[[int], None] = lambda done: None,
) -> Reparsed:
    """Parse documents again, and log what changed. Those that now fail keep their bills.

    `may_lose` is shown the problems of such a document, and can let it lose them.
    """
    wake, done, head = threading.Event(), Reparsed(), log.head(store)
    statuses: dict[str, str] = {}
    with_bills: dict[str, Row] = {}
    with closing(open_parsing(config, wake.set)) as parsing:
        dispatcher = Dispatcher(parsing, partial(results.request_for, store), wake.set)
        for document in documents:
            dispatcher.add(document["id"])
            if document["bill_ids"] and document["parser"] != ENTERED:
                with_bills[document["id"]] = document
        while dispatcher.busy:
            dispatcher.send()
            wake.wait(0.2)
            store.stop.wait(_GATHER_SECONDS)
            store.check_stop()
            wake.clear()
            outcomes = []
            for id_, outcome in dispatcher.collect():
                # A time-out, or a slip in a parser's file, is no reason to lose good bills.
                before = with_bills.get(id_)
                causes = _loss(before, outcome) if before and isinstance(outcome, Result) else []
                if causes and not may_lose(causes):
                    done.kept.append((with_bills[id_]["file_name"], causes))
                else:
                    outcomes.append((id_, outcome))
            dispatcher.send()
            for document in results.record(store, Archive(config), outcomes, done.faults):
                statuses[document["id"]] = document["status"]
                if document["status"] == "pending":  # it has come out of a mail or zip
                    dispatcher.add(document["id"])
            progress(len(statuses) + len(done.kept))
    done.statuses.update(statuses.values())
    done.events, done.without_worker = log.events_from(store, OWNER, head), len(dispatcher)
    return done


def reparse_if_owed(store: Store, config: Config) -> None:
    """Parse every document again, once, if an upgrade has asked for that."""
    if not (log.cursor(store, OWNER) or {}).get("owes_reparse"):
        return
    stored = [row for row in queries.documents(store) if row["status"] != "pending"]
    daemon_log.info("inbox: parsing %s again, after an upgrade", counted(len(stored), "document"))
    done = reparse(store, config, stored)
    if left := len(done.kept) + done.without_worker:
        daemon_log.warning(
            "inbox: %s could not be parsed again and stay as they were; `spejl reparse` tries anew",
            counted(left, "document"),
        )
    with open_documents(store) as documents:
        documents.cursor.pop("owes_reparse", None)


def _loss(before: Row, result: Result) -> list[str]:
    """Why a result would cost a document its bills, or the parser that was written for it."""
    was_known = not (before["parser"] or "").startswith((reader.NAME, BUNDLED))
    if was_known and result.parser == reader.NAME:
        return [f"{before['parser']} no longer reads it"]
    return result.problems if not result.bills and result.status != "other" else []
