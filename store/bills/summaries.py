"""The report by supplier, as the pages show it."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date

from store import log
from store.bills.numbers import comparable
from store.bills.report import Gap, Overlap, Selection, Spike, report
from store.bills.tables import OWNER
from store.log import feed
from store.sqlite.connection import Database


@dataclass
class Summary:
    """A supplier's accounts, added up."""

    code: str
    name: str | None = None
    bills: int = 0
    to_review: int = 0
    cost_cents: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By currency and month."""
    usage: dict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))
    """By unit and month."""
    accounts: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    overlaps: list[Overlap] = field(default_factory=list)
    spikes: list[Spike] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.name or self.code or "No supplier"

    @property
    def last_month(self) -> str | None:
        return max((month for _, month in self.cost_cents), default=None)

    def findings(self, selection: Selection) -> list[tuple[date, Gap | Overlap | Spike]]:
        """Those in the selection's months, each with its last day."""
        spans: list[Gap | Overlap] = [*self.gaps, *self.overlaps]
        spikes = ((date.fromisoformat(f"{spike.month}-01"), spike) for spike in self.spikes)
        return [
            *((each.end, each) for each in spans if selection.has(each.start, each.end)),
            *((day, spike) for day, spike in spikes if selection.has(day, day)),
        ]


def summaries(store: Database, selection: Selection) -> list[Summary]:
    """A summary for each supplier of the selected bills, in order of their codes."""
    whole = report(store, selection)
    by_code: dict[str, Summary] = {}
    accounts: dict[tuple[str, str], str] = {}

    def of(code: str | None) -> Summary:
        return by_code.get(code or "") or by_code.setdefault(code or "", Summary(code or ""))

    for month in whole.months:
        summary = of(month.supplier_code)
        summary.name = month.supplier_name or summary.name
        summary.bills += month.bills
        if month.account_number:
            key = summary.code, comparable(month.account_number) or ""
            accounts.setdefault(key, month.account_number)
        if month.month:
            summary.cost_cents[month.currency or "", month.month] += month.cost_cents
            if month.usage is not None and month.usage_unit:
                summary.usage[month.usage_unit, month.month] += month.usage
    for (code, _), account in accounts.items():
        of(code).accounts.append(account)
    for waiting in whole.review:
        of(waiting.supplier_code).to_review += 1
    for name in "gaps", "overlaps", "spikes":
        for finding in getattr(whole, name):
            getattr(of(finding.supplier_code), name).append(finding)
    return [by_code[code] for code in sorted(by_code)]


class SummaryCache:
    """The summaries of all bills, kept until the inbox logs something new. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cursor: feed.Cursor | None = None
        self._summaries: list[Summary] = []

    def suppliers(self, store: Database) -> list[Summary]:
        with self._lock, store.read():
            cursor = feed.cursor_at(store, log.end_of(store, log.last_batch(store, OWNER)))
            if cursor != self._cursor:
                self._summaries, self._cursor = summaries(store, Selection()), cursor
            return self._summaries
