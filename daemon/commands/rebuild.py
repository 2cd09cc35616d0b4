import click

from daemon import logs
from daemon.commands import current_config, existing_store
from daemon.inbox.links import link_bills
from daemon.logs import counted
from store.rebuild import rebuild as rebuild_tables


@click.command()
def rebuild() -> None:
    """Make every table anew from the log. Readers see the old tables until it is done."""
    with existing_store(current_config()) as store, logs.progress() as progress:
        rows = rebuild_tables(store, progress)
        # Bills that came while the address tables were missing or wrong have no link.
        link_bills(store, recheck=True)
    click.echo(f"Rebuilt {counted(len(rows), 'table')} with {counted(sum(rows.values()), 'row')}.")
