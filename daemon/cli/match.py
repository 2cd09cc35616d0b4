"""`match`: one text, or every row of a file."""

import sys
from collections import Counter
from contextlib import ExitStack
from typing import IO

import click

from daemon import output
from daemon.cli.common import current_config
from daemon.common.logs import counting, log, tracked
from store.addresses.match import reasons
from store.addresses.match.matcher import Matcher
from store.addresses.match.result import Hit, Match
from store.addresses.rows import require_addresses
from store.open import open_store
from store.sqlite.connection import Database
from store.tables import Rows


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1)
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="With grade, address, state, reason, access_id and alternatives.",
)
@click.option(
    "--csv",
    "file",
    type=click.File("rb"),
    metavar="FILE",
    help="Match every row of a CSV file, .xlsx workbook or plain list, and print it as CSV with"
    " the results added. - is stdin.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="The address's column, or its number if there is no header. Repeat it if street, number"
    " and town have one each. Default: those with the usual names, or else the whole row.",
)
def match(
    text: tuple[str, ...], as_json: bool, file: IO[bytes] | None, columns: tuple[str, ...]
) -> None:
    """Find the one address that TEXT means, graded exact, certain, uncertain or none."""
    if bool(text) == bool(file) or (columns and not file) or (file and as_json):
        raise click.UsageError("give either TEXT, or --csv FILE and any --column NAME")
    with open_store(current_config().database) as store, store.read():
        require_addresses(store)
        if file:
            _match_file(store, file, columns)
            return
        found = Matcher(store).match(" ".join(text))
    if as_json:
        output.json_document(_as_json(found))
    else:
        output.table(_as_table(found))


def _as_json(found: Match) -> dict[str, object]:
    return {
        "grade": found.grade,
        "address": found.address and found.address._asdict(),
        "state": found.state,
        "reason": found.reason,
        "access_id": found.access_id,
        "alternatives": [
            hit.address._asdict() | {"state": hit.state} for hit in found.alternatives
        ],
    }


def _as_table(found: Match) -> Rows:
    def line(grade: str, hit: Hit | None, reason: str | None) -> tuple[object, ...]:
        if not hit:
            return grade, None, None, reason
        notes = [reason] if reason else []
        if hit.state == "former":
            notes.append(f"formerly {hit.name.label}")
        elif hit.state == "retired" and reason != reasons.RETIRED:
            notes.append(reasons.RETIRED)
        return grade, hit.address.label, hit.address.id, "; ".join(notes)

    lines = [line(found.grade, found.hit, found.reason)]
    lines += [line("or", hit, None) for hit in found.alternatives]
    width = 4 if any(note for *_, note in lines) else 3
    return Rows(("grade", "label", "id", "note")[:width], [each[:width] for each in lines])


def _match_file(store: Database, file: IO[bytes], columns: tuple[str, ...]) -> None:
    # Slow to import, and one text needs none of them.
    from daemon.address_lists.matching import ADDED, matched
    from daemon.address_lists.spreadsheet import open_sheet
    from store.addresses.match.columns import address_columns

    grades: Counter[object] = Counter()

    def counted(row: list[str], added: list[object]) -> tuple[list[str], list[object]]:
        grades[added[ADDED.index("grade")]] += 1
        return row, added

    with open_sheet(file, columns, address_columns) as sheet, ExitStack() as shown:
        if not columns and len(sheet.chosen_names) > 1:
            log.info("reading the address from %s", ", ".join(sheet.chosen_names))
        rows = matched(store, sheet)
        if not sys.stdout.isatty():  # where the rows themselves show how far it is
            rows = tracked(rows, shown.enter_context(counting("matching", "row", sheet.count)))
        sheet.print(ADDED, (counted(*each) for each in rows))
    log.info("%s", ", ".join(f"{count:,} {grade}" for grade, count in grades.items()) or "no rows")
