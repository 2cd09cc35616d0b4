"""`web`: the private pages."""

from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import click
import uvicorn

from daemon.cli.common import current_config, listen_option, login_name
from daemon.common import http_server
from daemon.common.http_server import listen_on
from daemon.web import app
from daemon.web.access import is_loopback
from daemon.web.page_request import Site
from store.migrations import refuse_old_format


@click.command()
@listen_option("127.0.0.1:3001", "On loopback. Port 0 takes any that is free.")
@click.option(
    "--by", default=login_name, metavar="NAME", help="Who decides. Default: your login name."
)
@click.option("--read-only", is_flag=True, help="Show the pages without their buttons.")
@click.option(
    "--link-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the address to this file, which only you can read, and do not print it.",
)
def web(listen: tuple[str, int], by: str, read_only: bool, link_file: Path | None) -> None:
    """Serve the private pages, and print the address to open. It needs no daemon."""
    site, (host, port) = Site(current_config(), by, read_only), listen
    if not is_loopback(host):
        raise click.BadParameter(
            "bills are private, so it listens only on loopback. From another machine, use "
            f"`ssh -L {port}:127.0.0.1:{port} SERVER`",
            param_hint="--listen",
        )
    refuse_old_format(site.config.database)
    listener, url = listen_on(host, port)
    with listener, closing(site.originals), suppress(KeyboardInterrupt):
        app.warm_up(site)
        link = f"{url}/?token={site.keys.token}"
        if link_file:
            with NamedTemporaryFile("w", dir=link_file.parent, delete=False) as private:
                private.write(f"{link}\n")
            Path(private.name).replace(link_file)
        click.echo(f"The address is in {link_file}" if link_file else link)
        # URLs hold the token and what was searched for, so none is logged.
        config = http_server.configure(
            lambda: app.create_app(site), listener, access_log=False, proxy_headers=False
        )
        uvicorn.Server(config).run([listener])
