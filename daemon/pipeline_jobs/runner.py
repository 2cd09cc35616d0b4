"""One run of one job: lend it spejl's services, then log its rows and its outcome together."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import islice
from math import inf
from typing import Any

from daemon.common.config import Config
from daemon.common.errors import EXPECTED, Failure, describe
from daemon.common.logs import log
from daemon.common.secrets import read_secrets, variable_of
from daemon.inbox.deposit import deposit
from daemon.output import objects
from daemon.pipeline_jobs import tables
from daemon.pipeline_jobs.folder import table_owner
from daemon.pipeline_jobs.past_runs import PastRuns
from daemon.pipeline_jobs.tables import RunReport, owner_of, store_rows
from pipelines.errors import RunFailed
from pipelines.run import RunResult, run_job
from pipelines.runtime.context import Host
from pipelines.runtime.job import Job
from store.addresses.match.matcher import Matcher
from store.addresses.rows import require_addresses
from store.bills.documents import Arrival, contents
from store.bills.tables import DOCUMENTS
from store.log import feed
from store.open import open_store, query
from store.projection.derived import Store
from store.sqlite.conditions import evaluate
from store.sqlite.connection import Database
from store.state import health
from store.state.page_cache import PageCache
from store.state.site_turns import site_turns
from store.tables import quote
from store.times import stamp
from store.write.batch import open_batch

_ERRORS_KEPT = 5
_ROWS_COMPARED = 5000

Secrets = Mapping[str, str]
Heartbeat = Callable[[float], None]
"""Is told that the run advances, and how many seconds it may now wait without being stalled."""


Show = Callable[[list[str]], object]
"""Prints some lines of a dry run."""


def dry_run(
    job: Job, config: Config, show: Show, progress: Heartbeat, secrets: Secrets
) -> RunReport:
    """Runs a job and shows its lines. Nothing is written."""
    host = Host(secrets=secrets, progress=progress, dry_run=True)
    result = _run_now(job, config, host)
    lines = result.lines()
    while some := list(islice(lines, 1000)):
        show(some)
    return RunReport(result.row_count, result.pages, "; ".join(result.errors) or None)


def run(
    job: Job,
    config: Config,
    store: Store,
    stop: threading.Event,
    progress: Heartbeat = lambda _: None,
    secrets: Secrets | None = None,
) -> RunReport:
    """Runs a job, and logs its rows and its outcome together. Runs of one job never overlap."""
    owner, started = owner_of(job.name), datetime.now(UTC)
    with store.locks.hold(owner):
        run_id = tables.start(store, job.name, started)
        writer = table_owner(job, config, store)
        secrets = read_secrets(job.secrets) if secrets is None else secrets
        host = Host(salt=tables.salt(store), secrets=secrets, stop=stop, progress=progress)
        past = PastRuns(store, job, writer, host, partial(_run_with_services, config))
        past.catch_up()
        host = replace(
            host,
            cache=_CacheSkippingForgotten(store),
            drop=partial(_drop, config, store),
            baseline=tables.baseline(store, job, writer),
            keep_content=partial(past.pages.add, stamp(started)),
            file_mode=config.database.stat().st_mode & 0o666,
            writes_files=True,
            now=started,
            turns=partial(site_turns, store),
        )
        result = _run_now(job, config, host)
        error = _joined(result.errors)
        if error and stop.is_set():
            # A run that a shutdown cut short is still due, and says nothing about the job's health.
            tables.fail(store, job.name, error, pages=result.pages)
            return RunReport(result.row_count, result.pages, error)
        try:
            stored = past.add(run_id, stamp(started), result)
            with _publishing(store, writer, run_id, job, result):
                if stored and not error:
                    past.pages.update(stored._replace(is_taken=True))
        except (*EXPECTED, RunFailed) as refusal:
            cause = refusal if isinstance(refusal, RunFailed) else describe(refusal)
            error = _joined([*result.errors, f"its rows were not stored: {cause}"])
            tables.fail(store, job.name, error, pages=result.pages)
        health.record(store, owner, error, started)
        PageCache(store).prune()
    return RunReport(result.row_count, result.pages, error)


def replay(job: Job, config: Config, store: Store, table: str, progress: Heartbeat) -> RunReport:
    """Reads a job's stored pages into a new table, which the job may take over as its `table`."""
    with store.locks.hold(owner_of(job.name)):
        host, run = (
            Host(salt=tables.salt(store), progress=progress),
            partial(_run_with_services, config),
        )
        try:
            return PastRuns(store, job, table_owner(job, config, store), host, run).replay(table)
        except RunFailed as error:
            raise Failure(f"{job.name}: {error}") from None


@contextmanager
def _publishing(
    store: Store, owner: str, run_id: str, job: Job, result: RunResult
) -> Iterator[None]:
    """Logs a run's rows and outcome, in one transaction with what the block writes."""
    error = _joined(result.errors)
    with open_batch(store, owner) as batch:
        rows = result.row_count
        if job.table:
            rows = store_rows(batch, job.table, result.table, run_id, complete=not error)
        batch.prepare()
        if not error:
            result.write_files()
        with tables.finishing(store, job.name, error, rows=rows, pages=result.pages):
            batch.publish()
            tables.put_baseline(store, job, owner, result.baseline)
            yield


def explain_missing_secret(name: str) -> str:
    """The message that tells where to put a secret."""
    return (
        f"the secret `{name}` is missing: set {variable_of(name)}, "
        f"or give the service the systemd credential `{name}`"
    )


class _CacheSkippingForgotten(PageCache):
    """A page cache that takes no forgotten document, which would bring it back into the file."""

    def put(self, key: str, content: bytes, metadata: Mapping[str, str]) -> None:
        """Caches a page, unless it is a document that has been forgotten."""
        document = _document_id(content)
        with self._store.write():
            if contents.has(self._store, document) or not _has_arrived(self._store, document):
                super().put(key, content, metadata)


def _document_id(content: bytes) -> str:
    return Arrival("", "", len(content), content).id


def _has_arrived(store: Database, document: str) -> bool:
    return store.exists(DOCUMENTS.name) and bool(feed.history(store, DOCUMENTS.name, [document]))


def _joined(errors: list[str]) -> str | None:
    """The first errors as one text. The last is always among them, as it may be a hold."""
    if (more := len(errors) - _ERRORS_KEPT) > 0:
        errors = [*errors[: _ERRORS_KEPT - 1], f"{more:,} more are in the log", errors[-1]]
    return "; ".join(errors) or None


def _query(config: Config, stop: threading.Event, sql: str) -> Iterator[dict[str, Any]]:
    try:
        with query(config.database, sql, stop) as rows:
            yield from objects(rows)
    except EXPECTED as error:
        raise RunFailed(describe(error)) from None


def _run_now(job: Job, config: Config, host: Host) -> RunResult:
    """Runs a job on the site's pages, and logs what its error has no room for."""
    result = _run_with_services(
        config, job, replace(host, last_rows=partial(_last_rows, job, config))
    )
    for warning in result.warnings:
        log.warning("%s: %s", owner_of(job.name), warning)
    if len(result.errors) > _ERRORS_KEPT and not host.dry_run:
        for error in result.errors[_ERRORS_KEPT - 1 : -1]:
            log.error("%s: %s", owner_of(job.name), error)
    return result


def _last_rows(job: Job, config: Config) -> list[dict[str, Any]]:
    with suppress(*EXPECTED), open_store(config.database) as store:
        if job.table and store.exists(job.table):
            first = f"SELECT * FROM {quote(job.table)} LIMIT {_ROWS_COMPARED}"
            return list(store.rows(first))
    return []


def _run_with_services(config: Config, job: Job, host: Host) -> RunResult:
    """Runs a job with queries and address matching, which open the database only if it asks."""

    @cache
    def matcher() -> Matcher:
        store = opened.enter_context(open_store(config.database))
        require_addresses(store)
        return Matcher(store)

    def match(text: str) -> tuple[str | None, str]:
        try:
            found = matcher().match(text)
        except EXPECTED as error:
            raise RunFailed(describe(error)) from None
        return found.address.id if found.address else None, found.grade

    host = replace(host, query=partial(_query, config, host.stop), match_address=match)
    host = replace(host, timezone=config.timezone, explain_missing_secret=explain_missing_secret)
    with ExitStack() as opened:
        result = run_job(job, replace(host, evaluate=evaluate))
    host.progress(inf)
    return result


def _drop(config: Config, store: Store, name: str, content: bytes) -> None:
    """Puts a document in the inbox, unless the inbox has had it before."""
    document = _document_id(content)
    target = config.inbox.path / f"{document[:8]}-{name}"
    if not (_has_arrived(store, document) or os.path.lexists(target)):
        deposit(config.inbox.path, target.name, content)
