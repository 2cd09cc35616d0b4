"""Notification rules: `notify test`."""

import threading
from contextlib import ExitStack

import click

from daemon.cli.common import current_config
from daemon.common.config import Rule
from daemon.common.errors import ConfigError, Failure, describe
from daemon.notify.receivers import SAMPLE
from daemon.notify.rules import Selection, check, open_receiver
from store import log
from store.log.feed import Event
from store.migrations import format_version
from store.open import open_store
from store.projection.derived import Store
from store.projection.projector import live_rows
from store.tables import Row, fold
from store.times import stamp

_RECENT = 10_000  # positions in which a sample is sought


@click.group()
def notify() -> None:
    """Try a [[notify]] rule."""


@notify.command()
@click.argument("name")
def test(name: str) -> None:
    """Send one sample message to each receiver of the rule NAME, and change nothing.

    The sample has the source `test` and the position 0. Its rows are those of a recent change
    that meets the rule's condition, else of any row of the table, else made up.
    """
    config = current_config()
    rules = {rule.name: rule for rule in config.notify}
    if not (rule := rules.get(name)):
        raise ConfigError(f"{config.file} has no rule {name}; it has: {', '.join(rules) or 'none'}")
    with ExitStack() as opened:
        has_file = format_version(config.database)
        store = opened.enter_context(open_store(config.database)) if has_file else None
        check(rule, store)
        event = _sample(rule, store)
    failed = False
    for to in rule.receivers.values():
        try:
            receiver = open_receiver(rule, to)
            for _, parcel in receiver.pack([event]):
                receiver.send(parcel, threading.Event())
            click.echo(f"{rule.label(to)}: sent")
        except Failure as error:
            failed = True
            click.echo(f"spejl: {rule.label(to)}: {describe(error)}", err=True)
    raise SystemExit(failed)


def _sample(rule: Rule, store: Store | None) -> Event:
    key: object = SAMPLE
    operation, previous, now = "insert", None, stamp()
    row: Row = {"sample": "This row is made up"}
    if store and (stream := log.streams(store, derived=True).get(fold(rule.stream))):
        head, table = log.head(store), stream.table
        with Selection(rule, store) as selection:
            recent = list(selection.events(max(0, head - _RECENT), head))[-1:]
        for event in recent:
            key, operation, row, previous = event.key, event.operation, event.data, event.previous
        if not recent and (found := next(live_rows(store, table.name), None)):
            parts = [found[column] for column in table.key]
            key, row = parts if len(parts) > 1 else parts[0], found
            if rule.message:  # which may show `old`
                operation, previous = "update", row
    else:
        click.echo(f"The log has no stream {rule.stream} yet, so the sample is made up.", err=True)
    shared = 0, 0, SAMPLE, now, rule.stream
    return Event(*shared, key, operation, row, None, None, None, f"0@{now}", previous)
