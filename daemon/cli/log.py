"""Reading the tables and the log: `query`, `events`, `history` and `as-of`."""

import sys
import time
from contextlib import closing
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from daemon import output
from daemon.cli.common import current_config
from daemon.common.errors import Failure
from daemon.common.logs import counting, tracked
from daemon.output import as_changes
from store import log
from store.bills.history import bill_history
from store.bills.tables import BILLS
from store.log import feed
from store.maintenance.as_of import rows_as_of
from store.maintenance.as_of import snapshot as snapshot_events
from store.open import DERIVED, open_store
from store.open import query as run_query
from store.tables import Rows, fold


@click.command()
@click.argument("sql")
@click.option("--json", "as_json", is_flag=True, help="A JSON array of objects.")
@click.option("--csv", "as_csv", is_flag=True, help="CSV with a header row.")
@click.option("--geojson", is_flag=True, help="Shapes, from lat and lon, x and y, or WKT.")
@click.option(
    "--xlsx", type=click.Path(dir_okay=False, path_type=Path), help="Write a workbook to this file."
)
def query(sql: str, as_json: bool, as_csv: bool, geojson: bool, xlsx: Path | None) -> None:
    """Run one read-only SQL statement."""
    if as_json + as_csv + geojson + bool(xlsx) > 1:
        raise click.UsageError("choose --json or --csv or --geojson or --xlsx")
    if xlsx and xlsx.exists() and xlsx.suffix.lower() != ".xlsx":
        raise Failure(f"{xlsx} exists and is not named .xlsx, so it was left as it is")
    with run_query(current_config().database, sql) as rows:
        if xlsx:
            with output.saving(xlsx) as file, counting("writing", "row") as tell:
                output.workbook(Rows(rows.columns, tracked(rows.values, tell)), file)
        elif geojson:
            output.feature_collection(rows, sys.stdout.buffer)
        else:
            (output.json_array if as_json else output.csv_file if as_csv else output.table)(rows)


@click.command()
@click.option(
    "--after",
    type=feed.Cursor.parse,
    metavar="CURSOR",
    help="Resume after the event with this cursor, or this position.",
)
@click.option("--stream", metavar="NAME", help="Only the events of this table.")
@click.option("--snapshot", is_flag=True, help="Start with the table's present rows, as inserts.")
@click.option("--follow", is_flag=True, help="Wait for more, until Ctrl-C.")
def events(after: feed.Cursor | None, stream: str | None, snapshot: bool, follow: bool) -> None:
    """Print the log as JSON Lines, in order of position."""
    if snapshot and after:
        raise click.UsageError("choose --snapshot to begin, or --after to resume")
    open_file, after = partial(open_store, current_config().database), after or feed.Cursor(0)
    if snapshot or after.rows:
        if not stream:
            raise click.UsageError("a snapshot is of one table, so name it with --stream")
        with open_file() as store:
            # The first load of `addresses` has no events, so only a later snapshot has its rows.
            while snapshot and follow and fold(stream) not in log.streams(store, derived=True):
                time.sleep(feed.POLL_SECONDS)
            if snapshot:
                log.find_stream(store, stream)
                after = feed.cursor_at(store, log.head(store))
            with closing(snapshot_events(store, stream, after)) as rows:
                output.json_lines(rows)
    elif stream and not follow and stream.lower() not in (each.table.name for each in DERIVED):
        with open_file() as store:
            log.find_stream(store, stream)
    for page in feed.read(open_file, after, stream, follow=follow):
        output.json_lines(page)


@click.command()
@click.argument("stream")
@click.argument("key", nargs=-1, required=True)
@click.option("--changes", is_flag=True, help="A table of what changed, for reading.")
def history(stream: str, key: tuple[str, ...], changes: bool) -> None:
    """Print every event of one row as JSON Lines, also after it was deleted.

    Give a composite key as one argument per column, or as a JSON array.
    """
    with open_store(current_config().database) as store:
        if derived := store.derived.get(stream.lower()):
            events = derived.history(store, " ".join(key))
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


@click.command("as-of")
@click.argument("stream")
@click.argument("when")
@click.option("--json", "as_json", is_flag=True, help="A JSON array of objects.")
@click.option("--csv", "as_csv", is_flag=True, help="CSV with a header row.")
def as_of(stream: str, when: str, as_json: bool, as_csv: bool) -> None:
    """Print a table as it stood at WHEN, as JSON Lines.

    WHEN is a log position, or a time such as 2026-12-24T18:00. A time with no offset is in the
    configured time zone, and a date alone is the start of that day.
    """
    config = current_config()
    moment = int(when) if when.isdecimal() and len(when) < 19 else _time(when, config.timezone)
    with open_store(config.database) as store, rows_as_of(store, stream, moment) as rows:
        if as_csv:
            output.csv_file(rows)
        elif as_json:
            output.json_array(rows)
        else:
            output.json_lines(output.objects(rows))


def _time(text: str, zone: tzinfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        message = f"{text!r} is neither a position nor a time such as 2026-12-24T18:00"
        raise click.BadParameter(message, param_hint="WHEN") from None
