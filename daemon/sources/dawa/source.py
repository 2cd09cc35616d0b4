"""Syncing from a DAWA server, in one batch: events for the entities that we have, else extracts."""

import difflib
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import msgspec

from daemon.common.config import DawaSettings
from daemon.common.errors import ConfigError
from daemon.common.logs import log
from daemon.sources.base import (
    Finding,
    Gone,
    Held,
    SourceError,
    SyncOptions,
    SyncResult,
    check_target,
)
from daemon.sources.dawa.api import Api, HistoryInDoubt, HistoryLost, SequenceApi, TxidApi
from daemon.sources.dawa.events import EventSpool
from daemon.sources.http import Http, HttpError
from daemon.sources.progress import Tracker
from daemon.sources.read_ahead import read_ahead
from store.addresses.rows import ADDRESSES
from store.dawa.names import entity_name
from store.errors import TooMuchLost
from store.extracts.chunks import Progress, SortedChunk
from store.extracts.extract import Extract
from store.projection.derived import Store
from store.state import holds
from store.tables import Table
from store.write.batch import Batch, open_batch
from store.write.stream_writer import StreamWriter

_WAY_OUT = "If the server is right, `spejl sync --reconcile --force` starts from its extracts"


class Cursor(msgspec.Struct):
    """The server's version that the stored entities are at. It is published with each batch."""

    unit: str = ""
    version: int = 0
    time: str | None = None
    """The server's time for `version`. It tells this server's txids from another's."""
    behind: dict[str, int] = {}
    """Entities that were taken out of the settings, and the version each was left at."""
    entities: list[str] = []

    @property
    def versions(self) -> dict[str, int]:
        return self.behind | dict.fromkeys(self.entities, self.version)


class DawaSource:
    """The `Source` for a server with DAWA's replication API, such as another spejl."""

    name = "dawa"

    def __init__(self, settings: DawaSettings, stop: threading.Event) -> None:
        self.settings = settings
        self._http = Http(settings, stop)
        self._entities = list(dict.fromkeys(map(entity_name, settings.entities)))

    def latest(self) -> int:
        with _closure_explained():
            return self._connect("")[1]

    def check(self, database: Path) -> Iterator[Finding]:
        yield Finding(f"The server answers, and its newest version is {self.latest()}.")

    def sync(self, store: Store, options: SyncOptions, progress: Tracker) -> SyncResult:
        with _closure_explained(), open_batch(store, self.name, progress) as batch:
            cursor = msgspec.convert(batch.cursor or {}, Cursor)
            start_over = options.reconcile and options.force
            if options.force and holds.read(store, self.name):
                options = replace(options, reconcile=True)
            api, latest = self._connect("" if start_over else cursor.unit)
            if api.unit != cursor.unit or (start_over and latest < cursor.version):
                cursor = Cursor()
            if latest < cursor.version:
                raise SourceError(
                    f"the server's latest {api.unit} went backwards, from {cursor.version} to "
                    f"{latest}. {_WAY_OUT}"
                )
            check_target(options.to, cursor.version, latest)
            target = options.to or latest
            there = all(cursor.versions.get(entity) == target for entity in self._entities)
            if there and not options.reconcile:
                return SyncResult(f"{api.unit} {target}", 0)

            writers = {table.name: batch.stream(table) for table in self._tables(api)}
            ended_at = api.span(target, target).ended_at
            with closing(EventSpool(api, store.path.parent, progress)) as spool:
                if followed := _follow(api, spool, writers, cursor, target, options):
                    batch.append_all(spool)
            wanted = [w for e, w in writers.items() if options.reconcile or e not in followed]
            read = partial(read_extract, self.settings, api.unit, target, store.path.parent)
            readings = [partial(read, writer.stream.table) for writer in wanted]
            is_first = not store.exists(ADDRESSES.name) and {"adresse"} <= writers.keys()
            sizes = dict.fromkeys(writer.stream.table.name for writer in wanted)
            progress.expect(sizes, {ADDRESSES.name: 0} if sizes and is_first else {})
            with read_ahead(readings, store, progress) as extracts:
                for writer, pieces in zip(wanted, extracts, strict=True):
                    writer.replace_sorted(pieces, target if api.unit == "txid" else None)
            # After starting over, versions from the earlier history mean nothing.
            earlier = {} if start_over else cursor.versions
            behind = {entity: v for entity, v in earlier.items() if entity not in writers}
            cursor = Cursor(api.unit, target, ended_at, behind, sorted(writers))
            return SyncResult(
                f"{api.unit} {target}", _publish(store, batch, cursor, wanted, options)
            )

    def _connect(self, unit: str) -> tuple[Api, int]:
        """The API that counts in `unit`, or else the newest one that the server offers."""
        api = api_for(unit, self._http)
        try:
            latest = api.latest()
        except HttpError as error:
            if error.status != 404:
                raise
            if unit:
                raise SourceError(f"{error}; url should end in /replikering") from None
            return self._connect(SequenceApi.unit)
        if not latest:
            raise SourceError("the server has no data yet")
        return api, latest

    def _tables(self, api: Api) -> list[Table]:
        offered = api.tables()
        for entity in self._entities:
            if entity not in offered:
                alike = difflib.get_close_matches(entity, offered, n=1)
                hint = f"; did you mean {alike[0]}?" if alike else ""
                raise ConfigError(f"the server has no entity {entity}{hint}")
        return [offered[entity] for entity in self._entities]


def _publish(
    store: Store, batch: Batch, cursor: Cursor, extracted: list[StreamWriter], options: SyncOptions
) -> int:
    """Publish the batch. Only what extracts remove can hold it, as events say so outright."""
    lossy = [w.stream.table.name for w in extracted if w.tally.deleted or w.tally.updated]
    guarded = [*lossy, "addresses"] if lossy and not options.force else []
    try:
        events = batch.publish(
            msgspec.to_builtins(cursor), lambda of: {n: of[n] for n in guarded if n in of}
        )
    except TooMuchLost as loss:
        held = Held.of("the extract", loss)
        if options.reconcile:
            holds.record(store, DawaSource.name, "reconcile", holds.Hold("", str(held)))
        raise held from None
    if options.reconcile:
        holds.clear(store, DawaSource.name, "reconcile")
    return events


def _follow(
    api: Api,
    spool: EventSpool,
    writers: dict[str, StreamWriter],
    cursor: Cursor,
    target: int,
    options: SyncOptions,
) -> set[str]:
    """Fetch the events up to `target`. Returns the entities that they bring there."""
    stored = {e: v for e, v in cursor.versions.items() if e in writers and not writers[e].rekeyed}
    span_after = cache(lambda after: api.span(after, target))
    try:
        for entity, after in stored.items():
            span = span_after(after)
            if after == cursor.version and len({cursor.time, span.started_at} - {None}) > 1:
                raise HistoryInDoubt(f"this server's txid {after} is not the one that is stored")
            if after < target:
                spool.fetch(writers[entity], after, target, span.counts)
    except (HistoryLost, HistoryInDoubt) as error:
        lost = isinstance(error, HistoryLost)
        if not (options.reconcile and (lost or options.force)):
            advice = "`spejl sync --reconcile` catches up from extracts" if lost else _WAY_OUT
            raise SourceError(f"{error}. {advice}") from None
        log.warning("%s; going on from extracts", error)
        return set()
    return set(stored)


@contextmanager
def _closure_explained() -> Iterator[None]:
    try:
        yield
    except HttpError as error:
        if error.status != 410:
            raise
        raise Gone(
            f"{error}, which is final: DAWA's public service closed on 2026-10-01. "
            "Use the Datafordeleren source, [datafordeler], instead"
        ) from None


def api_for(unit: str, http: Http) -> Api:
    return (SequenceApi if unit == SequenceApi.unit else TxidApi)(http)


def read_extract(
    settings: DawaSettings, unit: str, version: int, folder: Path, table: Table, progress: Progress
) -> Iterator[SortedChunk]:
    with Extract(table, folder, progress) as extract:
        http = Http(settings, threading.Event(), partial(progress, table.name))
        api_for(unit, http).extract(table.name, version, extract.add)
        yield from extract.pieces()
