"""Checked zip files in a folder beside the database, kept until they have been applied."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from daemon.common.logs import log
from daemon.sources.base import SourceError
from daemon.sources.datafordeler.service import File, FileService
from daemon.sources.http import CHUNK_BYTES, Chunks, HttpError, MalformedReply, NetworkError
from daemon.sources.json_stream import read_rows
from store.extracts.chunks import RowChunk

# Sorting a file's rows and logging them takes at least this many times its zipped size.
WORKING_SPACE = 3
# A first load takes more. But a larger zip only has more periods that are over, and not kept.
FIRST_LOAD_SPACE, WHOLE_REGISTER = 9, 16 * 10**9
LARGEST_MEMBER = 200 << 30
_ANNOUNCE_BYTES = 10 << 20
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

Report = Callable[[File, int], None]
"""Is told how many bytes of a file are here."""


class Unusable(SourceError):
    """A listed file that cannot be used. It may mend if the fault can lie in its transfer."""

    def __init__(self, file: File, cause: str, may_mend: bool) -> None:
        super().__init__(file, cause, may_mend)
        self.may_mend = may_mend
        self.file = file

    def __str__(self) -> str:
        return str(self.args[1])


class Empty(Unusable):
    """A total with no rows, as a model version has before it is filled."""


class Downloads:
    """The folder of downloaded files. One that is already there and sound is not fetched again."""

    def __init__(self, folder: Path, service: FileService) -> None:
        self._folder = folder
        self._service = service

    def fetch(
        self, files: Sequence[File], *, first_load: bool, report: Report = lambda *_: None
    ) -> None:
        """Have these files, whole and checked."""
        if not files:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        missing = [file for file in files if not self._is_here(file)]
        for file in set(files) - set(missing):
            report(file, size_of([file]))
        needed = size_of(missing) + working_space(files, first_load=first_load)
        if needed > (free := shutil.disk_usage(self._folder).free):
            raise SourceError(
                f"the next files need at least {needed / 1e9:,.1f} GB of disk in "
                f"{self._folder.parent}, and {free / 1e9:,.1f} GB is free"
            )
        # The smallest first: a model version that is listed with empty totals shows at once.
        for file in sorted(missing, key=lambda file: size_of([file])):
            self._download(file, report)
            if file.is_total and _is_empty(self.path(file)):
                self.path(file).unlink()
                raise Empty(file, f"{file.file_name}: the total is empty", may_mend=False)

    def keep_only(self, files: Sequence[File]) -> None:
        for path in set(self._folder.glob("*")) - set(map(self.path, files)):
            if not path.is_dir():  # which is another register's
                path.unlink()

    def remove(self) -> None:
        """Delete the folder and what is in it."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def path(self, file: File) -> Path:
        return self._folder / quote(file.file_name, safe="").lstrip(".")

    def _is_here(self, file: File) -> bool:
        return self.path(file).exists() and _fault(self.path(file), file) is None

    def _download(self, file: File, report: Report) -> None:
        partial_file = Path(f"{self.path(file)}.part")

        def save(chunks: Chunks) -> None:
            with partial_file.open("wb") as target:
                for chunk in chunks:
                    target.write(chunk)
                    report(file, target.tell())
                    if file.file_size_in_bytes and target.tell() > file.file_size_in_bytes:
                        raise _corrupt(file, "it is larger than the listing says")

        if size_of([file]) > _ANNOUNCE_BYTES:
            log.info("downloading %s (%s MB)", file.file_name, f"{size_of([file]) / 1e6:,.0f}")
        try:
            self._service.download(file, save)
            if fault := _fault(partial_file, file):
                raise _corrupt(file, fault)
            partial_file.replace(self.path(file))
        except (HttpError, NetworkError) as error:
            # Expired files stay listed for some hours.
            is_gone = isinstance(error, HttpError) and error.status in (400, 404, 410)
            raise Unusable(file, str(error), may_mend=not is_gone) from None
        finally:
            partial_file.unlink(missing_ok=True)


def working_space(files: Sequence[File], *, first_load: bool) -> int:
    """The least bytes of disk that it takes to apply these files, besides their own."""
    kept = min(FIRST_LOAD_SPACE * size_of(files), WHOLE_REGISTER) if first_load else 0
    return max(WORKING_SPACE * size_of(files), kept)


def rows_in(path: Path) -> Iterator[RowChunk]:
    """The rows of a zip's one JSON file. Its CRC is checked as the last row is read."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in _members(archive):
                with archive.open(member) as data:
                    if (start := data.read(CHUNK_BYTES)).strip():  # an empty file may have no bytes
                        rest = iter(partial(data.read, CHUNK_BYTES), b"")
                        yield from read_rows(chain([start], rest))
    except _DAMAGED as error:
        raise MalformedReply(f"the zip is damaged: {error}") from None


def _is_empty(path: Path) -> bool:
    try:
        return path.stat().st_size < CHUNK_BYTES and next(rows_in(path), None) is None
    except MalformedReply:
        return False  # reading it in earnest names the fault


def _corrupt(file: File, fault: str) -> Unusable:
    return Unusable(file, f"{file.file_name} is corrupt: {fault}", may_mend=True)


def size_of(files: Sequence[File]) -> int:
    return sum(file.file_size_in_bytes or 0 for file in files)


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) > 1:
        raise zipfile.BadZipFile(f"it holds {len(members)} files, not one")
    if members and members[0].file_size > LARGEST_MEMBER:
        raise zipfile.BadZipFile(f"it unpacks to more than {LARGEST_MEMBER >> 30} GB")
    return members


def _fault(path: Path, file: File) -> str | None:
    if file.file_size_in_bytes and (size := path.stat().st_size) != file.file_size_in_bytes:
        return f"its size is {size:,} bytes, not {file.file_size_in_bytes:,}"
    if file.md5_hash:
        with path.open("rb") as data:
            digest = hashlib.file_digest(data, partial(hashlib.md5, usedforsecurity=False))
        if digest.hexdigest() != file.md5_hash.lower():
            return "its MD5 is not the listed one"
    try:
        with zipfile.ZipFile(path) as archive:
            _members(archive)
            return "its CRC is wrong" if not file.md5_hash and archive.testzip() else None
    except _DAMAGED as error:
        return f"the zip is damaged: {error}"
