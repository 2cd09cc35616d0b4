"""Records which pages a run fetched, and plays them back to a later run in place of the site."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from pipelines.errors import PageGone, RunFailed
from pipelines.fetch.variables import Variables
from pipelines.records import Locator, Page, Reach


class PageEntry(Struct, array_like=True):
    """A fetched page but for its bytes, which are known by their digests."""

    url: str
    digests: list[bytes]
    """Of its content, and then of any earlier states."""
    content_type: str
    reach: Reach
    next_link: str
    is_scrolled: bool


class Manifest(Struct):
    """The locators that a run started from, and each page by its group and URL.

    No URL has a secret. A page that was gone has the error's text.
    """

    seeds: list[Locator] = []
    pages: dict[str, PageEntry | str] = {}


class Recorder:
    """Makes a run's manifest. `keep` stores a content, and gives its digest."""

    def __init__(
        self, keep: Callable[[bytes], bytes], shown: Callable[[str], str], variables: Variables
    ) -> None:
        self.manifest = Manifest()
        self._keep, self._shown, self._variables = keep, shown, variables

    def record(self, key: str, load: Callable[[], Page]) -> Page:
        try:
            page = load()
        except PageGone as gone:
            self.manifest.pages.setdefault(key, str(gone))
            raise
        if key not in self.manifest.pages:
            digests = [self._keep(self._hidden(state)) for state in (page.content, *page.earlier)]
            url, next_link = self._shown(page.url), self._shown(page.next_link)
            about = page.content_type, page.reach, next_link, page.is_scrolled
            self.manifest.pages[key] = PageEntry(url, digests, *about)
        return page

    def _hidden(self, content: bytes) -> bytes:
        """The content without the job's secrets, which a site may repeat."""
        if not self._variables.has_secrets:
            return content
        text = self._variables.hide(content.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")


class Playback:
    """The pages of an earlier run. `content` gives the bytes that have a digest."""

    def __init__(self, manifest: Manifest, content: Callable[[bytes], bytes]) -> None:
        self.seeds = manifest.seeds
        self._pages, self._content = manifest.pages, content

    def page(self, key: str, fetched_at: datetime, max_bytes: int) -> Page:
        entry = self._pages.get(key)
        if entry is None:
            raise RunFailed("that run did not fetch this page")
        if isinstance(entry, str):
            raise PageGone(entry)
        content, *earlier = map(self._content, entry.digests)
        about = entry.content_type, entry.reach, max_bytes, entry.next_link
        return Page(entry.url, content, fetched_at, *about, tuple(earlier), entry.is_scrolled)
