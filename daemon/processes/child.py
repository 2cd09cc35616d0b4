"""A Python module run as a child process, which cannot outlive the thread that starts it."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

START_SECONDS = 60
_PR_SET_PDEATHSIG = 1


class Crashed(Exception):
    """The child has ended. The message is its signal or exit status."""


class ChildProcess:
    """Starts `python -m module` and exchanges messages with it. Use it from one thread."""

    def __init__(self, module: str, *arguments: str, files: Sequence[int] = ()) -> None:
        self._connection, theirs = Pipe()
        self._ready = False
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SPEJL_", "NOTIFY_"))}
        inherited["ORT_DISABLE_TELEMETRY"] = "1"  # a user's parser or step may import onnxruntime
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the working folder, with its own `parsers` perhaps, off the path.
                [sys.executable, "-Pm", module, str(theirs.fileno()), *arguments],
                pass_fds=[theirs.fileno(), *files],
                stdin=subprocess.DEVNULL,
                env=inherited,
                start_new_session=True,
            )

    def send(self, message: bytes) -> None:
        """Send a message, waiting first until the child has started."""
        self._ready = self._ready or bool(self.receive(START_SECONDS))
        with suppress(ConnectionError):  # `receive` tells how it ended
            self._connection.send_bytes(message)

    def receive(self, timeout: float) -> bytes:
        """The child's next message. Raises TimeoutError or Crashed."""
        try:
            if not self._connection.poll(timeout):
                raise TimeoutError
            return self._connection.recv_bytes()
        except (EOFError, ConnectionError):
            self.kill()
            code = self._process.wait()
            cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
            raise Crashed(cause) from None

    def memory(self) -> int:
        """Its resident bytes, or 0 if it has just ended or this is not Linux."""
        try:
            pages = Path(f"/proc/{self._process.pid}/statm").read_bytes().split()[1]
        except OSError:
            return 0
        return int(pages) * mmap.PAGESIZE

    def kill(self) -> None:
        """End it and whatever it has started. Any thread may call this."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()


@cache
def parent() -> Connection:
    """In a child: the connection to its parent. Raises ConnectionError if that is gone."""
    if sys.platform == "linux":  # a child that hangs must not outlive a daemon that is killed
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # systemd signals every process of a service, and the parent decides when this one ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what it prints is not a result
    connection = Connection(int(sys.argv[1]))
    connection.send_bytes(b"ready")
    return connection
