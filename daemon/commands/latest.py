import click

from daemon.commands import current_config
from daemon.sources import syncing


@click.command()
@click.option("--source", "only", metavar="NAME", help="Only this source.")
def latest(only: str | None) -> None:
    """Print the source's newest version, and change nothing."""
    chosen = syncing.chosen(current_config(), only)
    for source in chosen:
        version = source.latest()
        click.echo(f"{source.name} {version}" if len(chosen) > 1 else version)
