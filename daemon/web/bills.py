"""The list of bills: its filters, its plots, its export, and approving several at once."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import IO, Any

from starlette.responses import Response

from daemon.common.logs import counted
from daemon.inbox import bookkeeping, corrections, reviewing
from daemon.output.spelling import price
from daemon.web import formatting, plots
from daemon.web.documents import attachment
from daemon.web.page_request import Notice, PageRequest
from store.addresses.rows import addresses_by_id
from store.bills import due
from store.bills.merging.payees import has_doubted_account
from store.bills.reports import browsing, totals
from store.bills.reports.browsing import BillSearch
from store.bills.reports.report import Selection, read_month
from store.bills.reports.summaries import Summary, summaries
from store.bills.review.decisions import bill_state
from store.errors import StoreError

STATUSES = {
    "parsed": "Counts",
    "review": "To review",
    "replaced": "Replaced",
    "dismissed": "Dismissed",
}
_COLOURS = 6  # further suppliers share a grey, which is colour 0
_MONTHS, _MOST_MONTHS = 24, 240
_DUE_DAYS = 30
_FINDINGS = 50

_Amounts = dict[str, dict[str, dict[int, float]]]
"""By currency or unit, month and colour."""


def show(request: PageRequest, approved: int = 0, refused: Mapping[str, str] = {}) -> Response:
    """The list of bills, with the plots and findings of those that the filters choose."""
    search, wrong = _search(request)
    everyone = request.site.report.suppliers(request.store)
    selection = search.selection
    chosen = [each for each in everyone if selection.supplier in (None, each.code)]
    accounts = [account for each in chosen for account in each.accounts][:500]
    if search.text or search.status or search.address_id:
        chosen = []  # sums are of whole accounts, and would not match the list
    elif selection.account:
        chosen = summaries(request.store, selection)
    findings = [finding for each in chosen for finding in each.findings(selection)]
    findings.sort(key=lambda finding: finding[0], reverse=True)
    names = {each.code: each.title for each in everyone}
    colours = _colours(everyone, chosen)
    legend = {colour: names.get(code, code) for code, colour in colours.items()}
    legend |= {0: "Others"} if len(chosen) > len(colours) else {}
    months, has_earlier = _months(selection, chosen)
    drawn = _plots(request, months, chosen, colours, legend) if months else []
    used = {colour for plot in drawn for slot in plot.slots for colour in slot.column.values}
    with request.store.read():  # a token must be of the very bill that is listed
        found = browsing.resolved(request.store, search)
        listing = browsing.bills(request.store, found, request.page_number)
        ids = [row["id"] for row in listing.rows if row["status"] == "review"]
        states = {id_: bill_state(request.store, id_) for id_ in ids}
        sums = totals.totals(request.store, found) if listing.page == 1 else []
        left_out = browsing.count(request.store, found._replace(status="review"))
    is_whole = search == BillSearch() and listing.page == 1 and listing.rows
    return request.render(
        "bills",
        409 if refused else 400 if wrong else 200,
        approved=approved or request.count("were_approved"),
        refused=refused,
        states=states,
        search=search,
        wrong=wrong,
        listing=listing,
        totals=sums,
        price=price,
        left_out=left_out,
        **(_due(request) if is_whole else {}),
        address=addresses_by_id(request.store, [search.address_id]).get(search.address_id),
        suppliers=everyone,
        names=names,
        accounts=accounts,
        statuses=STATUSES,
        to_review=browsing.next_to_review(request.store),
        plots=drawn,
        has_earlier=has_earlier,
        legend={colour: name for colour, name in legend.items() if colour in used},
        findings=[(type(each).__name__.lower(), each) for _, each in findings[:_FINDINGS]],
        more_findings=max(len(findings) - _FINDINGS, 0),
    )


def _due(request: PageRequest) -> dict[str, Any]:
    """What `spejl due` shows, as the values of the page."""
    store, today = request.store, datetime.now(request.config.timezone).date()
    days = min(request.count("days") or _DUE_DAYS, 3660)
    return {
        "due": due,
        "due_days": days,
        "falling_due": due.falling_due(store, today, days),
        "due_in_review": due.count_under_review(store, today, days),
        "not_listed": due.left_out(store, today),
    }


def approve(request: PageRequest) -> Response:
    """Approve each ticked bill that is still as it was listed, and say why any other was not."""
    approved, refused = [], {}
    for ticked in request.form.getlist("bill"):
        token, _, id_ = str(ticked).partition(" ")
        try:
            if has_doubted_account(bill_state(request.store, id_).bill):
                refused[id_] = "its payment account is new, so check that on the bill's own page"
                continue
            corrections.correct(request.store, id_, {}, request.site.who, token)
            approved.append(id_)
        except StoreError as error:
            refused[id_] = re.sub(f"^{re.escape(id_)}", "it", str(error))
    if not (approved or refused):
        raise Notice(400, "Nothing was changed", "Tick the bills to approve first.")
    reviewing.follow_up(request.store, request.config, approved)
    if refused:
        return show(request, len(approved), refused)
    return request.go_to(request.with_parameters(were_approved=len(approved)))


def export(request: PageRequest) -> Response:
    """Download the chosen bills that count, for a bookkeeper."""
    search, wrong = _search(request)
    if wrong:
        raise Notice(400, "Nothing was exported", "; ".join(wrong.values()))
    kind = request.get("format") if request.get("format") in bookkeeping.FORMATS else "csv"
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    bookkeeping.export(request.store, search, kind, file)
    return attachment(f"bills.{kind}", _chunks(file))


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")


def _search(request: PageRequest) -> tuple[BillSearch, dict[str, str]]:
    """The search that the URL asks for, and what is wrong with each field left out of it."""
    months, wrong = {}, {}
    for name in "since", "until":
        months[name] = read_month(text := request.get(name), last=name == "until")
        if text.strip() and not months[name]:
            wrong[name] = "Not a month like 2026-03"
    supplier, account = (request.get(name).strip() or None for name in ("supplier", "account"))
    selection = Selection(supplier and supplier.upper(), account, **months)
    status = request.get("status") if request.get("status") in STATUSES else ""
    return BillSearch(selection, request.get("q").strip(), status, request.get("address")), wrong


def _colours(everyone: list[Summary], chosen: list[Summary]) -> dict[str, int]:
    """Those with the most bills get one, and keep it under any filter."""
    codes = {each.code for each in chosen}
    largest = sorted(everyone, key=lambda each: -each.bills)[:_COLOURS]
    kept = {each.code: n for n, each in enumerate(largest, 1) if each.code in codes}
    return kept or {each.code: n for n, each in enumerate(chosen[:_COLOURS], 1)}


def _plots(
    request: PageRequest,
    months: list[str],
    suppliers: list[Summary],
    colours: Mapping[str, int],
    legend: Mapping[int, str],
) -> list[plots.Plot]:
    """One for each currency and unit, which are never added together. Full ones first."""
    spelling: dict[str, str] = {}
    found = []
    for measure in "cost", "usage":
        amounts: _Amounts = defaultdict(lambda: {month: defaultdict(float) for month in months})
        marks: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for each in suppliers:
            own = each.cost_cents if measure == "cost" else each.usage
            units = set()
            for (unit, month), value in own.items():
                if months[0] <= month <= months[-1]:
                    units.add(unit := spelling.setdefault(unit.lower(), unit))
                    value = value / 100 if measure == "cost" else value
                    amounts[unit][month][colours.get(each.code, 0)] += value
            own_marks = _marks(each, measure, months)
            for unit in units:
                marks[unit].update(own_marks)
        for unit in sorted(amounts):
            columns = [
                _column(request, month, values, marks[unit], legend, measure, unit)
                for month, values in amounts[unit].items()
            ]
            found.append(plots.bars(measure.capitalize(), unit or "no stated currency", columns))
    return sorted(found, key=lambda plot: (plot.is_sparse, plot.title))


def _months(selection: Selection, suppliers: list[Summary]) -> tuple[list[str], bool]:
    """The months to plot, and whether earlier ones were left out. Empty ones at either end stay."""
    first, last = selection.since or "", selection.until or "9999"
    known = {month for each in suppliers for _, month in (*each.cost_cents, *each.usage)}
    known |= {str(d)[:7] for each in suppliers for gap in each.gaps for d in (gap.start, gap.end)}
    if not known or max(known) < first or last < min(known):
        return [], False
    latest = max(*known, f"{datetime.now(UTC):%Y-%m}") if selection.until else max(known)
    ends = selection.since or min(known), min(last, latest)
    start, end = (int(month[:4]) * 12 + int(month[5:]) - 1 for month in ends)
    numbers = range(start, end + 1)[-(_MOST_MONTHS if selection.since else _MONTHS) :]
    return [f"{number // 12:04}-{number % 12 + 1:02}" for number in numbers], numbers[0] > start


def _marks(supplier: Summary, measure: str, months: list[str]) -> Counter[tuple[str, str]]:
    marks = Counter(("spike", each.month) for each in supplier.spikes if each.measure == measure)
    spans = Counter((str(gap.start)[:7], str(gap.end)[:7]) for gap in supplier.gaps)
    for (first, last), count in spans.items():
        marks.update({("gap", month): count for month in months if first <= month <= last})
    return marks


def _column(
    request: PageRequest,
    month: str,
    values: Mapping[int, float],
    marks: Counter[tuple[str, str]],
    legend: Mapping[int, str],
    measure: str,
    unit: str,
) -> plots.Column:
    spelling = ",.2f" if measure == "cost" else ",.10g"
    lines = [formatting.month(month)]
    lines += [f"{legend[colour]}: {value:{spelling}} {unit}" for colour, value in values.items()]
    kinds = [kind for kind in ("gap", "spike") if marks[kind, month]]
    lines += [counted(marks[kind, month], kind) for kind in kinds]
    href = request.with_parameters(since=month, until=month)
    return plots.Column(lines[0], values, "\n".join(lines), href, kinds)
