"""What a run is given by the program around it."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from threading import Event
from typing import Any, Protocol

from pipelines.fetch.addresses import is_public
from pipelines.output.summary import Summary


class PageCache(Protocol):
    """Keeps bytes and their metadata between runs. It may forget anything at any time."""

    def get(self, key: str) -> tuple[bytes, Mapping[str, str]] | None: ...

    def put(self, key: str, content: bytes, metadata: Mapping[str, str]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Host:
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
    stop: Event = field(default_factory=Event)
    dry_run: bool = False
    writes_files: bool = False
    """The host calls the result's `write_files` itself, once it knows that it can keep the rows."""
    is_public: Callable[[str], bool] = is_public
