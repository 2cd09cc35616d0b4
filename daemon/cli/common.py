"""What the commands share."""

import click

from daemon.common import config
from store.open import open_store
from store.projection.derived import Store


def current_config() -> config.Config:
    return config.load(click.get_current_context().obj)


def existing_store(settings: config.Config) -> Store:
    """For commands that write, but have no business making a new database."""
    return open_store(settings.database, writable=True, create=False)
