"""`match`: one text, or every row of a file."""

import sys
from collections import Counter
from pathlib import Path

import click

from daemon.cli.common import current_config
from daemon.cli.spreadsheet import Sheet
from daemon.common import output
from daemon.common.logs import log
from store.addresses.lookup.match import Matcher, match_parts
from store.addresses.lookup.result import Match
from store.addresses.rows import require_addresses
from store.open import open_store
from store.tables import Rows

_ADDED = ("address_id", "grade", "label", "lat", "lon", "x", "y")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help='As {"grade", "address"}.')
@click.option(
    "--csv",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Match every row of this file, and print it with the results added.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="The address's column. Repeat it if street, number and town have one each.",
)
def match(
    text: tuple[str, ...], as_json: bool, file: Path | None, columns: tuple[str, ...]
) -> None:
    """Find the one address that TEXT means, graded exact, certain, uncertain or none."""
    if bool(text) == bool(file) or bool(file) != bool(columns) or (file and as_json):
        raise click.UsageError("give either TEXT, or --csv FILE with --column NAME")
    with open_store(current_config().database) as store, store.read():
        require_addresses(store)
        if file:
            _match_sheet(Matcher(store), Sheet(file, columns))
            return
        found = Matcher(store).match(" ".join(text))
    grade, address = found.grade, found.address
    if as_json:
        output.json_document({"grade": grade, "address": address and address._asdict()})
    else:
        line = (grade, address.label, address.id) if address else (grade, None, None)
        output.table(Rows(("grade", "label", "id"), [line]))


def _match_sheet(matcher: Matcher, sheet: Sheet) -> None:
    from rich.console import Console
    from rich.progress import Progress

    grades: Counter[str] = Counter()

    def cells(found: Match) -> tuple[object, ...]:
        grades[found.grade] += 1
        if (a := found.address) is None:
            return None, found.grade, *[None] * 5
        return a.id, found.grade, a.label, a.lat, a.lon, a.x, a.y

    is_watched = sys.stderr.isatty() and not sys.stdout.isatty()
    with Progress(
        console=Console(stderr=True), disable=not is_watched, redirect_stdout=False
    ) as bar:
        rows = bar.track(sheet.rows(), total=sheet.count, description="Matching")
        found = ((row, match_parts(matcher, sheet.chosen_cells(row))) for row in rows)
        sheet.print(_ADDED, ((row, cells(result)) for row, result in found))
    log.info("%s", ", ".join(f"{count:,} {grade}" for grade, count in grades.items()) or "no rows")
