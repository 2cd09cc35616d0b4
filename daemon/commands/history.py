from typing import Any

import click
import msgspec

from daemon import output
from daemon.changes import as_changes
from daemon.commands import current_config
from daemon.errors import Failure
from daemon.inbox.history import bill_history
from daemon.inbox.tables import BILLS
from store import feed, log
from store.addresses.rows import ADDRESSES
from store.addresses.story import story
from store.database import Store


@click.command()
@click.argument("stream")
@click.argument("key", nargs=-1, required=True)
@click.option("--changes", is_flag=True, help="A table of what changed, for reading.")
def history(stream: str, key: tuple[str, ...], changes: bool) -> None:
    """Print every event of one row as JSON Lines, also after it was deleted.

    Give a composite key as one argument per column, or as a JSON array.
    """
    with Store(current_config().database) as store:
        if stream.lower() == ADDRESSES.name:
            events = story(store, " ".join(key).lower())
        elif stream.lower() == BILLS.name:
            events = bill_history(store, " ".join(key))
        else:
            composite = len(log.find_stream(store, stream).table.key) > 1
            events = feed.history(store, stream, _key_parts(key) if composite else key)
    if not events:
        raise Failure(f"{stream} has never had a row with the key {' '.join(key)}")
    if changes:
        output.table(as_changes(events))
    else:
        output.json_lines(events)


def _key_parts(words: tuple[str, ...]) -> tuple[Any, ...]:
    if len(words) > 1 or not words[0].startswith("["):
        return words
    try:
        return msgspec.json.decode(words[0], type=tuple[str | int | None, ...])
    except msgspec.DecodeError as error:
        raise click.BadParameter(str(error), param_hint="KEY") from None
