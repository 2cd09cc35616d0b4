"""The two calls of the file service, and the API key that goes with them."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from daemon.common.config import DatafordelerSettings
from daemon.common.errors import ConfigError
from daemon.common.logs import log
from daemon.common.secrets import read_secret, read_secret_file
from daemon.sources.base import SourceError
from daemon.sources.datafordeler.model import DAR, Register
from daemon.sources.http import FIRST_PAUSE, Chunks, Http, HttpError, Result
from daemon.sources.json_stream import read_document
from store.errors import Stopped

KEY_VARIABLE = "SPEJL_DATAFORDELER_API_KEY"
CREDENTIAL = "datafordeler-api-key"
MOST_PAGES = 1000
_PAST_THE_END = b"greater than the total amount of pages"
_REFUSED_KEY = (
    ": the API key was refused. A new key can take 15 minutes to start working, and replacing it "
    "restarts that wait. If the IT-system lists allowed addresses, this machine's must be there"
)


class File(msgspec.Struct, rename="camel", frozen=True):
    """A total or a delta of one entity, as the service lists it."""

    file_name: str
    entity_name: str
    type_of_download: str
    type_of_data: str
    version: str | int
    generation_number: int
    contained_file_format: str
    point_in_time: str | None = None
    generation_time: str | None = None
    md5_hash: str | None = None
    file_size_in_bytes: int | None = None

    @property
    def is_total(self) -> bool:
        return self.type_of_download.lower() == "totaldownload"


class _Paging(msgspec.Struct, rename="camel"):
    current_page: int
    total_pages: int


class _Page(msgspec.Struct, rename="camel"):
    pagination_metadata: _Paging
    available_file_downloads: list[Any]


class _Refusal(msgspec.Struct, rename="camel"):
    error_code: str | int | None = None
    code: str | int | None = None
    detail: str | None = None


class FileService:
    """Lists and downloads a register's files. No error message holds the API key."""

    def __init__(self, settings: DatafordelerSettings, stop: threading.Event) -> None:
        self._key = _read_key(settings.api_key_file)
        self._stop = stop
        # Up to 45% of the requests with a good key have been seen to get a 401.
        self._retries_of_401 = settings.retries**2
        self.http = Http(settings, stop)

    def listing(self, register: Register) -> list[File]:
        """The national files of the register's entities."""
        files = []
        for entity in register.entities:
            for entry in self._entries(register, entity.name):
                # Another entry may be as odd as it likes.
                name = str(entry.get("entityName")) if isinstance(entry, dict) else ""
                if name.lower() != entity.name.lower() or entry.get("municipalityCode"):
                    continue
                try:
                    files.append(msgspec.convert(entry, File, strict=False))
                except msgspec.ValidationError as error:
                    if str(entry.get("containedFileFormat")).lower() == "json":
                        log.warning("passing over a listed file of %s: %s", name, error)
        return files

    def download(self, file: File, read: Callable[[Chunks], Result]) -> Result:
        return self._get("v1.0/GetFile", {"Filename": file.file_name}, read, file.file_name)

    def _entries(self, register: Register, entity: str) -> Iterator[Any]:
        for number in range(1, MOST_PAGES + 1):
            try:
                page = self._get(
                    "v2.0/GetAvailableFileDownloads",
                    {"Register": register.name, "Entity": entity, "PageNumber": number},
                    lambda body: read_document(body, _Page),
                    f"{register.name} {entity}",
                )
            except HttpError as error:
                if error.status == 400 and _PAST_THE_END in error.body.lower():
                    return
                # What the service says of an entity that it does not have is not known.
                if error.status in (400, 404) and number == 1 and register.name != DAR.name:
                    return
                raise
            if number > 1 and page.pagination_metadata.current_page != number:
                raise SourceError(f"the listing gave another page when asked for page {number}")
            yield from page.available_file_downloads
            if number >= page.pagination_metadata.total_pages:
                return
        raise SourceError(f"the listing has more than {MOST_PAGES} pages")

    def _get(
        self, path: str, query: dict[str, str | int], read: Callable[[Chunks], Result], about: str
    ) -> Result:
        retries = self._retries_of_401
        while True:
            try:
                return self.http.get(path, query | {"apiKey": self._key}, read, about)
            except HttpError as error:
                if error.status != 401 or not retries:
                    error.detail = self._detail(error)
                    raise
            retries -= 1
            if self._stop.wait(FIRST_PAUSE):
                raise Stopped

    def _detail(self, error: HttpError) -> str:
        try:
            refusal = msgspec.json.decode(error.body, type=_Refusal)
        except (msgspec.DecodeError, UnicodeDecodeError):
            refusal = _Refusal(detail=None if b"<" in error.body else repr(error.body)[2:-1])
        parts = filter(None, [refusal.error_code or refusal.code, refusal.detail])
        # A reply may quote the key as it is, or percent-encoded once or more.
        key = "".join(f"(?:{re.escape(c)}|%(?:25)*{ord(c):02x})" for c in self._key)
        said = re.sub(rf"(?i)(?<=apikey=)[^&\s]+|{key}", "***", ": ".join(map(str, parts)))
        return (f" ({said:.300})" if said else "") + (_REFUSED_KEY if error.status == 401 else "")


def _read_key(file: Path | None) -> str:
    if file and not os.environ.get(KEY_VARIABLE, "").strip():
        key = read_secret_file(file, "api_key_file")
    elif not (key := read_secret(CREDENTIAL, KEY_VARIABLE)):
        raise ConfigError(f"Datafordeleren needs an API key: set {KEY_VARIABLE} or api_key_file")
    if not key or "\n" in key:
        raise ConfigError("the API key's file must hold the key, on one line, and nothing else")
    return key
