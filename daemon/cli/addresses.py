"""Finding addresses: `search` and `near`."""

import math

import click

from daemon import output
from daemon.cli.common import current_config
from store.addresses.match.result import Hit
from store.addresses.rows import require_addresses
from store.addresses.search import find
from store.addresses.search.area import named_area
from store.addresses.search.near import near as find_near
from store.open import open_store
from store.tables import Rows

_MUNICIPALITY = click.option(
    "--municipality",
    "municipalities",
    multiple=True,
    metavar="CODE|NAME",
    help="Look only here. It can be repeated.",
)
_POSTCODE = click.option(
    "--postcode", "postcodes", multiple=True, help="Look only here. It can be repeated."
)
Names = tuple[str, ...]


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="A JSON array of rows of `addresses`.")
@_MUNICIPALITY
@_POSTCODE
def search(text: Names, limit: int, as_json: bool, municipalities: Names, postcodes: Names) -> None:
    """Complete an address from the beginnings of its words, in any order, or find an id."""
    with open_store(current_config().database) as store, store.read():
        require_addresses(store)
        found = find(store, " ".join(text), limit, named_area(store, municipalities, postcodes))
    if as_json:
        output.json_document([hit.address._asdict() | _former(hit) for hit in found])
        return
    rows = [(hit.address.label, hit.address.id, _note(hit)) for hit in found]
    columns = ("label", "id", "note")[: 3 if any(note for *_, note in rows) else 2]
    output.table(Rows(columns, [row[: len(columns)] for row in rows]))


def _former(hit: Hit) -> dict[str, str | None]:
    return {"former_label": hit.name.label} if hit.state == "former" else {}


def _note(hit: Hit) -> str | None:
    return {"former": f"formerly {hit.name.label}", "retired": "retired"}.get(hit.state)


class _Degrees(click.ParamType[float]):
    name = "degrees"

    def __init__(self, most: int) -> None:
        self._most = most

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        # Maps give "55.67, 12.56", and Danes write 55,67.
        try:
            degrees = float(value.rstrip(",").replace(",", "."))
        except ValueError:
            degrees = math.nan
        if not abs(degrees) <= self._most:
            self.fail(f"{value} is not a number from -{self._most} to {self._most}", param, ctx)
        return degrees


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("lat", type=_Degrees(90))
@click.argument("lon", type=_Degrees(180))
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Rows of `addresses`, each with `distance`.")
@_MUNICIPALITY
@_POSTCODE
def near(
    lat: float, lon: float, limit: int, as_json: bool, municipalities: Names, postcodes: Names
) -> None:
    """Print the addresses nearest to a point, with their distance in metres."""
    with open_store(current_config().database) as store, store.read():
        require_addresses(store)
        found = find_near(store, lat, lon, limit, named_area(store, municipalities, postcodes))
    if as_json:
        output.json_document([a._asdict() | {"distance": metres} for a, metres in found])
    else:
        output.table(Rows(("metres", "label", "id"), [(m, a.label, a.id) for a, m in found]))
