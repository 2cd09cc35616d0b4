"""Choosing among the configured sources, and syncing one."""

import threading
from contextlib import ExitStack, suppress
from errno import ENOSPC

from daemon.common.config import Config
from daemon.common.errors import EXPECTED, ConfigError, Failure, describe
from daemon.sources.base import BadVersion, Source, SyncOptions, SyncResult
from daemon.sources.datafordeler.source import DatafordelerSource
from daemon.sources.dawa.source import DawaSource
from daemon.sources.progress import published
from store.errors import AlreadyRunning
from store.extracts.chunks import Progress
from store.projection.derived import Store
from store.state import health


def configured(config: Config, stop: threading.Event) -> list[Source]:
    """The sources that have a section in the settings."""
    found: list[Source] = []
    if config.datafordeler:
        found.append(DatafordelerSource(config.datafordeler, config.timezone, stop))
    if config.dawa:
        found.append(DawaSource(config.dawa, stop))
    return found


def chosen(config: Config, only: str | None) -> list[Source]:
    """The configured sources, or only the named one. It is an error if there are none."""
    found = [s for s in configured(config, threading.Event()) if only in (None, s.name)]
    if not found:
        wanted = f"[{only}]" if only else "[datafordeler] or [dawa]"
        raise ConfigError(f"{config.file} has no {wanted} section")
    return found


def sync(source: Source, store: Store, options: SyncOptions, progress: Progress) -> SyncResult:
    """One sync, with its progress and outcome recorded for `status`."""
    with ExitStack() as held:
        try:
            held.enter_context(store.locks.hold(source.name))
        except AlreadyRunning:
            raise Failure(f"another sync of {source.name} is already running") from None
        held.enter_context(health.running(store, source.name))
        try:
            with published(store, source.name, progress) as report:
                outcome = source.sync(store, options, report)
        except BadVersion:
            raise  # the call was at fault, not the source
        except Exception as error:
            if isinstance(error, OSError) and error.errno == ENOSPC and not error.filename:
                error.filename = store.path.parent  # the temporary files there have no names
            with suppress(*EXPECTED):
                health.record(store, source.name, describe(error))
            raise
        health.record(store, source.name)
        return outcome
