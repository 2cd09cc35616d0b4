"""Holds a run's lines until it has succeeded, then replaces each file in one step."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from pipelines.errors import RunFailed
from pipelines.runtime.blocks import Spool


@dataclass
class Output:
    """The lines bound for one file, or for none if `path` is None."""

    path: Path | None
    append: bool
    is_fresh: bool = True
    header: str | None = None
    lines: Spool[list[str]] = field(default_factory=Spool)


class Outputs:
    """The files of one run. A new one gets at most `mode`, as does any in the folder `own`."""

    def __init__(self, own: Path, mode: int) -> None:
        self._own, self._mode = own, mode
        self._outputs: dict[Path | None, Output] = {}

    def open(self, path: Path | None, *, append: bool = False) -> Output:
        """The output for a file, which all the appenders that name it share."""
        return self._outputs.setdefault(path, Output(path, append))

    def lines(self) -> Iterator[str]:
        for output in self._outputs.values():
            if output.header is not None:
                yield output.header
            yield from chain.from_iterable(output.lines)

    def publish(self) -> None:
        """Writes all the files under temporary names, and only then replaces them."""
        files = {path: output for path, output in self._outputs.items() if path}
        with ExitStack() as cleanup:
            try:
                # Every run locks in the same order, so two cannot wait for each other.
                folders = []
                for path in sorted({file.parent for file in files}):
                    folders.append(_lock_folder(path, self._mode, cleanup))
                for path, output in files.items():
                    cleanup.callback(_temporary(path).unlink, missing_ok=True)
                    _write_temporary(path, output, self._mode, path.is_relative_to(self._own))
                for path in files:
                    _temporary(path).replace(path)
                for folder in folders:
                    os.fsync(folder)
            except OSError as error:
                raise RunFailed(f"cannot write {path}: {error.strerror}") from None


def _temporary(path: Path) -> Path:
    """The name to write under. It never varies, so the next run removes what a killed one left."""
    return path.with_name(f".{path.name}.tmp")


def _lock_folder(folder: Path, mode: int, cleanup: ExitStack) -> int:
    for each in reversed([folder, *folder.parents]):
        if not each.is_dir():  # Whoever may read the files may enter their folder.
            each.mkdir(0o700 | mode | (mode & 0o044) >> 2, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    cleanup.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _write_temporary(path: Path, output: Output, mode: int, is_own: bool) -> None:
    _temporary(path).unlink(missing_ok=True)
    with open(_temporary(path), "xb", opener=partial(os.open, mode=mode)) as file:
        if path.exists():
            os.fchmod(file.fileno(), path.stat().st_mode & (mode if is_own else 0o777))
        if output.append and path.exists() and path.stat().st_size:
            with path.open("rb") as earlier:
                shutil.copyfileobj(earlier, file)
                earlier.seek(-1, os.SEEK_END)
                if earlier.read() != b"\n":
                    file.write(b"\n")
        elif output.header is not None:
            file.write(f"{output.header}\n".encode())
        for lines in output.lines:
            file.write("\n".join([*lines, ""]).encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())
