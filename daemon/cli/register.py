"""The address register's sources: `sync` and `latest`."""

from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import click

from daemon.cli.common import current_config
from daemon.common import logs
from daemon.common.errors import EXPECTED, ConfigError, Failure, describe
from daemon.sources import syncing
from daemon.sources.base import Source, SyncOptions
from store.bills.links import link_bills
from store.open import open_store


@click.command()
@click.option("--to", type=click.IntRange(1, 2**31 - 1), metavar="VERSION", help="Stop there.")
@click.option("--reconcile", is_flag=True, help="Compare with a fresh extract and log the repairs.")
@click.option(
    "--force",
    is_flag=True,
    help="Accept a file or an extract that is held because it would lose too much. With "
    "--reconcile, also accept a server whose history does not fit what is stored.",
)
@click.option("--source", "only", metavar="NAME", help="Only this source.")
@click.option(
    "--check", is_flag=True, help="Try the source with its smallest files, and change nothing."
)
def sync(to: int | None, reconcile: bool, force: bool, only: str | None, check: bool) -> None:
    """Bring the registers up to the source's newest version."""
    config = current_config()
    chosen = syncing.chosen(config, only)
    if check:
        if to or reconcile or force:
            raise click.UsageError(
                "--check changes nothing, so it takes no other option but --source"
            )
        _check(chosen, config.database)
        return
    if to and len(chosen) > 1:
        raise ConfigError("each source has its own versions, so --to needs --source")
    failed = False
    with open_store(config.database, writable=True, progress=logs.progress_lines()) as store:
        for source in chosen:
            try:
                with logs.progress() as progress:
                    outcome = syncing.sync(
                        source, store, SyncOptions(to, reconcile, force), progress
                    )
                link_bills(store)
                click.echo(f"{source.name}: {outcome}")
            except EXPECTED as error:
                if len(chosen) == 1:
                    raise
                click.echo(f"spejl: {source.name}: {describe(error)}", err=True)
                failed = True
    raise SystemExit(int(failed))


def _check(sources: list[Source], database: Path) -> None:
    click.echo(f"spejl {metadata.version('spejl')}, on {datetime.now(UTC):%Y-%m-%d %H:%M} UTC")
    faults = 0
    for source in sources:
        for finding in source.check(database):
            click.echo(finding.text)
            faults += finding.is_fault
    if faults:
        raise Failure(
            "not everything can be loaded. The report above holds no key, and can be shared"
        )
    click.echo("Nothing was changed. `spejl sync` loads it.")


@click.command()
@click.option("--source", "only", metavar="NAME", help="Only this source.")
def latest(only: str | None) -> None:
    """Print the source's newest version, and change nothing."""
    chosen = syncing.chosen(current_config(), only)
    for source in chosen:
        version = source.latest()
        click.echo(f"{source.name} {version}" if len(chosen) > 1 else version)
