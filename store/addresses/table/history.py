"""One address's history, computed from the events of the rows that it has depended on."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from store import log
from store.addresses.rows import ADDRESSES, finish
from store.addresses.table.origins import ORIGINS, Origin, active_origin
from store.errors import StoreError
from store.log import Stream, feed
from store.log.feed import Event
from store.projection.projector import Projector
from store.sqlite.connection import Database
from store.tables import quote


def history(store: Database, address_id: str) -> list[Event]:
    """An event for each source transaction that changed the address, as its last input event."""
    with store.read():
        streams = log.streams(store)
        origins = [origin for origin in ORIGINS if origin.inputs.keys() <= streams.keys()]
        if active_origin(streams) is None:
            raise StoreError("there is no addresses table, since no register has been loaded")
        inputs = {name: streams[name] for origin in origins for name in origin.inputs}
        for name, stream in inputs.items():
            store.execute(stream.table.create_sql(_scratch(name)))
        related = [e for origin in origins for e in _related(store, origin, streams, address_id)]
        # One origin can take over from another in a batch that has nothing about this address.
        related += [e for origin in origins for e in _handover(store, origin, streams)]
        related.sort(key=lambda event: event.position)
        told = list(_changes(store, inputs, related, address_id))
        for name in inputs:
            store.execute(f"DROP TABLE {_scratch(name)}")
    return told


def _scratch(name: str) -> str:
    return f"temp.{quote(f'spejl_story_{name}')}"


def _related(
    store: Database, origin: Origin, streams: dict[str, Stream], address_id: str
) -> list[Event]:
    found: dict[str, list[Event]] = {}
    for name, needs in origin.inputs.items():
        references: set[tuple[Any, ...]] = {(address_id,)}
        if needs.referrer:
            referrer, *columns = needs.referrer
            references = {tuple(e.data.get(c) for c in columns) for e in found[referrer]}
        keys = {reference for reference in references if None not in reference}
        if needs.found_by != streams[name].table.key:
            keys = {k for (v,) in keys for k in log.keys_mentioning(store, streams[name].id, v)}
        found[name] = [event for key in keys for event in feed.history(store, name, key)]
    return [event for events in found.values() for event in events]


def _handover(store: Database, origin: Origin, streams: dict[str, Stream]) -> list[Event]:
    """A marker at the end of the batch that declared the last of the origin's tables."""
    batch, position = log.first_with(store, (streams[name].id for name in origin.inputs))
    last = feed.select(store, "position = ?", [position])
    return [msgspec.structs.replace(event, batch=batch, stream=ADDRESSES.name) for event in last]


def _changes(
    store: Database, inputs: dict[str, Stream], related: list[Event], address_id: str
) -> Iterator[Event]:
    projector = Projector(store)
    before = None
    for origin, step in _steps(store, related):
        for event in step:
            if stream := inputs.get(event.stream):
                entry = log.entry_at(store, event.position)
                projector.apply(stream.table, _scratch(event.stream), [entry])
        if origin is None:
            continue
        joined = store.execute(origin.select("{id} = ?", _scratch), [address_id]).fetchall()
        after = next((address._asdict() for address in finish(joined)), None)
        if after != before:
            operation = "insert" if before is None else "update" if after else "delete"
            cause = next((e for e in reversed(step) if e.stream in inputs), step[-1])
            yield msgspec.structs.replace(
                cause,
                stream=ADDRESSES.name,
                key=address_id,
                operation=operation,
                data=after or before,
            )
        before = after


def _steps(store: Database, related: list[Event]) -> Iterator[tuple[Origin | None, list[Event]]]:
    """The events in groups that each leave a whole state, with the origin that fed it."""
    for batch, events in groupby(related, key=lambda event: event.batch):
        origin = active_origin(log.streams(store, batch))
        if origin is not active_origin(log.streams(store, batch - 1)):
            yield origin, list(events)
            continue
        # One batch can hold many of DAWA's transactions, whose events have sequence numbers.
        for _, step in groupby(events, key=lambda event: event.sequence and event.version):
            yield origin, list(step)
