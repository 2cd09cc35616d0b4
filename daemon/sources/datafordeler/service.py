"""The two calls of the file service, and the API key that goes with them."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from daemon.config import DatafordelerSettings
from daemon.errors import ConfigError
from daemon.sources.base import SourceError
from daemon.sources.datafordeler.model import Register
from daemon.sources.http import Chunks, Http, HttpError, Result
from daemon.sources.json_stream import read_document

KEY_VARIABLE = "SPEJL_DATAFORDELER_API_KEY"
CREDENTIAL = "datafordeler-api-key"
MOST_PAGES = 1000


class File(msgspec.Struct, rename="camel", frozen=True):
    file_name: str
    entity_name: str
    type_of_download: str
    type_of_data: str
    version: str | int
    generation_number: int
    contained_file_format: str
    municipality_code: str | int | None = None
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
    available_file_downloads: list[File]


class FileService:
    def __init__(self, settings: DatafordelerSettings, stop: threading.Event) -> None:
        self._key = _read_key(settings.api_key_file)
        # A good key also gets a 401 now and then.
        self._http = Http(settings, stop, also_retry=(401,))

    def listing(self, register: Register) -> list[File]:
        """The register's national JSON files."""
        query: dict[str, str | int] = {"Register": register.name}
        if len(register.entities) == 1:
            query["Entity"] = register.entities[0].name
        files: list[File] = []
        for number in range(1, MOST_PAGES + 1):
            try:
                page = self._get(
                    "v2.0/GetAvailableFileDownloads",
                    query | {"PageNumber": number},
                    lambda body: read_document(body, _Page),
                    register.name,
                )
            except HttpError as error:
                if error.status == 400 and number == 1:  # how it says that nothing is listed
                    return []
                raise
            if number > 1 and page.pagination_metadata.current_page != number:
                raise SourceError(f"the listing gave another page when asked for page {number}")
            files += [
                file
                for file in page.available_file_downloads
                if file.contained_file_format.lower() == "json" and not file.municipality_code
            ]
            if number >= page.pagination_metadata.total_pages:
                return files
        raise SourceError(f"the listing has more than {MOST_PAGES} pages")

    def download(self, file: File, read: Callable[[Chunks], Result]) -> Result:
        return self._get("v1.0/GetFile", {"Filename": file.file_name}, read, file.file_name)

    def _get(
        self, path: str, query: dict[str, str | int], read: Callable[[Chunks], Result], about: str
    ) -> Result:
        try:
            return self._http.get(path, query | {"apiKey": self._key}, read, about)
        except HttpError as error:
            if error.status != 401:
                raise
            raise SourceError(
                f"{error}: the API key was refused. A new key can take 15 minutes to start "
                "working, and replacing it restarts that wait"
            ) from None


def _read_key(file: Path | None) -> str:
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        return key
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if file is None and credentials and Path(credentials, CREDENTIAL).exists():
        file = Path(credentials, CREDENTIAL)
    if file is None:
        raise ConfigError(f"Datafordeleren needs an API key: set {KEY_VARIABLE} or api_key_file")
    try:
        key = file.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ConfigError("api_key_file is not UTF-8; save it in that encoding") from None
    except OSError as error:
        # The path is left out, in case the key itself was pasted there.
        raise ConfigError(f"api_key_file cannot be read: {error.strerror}") from None
    if not key or "\n" in key:
        raise ConfigError("the API key's file must hold the key, on one line, and nothing else")
    return key
