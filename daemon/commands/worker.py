import asyncio
from pathlib import Path
from typing import Any

import click

from daemon.config import BrokerSettings, ParserSettings
from daemon.durations import Duration
from daemon.errors import ConfigError
from daemon.workers.worker import Worker
from parsers.document import read_supplier_code
from parsers.errors import ParseFailure

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(context_settings={"auto_envvar_prefix": "SPEJL_WORKER"})
@click.option("--url", required=True, help="The broker, such as nats://127.0.0.1:4222.")
@click.option("--supplier", required=True, multiple=True, metavar="CODE", help="May be repeated.")
@click.option("--parsers", type=Path, default="suppliers", metavar="DIR", help="Your own parsers.")
@click.option("--timeout", default="30s", help="For one document.", show_default=True)
@click.option("--secret-file", type=_FILE, help="The password of the URL's user, or a token.")
@click.option("--credentials-file", type=_FILE, help="A NATS .creds file.")
@click.option("--ca-file", type=_FILE, help="The authority that signed the broker's certificate.")
@click.option("--cert-file", type=_FILE, help="A client certificate.")
@click.option("--key-file", type=_FILE, help="Its key.")
def worker(supplier: tuple[str, ...], parsers: Path, timeout: str, **broker: Any) -> None:
    """Parse a supplier's documents for a daemon elsewhere. It needs no database or configuration.

    Each option can also be an environment variable, such as SPEJL_WORKER_URL.
    """
    try:
        codes = list(dict.fromkeys(filter(None, map(read_supplier_code, supplier))))
        parsing = ParserSettings(
            path=parsers.absolute(), timeout=Duration.parse(timeout), processes=1
        )
        settings = BrokerSettings(**broker)
    except (ValueError, ParseFailure) as error:
        raise ConfigError(str(error)) from None
    asyncio.run(Worker(settings, parsing, codes).run())
