import click

from daemon import logs
from daemon.commands import current_config
from daemon.errors import Failure
from store.database import Store, format_version
from store.rebuild import rebuild as rebuild_tables


@click.command()
def rebuild() -> None:
    """Make every table anew from the log. Readers see the old tables until it is done."""
    database = current_config().database
    if not format_version(database):
        raise Failure(f"there is no database at {database}")
    with Store(database, writable=True) as store, logs.progress() as progress:
        rows = rebuild_tables(store, progress)
    click.echo(f"Rebuilt {len(rows)} tables with {sum(rows.values()):,} rows.")
