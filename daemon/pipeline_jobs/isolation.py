"""Checks and runs a job. One with its own Python or a browser gets a process that can be killed.

The parent sends a task, and later perhaps a request to stop. The child answers with pickled pairs
of a kind and a value, the last of which is "result" or "error".
"""

import os
import pickle
import sys
import threading
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from daemon.common import logs
from daemon.common.errors import EXPECTED, Failure, describe
from daemon.common.secrets import read_secrets
from daemon.pipeline_jobs import runner, tables
from daemon.pipeline_jobs.folder import JobEntry, JobFile
from daemon.pipeline_jobs.runner import Show
from daemon.pipeline_jobs.tables import RunReport, owner_of
from daemon.processes.child import ChildProcess, Crashed, parent
from pipelines.errors import DefinitionError
from pipelines.runtime.job import Job
from store.open import open_store
from store.projection.derived import Store
from store.state import health

LOAD_SECONDS = 30
STOP_SECONDS = 3
_POLL_SECONDS = 0.1
_REPLAY = "replay into "


class _Killed(Failure):
    """The child was ended before its task was."""


def check(file: JobFile, job: Job, stop: threading.Event) -> frozenset[Path]:
    """Finishes checking a job that `file.load` gave. Returns the files that the job writes."""
    if not job.has_own_code:
        return job.files
    files: frozenset[Path] = _in_child("check", file, job, stop)
    return files


def checked(entry: JobEntry, stop: threading.Event) -> JobEntry:
    """The entry of a discovered job, once its own Python has been checked too."""
    try:
        return replace(entry, outputs=check(entry.file, entry.job, stop)) if entry.job else entry
    except DefinitionError as error:
        return replace(entry, job=None, problems=error.problems)
    except EXPECTED as error:
        return replace(entry, job=None, problems=[f"{entry.file.path}:1: {describe(error)}"])


def dry_run(file: JobFile, job: Job, show: Show) -> RunReport:
    """Runs a job without writing anything, and shows its lines."""
    if not job.needs_process:
        return runner.dry_run(job, file.config, show, lambda _: None, read_secrets(job.secrets))
    outcome: RunReport = _in_child("dry run", file, job, threading.Event(), show)
    return outcome


def run(file: JobFile, job: Job, store: Store, stop: threading.Event) -> RunReport:
    """Runs a job and stores its rows.

    A child that is killed or cannot load is logged as a failure.
    """
    with health.running(store, owner_of(job.name), wait=file.in_daemon):
        return _run(file, job, store, stop)


def _run(file: JobFile, job: Job, store: Store, stop: threading.Event) -> RunReport:
    if not job.needs_process:
        with store.locks.hold(owner_of(job.name), wait=file.in_daemon):
            return runner.run(job, file.config, store, stop)
    started = datetime.now(UTC)
    try:
        outcome: RunReport = _in_child("run", file, job, stop)
    except (_Killed, DefinitionError) as failure:
        error = str(failure).replace("\n", "; ")
        tables.close_killed(store, job.name, error)
        if not stop.is_set():
            health.record(store, owner_of(job.name), error, started)
        return RunReport(0, 0, error)
    return outcome


def replay(file: JobFile, job: Job, store: Store, table: str) -> RunReport:
    """Reads a job's stored pages into a new table."""
    if not job.has_own_code:
        return runner.replay(job, file.config, store, table, lambda _: None)
    outcome: RunReport = _in_child(f"{_REPLAY}{table}", file, job, threading.Event())
    return outcome


def _in_child(task: str, file: JobFile, job: Job, stop: threading.Event, show: Show = len) -> Any:
    """Does a task in a child process. Raises DefinitionError if loading fails, or else Failure."""
    limit, is_loaded, stop_by = job.settings.stall_timeout_ms / 1000, False, inf
    # The child does not see our environment, and gets only the secrets that its job names.
    secrets = {} if task == "check" else read_secrets(job.secrets)
    # A browser that is killed leaves its profile, with the cookies, in the temporary folder.
    scratch = TemporaryDirectory(prefix="spejl-", ignore_cleanup_errors=True)
    with scratch, closing(ChildProcess(__name__)) as child:
        try:
            child.send(pickle.dumps((task, file, secrets, scratch.name)))
            deadline = monotonic() + LOAD_SECONDS
            while True:
                if stop.is_set() and stop_by == inf:
                    child.send(b"stop")
                    stop_by = monotonic() + STOP_SECONDS * is_loaded
                if monotonic() > stop_by:
                    raise _Killed("the run was stopped before it was complete")
                try:
                    kind, value = pickle.loads(child.receive(_POLL_SECONDS))
                except TimeoutError:
                    if monotonic() > deadline:
                        raise
                    continue
                if kind == "progress":
                    is_loaded, deadline = True, monotonic() + limit + value
                elif kind == "lines":
                    show(value)
                else:
                    break
        except TimeoutError:
            cause = f"made no progress for {limit:g} s (run.stallTimeout)"
            cause = cause if is_loaded else f"took more than {LOAD_SECONDS} s to load"
        except Crashed as crash:
            cause = f"ended its process with {crash}"
        else:
            # It gets a moment to exit by itself, which flushes the files that a step left open.
            with suppress(TimeoutError, Crashed):
                child.receive(STOP_SECONDS)
            if kind == "error":
                raise value
            return value
    if is_loaded:
        raise _Killed(f"the job's {'Python' if job.has_own_code else 'browser'} {cause}")
    raise DefinitionError(f"{file.path}:1: the job's Python {cause}")


class _Child:
    """The child's side: it loads the job, does the task, and reports its progress."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stop = threading.Event()
        self._last_report = -inf, inf

    def serve(self) -> None:
        task, file, secrets, os.environ["TMPDIR"] = pickle.loads(self._connection.recv_bytes())
        threading.Thread(target=self._await_stop, daemon=True).start()
        try:
            self._send("result", self._perform(task, file, secrets))
        except DefinitionError as error:
            self._send("error", error)
        except EXPECTED as error:
            self._send("error", Failure(describe(error)))

    def _perform(self, task: str, file: JobFile, secrets: dict[str, str]) -> object:
        job, _ = file.load(with_own_code=True)
        if task == "check":
            return job.files
        self._progress(inf)
        if task == "dry run":
            show = partial(self._send, "lines")
            return runner.dry_run(job, file.config, show, self._progress, secrets)
        opened = open_store(file.config.database, writable=True, create=False)
        with opened as store, store.locks.hold(owner_of(job.name), wait=file.in_daemon):
            if (table := task.removeprefix(_REPLAY)) != task:
                return runner.replay(job, file.config, store, table, self._progress)
            return runner.run(job, file.config, store, self._stop, self._progress, secrets)

    def _progress(self, extra_seconds: float) -> None:
        """Tells the parent that the run advances, but not for every row."""
        at, last_extra = self._last_report
        if extra_seconds != last_extra or monotonic() - at > _POLL_SECONDS:
            self._last_report = monotonic(), extra_seconds
            self._send("progress", extra_seconds + _POLL_SECONDS)

    def _await_stop(self) -> None:
        self._connection.poll(None)
        self._stop.set()

    def _send(self, kind: str, value: object) -> None:
        self._connection.send_bytes(pickle.dumps((kind, value)))


if __name__ == "__main__":
    logs.set_up()
    sys.stdout = sys.stderr
    with suppress(EOFError, ConnectionError):
        connection = parent()
        os.dup(connection.fileno())  # The parent then sees the pipe close only when Python is done.
        _Child(connection).serve()
