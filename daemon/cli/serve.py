"""`serve`: DAWA's API."""

import re
import signal
import sys
from contextlib import suppress

import click

from daemon.api import processes
from daemon.cli.common import current_config, listen_option
from daemon.common.http_server import listen_on
from daemon.common.logs import log
from store.migrations import refuse_old_format


def _base_url(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", text):
        raise click.BadParameter("give a URL such as https://example.org/dawa")
    return text and text.rstrip("/")


@click.command()
@listen_option("127.0.0.1:3000", "0.0.0.0:3000 opens it to the network.")
@click.option("--workers", type=click.IntRange(1, 64), default=1, help="Processes; one per core.")
@click.option("--url", callback=_base_url, help="How clients reach it, if a proxy does not say.")
@click.option("--log-requests", is_flag=True, help="Log each URL. They hold people's addresses.")
def serve(listen: tuple[str, int], workers: int, url: str | None, log_requests: bool) -> None:
    """Answer DAWA's API from the database, which it only reads. It needs no daemon."""
    database = current_config().database
    refuse_old_format(database)
    listener, own_url = listen_on(*listen)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn passes it on at the end
    with listener, suppress(KeyboardInterrupt):
        log.info("serving %s at %s", database, own_url)
        processes.run(listener, database, url, workers, log_requests)
