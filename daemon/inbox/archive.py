"""Where files go from the inbox: a folder for each document, under `archive` or `failed`."""

import errno
import filecmp
import os
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from daemon.common.config import Config
from daemon.inbox.decision_files import DecisionFiles
from daemon.inbox.deposit import PRIVATE_FOLDER
from daemon.inbox.listing import LEAVING, Signature
from daemon.inbox.readiness import Ready
from parsers.document import MAX_BYTES
from parsers.formats.mail_names import digest_in
from store.tables import Row

REASON = "reason.txt"
_COPYING = ".copying"
_FORGOTTEN_MAIL = ".forgotten-mail"
_SUFFIX = re.compile(r"\.[A-Za-z]{3,4}\Z")
_DOCUMENT_ID = re.compile("[0-9a-f]{24}")


def folder_id(file: Path) -> str | None:
    """The name of the file's folder, if that could be a document's folder from an archive."""
    name = file.parent.name
    return name if _DOCUMENT_ID.fullmatch(name) else None


class Archive:
    """The folders `archive` and `failed`.

    No dropped file is overwritten, and none is deleted unless it is a copy or forgotten.
    """

    def __init__(self, config: Config) -> None:
        self._settings = config.inbox
        self.decisions = DecisionFiles(config.inbox.archive)
        self._leaving = config.inbox.path / LEAVING
        self._oversize = Path(f"{config.database}-oversize")

    def take(self, ready: Ready, document: Row, *, is_copy: bool = False) -> None:
        """Move a file whose document is in the database. A copy is not archived a second time."""
        name, content = ready.path.name, ready.arrival.content
        if is_copy and (name == REASON or self._has(document, ready.path)):
            self.discard(ready)
            return
        folder = _made(self._home(document))
        target = _vacant(folder / (f"_{REASON}" if name == REASON else name))
        held = self._hold(ready)
        if held and (content is None or len(content) == ready.signature.size):
            _move(held, target)
        elif content is not None:  # the file has been replaced, or was only the document's end
            target.write_bytes(content)
            if held:
                held.unlink()

    def discard(self, ready: Ready) -> None:
        with suppress(FileNotFoundError):
            if Signature.of(ready.path.lstat()) == ready.signature:
                ready.path.unlink()

    def tidy(self) -> None:
        with suppress(OSError):
            self._leaving.rmdir()

    def arrange(self, document: Row) -> None:
        """Put a document's files where its status says."""
        failed = self._failed(document)
        if document["status"] != "failed":
            if failed.exists():
                _gather([failed], self._archived(document))
            return
        _gather(self._folders(document), failed)
        if failed.exists():
            if document["size"] > MAX_BYTES:
                self._keep_oversize(document)
            reason = "".join(f"{problem}\n" for problem in document["problems"])
            (failed / REASON).write_text(reason, encoding="utf-8")

    def keep(self, member: Row, content: bytes) -> None:
        """Give a document a file of its own, since the mail or zip that it is in must go."""
        if not any(map(_files, self._folders(member))):
            suffix = _SUFFIX.search(member["file_name"])
            name = member["id"] + (suffix[0] if suffix else "")
            (_made(self._home(member)) / name).write_bytes(content)

    def adopt(self, document: Row, former: Row) -> None:
        """Give a document the files of one that it supersedes."""
        _gather(self._folders(former), self._home(document))

    def failed_ids(self) -> list[str]:
        return [folder.name for folder in self._settings.failed.glob("*")]

    def return_if_grown(self, document: Row) -> None:
        for file in *_files(self._archived(document)), *_files(self._failed(document)):
            if file.lstat().st_size > document["size"]:
                target = self._settings.path / document["file_name"]
                target.parent.mkdir(parents=True, exist_ok=True)
                _move(file, _vacant(target))

    def erase(self, document: Row, content: bytes | None) -> list[Path]:
        """Delete a document's files, also one that could not be moved out of the inbox yet."""
        erased = []
        if not document.get("container_id") and (digest := digest_in(document["file_name"])):
            with (_made(self._settings.archive) / _FORGOTTEN_MAIL).open("a") as notes:
                print(digest, file=notes)
        for folder in filter(Path.exists, [*self._folders(document), self._kept(document)]):
            erased += _files(folder)
            shutil.rmtree(folder)
        inbox = self._settings.path
        dropped = [] if document.get("container_id") else [inbox / document["last_file_name"]]
        for file in *dropped, *_files(self._leaving):
            has_size = file.is_file() and file.stat().st_size == document["size"]
            if has_size and content is not None and file.read_bytes() == content:
                file.unlink()
                erased.append(file)
        return erased

    def forgotten_mail(self) -> set[str]:
        """The digests of the fetched mails that were erased. A restored database may lack them."""
        file = self._settings.archive / _FORGOTTEN_MAIL
        return set(file.read_text().split()) if file.exists() else set()

    def _keep_oversize(self, document: Row) -> None:
        """The database lacks these bytes, and the user may empty `failed`."""
        folder = _made(self._kept(document))
        for file in _files(self._failed(document)):
            if not any(filecmp.cmp(file, kept) for kept in _files(folder)):
                target = _vacant(folder / file.name)
                try:
                    target.hardlink_to(file)
                except OSError:  # it is on another file system, or another account's
                    _copy(file, target)

    def _has(self, document: Row, file: Path) -> bool:
        twins = filter(Path.is_file, (folder / file.name for folder in self._folders(document)))
        return file.exists() and any(filecmp.cmp(file, twin, shallow=False) for twin in twins)

    def _hold(self, ready: Ready) -> Path | None:
        """Move the file to LEAVING. None if it is no longer the file that was read."""
        try:
            if Signature.of(ready.path.lstat()) != ready.signature:
                return None
            held = ready.path
            if held.parent != self._leaving:
                if not self._leaving.exists():
                    self._leaving.mkdir(exist_ok=True)
                held = _vacant(self._leaving / held.name)
                ready.path.rename(held)
        except FileNotFoundError:
            return None
        # A file that was replaced just before the rename stays in LEAVING for the next scan.
        return held if Signature.of(held.lstat()) == ready.signature else None

    def _folders(self, document: Row) -> list[Path]:
        """After a restore, a document's folder may be under another month than its row says."""
        return [*self._settings.archive.glob(f"*/{document['id']}"), self._failed(document)]

    def _home(self, document: Row) -> Path:
        failed = document["status"] == "failed"
        return self._failed(document) if failed else self._archived(document)

    def _archived(self, document: Row) -> Path:
        return self._settings.archive.joinpath(document["received_at"][:7], document["id"])

    def _failed(self, document: Row) -> Path:
        return self._settings.failed.joinpath(document["id"])

    def _kept(self, document: Row) -> Path:
        return self._oversize.joinpath(document["id"])


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.name not in (REASON, _COPYING))


def _made(folder: Path) -> Path:
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    return folder


def _gather(folders: list[Path], home: Path) -> None:
    for folder in folders:
        if folder != home and folder.exists():
            for file in _files(folder):
                _move(file, _vacant(_made(home) / file.name))
            for name in REASON, _COPYING:
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()


def _vacant(path: Path) -> Path:
    """The path, or else the first free one of `name (2).ext`, `name (3).ext` and so on."""
    if not os.path.lexists(path):
        return path
    others = (path.with_name(f"{path.stem[:60]} ({n}){path.suffix[:10]}") for n in count(2))
    return next(p for p in others if not os.path.lexists(p))


def _move(source: Path, target: Path) -> None:
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy(source, target)
        source.unlink()


def _copy(source: Path, target: Path) -> None:
    """The copy gets its name only when it is whole and on disk."""
    partial = target.with_name(_COPYING)
    shutil.copyfile(source, partial, follow_symlinks=False)
    with partial.open("rb") as copy:
        os.fsync(copy.fileno())
    status = source.stat()
    os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
    partial.rename(target)
