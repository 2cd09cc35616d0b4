"""A document as a person would see it. Child processes read the files, which may be hostile."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from daemon.processes.child import ChildProcess, Crashed

SECONDS = 10
_PROCESSES = 3


class Job(msgspec.Struct):
    file_name: str
    content: bytes
    page: int | None = None
    """The index of the page to draw. Without one, the pages are listed."""
    mention: str = ""
    """Of a file with many texts, show those that have this."""


class Original(msgspec.Struct):
    sizes: list[tuple[int, int]] = []
    """Of the pages that can be drawn."""
    texts: list[str] = []
    png: bytes = b""
    note: str = ""


class Originals:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_PROCESSES)
        self._processes: dict[int, ChildProcess] = {}

    def submit(self, job: Job) -> Future[Original]:
        return self._threads.submit(self._ask, job)

    def warm_up(self) -> None:
        self.submit(Job("", b"text"))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._processes.values()):
            process.kill()

    def _ask(self, job: Job) -> Original:
        thread = threading.get_ident()
        if thread not in self._processes:
            self._processes[thread] = ChildProcess("daemon.web.drawing")
        try:
            self._processes[thread].send(msgspec.msgpack.encode(job))
            return msgspec.msgpack.decode(self._processes[thread].receive(SECONDS), type=Original)
        except (TimeoutError, Crashed, msgspec.DecodeError):
            self._processes.pop(thread).close()
            return Original(note="It cannot be shown: it takes too much time or memory.")
