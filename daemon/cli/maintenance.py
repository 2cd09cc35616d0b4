"""Care of the file: `verify`, `rebuild`, `upgrade` and `backup`."""

from pathlib import Path

import click

from daemon.cli.common import current_config, existing_store
from daemon.common import logs
from daemon.common.errors import Failure
from daemon.common.logs import counted
from store.bills.links import link_bills
from store.maintenance.backup import write_backup
from store.maintenance.rebuild import rebuild as rebuild_tables
from store.maintenance.verify import verify as find_faults
from store.migrations import FORMAT_VERSION, format_version
from store.open import open_any_format, open_store


@click.command()
def verify() -> None:
    """Replay the log, compare it with the tables, and name what differs."""
    with open_store(current_config().database) as store, logs.progress() as progress:
        faults = list(find_faults(store, progress))
    click.echo("\n".join(faults) or "Every table equals the log.")
    if any(fault.startswith(("file:", "log:")) for fault in faults):
        raise Failure("the file or its log is damaged; restore a backup")
    if faults:
        raise Failure("the tables differ from the log; `spejl rebuild` mends them")


@click.command()
def rebuild() -> None:
    """Make every table anew from the log. Readers see the old tables until it is done."""
    with existing_store(current_config()) as store, logs.progress() as progress:
        rows = rebuild_tables(store, progress)
        # Bills that came while the address tables were missing or wrong have no link.
        link_bills(store, recheck=True)
    click.echo(f"Rebuilt {counted(len(rows), 'table')} with {counted(sum(rows.values()), 'row')}.")


@click.command()
def upgrade() -> None:
    """Bring the database to this version's format. An older spejl cannot open it afterwards."""
    from daemon.inbox.reparsing import reparse_if_owed  # slow to import

    config = current_config()
    before = format_version(config.database)
    with existing_store(config) as store:
        reparse_if_owed(store, config)
    change = "already" if before == FORMAT_VERSION else f"now, and had format {before}"
    click.echo(f"{click.format_filename(config.database)} has format {FORMAT_VERSION} {change}.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write a consistent copy of the database to FILE, also while the daemon runs."""
    with open_any_format(current_config().database) as store, logs.progress() as progress:
        write_backup(store, file, progress)
    click.echo(f"Wrote {click.format_filename(file)} ({file.stat().st_size / 1e6:,.1f} MB).")
