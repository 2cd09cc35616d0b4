import click

from daemon import logs
from daemon.commands import current_config
from daemon.errors import Failure
from store.database import Store
from store.verify import verify as find_faults


@click.command()
def verify() -> None:
    """Replay the log, compare it with the tables, and name what differs."""
    with Store(current_config().database) as store, logs.progress() as progress:
        faults = list(find_faults(store, progress))
    click.echo("\n".join(faults) or "Every table equals the log.")
    if any(fault.startswith(("file:", "log:")) for fault in faults):
        raise Failure("the file or its log is damaged; restore a backup")
    if faults:
        raise Failure("the tables differ from the log; `spejl rebuild` mends them")
