"""One module per subcommand, holding a function of the same name."""

import click

from daemon import config


def current_config() -> config.Config:
    return config.load(click.get_current_context().obj)
