"""Adding bills up, paying them, and handing them over: `report`, `due` and `export`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from daemon import output
from daemon.cli.common import current_config
from daemon.common.logs import counted, one_line
from daemon.inbox import bookkeeping
from daemon.output.spelling import figure, money, price
from store.bills import due as paying
from store.bills.reports import browsing, totals
from store.bills.reports import report as reports
from store.bills.reports.browsing import BillSearch
from store.bills.reports.report import Selection
from store.open import open_store
from store.tables import Row, Rows

_LONGEST_CODE = 10  # a longer one is a name or a VAT number, which adds nothing to the name


def _month(last: bool) -> Callable[[str], str]:
    def month(text: str) -> str:
        if not (found := reports.read_month(text, last=last)):
            raise ValueError(f"{text!r} is not a month like 2026-03, or a year")
        return found

    return month


SELECTION = [
    click.Option(["--supplier"], type=str.upper, metavar="CODE", help="Only this supplier."),
    click.Option(["--account"], metavar="NUMBER", help="Only this account."),
    click.Option(["--since"], type=_month(False), metavar="MONTH", help="Like 2026-01, or 2026."),
    click.Option(["--until"], type=_month(True), metavar="MONTH", help="The last month, or year."),
]
"""The options by which bills are chosen."""


@click.command(params=[*SELECTION])
@click.option(
    "--by", type=click.Choice(["month", "address"], case_sensitive=False), default="month"
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object, with money in cents.")
def report(by: str, as_json: bool, **options: str | None) -> None:
    """Show cost and usage by month or address, and name gaps, spikes and bills to review."""
    search = BillSearch(selection := Selection(**options))
    with open_store(current_config().database) as store, store.read():
        sums = totals.totals(store, search)
        found: dict[str, Any] = {"review": reports.awaiting_review(store, selection)}
        whole = (
            reports.report(store, selection) if by == "month" else totals.by_address(store, search)
        )
    found = msgspec.structs.asdict(whole) | found | {"totals": sums}
    if as_json:
        output.json_document(found)
        return
    if not sums:
        click.echo("No bills count.")
    elif isinstance(whole, reports.Report):
        _print_months(whole.months)
    else:
        _print_places("address", whole.addresses)
        if shared := [each for each in whole.buildings if len(each.address_ids) > 1]:
            click.echo()
            _print_places("building", shared)
    _print_totals(sums)
    for name, (title, tell) in _FINDINGS.items():
        _section(title, found.get(name, ()), tell)


_FINDINGS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "gaps": (
        "Missing periods",
        lambda gap: f"{gap.start} to {gap.end}" + (f", meter {gap.meter}" if gap.meter else ""),
    ),
    "overlaps": (
        "Overlaps",
        lambda each: f"{each.start} to {each.end} is in both {' and '.join(each.bill_ids)}",
    ),
    "spikes": (
        "Spikes",
        lambda s: f"{s.month}, {s.measure} is {s.times_usual:g} times the usual in {s.bill_id}",
    ),
    "review": (
        "Awaiting review, and left out of the sums",
        lambda each: f"{each.bill_id}: {'; '.join(each.problems)}",
    ),
}


def _print_months(months: list[reports.Month]) -> None:
    figures = "cost", "credited", "prepaid", "usage", "price"
    columns = "supplier", "account", "month", "cost", "currency", *figures[1:]
    rows = (
        (
            *(_supplier(m.supplier_name, m.supplier_code), m.account_number, m.month),
            *(money(m.cost_cents), m.currency),
            *(money(cents or None) for cents in (m.credited_cents, m.prepaid_cents)),
            *(f"{figure(m.usage)} {m.usage_unit or ''}", price(m.price)),
        )
        for m in months
    )
    output.table(Rows(columns, rows), right=figures)


def _supplier(name: str | None, code: str | None) -> str | None:
    is_telling = name and code and len(code) < _LONGEST_CODE and code not in name.upper().split()
    return f"{name} ({code})" if is_telling else name or code


def _print_places(heading: str, places: list[totals.Place]) -> None:
    rows = []
    for place in places:
        for total in place.totals:
            uses = total.usages
            per_m2 = (f"{figure(each.per_m2)} {each.unit}" for each in uses if place.area)
            rows.append(
                (
                    *(place.label or "no address", total.bills),
                    *(money(total.cost_cents), total.currency),
                    ", ".join(f"{figure(each.usage)} {each.unit}" for each in uses),
                    *(figure(place.area), price(total.cost_per_m2), ", ".join(per_m2)),
                )
            )
    columns = heading, "bills", "cost", "currency", "usage", "m²", "cost per m²", "usage per m²"
    width = len(columns) if any(place.area for place in places) else columns.index("m²")
    figures = {*columns[1:]} - {"currency"}
    output.table(Rows(columns[:width], [row[:width] for row in rows]), right=figures)


def _print_totals(sums: list[totals.Total]) -> None:
    for total in sums:
        currency = one_line(total.currency or "in no stated currency")
        amount = f"{money(total.cost_cents)} {currency}, from {counted(total.bills, 'bill')}"
        click.echo("\n" * (total is sums[0]) + f"Total: {amount}")
        for each in total.usages:
            unit = one_line(each.unit)
            rate = f", at {price(each.price)} {currency} for each {unit}" if each.price else ""
            click.echo(f"  {figure(each.usage)} {unit}{rate}")


def _section(title: str, findings: Sequence[Any], tell: Callable[[Any], str]) -> None:
    if findings:
        click.secho(f"\n{title}", bold=True)
    for each in findings:
        account = " ".join(filter(None, (each.supplier_code, each.account_number)))
        click.echo(one_line(f"  {account}: {tell(each)}"))


@click.command()
@click.option(
    "--days", type=click.IntRange(0, 36_500), default=30, help="How far to look. Default: 30."
)
@click.option("--json", "as_json", is_flag=True, help="A JSON array, as the rows of `due` are.")
def due(days: int, as_json: bool) -> None:
    """Show the bills that fall due from today on, and how to pay them."""
    config = current_config()
    today = datetime.now(config.timezone).date()
    with open_store(config.database) as store:
        bills = paying.falling_due(store, today, days)
        waiting = paying.count_under_review(store, today, days)
        left_out = paying.left_out(store, today)
    if as_json:
        output.json_document(bills)
    elif bills:
        columns = "due", "supplier", "number", "amount", "currency", "how to pay", "note"
        output.table(Rows(columns, map(_due_line, bills)), right=["amount"])
    else:
        click.echo(f"No bill falls due within {counted(days, 'day')}.")
    notes = [one_line(f"{reason}: {', '.join(ids)}") for reason, ids in left_out.items()]
    if waiting:
        notes.insert(0, f"Left out until reviewed: {counted(waiting, 'bill')}. See `spejl report`.")
    for note in notes:
        click.echo(note if as_json else f"\n{note}", err=as_json)


def _due_line(bill: Row) -> tuple[object, ...]:
    return (
        *(bill["due_date"], bill["supplier_name"] or bill["supplier_code"], bill["bill_number"]),
        *(money(bill["amount_due_cents"]), bill["currency"]),
        *(paying.how_to_pay(bill), paying.warning(bill)),
    )


@click.command(params=[*SELECTION])
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--search", default="", metavar="WORDS", help="Only the bills with these words.")
def export(file: Path, search: str, **options: str | None) -> None:
    """Write the bills that count to FILE, for a bookkeeper.

    FILE ends in .xlsx or .csv, or in .zip for both and the originals.
    """
    if (kind := file.suffix.lower().lstrip(".")) not in bookkeeping.FORMATS:
        raise click.BadParameter("it must end in .xlsx, .csv or .zip", param_hint="FILE")
    chosen = BillSearch(Selection(**options), search)
    with open_store(current_config().database) as store, output.saving(file) as whole:
        count = bookkeeping.export(store, chosen, kind, whole)
        waiting = browsing.count(store, chosen._replace(status="review"))
    left_out = f" Left out until reviewed: {counted(waiting, 'bill')}." if waiting else ""
    click.echo(f"Wrote {counted(count, 'bill')} to {click.format_filename(file)}.{left_out}")
