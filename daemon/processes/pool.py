"""A pool of child processes that answer requests, within limits on time and memory.

The parent submits requests to a `ProcessPool`, and the child's module calls `serve`.
"""

import resource
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from daemon.processes.child import ChildProcess, Crashed, parent

R = TypeVar("R")
T = TypeVar("T")

STUCK_SECONDS = 1
_MEMORY_CHECK_SECONDS = 0.02
_IDLE_SECONDS = 10
# Each exchange with a process takes the interpreter from the caller's thread several times. So
# while small requests prove quick, more and more of them are sent together.
_MOST_TOGETHER = 32
_QUICK_SECONDS = 0.1


class Limits(NamedTuple):
    """How many processes a pool has, and what one request may take."""

    processes: int
    seconds: float
    memory: int
    """Bytes. It is watched from outside: under setrlimit, PDFium skips what does not fit."""
    spare_processes: int = 0
    """How many more may start while others are stuck on slow requests."""
    keep_idle: bool = True


class _Request(NamedTuple):
    body: object
    future: Future[Any]
    convert: Callable[[Any], Any]
    is_small: bool


@dataclass(eq=False)
class _Slot:
    """A thread, and the process that it feeds."""

    thread: threading.Thread = field(init=False)
    process: ChildProcess | None = None
    busy_since: float | None = None
    together: int = 1

    def end_process(self) -> None:
        if self.process:
            self.process.close()
            self.process, self.together = None, 1


class ProcessPool(Generic[R]):
    """Runs `command`, a module and its arguments, in processes that start when they are needed.

    One that crashes or goes over a limit is killed, which fails only the request that caused it.
    """

    def __init__(self, command: tuple[str, ...], reply_type: Any, limits: Limits) -> None:
        self.limits = limits
        self._command = command
        self._decode = msgspec.msgpack.Decoder(list[reply_type]).decode
        self._queue: SimpleQueue[_Request | None] = SimpleQueue()
        self._unanswered: set[Future[Any]] = set()
        self._slots: list[_Slot] = []
        self._lock = threading.Lock()
        self._closed = False

    def submit(
        self, request: object, convert: Callable[[R | Exception], T], *, is_small: bool = False
    ) -> Future[T]:
        """The future gets what `convert` makes of the reply, or of the reason that there is none.

        That is a TimeoutError, MemoryError, Crashed, OSError or msgspec.DecodeError. Small
        requests may be sent several at a time.
        """
        future: Future[T] = Future()
        self._unanswered.add(future)
        self._queue.put(_Request(request, future, convert, is_small))
        self.start_more()
        return future

    def start_more(self) -> None:
        """Start the processes that are lacking. Call it while waiting, to get the spare ones."""
        with self._lock:
            lacking = min(self._wanted(), len(self._unanswered)) - len(self._slots)
            for _ in range(0 if self._closed else lacking):
                self._slots.append(slot := _Slot())
                slot.thread = threading.Thread(target=self._feed, args=[slot], daemon=True)
                slot.thread.start()

    def close(self) -> None:
        """Kill the processes. Requests that are waiting are never answered."""
        with self._lock:
            self._closed, slots = True, list(self._slots)
        for slot in slots:
            self._queue.put(None)
            if process := slot.process:
                process.kill()
        for slot in slots:
            slot.thread.join()

    def _wanted(self) -> int:
        long_ago = time.monotonic() - STUCK_SECONDS
        stuck = sum((slot.busy_since or long_ago) < long_ago for slot in self._slots)
        return self.limits.processes + min(stuck, self.limits.spare_processes)

    def _feed(self, slot: _Slot) -> None:
        try:
            while not self._retires(slot):
                try:
                    first = self._queue.get(timeout=_IDLE_SECONDS)
                except Empty:
                    if not self.limits.keep_idle:
                        slot.end_process()
                    continue
                for requests in self._gather(first, slot.together):
                    if requests and not self._closed:
                        self._answer(slot, requests)
        finally:
            slot.end_process()

    def _retires(self, slot: _Slot) -> bool:
        with self._lock:
            if retires := self._closed or len(self._slots) > self._wanted():
                self._slots.remove(slot)
            return retires

    def _gather(self, request: _Request | None, most: int) -> list[list[_Request]]:
        """The small requests to send together, from this one on, and then one that goes alone."""
        most = min(most, self._queue.qsize() // self.limits.processes)
        together: list[_Request] = []
        while most > 1 and request and request.is_small:
            together.append(request)
            request = None
            if len(together) < most:
                with suppress(Empty):
                    request = self._queue.get_nowait()
        return [together, [request] if request else []]

    def _answer(self, slot: _Slot, requests: list[_Request]) -> None:
        """If several fail or take long, each is tried alone, which shows whose fault it is."""
        is_alone = len(requests) == 1
        seconds = self.limits.seconds if is_alone else min(self.limits.seconds, STUCK_SECONDS)
        try:
            replies = self._decode(self._exchange(slot, [each.body for each in requests], seconds))
        except (MemoryError, Crashed, OSError, msgspec.DecodeError) as error:
            slot.end_process()
            if not is_alone:
                for request in requests:
                    self._queue.put(request._replace(is_small=False))
                return
            replies = [error]
        for request, reply in zip(requests, replies, strict=True):
            self._unanswered.remove(request.future)
            with suppress(InvalidStateError):  # whoever waited for it has been cancelled
                request.future.set_result(request.convert(reply))

    def _exchange(self, slot: _Slot, bodies: list[object], seconds: float) -> bytes:
        process = slot.process = slot.process or ChildProcess(*self._command)
        if self._closed:  # it began too late for close() to see it
            process.kill()
        started = slot.busy_since = time.monotonic()
        try:
            process.send(msgspec.msgpack.encode(bodies))
            while not (replies := self._receive(process, seconds)):
                pass  # an empty message starts the time anew
        finally:
            slot.busy_since = None
        is_quick = time.monotonic() - started < _QUICK_SECONDS
        slot.together = min(2 * slot.together, _MOST_TOGETHER) if is_quick else 1
        # Memory that one request leaves behind must not fail the next.
        if process.memory() >= self.limits.memory * 2 / 3:
            slot.end_process()
        return replies

    def _receive(self, process: ChildProcess, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                return process.receive(min(left, _MEMORY_CHECK_SECONDS))
            if process.memory() > self.limits.memory:
                raise MemoryError("it took too much memory")
        raise TimeoutError("it took too long")


def serve(answer: Callable[[Any], object], request_type: Any) -> None:
    """The child's loop: reply to each request with what `answer` gives, until the parent goes."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold people's documents
    decode = msgspec.msgpack.Decoder(list[request_type]).decode
    with suppress(EOFError, ConnectionError):
        while requests := decode(parent().recv_bytes()):
            parent().send_bytes(msgspec.msgpack.encode(list(map(answer, requests))))


def extend_deadline() -> None:
    """In a child: start the time limit of the current request anew."""
    parent().send_bytes(b"")
