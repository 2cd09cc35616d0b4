"""Noticing that a file, or anything in a folder, has been edited."""

from contextlib import suppress
from pathlib import Path

Fingerprint = list[tuple[Path, int, int]]
"""Each file, with the time of its last change in nanoseconds, and its size."""


def fingerprint(*paths: Path) -> Fingerprint:
    """A value that changes when any of the files, or any file in the folders, does."""
    found = []
    for file in (file for path in paths for file in (path, *path.rglob("*"))):
        with suppress(OSError):
            if "__pycache__" not in file.parts and not file.is_dir():
                status = file.stat()
                found.append((file, status.st_ctime_ns, status.st_size))
    return sorted(found)
