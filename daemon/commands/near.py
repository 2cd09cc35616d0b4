import math

import click

from daemon import output
from daemon.commands import current_config
from store.addresses.near import near as find
from store.addresses.order import require_addresses
from store.database import Store
from store.query import Rows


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
def near(lat: float, lon: float, limit: int, as_json: bool) -> None:
    """Print the addresses nearest to a point, with their distance in metres."""
    with Store(current_config().database) as store, store.read():
        require_addresses(store)
        found = find(store, lat, lon, limit)
    if as_json:
        output.json_document([a._asdict() | {"distance": metres} for a, metres in found])
    else:
        output.table(Rows(("metres", "label", "id"), [(m, a.label, a.id) for a, m in found]))
