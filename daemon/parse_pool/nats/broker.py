"""Connecting to the broker, for the daemon and for a worker. No message quotes a secret."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from nats.aio.client import Client
from nats.errors import Error as NatsError

from daemon.common.config import BrokerSettings
from daemon.common.errors import ConfigError, Failure, describe
from daemon.common.secrets import read_secret_file

RETRY_SECONDS = 1
CONNECT_SECONDS = 3

logging.getLogger("nats").setLevel(logging.CRITICAL)


class Unreachable(Failure):
    """The broker cannot be reached, or refuses the credentials."""


def subject_of(supplier: str) -> str:
    """The subject and queue group of a supplier's requests, as DocParse names them."""
    return f"pushScrapedParseJob{supplier}"


def address_of(settings: BrokerSettings) -> str:
    """The broker's URL without its user and password."""
    url = urlsplit(settings.url)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


@asynccontextmanager
async def connected(settings: BrokerSettings) -> AsyncIterator[tuple[Client, asyncio.Event]]:
    """The client, and an event that is set when the connection is lost.

    It does not reconnect by itself: what was in flight is then lost, and the caller must know.
    """
    client, lost, is_open = Client(), asyncio.Event(), False

    async def on_closed() -> None:
        lost.set()

    async def on_error(error: Exception) -> None:
        # Later ones that matter close the connection. While connecting, it would try for minutes.
        if not is_open:
            raise error

    try:
        try:
            await client.connect(
                address_of(settings),
                allow_reconnect=False,
                connect_timeout=CONNECT_SECONDS,
                ping_interval=10,
                closed_cb=on_closed,
                error_cb=on_error,
                **_credentials(settings),
            )
        except (NatsError, OSError, ValueError, ConfigError) as error:
            cause = describe(error) if isinstance(error, OSError) else str(error)
            raise Unreachable(f"{address_of(settings)}: {cause or 'timed out'}") from None
        is_open = True
        yield client, lost
    finally:
        with suppress(Exception):  # one that never connected has nothing to close
            await client.close()


def _credentials(settings: BrokerSettings) -> dict[str, Any]:
    url = urlsplit(settings.url)
    user, secret = unquote(url.username or ""), unquote(url.password or "")
    if settings.secret_file:
        secret = read_secret_file(settings.secret_file, "secret_file")
    options: dict[str, Any] = {}
    if user and secret:
        options |= {"user": user, "password": secret}
    elif user or secret:
        options["token"] = user or secret
    if settings.credentials_file:
        options["user_credentials"] = str(settings.credentials_file)
    if url.scheme == "tls" or settings.ca_file or settings.cert_file:
        options["tls"] = context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
    return options
