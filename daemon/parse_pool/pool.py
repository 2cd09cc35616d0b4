"""Local parsing: a few processes, and more while some are stuck on slow documents."""

import mmap
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

import msgspec

from daemon.common.config import ParserSettings
from daemon.common.errors import describe
from daemon.parse_pool.base import OCR, Condition, Deferred, Forward, Outcome, ParseRequest, Reply
from daemon.processes.child import START_SECONDS, ChildProcess, Crashed
from parsers.document import Scan
from parsers.formats.containers import Unpacked
from parsers.result import Result

T = TypeVar("T")

WINDOW = 256  # jobs queued, enough to keep the processes busy while the inbox commits
STUCK_SECONDS = 1
MOST_STUCK = 16
MAX_MEMORY = 750_000_000  # bytes for one process; a real bill takes under 100 MB
MAX_OCR_MEMORY = 2_000_000_000
_MEMORY_CHECK_SECONDS = 0.02

_IDLE_SECONDS = 10

# Each exchange with a process takes the interpreter from the inbox's thread several times. So while
# small documents prove quick, more and more of them are sent together.
_MOST_TOGETHER = 32
_SMALL_BYTES = 30_000
_QUICK_SECONDS = 0.1

_Said = list[tuple[Result | None, Forward | None]] | Deferred | Unpacked | Scan
_decode = msgspec.msgpack.Decoder(_Said).decode
_decode_several = msgspec.msgpack.Decoder(list[_Said]).decode


@dataclass(frozen=True)
class _Work:
    """One kind of process, and its limits."""

    name: str
    command: tuple[str, ...]
    processes: int
    timeout: float
    memory: int
    most_stuck: int = 0
    stays: bool = True
    """Whether a process is kept while there is nothing for it to do."""
    takes_several: bool = True


class _ParserProcess(ChildProcess):
    """Its memory is watched from outside.

    Under a limit set with setrlimit, PDFium would abort with no cause, or skip what did not fit.
    """

    _pid: int | None = None

    def reply(self, timeout: float, memory: int) -> bytes:
        """Raises TimeoutError, MemoryError or Crashed. An empty message starts the time anew."""
        self._pid = self._pid or int(self.receive(START_SECONDS))
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                if message := self.receive(min(left, _MEMORY_CHECK_SECONDS)):
                    return message
                deadline = time.monotonic() + timeout
            if self.memory() > memory:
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
    together: int = 1
    """How many jobs its process may be sent at once."""

    def end_process(self) -> None:
        if self.process:
            self.process.close()
            self.process, self.together = None, 1


class LocalPool:
    """OCR has a process of its own, so that it never holds up other bills."""

    def __init__(self, settings: ParserSettings) -> None:
        parser = "daemon.parse_pool.child", str(settings.path)
        timeout, ocr_timeout = (
            settings.timeout.total_seconds(),
            settings.ocr_timeout.total_seconds(),
        )
        self._parsers = _Processes(
            _Work("the parser", parser, settings.processes, timeout, MAX_MEMORY, MOST_STUCK)
        )
        ocr = ("daemon.parse_pool.ocr_child",)
        self._ocr = _Processes(
            _Work("OCR", ocr, 1, ocr_timeout, MAX_OCR_MEMORY, stays=False, takes_several=False)
        )

    def room(self, lane: str | None) -> int:
        # The caller asks this often while it waits, which is when a stuck process shows.
        self._parsers.start_more()
        return 2 if lane == OCR else WINDOW

    def submit(self, job: ParseRequest, lane: str | None = None) -> Future[Outcome]:
        if lane == OCR:
            return self._ocr.submit(job, _as_scan)
        return self._parsers.submit(job, whole)

    def split(self, job: ParseRequest) -> Future[Reply]:
        """Parse a file's documents, apart from those of the job's remote suppliers."""
        return self._parsers.submit(job, lambda reply: reply)

    def recognise(self, job: ParseRequest) -> Future[Scan]:
        return self._ocr.submit(job, _as_scan)

    def conditions(self) -> dict[str, Condition]:
        return {}

    def close(self) -> None:
        self._parsers.close()
        self._ocr.close()


class _Queued(NamedTuple):
    job: ParseRequest
    future: Future[Any]
    convert: Callable[[Reply], Any]
    goes_alone: bool

    def answer(self, reply: Reply) -> None:
        with suppress(InvalidStateError):  # whoever waited for it has been cancelled
            self.future.set_result(self.convert(reply))


class _Processes:
    def __init__(self, work: _Work) -> None:
        self._work = work
        self._queue: SimpleQueue[_Queued | None] = SimpleQueue()
        self._slots: list[_Slot] = []
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, job: ParseRequest, convert: Callable[[Reply], T]) -> Future[T]:
        future: Future[T] = Future()
        goes_alone = not self._work.takes_several or len(job.content) > _SMALL_BYTES
        self._queue.put(_Queued(job, future, convert, goes_alone))
        self.start_more()
        return future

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

    def start_more(self) -> None:
        with self._lock:
            lacking = min(self._wanted() - len(self._slots), self._queue.qsize())
            for _ in range(0 if self._closed else lacking):
                slot = _Slot()
                slot.thread = threading.Thread(target=self._serve, args=[slot], daemon=True)
                self._slots.append(slot)
                slot.thread.start()

    def _wanted(self) -> int:
        long_ago = time.monotonic() - STUCK_SECONDS
        stuck = sum((slot.busy_since or long_ago) < long_ago for slot in self._slots)
        return self._work.processes + min(stuck, self._work.most_stuck)

    def _serve(self, slot: _Slot) -> None:
        try:
            while not self._leaves(slot):
                try:
                    item = self._queue.get(timeout=_IDLE_SECONDS)
                except Empty:
                    if not self._work.stays:
                        slot.end_process()
                    continue
                several, item = self._gather(item, slot.together)
                if several:
                    self._parse_several(slot, several)
                if item and not self._closed:
                    item.answer(self._parse(slot, item.job))
        finally:
            slot.end_process()

    def _leaves(self, slot: _Slot) -> bool:
        with self._lock:
            if leaves := self._closed or len(self._slots) > self._wanted():
                self._slots.remove(slot)
            return leaves

    def _gather(self, item: _Queued | None, most: int) -> tuple[list[_Queued], _Queued | None]:
        """The jobs to send together, from this one on, and the one after them that goes alone."""
        most = min(most, self._queue.qsize() // self._work.processes)
        several: list[_Queued] = []
        while most > 1 and item and not item.goes_alone:
            several.append(item)
            item = None
            if len(several) < most:
                with suppress(Empty):
                    item = self._queue.get_nowait()
        return several, item

    def _parse_several(self, slot: _Slot, several: list[_Queued]) -> None:
        """If they fail or take long, each is tried alone, which shows whose fault it is."""
        jobs = [item.job for item in several]
        try:
            said = self._ask(slot, jobs, min(STUCK_SECONDS, self._work.timeout))
            answered = list(zip(several, _decode_several(said), strict=True))
        except (MemoryError, TimeoutError, Crashed, OSError, msgspec.DecodeError):
            slot.end_process()
            for item in several:
                self._queue.put(item._replace(goes_alone=True))
            return
        for item, reply in answered:
            item.answer(_as_reply(reply))

    def _ask(self, slot: _Slot, jobs: ParseRequest | list[ParseRequest], timeout: float) -> bytes:
        work = self._work
        process = slot.process = slot.process or _ParserProcess(*work.command)
        if self._closed:  # it began too late for close() to see it
            process.kill()
        started = slot.busy_since = time.monotonic()
        try:
            process.send(msgspec.msgpack.encode(jobs))
            said = process.reply(timeout, work.memory)
        finally:
            slot.busy_since = None
        is_quick = time.monotonic() - started < _QUICK_SECONDS
        slot.together = min(2 * slot.together, _MOST_TOGETHER) if is_quick else 1
        # Memory that one document leaves behind must not fail the next.
        if process.memory() >= work.memory * 2 / 3:
            slot.end_process()
        return said

    def _parse(self, slot: _Slot, job: ParseRequest) -> Reply:
        work = self._work
        reply: Reply
        try:
            return _as_reply(_decode(self._ask(slot, job, work.timeout)))
        except MemoryError:
            limit = f"{work.memory // 1_000_000} MB of memory"
            reply = [Result.failure(f"{work.name} went over the limit of {limit}, and was killed")]
        except TimeoutError:
            cause = f"{work.name} timed out after {work.timeout:g} s, and was killed"
            reply = [Result.failure(cause)]
        except Crashed as error:
            reply = Deferred(None, f"{work.name} crashed ({error})")
        except msgspec.DecodeError as error:
            reply = [Result.failure(f"{work.name} gave a malformed result: {error}")]
        except OSError as error:
            reply = Deferred(None, f"no parser process could be started: {describe(error)}")
        slot.end_process()
        return reply


def _as_reply(said: _Said) -> Reply:
    return [part for pair in said for part in pair if part] if isinstance(said, list) else said


def whole(reply: Reply) -> Outcome:
    if not isinstance(reply, list):
        return reply
    return Result.combined([part for part in reply if isinstance(part, Result)])


def _as_scan(reply: Reply) -> Scan:
    """When OCR fails, the file's other pages are still parsed."""
    outcome = whole(reply)
    if isinstance(outcome, Result):
        return Scan(fault=outcome.problems[0])
    if isinstance(outcome, Deferred):
        return Scan(fault=outcome.problem)
    assert isinstance(outcome, Scan)
    return outcome
