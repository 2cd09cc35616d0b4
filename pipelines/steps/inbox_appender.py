"""Hands a fetched document, such as a bill, to the inbox, and gives one row that describes it."""

import mimetypes
import re
from hashlib import sha256
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web
from pipelines.records import Page, Row
from pipelines.runtime.context import Context
from pipelines.steps.base import Parser


class InboxAppender(Parser):
    def run(self, page: Page, context: Context) -> list[Row]:
        return [hand_to_inbox(page, context)]


def hand_to_inbox(page: Page, context: Context) -> Row:
    host = context.run.host
    _refuse_web_page(page, context)
    file_name = _file_name(context.run.shown(page.url), page.media_type)
    if not host.dry_run:
        if host.drop is None:
            raise RunFailed("InboxAppender needs an inbox, and there is none")
        host.drop(file_name, page.content)
    return Row({"file_name": file_name, "sha256": sha256(page.content).hexdigest()})


def _refuse_web_page(page: Page, context: Context) -> None:
    """A site that wants a login, or has lost the document, sends a web page in its place."""
    if not page.is_html:
        return
    asked, got = (
        unquote(urlsplit(url).path).rstrip("/") for url in (context.locator.url, page.url)
    )
    has_login = any(
        field.get("type", "").lower() == "password" for field in page.html.iter("input")
    )
    what = "a login form" if has_login else "a web page"
    if is_web(page.url) and asked != got:
        raise RunFailed(f"redirected to {what}, {context.run.shown(page.url)}, not to a document")
    if has_login or asked.lower().endswith((".pdf", ".json", ".txt", ".xml")):
        raise RunFailed(f"this is {what}, not a document")


def _file_name(url: str, media_type: str) -> str:
    """The URL's last part, made harmless, with the ending that the content's type has."""
    last_part = unquote(PurePosixPath(urlsplit(url).path).name)
    name = re.sub(r"[^\w.-]+", "_", last_part).strip("._-")[-60:] or "document"
    if media_type in ("application/octet-stream", mimetypes.guess_type(name)[0]):
        return name
    return name + (mimetypes.guess_extension(media_type) or "")
