"""The pages that a run has yet to fetch. Each is fetched once per locator name and group."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

from pipelines.fetch.urls import identity, is_web
from pipelines.records import Locator


class Frontier:
    def __init__(self, base: Path, max_pages: int) -> None:
        self._base = base
        self._room = max_pages
        self._waiting: deque[Locator] = deque()
        self._seen: set[tuple[str, str, str]] = set()
        self.overflowed = False

    def __iter__(self) -> Iterator[Locator]:
        while self._waiting:
            yield self._waiting.popleft()

    def add(self, locator: Locator) -> None:
        key = self._key(locator, locator.url)
        if key in self._seen:
            return
        if self._room:
            self._room -= 1
            self._seen.add(key)
            self._waiting.append(locator)
        else:
            self.overflowed = True

    def is_new_destination(self, locator: Locator, final_url: str) -> bool:
        """Notes where a locator led. False if it was redirected to a page that is read anyway."""
        if final_url == locator.url or not is_web(final_url):
            return True
        key = self._key(locator, final_url)
        is_new = key not in self._seen or key == self._key(locator, locator.url)
        self._seen.add(key)
        return is_new

    def _key(self, locator: Locator, url: str) -> tuple[str, str, str]:
        return locator.name, locator.group, identity(url, self._base)
