import threading
from collections import Counter
from contextlib import closing
from functools import partial

import click

from daemon.commands import current_config, existing_store
from daemon.errors import Failure
from daemon.inbox import results
from daemon.inbox.ledger import job_for
from daemon.inbox.shelves import Shelves
from daemon.inbox.tables import DOCUMENTS
from daemon.parsing.choice import open_parsing
from daemon.parsing.dispatch import Dispatcher
from store import log, lookup


@click.command()
@click.option(
    "--status",
    type=click.Choice(["pending", "parsed", "review", "failed"], case_sensitive=False),
    help="Only documents with this status.",
)
@click.option("--supplier", metavar="CODE", help="Only this supplier's documents.")
def reparse(status: str | None, supplier: str | None) -> None:
    """Run today's parsers over stored documents, and log only what changed."""
    config, wake = current_config(), threading.Event()
    statuses: dict[str, str] = {}
    faults: list[OSError] = []
    with existing_store(config) as store, closing(open_parsing(config, wake.set)) as parsing:
        head = log.head(store)
        dispatcher = Dispatcher(parsing, partial(job_for, store), wake.set)
        code = supplier and supplier.upper()
        for document in lookup.rows(store, DOCUMENTS, "arrival", status=status, supplier_code=code):
            dispatcher.add(document["id"])
        while dispatcher.busy:
            dispatcher.send()
            wake.wait(0.2)
            wake.clear()
            outcomes = list(dispatcher.collect())
            for document in results.record(store, Shelves(config.inbox), outcomes, faults):
                statuses[document["id"]] = document["status"]
        counts = ", ".join(f"{n:,} {name}" for name, n in Counter(statuses.values()).items())
        click.echo(f"{counts or 'No documents'}; {log.head(store) - head:,} events logged.")
    if faults:
        raise faults[0]
    if len(dispatcher):
        raise Failure(f"{len(dispatcher):,} documents have no worker, and were left as they were")
