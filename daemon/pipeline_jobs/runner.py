"""One run of one job: lend it spejl's services, then log its rows and its outcome together."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cache, partial
from math import inf
from typing import Any

import msgspec

from daemon.common.config import Config
from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log
from daemon.output import objects
from daemon.pipeline_jobs import tables
from daemon.pipeline_jobs.folder import table_owner
from daemon.pipeline_jobs.tables import owner_of, store_rows
from pipelines.errors import RunFailed
from pipelines.fetch.secrets import hide_secrets, hide_secrets_in_text
from pipelines.fetch.variables import read_secrets
from pipelines.run import RunResult, run_job
from pipelines.runtime.columns import Columns
from pipelines.runtime.context import Host
from pipelines.runtime.job import Job
from pipelines.runtime.summariser import Summariser
from pipelines.summary import Summary
from store.addresses.match.matcher import Matcher
from store.addresses.rows import require_addresses
from store.bills import contents
from store.bills.documents import Arrival
from store.bills.tables import DOCUMENTS
from store.log import feed, streams
from store.open import open_store, query
from store.projection.derived import Store
from store.projection.projector import live_rows
from store.sqlite.connection import Database
from store.state import health
from store.state.page_cache import PageCache
from store.state.site_turns import site_turns
from store.write.batch import open_batch

_ERRORS_KEPT = 5

Progress = Callable[[float], None]
"""As `Host.progress`. Waiting for ever is allowed while none of the job's own code runs."""


def dry_run(job: Job, config: Config, progress: Progress, secrets: Mapping[str, str]) -> RunResult:
    with _address_matcher(config) as match:
        host = Host(
            query=partial(_query, config, None),
            match_address=match,
            timezone=config.timezone,
            secrets=secrets,
            dry_run=True,
            progress=progress,
        )
        return _with_warnings_logged(job, run_job(job, host))


def run(
    job: Job,
    config: Config,
    store: Store,
    stop: threading.Event,
    progress: Progress = lambda _: None,
    secrets: Mapping[str, str] | None = None,
) -> tuple[RunResult, str | None]:
    """Returns the result, and the error if the run failed. Runs of one job never overlap."""
    owner, started = owner_of(job.name), datetime.now(UTC)
    with store.locks.hold(owner):
        run_id, salt = tables.start(store, job.name, started)
        writer = table_owner(job, config, store)
        with _address_matcher(config) as match:
            host = Host(
                cache=_CacheWithoutForgotten(store),
                query=partial(_query, config, stop),
                drop=partial(_drop, config, store),
                match_address=match,
                baseline=_baseline(store, job, writer, salt),
                salt=salt,
                secrets=read_secrets(job.secrets) if secrets is None else secrets,
                file_mode=config.database.stat().st_mode & 0o666,
                writes_files=True,
                timezone=config.timezone,
                now=started,
                stop=stop,
                progress=progress,
                turns=partial(site_turns, store),
            )
            result = _with_warnings_logged(job, run_job(job, host))
        progress(inf)
        error = _joined(result.errors)
        if error and stop.is_set():
            # A run that a shutdown cut short is still due, and says nothing about the job's health.
            tables.fail(store, job.name, error, pages=result.pages)
            return result, error
        try:
            _publish(store, writer, run_id, job, result, error)
        except (*EXPECTED, RunFailed) as refusal:
            cause = refusal if isinstance(refusal, RunFailed) else describe(refusal)
            error = _joined([*result.errors, f"its rows were not stored: {cause}"])
            tables.fail(store, job.name, error, pages=result.pages)
        health.record(store, owner, error, started)
        PageCache(store).prune()
    return result, error


def _publish(
    store: Store, owner: str, run_id: str, job: Job, result: RunResult, error: str | None
) -> None:
    with open_batch(store, owner) as batch:
        rows = result.row_count
        if job.table:
            rows = store_rows(batch, job.table, result.table, run_id, complete=not error)
        batch.prepare()
        if not error:
            result.write_files()
        with tables.finishing(store, job.name, error, rows=rows, pages=result.pages):
            batch.publish()
            summary = msgspec.json.encode(result.baseline)
            PageCache(store).put_summary(f"{owner} {job.table}", summary)


def _baseline(store: Store, job: Job, owner: str, salt: bytes) -> Summary:
    """Without a summary of the last run, as after an upgrade, the table itself is the measure."""
    pages = PageCache(store)
    if summary := pages.summary(f"{owner} {job.table}"):
        return msgspec.json.decode(summary, type=Summary)
    pages.discard(lambda text: hide_secrets_in_text(text) != text)
    stream = streams(store).get(job.table or "")
    if not (stream and stream.owner == owner and any(task.reads_pages for task in job.tasks)):
        return {}
    table, columns = stream.table, Columns(job)
    if job.keeps_all:
        return {}

    def hidden(row: dict[str, Any]) -> dict[str, Any]:
        return row | {"url": hide_secrets(row["url"], salt)}

    # Such a table may hold secrets in its URLs, and its keys must match those of this run.
    if not columns.are_declared and any(hidden(row) != row for row in live_rows(store, table.name)):
        with open_batch(store, owner) as batch:
            batch.stream(table).replace(map(hidden, live_rows(store, table.name)))
            batch.publish()
    return Summariser(job, columns).of_table(live_rows(store, table.name))


class _CacheWithoutForgotten(PageCache):
    def put(self, key: str, content: bytes, metadata: Mapping[str, str]) -> None:
        """A document that was forgotten does not come back into the file by way of the cache."""
        document = _document_id(content)
        with self._store.write():
            if contents.has(self._store, document) or not _has_arrived(self._store, document):
                super().put(key, content, metadata)


def _document_id(content: bytes) -> str:
    return Arrival("", "", len(content), content).id


def _has_arrived(store: Database, document: str) -> bool:
    return store.exists(DOCUMENTS.name) and bool(feed.history(store, DOCUMENTS.name, [document]))


def _joined(errors: list[str]) -> str | None:
    more = [f"and {len(errors) - _ERRORS_KEPT:,} more"] if len(errors) > _ERRORS_KEPT else []
    return "; ".join([*errors[:_ERRORS_KEPT], *more]) or None


def _with_warnings_logged(job: Job, result: RunResult) -> RunResult:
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
        store = opened.enter_context(open_store(config.database))
        require_addresses(store)
        return Matcher(store)

    def match(text: str) -> tuple[str | None, str]:
        try:
            found = matcher().match(text)
        except EXPECTED as error:
            raise RunFailed(describe(error)) from None
        return found.address.id if found.address else None, found.grade

    with ExitStack() as opened:
        yield match


def _drop(config: Config, store: Store, name: str, content: bytes) -> None:
    """A document that the inbox has, or was told to forget, is not dropped on every run."""
    document = _document_id(content)
    target = config.inbox.path / f"{document[:8]}-{name}"
    if _has_arrived(store, document) or os.path.lexists(target):
        return
    target.parent.mkdir(0o750, parents=True, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.tmp")
    with open(unfinished, "wb", opener=partial(os.open, mode=0o600)) as file:
        file.write(content)
    unfinished.rename(target)
