"""Feeding documents to the parsers, each lane at its own pace, with a bound on attempts."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from msgspec.structs import replace

from daemon.common.config import Config
from daemon.parse_pool.base import OCR, Deferred, ParseOutcome, ParseRequest, Parsing
from daemon.parse_pool.pool import LocalPool
from parsers.document import Scan
from parsers.result import Result

ATTEMPTS = 3
MOST_BYTES_IN_FLIGHT = 64 << 20


def open_parsing(config: Config, wake: Callable[[], None]) -> Parsing:
    """Local parsing, with remote workers if any are configured. `wake` tells of new room."""
    if config.workers is None:
        return LocalPool(config.parsers, config.lessons)
    from daemon.parse_pool.nats.remote import RemoteParsing

    return RemoteParsing(config.workers, LocalPool(config.parsers, config.lessons), wake)


class Dispatcher:
    """Queues documents in lanes, sends them when there is room, and retries those that crash.

    Only ids wait in line. A document's bytes are loaded when its turn comes.
    """

    def __init__(
        self, parsing: Parsing, load: Callable[[str], ParseRequest | None], wake: Callable[[], None]
    ) -> None:
        self._parsing = parsing
        self._load = load
        self._wake = wake
        self._attempts: dict[str, int] = {}
        self._scans: dict[str, Scan] = {}
        """What OCR has read in the documents in line, which may not be stored by their turn."""
        self._lanes: dict[str | None, deque[str]] = defaultdict(deque)
        self._in_flight: dict[str, tuple[Future[ParseOutcome], str | None, int]] = {}

    def __len__(self) -> int:
        return len(self._attempts)

    @property
    def busy(self) -> bool:
        """Whether there is work to wait for, other than documents in a lane with no room."""
        waiting = (lane for lane, ids in self._lanes.items() if ids)
        return bool(self._in_flight) or any(map(self._parsing.room, waiting))

    def add(self, document: str, attempts: int = 0) -> None:
        if document not in self._attempts:
            self._attempts[document] = attempts
            self._lanes[None].append(document)

    def send(self) -> None:
        """Submit the waiting documents that their lanes have room for."""
        jobs: Counter[str | None] = Counter()
        sizes: Counter[str | None] = Counter()
        for _, lane, size in self._in_flight.values():
            jobs[lane] += 1
            sizes[lane] += size
        for lane, ids in self._lanes.items():
            room = self._parsing.room(lane)
            while ids and jobs[lane] < room and sizes[lane] < MOST_BYTES_IN_FLIGHT:
                job = self._load(ids[0])
                document = ids.popleft()
                if job is None:
                    self._drop(document)
                    continue
                if document in self._scans:
                    job = replace(job, scan=self._scans[document])
                future = self._parsing.submit(job, lane)
                future.add_done_callback(lambda _: self._wake())
                self._in_flight[document] = future, lane, len(job.content)
                jobs[lane] += 1
                sizes[lane] += len(job.content)

    def collect(self) -> Iterator[tuple[str, ParseOutcome]]:
        """The outcomes that have come back. A deferred document is already in line again."""
        for document in [d for d, (future, *_) in self._in_flight.items() if future.done()]:
            future, lane, _ = self._in_flight.pop(document)
            outcome = future.result()
            if isinstance(outcome, Deferred) and outcome.problem:
                self._attempts[document] += 1
                if self._attempts[document] >= ATTEMPTS:
                    cause = f"{outcome.problem}, on the last of {ATTEMPTS} attempts"
                    outcome = Result.failure(cause, outcome.lane)
            if isinstance(outcome, Deferred):
                self._lanes[outcome.lane].append(document)
            elif isinstance(outcome, Scan):
                self._scans[document] = outcome
                self._lanes[None].append(document)
            else:
                self._drop(document)
            if outcome not in (Deferred(lane), Deferred(OCR)):  # these only say that it waits
                yield document, outcome

    def _drop(self, document: str) -> None:
        del self._attempts[document]
        self._scans.pop(document, None)
