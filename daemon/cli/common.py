"""What the commands share."""

import getpass
import os
import re
from collections.abc import Callable
from typing import Any

import click

from daemon.common import config
from daemon.common.logs import progress_lines
from store.open import open_store
from store.projection.derived import Store


def current_config() -> config.Config:
    """The configuration that the command line names."""
    return config.load(click.get_current_context().obj)


def existing_store(settings: config.Config) -> Store:
    """Open the database for writing, and fail if there is none."""
    return open_store(settings.database, writable=True, create=False, progress=progress_lines())


def login_name() -> str:
    """The name of the person who runs the command, also under sudo."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # an account with no name, as in some containers
        return f"uid {os.getuid()}"


def listen_option(default: str, advice: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The `--listen` option, which gives a host and a port."""
    return click.option(
        "--listen",
        default=default,
        show_default=True,
        metavar="HOST:PORT",
        callback=_host_and_port,
        help=advice,
    )


def _host_and_port(_: click.Context, __: click.Parameter, text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[([^]]+)\]|([^:]*)):)?([0-9]{1,5})", text)
    if not found or int(found[3]) > 65535:
        raise click.BadParameter("give a port, or a host and port such as 127.0.0.1:3000")
    return found[1] or found[2] or "127.0.0.1", int(found[3])
