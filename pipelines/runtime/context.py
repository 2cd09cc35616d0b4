"""What a run is given by the program around it, and what a step can see and use."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Any, Protocol

import msgspec

from pipelines.definitions.settings import Settings
from pipelines.errors import RunFailed, Stopped
from pipelines.fetch.frontier import Frontier
from pipelines.fetch.secrets import hide_secrets
from pipelines.fetch.web import Web, WebHost
from pipelines.records import Locator, Page
from pipelines.runtime.files import Outputs
from pipelines.runtime.job import Job, Task
from pipelines.summary import Summary


class PageCache(Protocol):
    """Keeps bytes and their metadata between runs. It may forget anything at any time."""

    def get(self, key: str) -> tuple[bytes, Mapping[str, str]] | None: ...

    def put(self, key: str, content: bytes, metadata: Mapping[str, str]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Host(WebHost):
    """Everything is optional: a step that needs a missing service fails and says so."""

    cache: PageCache | None = None
    query: Callable[[str], Iterable[Mapping[str, Any]]] | None = None
    drop: Callable[[str, bytes], object] | None = None
    match_address: Callable[[str], tuple[str | None, str]] | None = None
    """Gives an address's id and the match's grade."""
    baseline: Summary = field(default_factory=dict)
    """What earlier runs found. A run that loses too much of it is held."""
    salt: bytes = field(default_factory=lambda: os.urandom(16))
    """For the hashes that stand for secrets in URLs. Keys are stable only while it is."""
    timezone: tzinfo = UTC
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    dry_run: bool = False
    writes_files: bool = False
    """The host calls the result's `write_files` itself, once it knows that it can keep the rows."""


class Run:
    """What all the steps of one run share."""

    def __init__(self, job: Job, host: Host) -> None:
        self.job = job
        self.host = host
        self.time: datetime = job.settings.run_time(host.now.astimezone(host.timezone))
        self.frontier = Frontier(job.base, job.settings.max_pages, self.shown)
        self.web = Web(job.settings, job.base, host)
        self.outputs = Outputs()
        self._date_time_texts: dict[datetime, str] = {}

    def check_stop(self) -> None:
        """A step that works for long calls this now and then, which counts as progress too."""
        if self.job.has_own_code:
            self.host.progress(0)
        if self.host.stop.is_set():
            raise Stopped

    def shown(self, url: str) -> str:
        """The URL as it may be stored or shown."""
        return hide_secrets(url, self.host.salt)

    def query(self, sql: str) -> Iterable[Mapping[str, Any]]:
        if self.host.query is None:
            raise RunFailed("this step reads the database, and there is none")
        return self.host.query(sql)

    def date_time_text(self, moment: datetime) -> str:
        if moment not in self._date_time_texts:
            local = moment.astimezone(self.time.tzinfo)
            self._date_time_texts[moment] = self.job.settings.date_times().format(local)
        return self._date_time_texts[moment]

    def setting_text(self, key: str) -> str | None:
        return self.job.properties.get(key, self._default_texts.get(key))

    @cached_property
    def _default_texts(self) -> dict[str, str]:
        return {
            key: value if isinstance(value, str) else str(value).lower()
            for key, value in msgspec.to_builtins(Settings()).items()
            if value is not None
        }


@dataclass(frozen=True)
class Context:
    """One task at work on one locator. `page_number` counts from 1 per task and locator name."""

    run: Run
    task: Task
    locator: Locator
    page: Page | None = None
    page_number: int = 1

    @property
    def settings(self) -> Settings:
        return self.run.job.settings

    @cached_property
    def shown_url(self) -> str:
        return self.run.shown(self.locator.url)

    @property
    def loaded_page(self) -> Page:
        if self.page is None:
            raise RunFailed("this step needs a page, and the task has loaded none")
        return self.page

    def recall(self, *subject: str) -> tuple[bytes, Mapping[str, str]] | None:
        """What an earlier run remembered about this locator."""
        cache = self.run.host.cache
        if cache is None or not self._may_cache:
            return None
        return cache.get(self._cache_key(subject))

    def remember(self, *subject: str, content: bytes, metadata: Mapping[str, str]) -> None:
        host = self.run.host
        if host.cache is not None and self._may_cache and not host.dry_run:
            host.cache.put(self._cache_key(subject), content, metadata)

    @property
    def _may_cache(self) -> bool:
        return self.settings.use_cache and self.settings.cache_pages

    def _cache_key(self, subject: tuple[str, ...]) -> str:
        locator = self.locator
        parts = (self.run.job.name, locator.name, locator.group, self.shown_url)
        return msgspec.json.encode((*parts, *subject)).decode()
