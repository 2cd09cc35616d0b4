from pathlib import Path

import click

from daemon.commands import current_config
from store import upkeep
from store.database import Store


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write a consistent copy of the database to FILE, also while the daemon runs."""
    with Store(current_config().database) as store:
        upkeep.backup(store, file)
    click.echo(f"Wrote {click.format_filename(file)} ({file.stat().st_size / 1e6:,.1f} MB).")
