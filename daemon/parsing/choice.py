"""The parsing that a configuration asks for."""

from collections.abc import Callable

from daemon.config import Config
from daemon.parsing.base import Parsing
from daemon.parsing.pool import LocalPool


def open_parsing(config: Config, wake: Callable[[], None]) -> Parsing:
    if config.workers is None:
        return LocalPool(config.parsers)
    from daemon.workers.remote import RemoteParsing  # it needs an optional package

    return RemoteParsing(config.workers, LocalPool(config.parsers), wake)
