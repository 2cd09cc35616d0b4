"""Where files go from the inbox: a folder for each document, under `archive` or `failed`."""

import errno
import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from daemon.config import InboxSettings
from daemon.inbox.listing import LEAVING, Signature
from daemon.inbox.readiness import Ready
from store.tables import Row

REASON = "reason.txt"
_PRIVATE = 0o750


class Archive:
    """Nothing here overwrites a dropped file, and only `erase` deletes one."""

    def __init__(self, settings: InboxSettings) -> None:
        self._settings = settings

    def take(self, ready: Ready, document: Row) -> None:
        """Move a file whose bytes are in the database."""
        folder = self._made(self._folder(document))
        name = f"_{REASON}" if ready.path.name == REASON else ready.path.name
        if held := self._hold(ready):
            _move(held, _vacant(folder / name))
        elif ready.arrival.content is not None:  # another file has its name by now
            _vacant(folder / name).write_bytes(ready.arrival.content)

    def tidy(self) -> None:
        with suppress(OSError):
            (self._settings.path / LEAVING).rmdir()

    def arrange(self, document: Row, former: Row | None = None) -> None:
        """Put a document's files, and those of one it supersedes, where its status says."""
        home = self._folder(document)
        for folder in self._folders(former or document):
            if folder != home and folder.exists():
                for file in self._files(folder):
                    _move(file, _vacant(self._made(home) / file.name))
                (folder / REASON).unlink(missing_ok=True)
                folder.rmdir()
        if document["status"] == "failed" and home.exists():
            reason = "".join(f"{problem}\n" for problem in document["problems"])
            (home / REASON).write_text(reason, encoding="utf-8")

    def failed_ids(self) -> list[str]:
        return [folder.name for folder in self._settings.failed.glob("*")]

    def return_if_grown(self, document: Row) -> None:
        for file in (file for folder in self._folders(document) for file in self._files(folder)):
            if file.lstat().st_size > document["size"]:
                target = self._settings.path / document["file_name"]
                target.parent.mkdir(parents=True, exist_ok=True)
                _move(file, _vacant(target))

    def erase(self, document: Row) -> list[Path]:
        erased = []
        for folder in filter(Path.exists, self._folders(document)):
            erased += self._files(folder)
            shutil.rmtree(folder)
        return erased

    def _hold(self, ready: Ready) -> Path | None:
        """Take the file out of its writer's reach, and then check that it is the one read."""
        leaving = self._settings.path / LEAVING
        try:
            if Signature.of(ready.path.lstat()) != ready.signature:
                return None
            held = ready.path
            if held.parent != leaving:
                leaving.mkdir(exist_ok=True)
                held = held.rename(_vacant(leaving / held.name))
        except FileNotFoundError:
            return None
        # If it is not, the next scan finds it where it now is.
        return held if Signature.of(held.lstat()) == ready.signature else None

    def _folders(self, document: Row) -> tuple[Path, Path]:
        month, id_ = document["received_at"][:7], document["id"]
        return self._settings.archive / month / id_, self._settings.failed / id_

    def _folder(self, document: Row) -> Path:
        archived, failed = self._folders(document)
        return failed if document["status"] == "failed" else archived

    def _files(self, folder: Path) -> list[Path]:
        return sorted(file for file in folder.glob("*") if file.name != REASON)

    def _made(self, folder: Path) -> Path:
        folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
        return folder


def _vacant(path: Path) -> Path:
    """The path, or else the first free one of `name (2).ext`, `name (3).ext` and so on."""
    others = (path.with_name(f"{path.stem[:60]} ({n}){path.suffix[:10]}") for n in count(2))
    return path if not os.path.lexists(path) else next(p for p in others if not os.path.lexists(p))


def _move(source: Path, target: Path) -> None:
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # Between file systems, the copy must be whole and on disk before the original goes.
        partial = target.with_name(".copying")
        shutil.copyfile(source, partial, follow_symlinks=False)
        with partial.open("rb") as copy:
            os.fsync(copy.fileno())
        partial.rename(target)
        source.unlink()
