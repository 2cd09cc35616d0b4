"""One address's history, computed from the events of the rows that it has depended on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, partial
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from store import log
from store.addresses.rows import ADDRESSES, finish, from_name
from store.addresses.table.indexes import MOVED
from store.errors import StoreError
from store.log import Stream, feed
from store.log.feed import Event
from store.projection.derived import Streams
from store.projection.projector import Projector
from store.register import ORIGINS, active_origin
from store.register.dar import DATAFORDELER
from store.register.origin import Input, NameOf, Origin
from store.register.status import LIVE, Status
from store.register.versions import VersionReader
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import Row, quote

Step = tuple[Origin | None, list[Event]]


def history(store: Database, address_id: str) -> list[Event]:
    """An event for each source transaction that changed the address, with that one's times."""
    with store.read():
        [events] = histories(store, [address_id])
    return events


def histories(
    store: Database, address_ids: Iterable[str], name_of: NameOf = quote
) -> Iterator[list[Event]]:
    """The `history` of each address. Doing several at once shares the slow setting up."""
    declared = cache(partial(log.streams, store))
    origin_after = cache(lambda batch: active_origin(declared(batch)))
    streams = declared(log.LAST_ID)
    if active_origin(streams) is None:
        raise StoreError("there is no addresses table, since no register has been loaded")
    origins = [origin for origin in ORIGINS if origin.inputs.keys() <= streams.keys()]
    inputs = {name: streams[name] for origin in origins for name in origin.inputs}
    # One origin can take over from another in a batch that has nothing about an address.
    handovers = [event for origin in origins for event in _handover(store, origin, streams)]
    with ExitStack() as scratch:
        for name, stream in inputs.items():
            scratch.enter_context(store.temporary(f"history_{name}", stream.table.create_sql("{}")))
        for id_ in address_ids:
            with store.read():
                related = [e for o in origins for e in _related(store, o, streams, id_, name_of)]
                related = sorted([*related, *handovers], key=lambda event: event.position)
                told = list(_changes(store, inputs, _steps(origin_after, related), id_))
                _place_as_in_feed(store, id_, told)
                own = [event for event in related if event.stream == DATAFORDELER.root]
                told = told or (own and list(_before_first_load(store, own[-1], name_of)))
            yield told


def input_events(store: Database, address_id: str) -> list[Event]:
    """The events of the active source's rows that an address has depended on."""
    origin = active_origin(streams := log.streams(store))
    return _related(store, origin, streams, address_id, quote) if origin else []


def _place_as_in_feed(store: Database, address_id: str, told: list[Event]) -> None:
    """Give the last event of each batch the position that the feed has for that batch's change."""
    last_steps = {event.batch: event for event in told}
    for logged in feed.select(store, "stream = ? AND key = ?", [ADDRESSES.name, address_id]):
        if step := last_steps.get(logged.batch):
            step.position, step.cursor = logged.position, logged.cursor


def note_references(
    store: Database,
    streams: Streams,
    inputs: Mapping[str, Input],
    name_of: NameOf = quote,
) -> None:
    """Record the values by which rewritten rows were once referred to, in `address_references`.

    The log is indexed by key alone, so a history could not otherwise find those rows.
    """
    for name, needs in inputs.items():
        if needs.found_by != streams[name].table.key:
            rewritten = log.rewritten(store, streams[name].id, log.LAST_ID)
            found = [
                (name, row.get(needs.found_by[0]), key) for key, rows in rewritten for row in rows
            ]
            with store.write():
                bulk.insert(store, f"INSERT OR IGNORE INTO {name_of(MOVED)}", found)


def _before_first_load(store: Database, cause: Event, name_of: NameOf) -> Iterator[Event]:
    """Events made from the register's periods, for an address that was retired before our load."""
    versions, before = VersionReader(store, name_of).of_address(cause.key), None
    if not any(version.status in LIVE for version in versions):  # its periods were not kept
        versions = [
            each
            for v in versions[:1]
            for each in (v._replace(status=Status.CURRENT, start=None), v)
        ]
    for version in versions:
        after = None
        if version.status and version.status in LIVE:
            after = from_name(version, version.status.name.lower())._asdict()
        if after != before:
            yield replace(_event(cause, cause.key, before, after), occurred_at=version.start)
        before = after


def _event(cause: Event, address_id: str, before: Row | None, after: Row | None) -> Event:
    operation = "insert" if before is None else "update" if after else "delete"
    rows = {"data": after or before, "previous": before if after else None}
    return replace(cause, stream=ADDRESSES.name, key=address_id, operation=operation, **rows)


def _scratch(name: str) -> str:
    return f"temp.{quote(f'spejl_history_{name}')}"


def _related(
    store: Database,
    origin: Origin,
    streams: Streams,
    address_id: str,
    name_of: NameOf,
) -> list[Event]:
    found: dict[str, list[Event]] = {}
    for name, needs in origin.inputs.items():
        references: set[tuple[Any, ...]] = {(address_id,)}
        if needs.referrer:
            referrer, *columns = needs.referrer
            references = {tuple(e.data.get(c) for c in columns) for e in found[referrer]}
        keys = {reference for reference in references if None not in reference}
        if needs.found_by != streams[name].table.key:
            query = (
                f"SELECT {streams[name].table.key[0]} FROM {name_of(name)}"
                f" WHERE {needs.found_by[0]} = ?1 UNION SELECT key FROM {name_of(MOVED)}"
                f" WHERE stream = '{name}' AND reference = ?1"
            )
            keys = {key for reference in keys for key in store.execute(query, reference)}
        found[name] = [e for key in keys for e in feed.history_in(store, streams[name].table, key)]
    return [event for events in found.values() for event in events]


def _handover(store: Database, origin: Origin, streams: dict[str, Stream]) -> list[Event]:
    """A marker at the end of the batch that declared the last of the origin's tables."""
    batch = log.first_with(store, (streams[name].id for name in origin.inputs))
    last = feed.select(store, "position = ?", [log.end_of(store, batch)])
    return [replace(event, batch=batch, stream=ADDRESSES.name) for event in last]


def _changes(
    store: Database, inputs: dict[str, Stream], steps: Iterable[Step], address_id: str
) -> Iterator[Event]:
    projector = Projector(store)
    before = None
    for name in inputs:
        store.execute(f"DELETE FROM {_scratch(name)}")
    for origin, step in steps:
        for event in step:
            if stream := inputs.get(event.stream):
                entry = log.entry_at(store, event.position)
                projector.apply(stream.table, _scratch(event.stream), [entry])
        if origin is None:
            continue
        joined = store.execute(origin.select("{id} = ?", _scratch), [address_id]).fetchall()
        after = next((address._asdict() for address in finish(joined)), None)
        if after != before:
            cause = next((e for e in reversed(step) if e.stream in inputs), step[-1])
            yield _event(cause, address_id, before, after)
        before = after


def _steps(origin_after: Callable[[int], Origin | None], related: list[Event]) -> Iterator[Step]:
    """The events in groups that each leave a whole state, with the origin that fed it."""
    for batch, events in groupby(related, key=lambda event: event.batch):
        origin = origin_after(batch)
        if origin is not origin_after(batch - 1):
            yield origin, list(events)
            continue
        # One batch can hold many of DAWA's transactions, whose events have sequence numbers.
        for _, step in groupby(events, key=lambda event: event.sequence and event.version):
            yield origin, list(step)
