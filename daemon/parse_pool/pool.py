"""Parsing on this machine, in a pool of parser processes and one process for OCR."""

from concurrent.futures import Future
from pathlib import Path

from daemon.common.config import ParserSettings
from daemon.common.errors import describe
from daemon.parse_pool.base import (
    OCR,
    Deferred,
    Forward,
    LaneHealth,
    ParseOutcome,
    ParseReply,
    ParseRequest,
)
from daemon.processes.child import Crashed
from daemon.processes.pool import Limits, ProcessPool
from parsers.document import Scan
from parsers.formats.containers import Unpacked
from parsers.result import Result

WINDOW = 256  # jobs queued, enough to keep the processes busy while the inbox commits
MOST_STUCK = 16
MAX_MEMORY = 750_000_000  # bytes for one process; a real bill takes under 100 MB
MAX_OCR_MEMORY = 2_000_000_000
_SMALL_BYTES = 30_000
_CHILD = "daemon.parse_pool.child"

# msgspec cannot decode a union of two untagged structs, so each part comes as a pair.
_Encoded = list[tuple[Result | None, Forward | None]] | Deferred | Unpacked


class LocalPool:
    """Parses files in child processes. OCR has its own, so that it never holds up other bills."""

    def __init__(self, settings: ParserSettings, lessons: Path | None = None) -> None:
        limits = Limits(
            settings.processes, settings.timeout.total_seconds(), MAX_MEMORY, MOST_STUCK
        )
        command = _CHILD, str(settings.path), *([str(lessons)] if lessons else [])
        self._parsers = ProcessPool[_Encoded](command, _Encoded, limits)
        limits = Limits(1, settings.ocr_timeout.total_seconds(), MAX_OCR_MEMORY, keep_idle=False)
        self._ocr = ProcessPool[Scan]((_CHILD,), Scan, limits)

    def room(self, lane: str | None) -> int:
        # The caller asks this often while it waits, which is when a stuck process shows.
        self._parsers.start_more()
        return 2 if lane == OCR else WINDOW

    def submit(self, job: ParseRequest, lane: str | None = None) -> Future[ParseOutcome]:
        if lane == OCR:
            return self._ocr.submit(job, self._as_scan)
        is_small = len(job.content) <= _SMALL_BYTES
        return self._parsers.submit(job, lambda r: whole(self._as_reply(r)), is_small=is_small)

    def split(self, job: ParseRequest) -> Future[ParseReply]:
        """Parse a file's documents one by one, and hand back those of remote suppliers."""
        return self._parsers.submit(job, self._as_reply, is_small=len(job.content) <= _SMALL_BYTES)

    def recognise(self, job: ParseRequest) -> Future[Scan]:
        """Read a file's pictures with OCR."""
        return self._ocr.submit(job, self._as_scan)

    def conditions(self) -> dict[str, LaneHealth]:
        return {}

    def close(self) -> None:
        self._parsers.close()
        self._ocr.close()

    def _as_reply(self, reply: _Encoded | Exception) -> ParseReply:
        if not isinstance(reply, Exception):
            return [p for pair in reply for p in pair if p] if isinstance(reply, list) else reply
        cause = _cause("the parser", self._parsers.limits, reply)
        may_pass = isinstance(reply, Crashed | OSError) and not isinstance(reply, TimeoutError)
        return Deferred(None, cause) if may_pass else [Result.failure(cause)]

    def _as_scan(self, reply: Scan | Exception) -> Scan:
        """When OCR fails, the file's other pages are still parsed."""
        if isinstance(reply, Scan):
            return reply
        return Scan(fault=_cause("OCR", self._ocr.limits, reply))


def _cause(worker: str, limits: Limits, error: Exception) -> str:
    match error:
        case MemoryError():
            limit = f"{limits.memory // 1_000_000} MB of memory"
            return f"{worker} went over the limit of {limit}, and was killed"
        case TimeoutError():
            return f"{worker} timed out after {limits.seconds:g} s, and was killed"
        case Crashed():
            return f"{worker} crashed ({error})"
        case OSError():
            return f"no parser process could be started: {describe(error)}"
    return f"{worker} gave a malformed result: {error}"


def whole(reply: ParseReply) -> ParseOutcome:
    """Combine the results of a file's documents into one."""
    if not isinstance(reply, list):
        return reply
    return Result.combined([part for part in reply if isinstance(part, Result)])
