import click

from daemon import output
from daemon.commands import current_config
from store.addresses.order import require_addresses
from store.addresses.search import search as find
from store.database import Store
from store.query import Rows


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="A JSON array of rows of `addresses`.")
def search(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Complete an address from the beginnings of its words, in any order."""
    with Store(current_config().database) as store, store.read():
        require_addresses(store)
        found = find(store, " ".join(text), limit)
    if as_json:
        output.json_document([address._asdict() for address in found])
    else:
        output.table(Rows(("label", "id"), [(address.label, address.id) for address in found]))
