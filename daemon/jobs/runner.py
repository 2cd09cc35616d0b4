"""One run of one job: lend it spejl's services, then log its rows and its outcome together."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from daemon.config import Config
from daemon.errors import EXPECTED, describe
from daemon.inbox.ledger import Arrival
from daemon.inbox.tables import DOCUMENTS
from daemon.jobs.folder import table_owner
from daemon.jobs.tables import RUNS, RUNS_OWNER, owner_of, store_rows
from daemon.logs import log
from daemon.output import objects
from pipelines.errors import RunFailed
from pipelines.host import Host
from pipelines.job import Job
from pipelines.run import RunResult, run_job
from store import contents, feed, health, lookup
from store.addresses.match import Matcher
from store.addresses.order import require_addresses
from store.batch import open_batch
from store.database import Store
from store.page_cache import PageCache
from store.query import query
from store.times import stamp

_ERRORS_KEPT = 5


def dry_run(job: Job, config: Config) -> RunResult:
    with _address_matcher(config) as match:
        sql = partial(_query, config, None)
        host = Host(query=sql, match_address=match, timezone=config.timezone, dry_run=True)
        return _told(job, run_job(job, host))


def run(
    job: Job, config: Config, store: Store, stop: threading.Event
) -> tuple[RunResult, str | None]:
    """Returns the result, and the error if the run failed. Runs of one job never overlap."""
    owner, started, pages = owner_of(job.name), datetime.now(UTC), PageCache(store)
    host = Host(
        cache=pages,
        query=partial(_query, config, stop),
        drop=partial(_drop, config, store),
        had_rows=_had_rows(store, job),
        writes_files=True,
        timezone=config.timezone,
        now=started,
        stop=stop,
    )
    with store.locks.hold(owner):
        with _address_matcher(config) as match:
            result = _told(job, run_job(job, replace(host, match_address=match)))
        record = {"id": uuid.uuid4().hex[:16], "pipeline": job.name, "started_at": stamp(started)}
        record_with = partial(
            _publish,
            store,
            table_owner(job, config, store),
            record | {"rows": result.row_count, "pages": result.pages},
        )
        error = _summary(result.errors)
        try:
            record_with(job, None if stop.is_set() and error else result, error)
        except (*EXPECTED, RunFailed) as refusal:
            cause = refusal if isinstance(refusal, RunFailed) else describe(refusal)
            error = _summary([*result.errors, f"its rows were not stored: {cause}"])
            record_with(job, None, error)
        # A run that a shutdown cut short is still due, and says nothing about the job's health.
        if not (stop.is_set() and error):
            health.record(store, owner, error, started)
            pages.prune()
    return result, error


def _publish(
    store: Store,
    owner: str,
    record: dict[str, Any],
    job: Job,
    result: RunResult | None,
    error: str | None,
) -> None:
    with open_batch(store, owner) as rows:
        if result and job.table:
            store_rows(rows, job.table, result.table, record["id"], complete=not error)
        rows.prepare()
        if result and not error:
            result.write_files()
        with store.locks.hold(RUNS_OWNER, wait=True), open_batch(store, RUNS_OWNER) as runs:
            outcome = {
                "finished_at": stamp(),
                "status": "failed" if error else "ok",
                "error": error,
            }
            runs.stream(RUNS).append("insert", record | outcome)
            with store.write():
                rows.publish()
                runs.publish()


def _had_rows(store: Store, job: Job) -> Callable[[str, str], bool]:
    @cache
    def fruitful() -> set[tuple[Any, ...]]:
        return lookup.combinations(
            store, job.table or "", "url", "task", unless=("fact", job.settings.not_found)
        )

    return lambda url, task: (url, task) in fruitful()


def _summary(errors: list[str]) -> str | None:
    more = [f"and {len(errors) - _ERRORS_KEPT:,} more"] if len(errors) > _ERRORS_KEPT else []
    return "; ".join([*errors[:_ERRORS_KEPT], *more]) or None


def _told(job: Job, result: RunResult) -> RunResult:
    for warning in result.warnings:
        log.warning("%s: %s", owner_of(job.name), warning)
    return result


def _query(config: Config, stop: threading.Event | None, sql: str) -> Iterator[dict[str, Any]]:
    try:
        with query(config.database, sql, stop) as rows:
            yield from objects(rows)
    except EXPECTED as error:
        raise RunFailed(describe(error)) from None


@contextmanager
def _address_matcher(config: Config) -> Iterator[Callable[[str], tuple[str | None, str]]]:
    """It opens the database only for a job that asks it something."""

    @cache
    def matcher() -> Matcher:
        store = opened.enter_context(Store(config.database))
        require_addresses(store)
        return Matcher(store)

    def match(text: str) -> tuple[str | None, str]:
        try:
            grade, address = matcher().match(text)
        except EXPECTED as error:
            raise RunFailed(describe(error)) from None
        return address.id if address else None, grade

    with ExitStack() as opened:
        yield match


def _drop(config: Config, store: Store, name: str, content: bytes) -> None:
    """A document that the inbox has, or was told to forget, is not dropped on every run."""
    document = Arrival(name, "", len(content), content).id
    target = config.inbox.path / f"{document[:8]}-{name}"
    if store.exists(DOCUMENTS.name) and feed.history(store, DOCUMENTS.name, [document]):
        if not contents.has(store, document):
            PageCache(store).erase(content)
        return
    if os.path.lexists(target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.tmp")
    with unfinished.open("wb") as file:
        file.write(content)
    unfinished.rename(target)
