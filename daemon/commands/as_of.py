from datetime import UTC, datetime, tzinfo

import click

from daemon import output
from daemon.commands import current_config
from store import past
from store.database import Store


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
    with Store(config.database) as store, past.as_of(store, stream, moment) as rows:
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
