"""The ledger: the one model of how bills bear on each other, and so of what each adds to the sums.

A bill counts for what it charges, less what other bills count already. `relate` works that out
from what the bills print, whatever the order in which they came. Where two readings would give
different sums, the later bill gets a doubt, and waits for a person.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec

from store.bills import queries
from store.bills.ledger import prepayments, references, repeats
from store.bills.ledger.entry import Entry, Stored
from store.bills.numbers import comparable
from store.bills.tables import FURTHER
from store.sqlite.connection import Database
from store.tables import Row, as_json

_COLUMNS = ", ".join(Stored.__struct_fields__)
_OUTCOME = "deducted_cents", "deducted_usage", "related", "doubt"
_IS_SOUND = "json_array_length(problems) = (doubt IS NOT NULL AND status = 'review')"
_Outcome = tuple[object, ...]
_LISTED = "IN (SELECT value FROM json_each(?))"


def relate(entries: Iterable[Entry]) -> None:
    """Fill in each entry's deductions, doubt and related bills."""
    book = references.Book(entries)
    references.apply_corrections(book, [entry for entry in book.entries if entry.charged < 0])
    references.apply_credits(book)
    references.apply_corrections(book, [entry for entry in book.entries if entry.charged >= 0])
    repeats.find(book)
    prepayments.deduct(book)
    references.apply_reminders(book)


def update(
    store: Database,
    changed: Mapping[str, Row | None],
    before: Iterable[Row],
    decisions: Callable[[list[str]], Mapping[str, Row]],
) -> dict[str, Entry]:
    """Relate changed bills to the stored ones, and return the entries whose rows must be written.

    `changed` has None for a bill that is gone, and `before` has the rows that they replace.
    `decisions` gives the decisions that stand for some bills.
    """
    own = {
        id_: Entry(Stored.of(bill), bill["status"] == "parsed")
        for id_, bill in changed.items()
        if bill
    }
    if not changed:
        return own
    seeds = [*own.values(), *(Entry(Stored.of(bill), False) for bill in before)]
    stored = {id_: pair for id_, pair in _around(store, seeds).items() if id_ not in changed}
    entries = own | {id_: entry for id_, (entry, _) in stored.items()}
    for id_, decision in decisions([e.id for e in entries.values() if e.bill.decision]).items():
        entries[id_].follow(decision)
    relate(entries.values())
    return own | {id_: entry for id_, (entry, was) in stored.items() if _outcome(entry) != was}


def _outcome(entry: Entry) -> _Outcome:
    """The ledger's columns as SQLite holds them."""
    columns = entry.columns()
    columns["related"] = None if columns["related"] is None else as_json(columns["related"])
    return tuple(columns[name] for name in _OUTCOME)


def _around(store: Database, seeds: list[Entry]) -> dict[str, tuple[Entry, _Outcome]]:
    """The stored bills that can bear on these: their groups', and those that a number ties in."""
    linking = [entry for entry, _ in _select(store, queries.LINKS_ELSEWHERE)]
    found: dict[str, tuple[Entry, _Outcome]] = {}
    seen: set[str] = set()
    while seeds:
        new = [pair for pair in _of_groups(store, seeds) if pair[0].id not in found]
        found |= {entry.id: (entry, outcome) for entry, outcome in new}
        known = [*seeds, *(entry for entry, _ in new)]
        seen |= {entry.id for entry in known}
        numbers = as_json(list({number for entry in known for number in _links(entry)}))
        named = [entry for entry, _ in _select(store, f"{queries.NUMBER} {_LISTED}", numbers)]
        tied = [other for _, other in _ties(known, named)]
        tied += [one for one, _ in _ties([e for e in linking if e.id not in seen], known)]
        tied += _across_accounts(store, known)
        seeds = [entry for entry in tied if entry.id not in seen]
    return found


def _of_groups(store: Database, seeds: list[Entry]) -> Iterator[tuple[Entry, _Outcome]]:
    """The stored bills of the seeds' groups, or of their periods if all in the group are plain."""
    groups: dict[tuple[str, str | None], list[Entry]] = defaultdict(list)
    for entry in seeds:
        groups[entry.group].append(entry)
    for (account, supplier), entries in groups.items():
        where = f"{queries.ACCOUNT} = ? AND " + ("? IS NULL" if account else "supplier_code IS ?")
        if not all(entry.is_plain for entry in entries) or store.value(
            f"SELECT 1 FROM bills WHERE {where} AND related IS NOT NULL", [account, supplier]
        ):
            yield from _select(store, where, account, supplier)
            continue
        ends = {str(e.bill.period_end) for e in entries if e.end and (account or e.meter)}
        yield from _select(
            store, f"{where} AND period_end {_LISTED}", account, supplier, as_json(list(ends))
        )
    yield from _select(store, f"id {_LISTED}", as_json([entry.id for entry in seeds]))


def _across_accounts(store: Database, known: list[Entry]) -> list[Entry]:
    """The settlements and bills on account that may go with these, but for a missing account."""
    if not (known := [e for e in known if e.on_account > 0 or 0 < e.prepaid != e.charged]):
        return []
    where = "related IS NOT NULL AND (on_account_cents > 0 OR prepaid_cents != charged_cents)"
    found = _select(store, where + f" AND {queries.ACCOUNT} = ''" * all(e.account for e in known))
    sides = {side: [e for e in known if bool(e.account) == side] for side in (True, False)}
    return [
        other
        for other, _ in found
        if any(
            one.may_settle_across(other) or other.may_settle_across(one)
            for one in sides[not other.account]
        )
    ]


def _links(entry: Entry) -> list[str]:
    """The numbers by which an entry can lead to bills in other groups."""
    own = comparable(entry.bill.bill_number) if FURTHER in entry.id else None
    return [*entry.names, own] if own else entry.names


def _ties(ones: list[Entry], others: list[Entry]) -> Iterator[tuple[Entry, Entry]]:
    if ones := [entry for entry in ones if _links(entry)]:
        by_number = references.by_number(others)
        for one in ones:
            account = None if one.bill.role == "correction" else one.account  # it may mend that
            linked = (e for number in _links(one) for e in by_number.get(number, account))
            yield from ((one, other) for other in linked if one.may_be_from(other))


def _select(store: Database, where: str, *values: object) -> list[tuple[Entry, _Outcome]]:
    query = f"SELECT {_COLUMNS}, {_IS_SOUND}, {', '.join(_OUTCOME)} FROM bills WHERE {where}"
    rows, size = store.execute(query, values).fetchall(), len(Stored.__struct_fields__)
    bills = msgspec.convert(rows, list[Stored]) if rows else []
    return [
        (Entry(bill, row[size]), row[size + 1 :]) for bill, row in zip(bills, rows, strict=True)
    ]
