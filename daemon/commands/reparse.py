import threading
from collections import Counter
from contextlib import closing
from functools import partial

import click

from daemon.commands import current_config, existing_store
from daemon.errors import Failure
from daemon.inbox import results
from daemon.inbox.archive import Archive
from daemon.logs import counted
from daemon.logs import log as daemon_log
from daemon.parsing.choice import open_parsing
from daemon.parsing.dispatch import Dispatcher
from parsers.result import Result
from store import log
from store.bills import queries


@click.command()
@click.option(
    "--status",
    type=click.Choice(["pending", "parsed", "review", "failed"], case_sensitive=False),
    help="Only documents with this status.",
)
@click.option("--supplier", metavar="CODE", help="Only this supplier's documents.")
@click.option("--withdraw", is_flag=True, help="Let a document that now fails lose its bills.")
def reparse(status: str | None, supplier: str | None, withdraw: bool) -> None:
    """Run today's parsers over stored documents, and log only what changed."""
    config, wake = current_config(), threading.Event()
    statuses: dict[str, str] = {}
    with_bills: dict[str, str] = {}
    kept = 0
    faults: list[OSError] = []
    with existing_store(config) as store, closing(open_parsing(config, wake.set)) as parsing:
        head = log.head(store)
        dispatcher = Dispatcher(parsing, partial(results.job_for, store), wake.set)
        for document in queries.documents(store, status, supplier and supplier.upper()):
            dispatcher.add(document["id"])
            if document["bill_ids"] and not withdraw:
                with_bills[document["id"]] = document["file_name"]
        while dispatcher.busy:
            dispatcher.send()
            wake.wait(0.2)
            wake.clear()
            outcomes = []
            for id_, outcome in dispatcher.collect():
                # A time-out, or a slip in a parser's file, is no reason to lose good bills.
                if id_ in with_bills and isinstance(outcome, Result) and not outcome.bills:
                    daemon_log.warning("%s: %s", with_bills[id_], "; ".join(outcome.problems))
                    kept += 1
                else:
                    outcomes.append((id_, outcome))
            for document in results.record(store, Archive(config), outcomes, faults):
                statuses[document["id"]] = document["status"]
        counts = ", ".join(f"{n:,} {name}" for name, n in Counter(statuses.values()).items())
        events = counted(log.head(store) - head, "event")
        click.echo(f"{counts or 'No documents'}; {events} logged.")
    if faults:
        raise faults[0]
    if kept:
        raise Failure(f"{kept:,} documents now fail and kept their bills; --withdraw removes those")
    if len(dispatcher):
        raise Failure(f"{len(dispatcher):,} documents have no worker, and were left as they were")
