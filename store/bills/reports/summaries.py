"""The report by supplier, as the pages show it.

The whole takes over a second at 100,000 bills, which is too long to wait after each decision. So
it is kept in memory, and only the accounts that have changed are worked out again.
"""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from itertools import chain, islice
from typing import Any

from store import log
from store.bills.numbers import comparable
from store.bills.reports.report import Gap, Overlap, Report, Selection, Spike, report
from store.bills.tables import BILLS, OWNER
from store.log import feed
from store.sqlite.connection import Database

_MOST_CHANGES = 2000  # beyond this, starting again is quicker

_Account = tuple[str, str]
"""A supplier's code and a comparable account number. Either may be empty."""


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

    def add(self, found: Report) -> None:
        for month in found.months:
            self.bills += month.bills
            if month.month:
                self.cost_cents[month.currency or "", month.month] += month.cost_cents
                if month.usage is not None and month.usage_unit:
                    self.usage[month.usage_unit, month.month] += month.usage
        self.name = (found.months and found.months[-1].supplier_name) or self.name
        self.name = self.name or next((each.supplier_name for each in found.review), None)
        self.accounts += filter(None, (each.account_number for each in found.months[:1]))
        self.to_review += len(found.review)
        self.gaps += found.gaps
        self.overlaps += found.overlaps
        self.spikes += found.spikes

    def findings(self, selection: Selection) -> list[tuple[date, Gap | Overlap | Spike]]:
        """The gaps, overlaps and spikes in the selection's months, each with its last day."""
        spans: list[Gap | Overlap] = [*self.gaps, *self.overlaps]
        spikes = ((date.fromisoformat(f"{spike.month}-01"), spike) for spike in self.spikes)
        return [
            *((each.end, each) for each in spans if selection.has(each.start, each.end)),
            *((day, spike) for day, spike in spikes if selection.has(day, day)),
        ]


class SummaryCache:
    """The summaries of all bills, kept up to date from the log. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cursor: feed.Cursor | None = None
        self._accounts: dict[str, dict[str, Report]] = {}
        self._suppliers: dict[str, Summary] = {}

    def suppliers(self, store: Database) -> list[Summary]:
        """The summaries in order of their codes. Call it outside a transaction."""
        with self._lock, store.read():
            cursor = feed.cursor_at(store, log.end_of(store, log.last_batch(store, OWNER)))
            if cursor != self._cursor:
                self._catch_up(store)
                self._cursor = cursor
            return [self._suppliers[code] for code in sorted(self._suppliers)]

    def _catch_up(self, store: Database) -> None:
        changed = self._changed(store)
        if changed is None:
            self._accounts, self._suppliers = _by_account(report(store)), {}
        for supplier, account in changed or ():
            found = _by_account(report(store, Selection(supplier or None, account or None)))
            accounts = self._accounts.setdefault(supplier, {})
            accounts.pop(account, None)
            if own := found.get(supplier, {}).get(account):
                accounts[account] = own
            self._suppliers.pop(supplier, None)
        for code, accounts in self._accounts.items():
            if accounts and code not in self._suppliers:
                self._suppliers[code] = summary = Summary(code)
                for account in sorted(accounts):
                    summary.add(accounts[account])

    def _changed(self, store: Database) -> set[_Account] | None:
        """Every account that a changed bill has ever been in. None if all must be redone."""
        if not self._cursor or feed.cursor_at(store, self._cursor.position) != self._cursor:
            return None  # it is the first time, or the file has been restored from a backup
        pages = feed.events(store, self._cursor.position, BILLS.name)
        events = list(islice(chain.from_iterable(pages), _MOST_CHANGES))
        if len(events) == _MOST_CHANGES:
            return None
        return {
            _account(event.data.get("supplier_code"), event.data.get("account_number"))
            for id_ in {event.data["id"] for event in events}
            for event in feed.history_in(store, BILLS, [id_])
        }


def summaries(store: Database, selection: Selection) -> list[Summary]:
    """The summaries of the selected bills, worked out afresh."""
    made = []
    for code, accounts in sorted(_by_account(report(store, selection)).items()):
        made.append(summary := Summary(code))
        for found in accounts.values():
            summary.add(found)
    return made


def _account(supplier: str | None, number: str | None) -> _Account:
    return supplier or "", comparable(number) or ""


def _by_account(whole: Report) -> dict[str, dict[str, Report]]:
    parts: dict[_Account, Report] = defaultdict(lambda: Report([], [], [], [], []))
    for name in Report.__struct_fields__:
        each: Any
        for each in getattr(whole, name):
            getattr(parts[_account(each.supplier_code, each.account_number)], name).append(each)
    suppliers: dict[str, dict[str, Report]] = {}
    for (supplier, account), part in parts.items():
        suppliers.setdefault(supplier, {})[account] = part
    return suppliers
