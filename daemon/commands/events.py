import click

from daemon import output
from daemon.commands import current_config
from store import feed
from store.database import Store


@click.command()
@click.option("--after", type=click.IntRange(0), default=0, metavar="POSITION", help="Resume here.")
@click.option("--stream", metavar="NAME", help="Only the events of this table.")
@click.option("--follow", is_flag=True, help="Wait for more, until Ctrl-C.")
def events(after: int, stream: str | None, follow: bool) -> None:
    """Print the log as JSON Lines, in order of position."""
    with Store(current_config().database) as store:
        for page in feed.events(store, after, stream, follow=follow):
            output.json_lines(page)
