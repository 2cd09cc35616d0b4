"""Hands a fetched document, such as a bill, to the inbox, and gives one row that describes it."""

import mimetypes
import re
from hashlib import sha256
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from pipelines.context import Context
from pipelines.errors import RunFailed
from pipelines.records import Page, Row
from pipelines.steps.base import Parser


class InboxAppender(Parser):
    def run(self, page: Page, context: Context) -> list[Row]:
        host = context.run.host
        file_name = _file_name(page)
        if not host.dry_run:
            if host.drop is None:
                raise RunFailed("InboxAppender needs an inbox, and there is none")
            host.drop(file_name, page.content)
        return [Row({"file_name": file_name, "sha256": sha256(page.content).hexdigest()})]


def _file_name(page: Page) -> str:
    """The URL's last part, made harmless, with the ending that the content's type has."""
    last_part = unquote(PurePosixPath(urlsplit(page.url).path).name)
    name = re.sub(r"[^\w.-]+", "_", last_part).strip("._-")[-60:] or "document"
    media_type = page.content_type.partition(";")[0].strip().lower()
    if media_type in ("application/octet-stream", mimetypes.guess_type(name)[0]):
        return name
    return name + (mimetypes.guess_extension(media_type) or "")
