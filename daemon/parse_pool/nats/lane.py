"""One supplier's requests in flight, and when to send each again. It does no I/O.

The broker hands each request to a random worker, even a frozen one, and reports no loss. So a
request is sent again early, as TCP does: when a later one has been answered, when a worker has
left, or as a probe after a silence. A slow worker looks like a frozen one, and every needless
copy costs it a whole parse, so the waits follow how long replies take.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from math import inf
from statistics import median

LOOK_SECONDS = 1
_SHORTEST_WAIT = 0.1
_FIRST_PROBE = 0.5
_GENTLE_BACKOFF = 1.2
_BACKOFF = 1.5
# With this many copies lost, a silence is far likelier a frozen worker than a slow document.
_MANY_LOST = 8
# While copies get lost, a request that was sent fewer times may have reached no live worker.
_FAIR_COPIES = 8
_REMEMBERED_TIMEOUTS = 10


@dataclass(eq=False)
class OpenRequest:
    """A request that awaits its reply, and the numbers of the copies that were sent."""

    body: bytes
    deadline: float
    copies: list[int] = field(default_factory=list)
    sent_at: float = -inf
    resend_at: float = -inf
    """Set when its last copy is known to be lost, or none has been sent."""


class Lane:
    """Decides which of a supplier's requests to send, send again or give up."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._numbers = count()
        self._requests: list[OpenRequest] = []
        self._unanswered: dict[int, float] = {}  # each copy's number, and when it was sent
        self._lost: set[int] = set()  # unanswered, although a later copy of the request was
        self._newest_answered = -1
        self._latencies: deque[float] = deque(maxlen=32)
        self._probes = 0
        self._probed_at = self._answered_at = self._absent_at = -inf
        # The workers that the broker lists. Only a hint: it may refuse, or know part of a cluster.
        self._listed: frozenset[int] = frozenset()

    def workers(self, now: float) -> int:
        """How many workers there seem to be."""
        heard_lately = self._answered_at > max(self._absent_at, now - 3 * LOOK_SECONDS)
        return len(self._listed) or int(heard_lately)

    def room(self, in_flight: int, now: float) -> int:
        """How many requests may be open, with `in_flight` for each worker."""
        if workers := self.workers(now):
            # Requests that a frozen worker holds must not leave the others idle.
            return workers * in_flight * (2 if self._is_losing else 1)
        # Only a request tells for certain, and it costs nothing when nobody is there.
        return int(now - self._absent_at > LOOK_SECONDS)

    def add(self, body: bytes, now: float) -> OpenRequest:
        self._requests.append(request := OpenRequest(body, now + self._timeout))
        return request

    def remove(self, request: OpenRequest) -> None:
        if request in self._requests:
            self._requests.remove(request)

    def number_copy(self, request: OpenRequest, now: float) -> int:
        """Record that the request is being sent. Its reply must name the number."""
        number = next(self._numbers)
        self._unanswered[number] = request.sent_at = now
        request.copies.append(number)
        request.resend_at = inf
        return number

    def answered(self, number: int, now: float) -> OpenRequest | None:
        """The request that this reply settles, or None if the reply is late or a second one."""
        if (sent_at := self._unanswered.pop(number, None)) is None:
            return None
        self._lost.discard(number)
        self._newest_answered = max(self._newest_answered, number)
        self._answered_at, self._probes = now, 0
        # A worker takes one at a time, so those sent later may only now have their turn.
        # Copies after the second do not count, or steady replies would put a time-out off for ever.
        for later in self._requests:
            if any(own > number for own in later.copies[:2]):
                later.deadline = now + self._timeout
        if request := self._request_of(number):
            self._latencies.append(now - sent_at)
            self._lost.update(n for n in request.copies if n < number and n in self._unanswered)
            self.remove(request)
        return request

    def bounced(self, number: int, now: float) -> OpenRequest | None:
        """Note that a copy found no worker. Returns the request if it is given up.

        It is not if a worker got an earlier copy. That worker may have died of it, so the request
        must run on to its time-out and use an attempt.
        """
        self._unanswered.pop(number, None)
        self._listed, self._absent_at = frozenset(), now
        if (request := self._request_of(number)) and len(request.copies) > 1:
            request.resend_at = now + LOOK_SECONDS
            return None
        if request:
            self.remove(request)
        return request

    def listed(self, workers: frozenset[int], now: float) -> bool:
        """Take the broker's list of the workers' connections, and say whether it is news."""
        before, self._listed = self._listed, workers
        if before - workers:
            self._lost.clear()
            for request in self._requests:
                request.resend_at = now
        return before != workers

    def timed_out(self, now: float) -> Iterator[OpenRequest]:
        """Gives up the requests whose time is over."""
        self._forget_copies(now - _REMEMBERED_TIMEOUTS * self._timeout)
        for request in [request for request in self._requests if request.deadline <= now]:
            may_be_lost = len(self._listed) != 1 and (self._lost or self._is_overtaken(request))
            if may_be_lost and len(request.copies) < _FAIR_COPIES:
                request.resend_at, request.deadline = now, now + self._timeout
            else:
                self.remove(request)
                yield request

    def due(self, now: float) -> list[OpenRequest]:
        """The requests to send now."""
        usual = max(
            _SHORTEST_WAIT, median(self._latencies or [0]) * (1.5 if self._is_losing else 3)
        )
        due = [
            request
            for request in self._requests
            if request.resend_at <= now
            or (
                self._is_overtaken(request)
                and now - request.sent_at
                > _backed_off(usual, _GENTLE_BACKOFF, len(request.copies) - 1)
            )
        ]
        return due or self._probe(usual, now)

    @property
    def _is_losing(self) -> bool:
        return len(self._lost) >= _MANY_LOST

    def _is_overtaken(self, request: OpenRequest) -> bool:
        return max(request.copies, default=inf) < self._newest_answered

    def _probe(self, usual: float, now: float) -> list[OpenRequest]:
        if self._is_losing:
            wait = _backed_off(usual, _GENTLE_BACKOFF, self._probes)
        elif len(self._listed) == 1:  # the copy would only queue behind the first
            return []
        else:
            wait = _backed_off(max(usual, _FIRST_PROBE), _BACKOFF, self._probes)
        silent_since = max(self._answered_at, self._probed_at)
        overdue = [r for r in self._requests if now - max(r.sent_at, silent_since) > wait]
        if not overdue:
            return []
        self._probed_at, self._probes = now, self._probes + 1
        return [min(overdue, key=lambda request: len(request.copies))]

    def _request_of(self, number: int) -> OpenRequest | None:
        return next((request for request in self._requests if number in request.copies), None)

    def _forget_copies(self, before: float) -> None:
        """Forget the long unanswered copies that are older than every open request."""
        oldest_open = min((r.copies[0] for r in self._requests if r.copies), default=inf)
        while self._unanswered:
            number, sent_at = next(iter(self._unanswered.items()))
            if sent_at > before or number >= oldest_open:
                return
            del self._unanswered[number]
            self._lost.discard(number)


def _backed_off(wait: float, factor: float, times: int) -> float:
    return wait * factor ** min(times, 100)
