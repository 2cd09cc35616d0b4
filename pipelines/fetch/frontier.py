"""The pages that a run has yet to fetch. Each is fetched once per locator name and group."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from pipelines.errors import RunFailed
from pipelines.fetch.urls import identity, is_web
from pipelines.holds.summary import PageSummary, TaskSummary
from pipelines.records import Locator


class Frontier:
    """The queue of pages.

    It gives each locator with a new summary, which says how it was reached.
    """

    def __init__(self, base: Path, max_pages: int, shown: Callable[[str], str]) -> None:
        self._base = base
        self._room = max_pages
        self.too_many = f"the job has more than {max_pages:,} pages (loader.maxPages)"
        self._shown = shown
        # With each page, the id of the first page of its list.
        self._waiting: deque[tuple[Locator, PageSummary, str]] = deque()
        self._current: tuple[PageSummary, str] | None = None
        self._next_pages: Counter[str] = Counter()
        self._seen: set[tuple[str, str, str]] = set()
        self._guesses: set[str] = set()
        self.overflowed = False

    @property
    def page(self) -> PageSummary:
        """The summary of the page that is being read."""
        assert self._current
        return self._current[0]

    @property
    def first_page(self) -> str:
        """The id of the first page of the list that is being read."""
        assert self._current
        return self._current[1]

    @property
    def is_guess(self) -> bool:
        """Whether the page's URL was counted up to, and so may be past the list's end."""
        return bool(self._guesses) and self.page.id in self._guesses

    def __iter__(self) -> Iterator[tuple[Locator, PageSummary]]:
        while self._waiting:
            locator, page, first = self._waiting.popleft()
            self._current = page, first
            yield locator, page

    def add(self, locator: Locator) -> None:
        if self._admit(locator):
            page = PageSummary(locator.group, self._shown(locator.url))
            self._waiting.append((locator, page, page.id))

    def add_link(
        self, locator: Locator, task: str, *, is_next_page: bool, is_guess: bool = False
    ) -> None:
        """Adds a link that a task has found on the page that is being read."""
        assert self._current
        parent, first = self._current
        if not is_next_page:
            parent.tasks.setdefault(task, TaskSummary()).found = True
        if not self._admit(locator):
            return
        page = PageSummary(locator.group, self._shown(locator.url), parent.id, parent.page_numbers)
        if is_guess:
            self._guesses.add(page.id)
        if is_next_page:
            self._next_pages[first] += 1
            page.page_numbers = {**parent.page_numbers, first: self._next_pages[first] + 1}
        self._waiting.append((locator, page, first if is_next_page else page.id))

    def count_page(self) -> None:
        """Counts a page that a step fetches by itself, and fails past `loader.maxPages`."""
        if not self._room:
            raise RunFailed(self.too_many)
        self._room -= 1

    def _admit(self, locator: Locator) -> bool:
        key = self._key(locator, locator.url)
        if key in self._seen:
            return False
        if not self._room:
            self.overflowed = True
            return False
        self._room -= 1
        self._seen.add(key)
        return True

    def is_new_destination(self, locator: Locator, final_url: str) -> bool:
        """Notes where a locator led. False if it was redirected to a page that is read anyway."""
        if final_url == locator.url or not is_web(final_url):
            return True
        key = self._key(locator, final_url)
        is_new = key not in self._seen or key == self._key(locator, locator.url)
        self._seen.add(key)
        return is_new

    def _key(self, locator: Locator, url: str) -> tuple[str, str, str]:
        # A link from a cached page to itself has the hash in place of the secret.
        user = (urlsplit(url).username or "") if "@" in url else ""
        return locator.name, locator.group, user + self._shown(identity(url, self._base))
