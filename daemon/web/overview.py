"""The first page: what needs attention, and how each job and supplier is doing."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time, timedelta

from starlette.responses import Response

from daemon import status
from daemon.common.logs import counted
from daemon.pipeline_jobs.tables import owner_of
from daemon.web import formatting, plots
from daemon.web.page_request import PageRequest
from store.bills.reports import browsing
from store.bills.reports.summaries import Summary
from store.bills.tables import OWNER
from store.log import activity

DAYS = 30
LEGEND = {1: "Addresses", 2: "Bills", 3: "Pipelines"}
_COLOURS = {"dawa": 1, "datafordeler": 1, OWNER: 2}


def show(request: PageRequest) -> Response:
    """The overview page."""
    now = datetime.now(UTC)
    report = status.report(request.config, now)
    counts = next(job.counts for job in report.jobs if job.name == OWNER)
    if not request.has_database:
        return request.render(
            "first_steps", steps=status.first_steps(request.config), report=report
        )
    failures = browsing.last_failures(request.store) if counts.get("failed") else {}
    suppliers = {code: Summary(code) for code in failures}
    suppliers |= {each.code: each for each in request.site.report.suppliers(request.store)}
    return request.render(
        "overview",
        report=report,
        counts=counts,
        suppliers=sorted(suppliers.values(), key=lambda each: each.title.casefold()),
        failures=failures,
        to_review=browsing.next_to_review(request.store),
        changes=_changes(request, now),
        legend=LEGEND,
    )


def _changes(request: PageRequest, now: datetime) -> plots.Plot | None:
    zone = request.config.timezone
    days = [now.astimezone(zone).date() - timedelta(days=n) for n in reversed(range(DAYS))]
    since = datetime.combine(days[0], time(), zone).astimezone(UTC)
    counts: dict[date, Counter[int]] = defaultdict(Counter)
    for hour, source, events in activity.events_by_hour(request.store, since):
        # What spejl logs of itself, such as that a pipeline has run, is no change.
        if colour := 3 if source.startswith(owner_of("")) else _COLOURS.get(source):
            counts[hour.astimezone(zone).date()][colour] += events
    if not counts:
        return None
    columns = []
    for day in days:
        lines = [f"{LEGEND[colour]}: {counted(n, 'change')}" for colour, n in counts[day].items()]
        tip = "\n".join([formatting.day(day), *lines])
        columns.append(plots.Column(f"{day.day} {day:%b}", counts[day], tip))
    return plots.bars("Changes per day", f"last {DAYS} days", columns, counts=True)
