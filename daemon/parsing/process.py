"""The parent's handle on one parser process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

START_SECONDS = 60


class Crashed(Exception):
    pass


class ParserProcess:
    """Use it from the thread that made it: Linux ends the child when that thread ends."""

    def __init__(self, suppliers: Path) -> None:
        self._connection, theirs = Pipe()
        self._ready = False
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the working folder, with its own `parsers` perhaps, off the path.
                [sys.executable, "-Pm", "daemon.parsing.child", str(theirs.fileno()), suppliers],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={
                    k: v for k, v in os.environ.items() if not k.startswith(("SPEJL_", "NOTIFY_"))
                },
                start_new_session=True,
            )

    def ask(self, request: bytes, timeout: float) -> bytes:
        """Raises TimeoutError or Crashed, after which the process is of no more use."""
        try:
            if not self._ready:  # starting Python does not count against the document's time
                self._ready = bool(self._receive(START_SECONDS))
            self._connection.send_bytes(request)
            return self._receive(timeout)
        except (EOFError, ConnectionError):
            self.kill()
            code = self._process.wait()
            cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
            raise Crashed(cause) from None

    def kill(self) -> None:
        """End it and whatever it has started. Any thread may call this."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()

    def _receive(self, timeout: float) -> bytes:
        if not self._connection.poll(timeout):
            raise TimeoutError
        return self._connection.recv_bytes()
