"""Giving each bill an id that lasts: by its number, or else by its account or meter and period."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count

from store.bills.merging.duplicates import Group, group, marks
from store.bills.merging.versions import BillVersions, first_id, is_reminder, rank
from store.bills.numbers import agree
from store.bills.tables import BILL_ALIASES, FURTHER
from store.tables import Row
from store.write.batch import Batch

_FILLED_IN = "account_number", "period_start", "period_end"


def one_per_bill(versions: list[Row]) -> list[Row]:
    """One document's versions, with those that show the same numbered bill made into one."""
    by_id = defaultdict(list)
    for version in versions if len(versions) > 1 else ():
        by_id[first_id(version)].append(version)
    by_id.pop(None, None)
    dropped: set[int] = set()
    for each in (g for same in by_id.values() for g in group(same, across_documents=False)):
        best = max(reversed(each.versions), key=rank)
        for other in (version for version in each.versions if version is not best):
            best |= {name: best[name] or other[name] for name in _FILLED_IN}
            dropped.add(id(other))
    return [version for version in versions if id(version) not in dropped]


def assign_ids(groups: list[Group], versions: BillVersions) -> dict[str, Group]:
    """The id of each bill with one number. Each version's `id` is the one that it had, or None.

    A bill keeps its id where it can. When one splits, the id follows its best version.
    """
    had = [(v, each) for each in groups for v in each.versions if v["id"]]
    had.sort(key=lambda pair: rank(pair[0]), reverse=True)
    assigned: dict[Group, str] = {}
    taken: set[str] = set()
    for version, each in sorted(had, key=lambda pair: pair[0]["id"]):
        if each not in assigned and version["id"] not in taken and _suits(version["id"], each):
            taken.add(assigned.setdefault(each, version["id"]))
    new = [each for each in groups if each not in assigned]
    for each in sorted(new, key=lambda each: min(version["arrival"] for version in each.versions)):
        free = (id_ for id_ in _ids(each) if id_ not in taken and not versions.of(id_))
        taken.add(assigned.setdefault(each, next(free)))
    return {bill_id: each for each, bill_id in assigned.items()}


def _suits(bill_id: str, each: Group) -> bool:
    version = each.primary[0]
    start, is_of_reminder = f"{first_id(version)}{FURTHER}", f"{FURTHER}reminder" in bill_id
    return (bill_id + FURTHER).startswith(start) and is_of_reminder == is_reminder(version)


def _ids(each: Group) -> Iterator[str]:
    """SUPPLIER/NUMBER, and then the same with what tells this bill from its namesakes."""
    version = each.primary[0]
    parts = _plain(version["account_number"]), version["period_end"] or version["bill_date"]
    if is_reminder(version):
        parts = "reminder", version["bill_date"]
    else:
        yield str(first_id(version))
    further = f"{first_id(version)}{FURTHER}{_path(parts) or marks(version).side}"
    yield from chain([further], (f"{further}/{n}" for n in count(2)))


def _path(parts: Iterable[str | None]) -> str:
    return "/".join(filter(None, parts))


class Aliases:
    """The table `bill_aliases`, by which a bill with no number is found.

    One scrape may show only the account, another only the meter, and a third both.
    """

    def __init__(self, batch: Batch, versions: BillVersions) -> None:
        self._aliases = batch.stream(BILL_ALIASES)
        self._versions = versions

    def identify(self, version: Row) -> str | None:
        """The id of a version's bill, or None. Bills that it shows to be one are merged."""
        if not (aliases := _aliases(version)):
            return None
        own = _alias_marks(version)
        known = {alias: self._aliases.get({"alias": alias}) or {} for alias in aliases}
        agreeing = {
            alias: row
            for alias, row in known.items()
            if all(map(agree, map(row.get, own), own.values()))
        }
        parts = version["supplier_code"], *own.values(), version["period_end"]
        ids = dict.fromkeys(row["bill_id"] for row in agreeing.values() if row)
        bill_id, *others = ids or [_path(parts)]
        for other in others:
            self._versions.merge(other, bill_id)
        for alias, row in agreeing.items():
            learnt = {name: mark or row.get(name) for name, mark in own.items()}
            self._aliases.put({"alias": alias, "bill_id": bill_id, **learnt})
        return str(bill_id)

    def release(self, version: Row) -> None:
        """Remove the aliases of a bill that has lost this, its last version."""
        for alias in _aliases(version):
            if (known := self._aliases.get({"alias": alias})) and known["bill_id"] == version["id"]:
                self._aliases.delete(known)


def _plain(number: str | None) -> str | None:
    """As ids and aliases spell it: `12345-67890` is `1234567890`."""
    return re.sub(r"[\W_]", "", number or "").upper() or None


def _alias_marks(version: Row) -> dict[str, str | None]:
    return {
        "account": _plain(version["account_number"]),
        "meter": _plain(version["meter_number"] or version["metering_point"]),
        "period_start": version["period_start"],
    }


def _aliases(version: Row) -> list[str]:
    own, end = _alias_marks(version), version["period_end"]
    return [
        f"{version['supplier_code']}/{kind}/{own[kind]}/{end}"
        for kind in ("meter", "account")
        if own[kind] and end
    ]
