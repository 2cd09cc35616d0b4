"""Fetching events entity by entity, proving them complete, and logging them in one order."""

from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path

from daemon.sources.dawa.api import Api, Event, HistoryInDoubt, HistoryLost
from daemon.sources.http import HttpError, MalformedReply
from store.dawa.names import counted_as
from store.extracts.chunks import Progress
from store.extracts.sorter import Sorter
from store.log.writer import NewEntry
from store.write.stream_writer import StreamWriter

_REPORT_EVERY = 10_000
_SEQUENCE = 5  # its place in an entry


class EventSpool:
    """Collects the entities' events in a temporary file, and yields them in the server's order."""

    def __init__(self, api: Api, folder: Path, progress: Progress) -> None:
        self._api = api
        self._sorter = Sorter[NewEntry](folder, key=itemgetter(_SEQUENCE))
        self._progress = progress
        self._count = 0

    def __iter__(self) -> Iterator[NewEntry]:
        return iter(self._sorter)

    def close(self) -> None:
        self._sorter.close()

    def fetch(
        self, writer: StreamWriter, after: int, until: int, counts: Mapping[str, int]
    ) -> None:
        entity = writer.stream.table.name

        def read(events: Iterable[Event]) -> None:
            self._sorter.add(
                writer.entry(e.operation, e.data, e.txid, e.sekvensnummer, e.tidspunkt)
                for e in self._checked(entity, events, after, until)
            )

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

    def _checked(
        self, entity: str, events: Iterable[Event], after: int, until: int
    ) -> Iterator[Event]:
        self._count, previous = 0, -1
        for event in events:
            if not after < (getattr(event, self._api.unit) or 0) <= until:
                raise MalformedReply(f"event {event.sekvensnummer} is not in the range asked for")
            if event.sekvensnummer <= previous:
                raise MalformedReply(f"event {event.sekvensnummer} is repeated or out of order")
            previous = event.sekvensnummer
            self._count += 1
            if self._count % _REPORT_EVERY == 0:
                self._progress(entity, "reading", self._count)
            yield event
