"""What a run is given by the program around it, and what a step can see and use."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Any, Protocol, TypeVar

import msgspec

from pipelines.definitions.settings import Settings
from pipelines.errors import PageGone, RunFailed, Stopped
from pipelines.fetch.frontier import Frontier
from pipelines.fetch.secrets import hide_secrets
from pipelines.fetch.variables import Variables
from pipelines.fetch.web import Web, WebHost
from pipelines.holds.summary import RunSummary
from pipelines.records import Locator, Page, Row
from pipelines.runtime.blocks import Block
from pipelines.runtime.files import Outputs
from pipelines.runtime.job import Job, Task
from pipelines.runtime.recording import Playback

T = TypeVar("T")


class CacheService(Protocol):
    """Keeps bytes and their metadata between runs. It may forget anything at any time."""

    def get(self, key: str) -> tuple[bytes, Mapping[str, str]] | None: ...

    def put(self, key: str, content: bytes, metadata: Mapping[str, str]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Host(WebHost):
    """The services and state that a program lends a run. A step that needs a missing one fails."""

    cache: CacheService | None = None
    query: Callable[[str], Iterable[Mapping[str, Any]]] | None = None
    drop: Callable[[str, bytes], object] | None = None
    match_address: Callable[[str], tuple[str | None, str]] | None = None
    """Gives an address's id and the match's grade."""
    evaluate: Callable[[str, Sequence[str], Iterable[Sequence[Any]]], list[Any]] | None = None
    """Tests rows with these names against a condition in SQL. Gives 1, 0 or None for each."""
    baseline: RunSummary = field(default_factory=dict)
    """What earlier runs found. A run that loses too much of it is held."""
    last_rows: Callable[[], list[dict[str, Any]]] = list
    """Gives some of the rows in the job's table, by which a broken selector can be found anew."""
    keep_content: Callable[[bytes], bytes] | None = None
    """Stores the bytes of a page, and gives their digest."""
    playback: Playback | None = None
    """An earlier run's pages, to be read in place of the site. Nothing is fetched then."""
    salt: bytes = field(default_factory=lambda: os.urandom(16))
    """For the hashes that stand for secrets in URLs. Keys are stable only while it is."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the job's `secrets`."""
    explain_missing_secret: Callable[[str], str] = "the secret `{}` is missing".format
    timezone: tzinfo = UTC
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    dry_run: bool = False
    file_mode: int = 0o640
    """The most that the job's files may allow."""
    writes_files: bool = False
    """The host calls the result's `write_files` itself, once it knows that it can keep the rows."""


class Run:
    """What all the steps of one run share."""

    def __init__(self, job: Job, host: Host) -> None:
        self.job = job
        self.host = host
        self.time: datetime = job.settings.run_time(host.now.astimezone(host.timezone))
        self.frontier = Frontier(job.base, job.settings.max_pages, self.shown)
        self.variables = Variables(host.secrets, self.time, job.settings.locale)
        self.web = Web(job.settings, job.base, host, self.variables)
        self.closing = ExitStack()
        """Holds what is to be closed as the run ends."""
        self.closing.callback(self.web.close)
        self.loaders: dict[str, Callable[[Locator, Context], Page]] = {}
        """Each task group's loader."""
        self.pages = 0
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self._shared: dict[object, Any] = {}
        self.outputs = Outputs((job.base / "output").resolve(), host.file_mode)
        self._date_time_texts: dict[datetime, str] = {}

    def check_stop(self) -> None:
        """Raises Stopped if the run is to end, and reports progress.

        Long work calls it now and then.
        """
        if self.job.needs_process:
            self.host.progress(0)
        if self.host.stop.is_set():
            raise Stopped

    def shown(self, url: str) -> str:
        """The URL as it may be stored or shown."""
        return hide_secrets(self.variables.hide(url), self.host.salt)

    def without_secrets(self, rows: Iterable[Row]) -> Iterable[Row]:
        """The rows with secrets hidden, since a site may repeat one, as in a link to itself."""

        def hidden(row: Row) -> Row:
            hide = self.variables.hide
            row.values.update({k: hide(v) for k, v in row.values.items() if isinstance(v, str)})
            return row

        return map(hidden, rows) if self.variables.has_secrets else rows

    def shared(self, key: object, make: Callable[[], T]) -> T:
        """Makes an object once for all the tasks, such as a browser, and returns it."""
        if key not in self._shared:
            self._shared[key] = make()
        shared: T = self._shared[key]
        return shared

    @contextmanager
    def attempt(self, subject: str) -> Iterator[None]:
        """Records an exception in the block as one of the run's errors, and lets the run go on."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self.errors.append(f"{subject}: {self.job.explain(error)}")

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
    is_linked: bool = False
    """A step has asked for this page, while it reads another."""
    is_document: bool = False
    """The page is a document to download, so no browser is to run its scripts."""
    named_nulls: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By item and name: how many values are null because `missing` names the page's text."""
    all_rows: list[Block] = field(default_factory=list)
    """The page's rows, if the parser passes on only some. Paging and holds go by all of them."""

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

    def load_linked(self, url: str, *, is_document: bool = False) -> Page | None:
        """The page that a link on this one leads to, or None with a warning if it is gone."""
        run = self.run
        run.check_stop()
        run.frontier.count_page()
        locator = Locator(self.locator.name, self.locator.group, url, self.loaded_page.reach, True)
        context = Context(run, self.task, locator, is_linked=True, is_document=is_document)
        try:
            page = run.loaders[locator.group](locator, context)
        except PageGone as error:
            run.warnings.append(f"{context.shown_url} is gone: {error}")
            return None
        run.pages += 1
        return page

    def recall(self, *subject: str) -> tuple[bytes, Mapping[str, str]] | None:
        """What an earlier run remembered about this locator."""
        cache = self.run.host.cache
        if cache is None or not self._may_cache:
            return None
        return cache.get(self._cache_key(subject))

    def remember(self, *subject: str, content: bytes, metadata: Mapping[str, str]) -> None:
        """Puts something about this locator in the cache, for `recall` in a later run."""
        host = self.run.host
        if host.cache is not None and self._may_cache and not host.dry_run:
            host.cache.put(self._cache_key(subject), content, metadata)

    @property
    def _may_cache(self) -> bool:
        """Whether the cache is on. A job with secrets has none, since a page may repeat them."""
        settings = self.settings
        return settings.use_cache and settings.cache_pages and not self.run.variables.has_secrets

    def _cache_key(self, subject: tuple[str, ...]) -> str:
        locator = self.locator
        parts = (self.run.job.name, locator.name, locator.group, self.shown_url)
        return msgspec.json.encode((*parts, *subject)).decode()
