"""Fetching events entity by entity, proving them complete, and logging them in one order."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from daemon.sources.dawa.api import Api, Event, HistoryInDoubt, HistoryLost
from daemon.sources.dawa.names import counted_as
from daemon.sources.http import HttpError, MalformedReply
from store.pieces import Progress
from store.sorter import Sorter
from store.stream_writer import StreamWriter

Spooled = tuple[int, str, bytes]
"""An event's sequence number, its entity, and the event as JSON."""

_REPORT_EVERY = 10_000
_decode = msgspec.json.Decoder(Event).decode


class EventSpool:
    def __init__(self, api: Api, sorter: Sorter[Spooled], progress: Progress) -> None:
        self._api = api
        self._sorter = sorter
        self._progress = progress
        self._count = 0

    def fetch(self, entity: str, after: int, until: int, counts: Mapping[str, int]) -> None:
        def read(events: Iterable[Event]) -> None:
            self._sorter.add(self._checked(entity, events, after, until))

        try:
            self._api.events(entity, after, until, read)
        except HttpError as error:
            if error.status != 400:
                raise
            # The older API also says 400 when it lags.
            refusal = HistoryLost if self._api.unit == "txid" else HistoryInDoubt
            raise refusal(f"{error}, for the events after {after}") from None
        expected = counts.get(counted_as(entity), counts.get(entity, 0))
        if self._count < expected:
            raise HistoryInDoubt(
                f"the server counts {expected:,} events for {entity}, but sent only "
                f"{self._count:,}; it may be lagging"
            )
        if self._count:
            self._progress(entity, "read", self._count)

    def write(self, writers: Mapping[str, StreamWriter]) -> None:
        for sequence, entity, text in self._sorter:
            event = _decode(text)
            writers[entity].append(
                event.operation, event.data, event.txid, sequence, event.tidspunkt
            )

    def _checked(
        self, entity: str, events: Iterable[Event], after: int, until: int
    ) -> Iterator[Spooled]:
        self._count, previous = 0, -1
        for event in events:
            if not after < (self._api.version_of(event) or 0) <= until:
                raise MalformedReply(f"event {event.sekvensnummer} is not in the range asked for")
            if event.sekvensnummer <= previous:
                raise MalformedReply(f"event {event.sekvensnummer} is repeated or out of order")
            previous = event.sekvensnummer
            self._count += 1
            if self._count % _REPORT_EVERY == 0:
                self._progress(entity, "reading", self._count)
            yield event.sekvensnummer, entity, msgspec.json.encode(event)
