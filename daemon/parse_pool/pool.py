"""Local parsing: a few processes, and more while some are stuck on slow documents."""

import mmap
import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import msgspec

from daemon.common.child_process import START_SECONDS, ChildProcess, Crashed
from daemon.common.config import ParserSettings
from daemon.common.errors import describe
from daemon.parse_pool.base import Condition, Deferred, Forward, Outcome, ParseRequest, Parts
from parsers.result import Result

WINDOW = 256  # jobs queued, enough to keep the processes busy while the inbox commits
STUCK_SECONDS = 1
MOST_STUCK = 16
MAX_MEMORY = 750_000_000  # bytes for one process; a real bill takes under 100 MB
_MEMORY_CHECK_SECONDS = 0.02

_CHILD = "daemon.parse_pool.child"
_decode_parts = msgspec.msgpack.Decoder(list[tuple[Result | None, Forward | None]]).decode


class _ParserProcess(ChildProcess):
    """Its memory is watched from outside.

    Under a limit set with setrlimit, PDFium would abort with no cause, or skip what did not fit.
    """

    _pid: int | None = None

    def reply(self, timeout: float) -> bytes:
        """Raises TimeoutError, MemoryError or Crashed."""
        self._pid = self._pid or int(self.receive(START_SECONDS))
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                return self.receive(min(left, _MEMORY_CHECK_SECONDS))
            if self.memory() > MAX_MEMORY:
                raise MemoryError
        raise TimeoutError

    def memory(self) -> int:
        try:
            return int(Path(f"/proc/{self._pid}/statm").read_bytes().split()[1]) * mmap.PAGESIZE
        except OSError:  # it has just ended, or this is not Linux
            return 0


@dataclass(eq=False)
class _Slot:
    thread: threading.Thread | None = None
    process: _ParserProcess | None = None
    busy_since: float | None = None


class LocalPool:
    def __init__(self, settings: ParserSettings) -> None:
        self._settings = settings
        self._queue: SimpleQueue[tuple[ParseRequest, Future[Parts | Deferred]] | None] = (
            SimpleQueue()
        )
        self._slots: list[_Slot] = []
        self._lock = threading.Lock()
        self._closed = False

    def room(self, lane: str | None) -> int:
        # The caller asks this often while it waits, which is when a stuck process shows.
        self._staff()
        return WINDOW

    def submit(self, job: ParseRequest, lane: str | None = None) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        self.split(job).add_done_callback(lambda parts: _finish(outcome, _whole(parts.result())))
        return outcome

    def split(self, job: ParseRequest) -> Future[Parts | Deferred]:
        """Parse a file's documents, apart from those of the job's remote suppliers."""
        future: Future[Parts | Deferred] = Future()
        self._queue.put((job, future))
        self._staff()
        return future

    def conditions(self) -> dict[str, Condition]:
        return {}

    def close(self) -> None:
        with self._lock:
            self._closed, slots = True, list(self._slots)
        for slot in slots:
            self._queue.put(None)
            if process := slot.process:
                process.kill()
        for slot in slots:
            if slot.thread:
                slot.thread.join()

    def _staff(self) -> None:
        with self._lock:
            lacking = min(self._wanted() - len(self._slots), self._queue.qsize())
            for _ in range(0 if self._closed else lacking):
                slot = _Slot()
                slot.thread = threading.Thread(target=self._work, args=[slot], daemon=True)
                self._slots.append(slot)
                slot.thread.start()

    def _wanted(self) -> int:
        long_ago = time.monotonic() - STUCK_SECONDS
        stuck = sum((slot.busy_since or long_ago) < long_ago for slot in self._slots)
        return self._settings.processes + min(stuck, MOST_STUCK)

    def _work(self, slot: _Slot) -> None:
        try:
            while not self._leaves(slot):
                try:
                    item = self._queue.get(timeout=10)
                except Empty:
                    continue
                if item and not self._closed:
                    _finish(item[1], self._parse(slot, item[0]))
        finally:
            if slot.process:
                slot.process.close()

    def _leaves(self, slot: _Slot) -> bool:
        with self._lock:
            if leaves := self._closed or len(self._slots) > self._wanted():
                self._slots.remove(slot)
            return leaves

    def _parse(self, slot: _Slot, job: ParseRequest) -> Parts | Deferred:
        timeout = self._settings.timeout.total_seconds()
        outcome: Parts | Deferred
        try:
            slot.process = slot.process or _ParserProcess(_CHILD, str(self._settings.path))
            if self._closed:  # it began too late for close() to see it
                slot.process.kill()
            slot.busy_since = time.monotonic()
            slot.process.send(msgspec.msgpack.encode(job))
            reply = slot.process.reply(timeout)
            outcome = [part for pair in _decode_parts(reply) for part in pair if part]
            # Memory that one document leaves behind must not fail the next.
            if slot.process.memory() < MAX_MEMORY * 2 / 3:
                return outcome
        except MemoryError:
            limit = f"{MAX_MEMORY // 1_000_000} MB of memory"
            outcome = [Result.failure(f"the parser went over the limit of {limit}, and was killed")]
        except TimeoutError:
            outcome = [Result.failure(f"the parser timed out after {timeout:g} s, and was killed")]
        except Crashed as error:
            outcome = Deferred(None, f"the parser crashed ({error})")
        except msgspec.DecodeError as error:
            outcome = [Result.failure(f"the parser gave a malformed result: {error}")]
        except OSError as error:
            outcome = Deferred(None, f"no parser process could be started: {describe(error)}")
        finally:
            slot.busy_since = None
        if slot.process:
            slot.process.close()
            slot.process = None
        return outcome


def _whole(parts: Parts | Deferred) -> Outcome:
    if isinstance(parts, Deferred):
        return parts
    return Result.combined([part for part in parts if isinstance(part, Result)])


def _finish(future: Future[Any], value: Any) -> None:
    with suppress(InvalidStateError):  # whoever waited for it has been cancelled
        future.set_result(value)
