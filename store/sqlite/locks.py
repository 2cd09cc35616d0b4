"""Named locks between threads and processes. The kernel frees them when their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from store.errors import AlreadyRunning


class Locks:
    """One connection's named locks, each a file in a folder beside the database."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: set[str] = set()

    @contextmanager
    def hold(self, name: str, *, wait: bool = False) -> Iterator[None]:
        """Hold `name`, or raise AlreadyRunning. The holder may take it again."""
        if name in self._held:
            yield
            return
        self._folder.mkdir(exist_ok=True)
        # Read-only, so that a lock file left by root does not shut the daemon's account out.
        path = self._folder / quote(name, safe=" ")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise AlreadyRunning(f"{name} is already running on this database") from None
            self._held.add(name)
            try:
                yield
            finally:
                self._held.remove(name)

    def is_held(self, name: str) -> bool:
        """Whether someone else holds it. Asking needs no right to write."""
        try:
            with (self._folder / quote(name, safe=" ")).open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False
