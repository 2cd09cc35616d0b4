"""Finding a bill, and deciding about it: `bill`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import click
import msgspec

from daemon import output
from daemon.cli.accounts import SELECTION
from daemon.cli.common import current_config, existing_store, login_name
from daemon.common.logs import one_line
from daemon.inbox import corrections, forgetting, reviewing
from daemon.output.spelling import money
from store.bills import queries
from store.bills.reports import browsing
from store.bills.reports.report import Selection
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


@bill.command(params=[*SELECTION])
@click.argument("words", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="A JSON array, with money in cents.")
def find(words: tuple[str, ...], as_json: bool, **options: str | None) -> None:
    """List the bills that have all these words in their text or fields, the newest first."""
    search = browsing.BillSearch(Selection(**options), " ".join(words))
    with open_store(current_config().database) as store:
        found = browsing.bills(store, search, page=None).rows
    columns = ["id", "supplier_name", "bill_date", "cost_cents", "currency", "status"]
    if as_json:
        output.json_document([{name: row[name] for name in columns} for row in found])
    elif found:
        lines = ([money(row[n]) if n == "cost_cents" else row[n] for n in columns] for row in found)
        output.table(Rows(["id", "supplier", "date", "cost", *columns[4:]], lines), right=["cost"])
    else:
        click.echo("No bill matches.")


@_decision
@click.option("--document", help="Take this document's version. It is an id or a file name.")
def approve(bill_id: str, by: str, token: str | None, document: str | None) -> None:
    """Let a bill count as it stands."""

    def decide(store: Store) -> BillState:
        chosen = document and forgetting.named_document(store, document)["id"]
        return decisions.approve(store, bill_id, by, token, chosen)

    _decide("Approved", decide)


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
        now = f"It counts, and costs {money(state.cost_cents)} {state.bill['currency'] or ''}"
    click.echo(one_line(f"{done} {state.id}. {now.rstrip()}."))
    return state
