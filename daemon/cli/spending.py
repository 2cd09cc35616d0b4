"""Deciding about bills, and adding them up: `bill` and `report`."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import click
import msgspec

from daemon import output
from daemon.cli.common import current_config, existing_store, login_name
from daemon.common.logs import counted, one_line
from daemon.inbox import corrections, forgetting, reviewing
from store.bills import queries
from store.bills.reports import report as reports
from store.bills.review import decisions
from store.bills.review.decisions import BillState, WrongFields
from store.open import open_store
from store.projection.derived import Store
from store.tables import Rows

_BY = click.Option(["--by"], default=login_name, metavar="NAME", help="Default: your login name.")


@click.group()
def bill() -> None:
    """Look at a bill, and decide about it. ID is its id in `bills`."""


def _decision(function: Callable[..., None]) -> click.Command:
    function = click.argument("bill_id", metavar="ID")(function)
    command = bill.command()(function)
    command.params += [
        _BY,
        click.Option(["--token"], help="Refuse if the bill has changed since `show` printed this."),
    ]
    return command


@bill.command()
@click.argument("bill_id", metavar="ID")
def show(bill_id: str) -> None:
    """Print a bill as JSON, with its lines, versions and decisions."""
    with open_store(current_config().database) as store:
        state = decisions.bill_state(store, bill_id)
    output.json_document(msgspec.to_builtins(state) | {"token": state.token})


@_decision
def approve(bill_id: str, by: str, token: str | None) -> None:
    """Let a bill count as it stands."""
    _decide("Approved", lambda store: decisions.approve(store, bill_id, by, token))


@_decision
@click.argument("changes", nargs=-1, required=True, metavar="FIELD=VALUE...")
def correct(bill_id: str, changes: tuple[str, ...], by: str, token: str | None) -> None:
    """Change a bill's fields, and let it count. FIELD= with no value clears one."""
    typed = _typed(changes)
    state = _decide(
        "Corrected", lambda store: corrections.correct(store, bill_id, typed, by, token)
    )
    if note := corrections.cost_note(state, typed):
        click.echo(f"{note}.")


@_decision
def dismiss(bill_id: str, by: str, token: str | None) -> None:
    """Take a bill out of `bills` and all sums. Its document stays."""
    _decide("Dismissed", lambda store: decisions.dismiss(store, bill_id, by, token))


@_decision
def undo(bill_id: str, by: str, token: str | None) -> None:
    """Take back the last decision about a bill."""
    _decide("Undid the last decision about", lambda s: decisions.undo(s, bill_id, by, token))


@bill.command(params=[_BY])
@click.argument("document")
@click.argument("values", nargs=-1, required=True, metavar="FIELD=VALUE...")
def enter(document: str, values: tuple[str, ...], by: str) -> None:
    """Make a bill of a document that gave none. DOCUMENT is its id or its file name."""
    config, typed = current_config(), _typed(values)
    with existing_store(config) as store:
        row = forgetting.named_document(store, document)
        _tell("Entered", reviewing.enter(store, config, row, typed, by))


@bill.command(params=[_BY])
@click.argument("document")
def other(document: str, by: str) -> None:
    """Say that a document which gave no bill is none. DOCUMENT is its id or its file name."""
    config = current_config()
    with existing_store(config) as store:
        row = forgetting.named_document(store, document)
        state = reviewing.file_as_other(store, config, row, by)
    click.echo(
        one_line(f"Filed {row['file_name']} as no bill. `bill undo {state.id}` takes that back.")
    )


def _typed(changes: Sequence[str]) -> dict[str, str]:
    typed: dict[str, str] = {}
    for change in changes:
        field, equals, text = change.partition("=")
        if not equals:
            raise click.UsageError(f"{change!r} is not FIELD=VALUE, such as amount_due=1234.50")
        if typed.setdefault(field.strip().lower().replace("-", "_"), text) != text:
            raise WrongFields({field: "given twice"})
    return typed


def _decide(done: str, decide: Callable[[Store], BillState]) -> BillState:
    """Make a decision, keep it in the archive, and say how the bill now stands."""
    config = current_config()
    with existing_store(config) as store:
        state = decide(store)
        reviewing.follow_up(store, config, [state.id])
        if not queries.has_versions(store, state.id):  # it was typed in, and that is undone
            state = replace(state, bill=None)
    return _tell(done, state)


def _tell(done: str, state: BillState) -> BillState:
    if not state.bill:
        now = "It is left out of `bills`"
    elif state.bill["status"] == "review":
        now = f"It is under review: {'; '.join(state.bill['problems'])}"
    elif state.cost_cents is None:
        now = f"It is replaced by {', '.join(state.bill['related']['replaced_by'])}"
    else:
        now = f"It counts, and costs {_money(state.cost_cents)} {state.bill['currency'] or ''}"
    click.echo(one_line(f"{done} {state.id}. {now.rstrip()}."))
    return state


def _month(text: str) -> str:
    if not (found := re.fullmatch(r"(\d{4})[-/.](0?[1-9]|1[0-2])", text.strip())):
        raise ValueError(f"{text!r} is not a month like 2026-03")
    return f"{found[1]}-{found[2]:0>2}"


@click.command()
@click.option("--supplier", type=str.upper, metavar="CODE", help="Only this supplier.")
@click.option("--account", metavar="NUMBER", help="Only this account.")
@click.option("--since", type=_month, metavar="MONTH", help="The first month, like 2026-01.")
@click.option("--until", type=_month, metavar="MONTH", help="The last month.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object, with money in cents.")
def report(as_json: bool, **selection: str | None) -> None:
    """Show cost and usage by month, and name gaps, overlaps, spikes and bills to review."""
    with open_store(current_config().database) as store:
        found = reports.report(store, reports.Selection(**selection))
    if as_json:
        output.json_document(found)
        return
    _print_months(found.months)
    _section(
        "Missing periods",
        found.gaps,
        lambda gap: f"{gap.start} to {gap.end}" + (f", meter {gap.meter}" if gap.meter else ""),
    )
    _section(
        "Overlaps",
        found.overlaps,
        lambda each: f"{each.start} to {each.end} is in both {' and '.join(each.bill_ids)}",
    )
    _section(
        "Spikes",
        found.spikes,
        lambda s: f"{s.month}, {s.measure} is {s.times_usual:g} times the usual in {s.bill_id}",
    )
    _section(
        "Awaiting review, and left out of the sums",
        found.review,
        lambda each: f"{each.bill_id}: {'; '.join(each.problems)}",
    )


def _print_months(months: list[reports.Month]) -> None:
    if not months:
        click.echo("No bills count.")
        return
    columns = "supplier", "account", "month", "cost", "currency", "credited", "prepaid", "usage"
    rows = (
        (
            *(m.supplier_name or m.supplier_code, m.account_number, m.month),
            *(_money(m.cost_cents), m.currency),
            *(_money(cents) if cents else None for cents in (m.credited_cents, m.prepaid_cents)),
            None if m.usage is None else f"{m.usage:,.12g} {m.usage_unit or ''}",
        )
        for m in months
    )
    output.table(Rows(columns, rows), right=("cost", "credited", "prepaid", "usage"))
    costs: Counter[str] = Counter()
    bills: Counter[str] = Counter()
    for month in months:
        currency = month.currency or "in no stated currency"
        costs[currency] += month.cost_cents
        bills[currency] += month.bills
    click.echo()
    for currency in sorted(costs):
        total = f"{_money(costs[currency])} {one_line(currency)}"
        click.echo(f"Total: {total}, from {counted(bills[currency], 'bill')}")


def _money(cents: int) -> str:
    return f"{Decimal(cents) / 100:,.2f}"


def _section(title: str, findings: Sequence[Any], tell: Callable[[Any], str]) -> None:
    if findings:
        click.secho(f"\n{title}", bold=True)
    for each in findings:
        account = " ".join(filter(None, (each.supplier_code, each.account_number)))
        click.echo(one_line(f"  {account}: {tell(each)}"))
