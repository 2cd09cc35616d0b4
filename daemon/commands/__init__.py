"""One module per subcommand, holding a function of the same name."""

import click

from daemon import config
from store.database import Store


def current_config() -> config.Config:
    return config.load(click.get_current_context().obj)


def existing_store(settings: config.Config) -> Store:
    """For commands that write, but have no business making a new database."""
    return Store(settings.database, writable=True, create=False)
