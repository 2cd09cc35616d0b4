import click

from daemon import output
from daemon.commands import current_config
from store import feed


@click.command()
@click.option(
    "--after",
    type=feed.Cursor.parse,
    default="0",
    metavar="CURSOR",
    help="Resume after the event with this cursor, or this position.",
)
@click.option("--stream", metavar="NAME", help="Only the events of this table.")
@click.option("--follow", is_flag=True, help="Wait for more, until Ctrl-C.")
def events(after: feed.Cursor, stream: str | None, follow: bool) -> None:
    """Print the log as JSON Lines, in order of position."""
    for page in feed.read(current_config().database, after, stream, follow=follow):
        output.json_lines(page)
