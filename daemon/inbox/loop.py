"""The inbox's one thread: take files in, hand them to the parsers, record what comes back."""

import logging
import threading
import time
from contextlib import closing, suppress
from functools import partial
from math import inf

from daemon.common.config import Config
from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log
from daemon.inbox import learning, reparsing, results
from daemon.inbox.archive import Archive
from daemon.inbox.deposit import PRIVATE_FOLDER
from daemon.inbox.intake import Intake
from daemon.inbox.watcher import Watcher
from daemon.parse_pool.base import LaneHealth, Parsing
from daemon.parse_pool.dispatch import Dispatcher, open_parsing
from store.bills import queries
from store.bills.documents import open_documents
from store.bills.tables import OWNER
from store.errors import Stopped
from store.open import open_store
from store.projection.derived import Store
from store.state import health
from store.tables import Row

GATHER_SECONDS = 0.03  # lets a burst of files or results gather into one transaction
BUSY_POLL_SECONDS = 0.1
RETRY_SECONDS = 5
BURST_FILES = 500
# After a file is moved out of the folder, watchdog delays all events by half a second.
EVENT_DELAY_SECONDS = 0.6


class Inbox:
    """Turns dropped files into documents and bills, on its own thread or once for `run --once`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = config.inbox
        self._archive = Archive(config)
        self._stop = threading.Event()
        self._wake = threading.Event()
        self._changed = threading.Event()
        self._watcher: Watcher | None = None
        self._thread = threading.Thread(target=self._run_forever, name=OWNER, daemon=True)
        self._conditions: dict[str, LaneHealth] = {}
        self._error: str | None = ""  # as last recorded; "" before the first time

    @staticmethod
    def settings_of(config: Config) -> object:
        """The settings whose change calls for a new inbox."""
        return config.inbox, config.parsers, config.workers

    def start(self) -> None:
        if self._settings.watch:
            self._watcher = Watcher(self._settings.path, self._on_change)
        self._thread.start()

    def dead_part(self) -> str | None:
        """The name of a thread of its own that has died, if one has."""
        if self._watcher and not self._watcher.is_alive():
            return "the folder watcher"
        return None if self._thread.is_alive() else "the inbox's writer"

    def stop(self, timeout: float) -> bool:
        """Ask the thread to end, and return whether it did so in time."""
        self._stop.set()
        self._wake.set()
        if self._watcher:
            self._watcher.close()
        if self._thread.is_alive():
            self._thread.join(timeout)
        return not self._thread.is_alive()

    def run_once(self) -> bool:
        """Work until the inbox is empty. False if the folder or the database was at fault."""
        self._attempt(until_empty=True)
        return self._error is None

    def _on_change(self) -> None:
        self._changed.set()
        self._wake.set()

    def _run_forever(self) -> None:
        with suppress(Stopped):
            while True:
                self._attempt(until_empty=False)
                if self._stop.wait(min(self._settings.rescan.total_seconds(), RETRY_SECONDS)):
                    return

    def _attempt(self, *, until_empty: bool) -> None:
        """Work until stopped or a fault. All state is on disk, so it can then start afresh."""
        try:
            with (
                self._open() as store,
                closing(open_parsing(self._config, self._wake.set)) as parsing,
            ):
                self._work(store, parsing, until_empty)
        except Exception as error:
            if not isinstance(error, EXPECTED) and describe(error) != self._error:
                log.exception("inbox: this is a fault in spejl")
            self._report(describe(error))

    def _work(self, store: Store, parsing: Parsing, until_empty: bool) -> None:
        dispatcher = Dispatcher(parsing, partial(results.request_for, store), self._wake.set)
        intake = Intake(store, self._config, self._watcher.hints if self._watcher else {})
        self._recover(store, dispatcher)
        has_news = False
        next_scan = poll_until = -inf
        while not self._stop.is_set():
            self._wake.clear()
            if not intake.backlog and (self._changed.is_set() or time.monotonic() >= next_scan):
                self._scan(intake)
                next_scan = time.monotonic() + self._settings.rescan.total_seconds()
            if taken := intake.take():
                poll_until = time.monotonic() + EVENT_DELAY_SECONDS
                if self._watcher and intake.backlog >= BURST_FILES:
                    self._watcher.pause()
            if time.monotonic() < poll_until:
                next_scan = min(next_scan, time.monotonic() + BUSY_POLL_SECONDS)
            _queue(dispatcher, taken)
            outcomes = list(dispatcher.collect())
            dispatcher.send()
            recorded = results.record(store, self._archive, outcomes, intake.faults)
            _queue(dispatcher, recorded)
            for document in *taken, *recorded:
                intake.unfinished.note(document)
                _log_outcome(document)
            has_news |= bool(recorded)
            if intake.backlog:
                continue
            if has_news and not dispatcher.busy:
                if self._archive.decisions.replay(store):
                    learning.update(store, self._config)
                has_news = False
            self._report(describe(intake.faults[0]) if intake.faults else None, worked=bool(taken))
            self._report_workers(store, parsing.conditions())
            if intake.is_waiting or dispatcher.busy:
                self._wake.wait(BUSY_POLL_SECONDS)
            elif until_empty:
                return
            else:  # documents that wait for a worker are offered again each second
                self._wake.wait(min(next_scan - time.monotonic(), 1 if len(dispatcher) else inf))
            self._stop.wait(GATHER_SECONDS)

    def _recover(self, store: Store, dispatcher: Dispatcher) -> None:
        """Declare the tables, and finish whatever a crash interrupted."""
        with store.locks.hold(OWNER, wait=True):
            with open_documents(store) as documents:
                failed = queries.documents(store, "failed")
                ids = {*self._archive.failed_ids(), *(document["id"] for document in failed)}
                rows = list(filter(None, map(documents.get, ids)))
            for document in rows:
                with suppress(OSError):  # the next start tries again
                    self._archive.arrange(document)
        reparsing.reparse_if_owed(store, self._config)
        self._archive.decisions.catch_up(store)
        learning.update(store, self._config)
        _queue(dispatcher, queries.documents(store, "pending"))

    def _scan(self, intake: Intake) -> None:
        self._changed.clear()
        self._settings.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        if self._watcher:
            self._watcher.follow()
        intake.scan()

    def _open(self) -> Store:
        return open_store(self._config.database, writable=True, create=False, stop=self._stop)

    def _report_workers(self, store: Store, conditions: dict[str, LaneHealth]) -> None:
        for supplier, now in conditions.items():
            if now != self._conditions.get(supplier):
                name = f"workers:{supplier}"
                log.log(
                    logging.ERROR if now.error else logging.INFO,
                    "%s: %s",
                    name,
                    now.error or f"{now.workers} present",
                )
                health.record(store, name, now.error, count=now.workers)
        self._conditions = conditions

    def _report(self, error: str | None, *, worked: bool = False) -> None:
        if error == self._error and not (worked and not error):
            return
        if error:
            log.error("inbox: %s", error)
        elif self._error:
            log.info("inbox: working again")
        self._error = error
        try:
            with self._open() as store:
                health.record(store, OWNER, error)
        except EXPECTED:
            self._error = error or ""  # not None, so that the next success is recorded


def _queue(dispatcher: Dispatcher, documents: list[Row]) -> None:
    for document in documents:
        if document["status"] == "pending":
            dispatcher.add(document["id"], document["attempts"])


def _log_outcome(document: Row) -> None:
    name, status, problems = document["file_name"], document["status"], document["problems"]
    if status == "other":
        log.info("inbox: %s: no bill: %s", name, "; ".join(problems) or "a reminder of a known one")
    elif problems:
        log.warning("inbox: %s: %s: %s", name, status, "; ".join(problems))
    elif status == "parsed":
        log.info("inbox: %s: parsed", name)
