"""Reads a page from disk."""

from datetime import datetime
from pathlib import Path

from pipelines.errors import PageGone, RunFailed
from pipelines.fetch.urls import local_path
from pipelines.records import Locator, Page, Reach


def allowed_path(locator: Locator, base: Path) -> Path:
    if locator.reach < Reach.FOLDER:
        raise RunFailed("refused: a URL from the web cannot lead to a local file")
    path = local_path(locator.url, base)
    if locator.reach is Reach.FOLDER and not path.is_relative_to(base):
        raise RunFailed(f"refused: a link cannot lead to a file outside {base}")
    return path


def read_file(path: Path, max_bytes: int, now: datetime) -> Page:
    if not path.is_file():
        raise PageGone(f"there is no file {path}")
    if path.stat().st_size > max_bytes:
        raise RunFailed(f"the file is larger than {max_bytes:,} bytes (loader.maxBytes)")
    return Page(path.as_uri(), path.read_bytes(), now, "", Reach.FOLDER, max_bytes)
