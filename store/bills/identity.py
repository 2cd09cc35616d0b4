"""Which bill a version belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count

from store.bills import queries
from store.bills.tables import BILL_ALIASES, STATEMENT
from store.bills.twins import Twins, is_guest_of
from store.bills.versions import Versions, authority, invoice_number, rank
from store.projection.derived import Store
from store.tables import Row
from store.write.batch import Batch

_MARK_COLUMNS = "account_number", "period_start", "period_end"
Marks = tuple[str | None, ...]
"""The account, the period's start and end, and an e-invoice's side, each None if not given."""
_NO_MARKS: Marks = None, None, None, None


def number_id(version: Row) -> str | None:
    number = "".join((invoice_number(version) or "").upper().split())
    return f"{version['supplier_code'] or ''}/{number}" if number else None


def one_per_bill(versions: list[Row]) -> list[Row]:
    """One document's numbered versions, with those that show the same bill made into one."""
    if len(versions) < 2:
        return versions
    kept: dict[str | None, dict[int, Marks]] = defaultdict(dict)
    for n in sorted(range(len(versions)), key=lambda n: _marks(versions[n]).count(None)):
        version, marks = versions[n], _marks(versions[n])
        namesakes = kept[number_id(version)]
        first = next((m for m, known in namesakes.items() if _agree(known, marks)), n)
        best, other = sorted((version, versions[first]), key=rank, reverse=True)
        versions[first] |= best | {name: best[name] or other[name] for name in _MARK_COLUMNS}
        namesakes[first] = _marks(versions[first])
    return [versions[n] for n in sorted(chain.from_iterable(kept.values()))]


class Numbered:
    """Versions with one number are one bill, unless their accounts or periods differ."""

    def __init__(self, store: Store, versions: Versions) -> None:
        self._store = store
        self._versions = versions
        self._twins = Twins(store, versions)
        self._by_number: dict[str, dict[str | None, dict[str, None]]] = {}
        """For each number and account, the ids of the bills that may have them."""

    def put_back(self, version: Row, before: dict[str, Row]) -> bool:
        """Let a version that is parsed again keep its id, if it still tells of that bill."""
        marks = _marks(version)
        for bill_id in () if self._twins.host_of(version) else self._namesakes(version):
            old = before.get(bill_id)
            if old and _marks(old) == marks and _agree(marks, self._marks_of(bill_id, version)):
                self._put(version, bill_id)
                return True
        return False

    def place(self, version: Row, before: dict[str, Row]) -> None:
        self._put(version, self._twins.host_of(version) or self._choose(version, before))

    def take_in_twins(self, version: Row) -> None:
        """Move the lesser forms of a version to its bill."""
        for guest in self._twins.guests_of(version):
            if guest["id"] != version["id"]:
                self._versions.move(guest, version["id"])
                self._twins.note(guest)

    def send_twins_home(self, bill_id: str) -> None:
        """Call it when a bill may have lost the version that others came to."""
        for version in sorted(self._versions.of(bill_id).values(), key=rank, reverse=True):
            own_id = number_id(version)
            is_home = not own_id or (bill_id + queries.FURTHER).startswith(own_id + queries.FURTHER)
            if self._twins.is_hosted(version):
                continue
            if (host := self._twins.host_of(version)) or not is_home:
                self._versions.move(version, host or self._choose(version, {}))
                self._note(version)

    def separate(self, bill_id: str) -> None:
        """Files of format 1 hold different bills under one id. The one in `bills` keeps it."""
        versions = self._own_versions(bill_id)
        if len(versions) < 2:
            return
        marks = _NO_MARKS
        strays = []
        for version in sorted(filter(number_id, versions), key=rank, reverse=True):
            if _agree(marks, _marks(version)):
                marks = _combined([marks, _marks(version)])
            else:
                strays.append(version)
        for version in strays:
            self._versions.pop(bill_id, version["document_id"])
        for version in strays:
            self._versions.move(version, self._choose(version, {}))
            self._note(version)

    def join(self, bill_id: str) -> None:
        """Merge bills that nothing tells apart any more, as after a parser is mended."""
        version = self._versions.best(bill_id)
        for other in self._namesakes(version) if version and number_id(version) else ():
            if other != bill_id and self._fits(self._marks_of(bill_id), other):
                # The id that stays is that of the bill that says more, or else the plain one.
                bill_id, old_id = sorted(
                    (bill_id, other), key=lambda id_: (self._marks_of(id_).count(None), id_)
                )
                self._versions.merge(old_id, bill_id)
                for moved in self._versions.of(bill_id).values():
                    self._note(moved)

    def _choose(self, version: Row, before: dict[str, Row]) -> str:
        first, marks = str(number_id(version)), _marks(version)
        self.separate(first)
        fitting = [id_ for id_ in self._namesakes(version) if self._fits(marks, id_, version)]
        own = [id_ for id_, old in before.items() if number_id(old) == first]
        choices = chain(
            (id_ for id_ in own if id_ in fitting),
            filter(self._is_free, own),
            fitting,
            filter(self._is_free, chain([first], _further_ids(first, version))),
        )
        return next(choices)

    def _is_free(self, bill_id: str) -> bool:
        return not self._versions.of(bill_id)

    def _put(self, version: Row, bill_id: str) -> None:
        version["id"] = bill_id
        self._versions.put(version)
        self._note(version)

    def _note(self, version: Row) -> None:
        self._twins.note(version)
        if version["id"].startswith(str(number_id(version))):
            self._by_account(version)[_marks(version)[0]][version["id"]] = None

    def _namesakes(self, version: Row) -> list[str]:
        by_account = self._by_account(version)
        account = _marks(version)[0]
        accounts = (account, None) if account else list(by_account)
        return sorted({id_ for account in accounts for id_ in by_account[account]})

    def _by_account(self, version: Row) -> dict[str | None, dict[str, None]]:
        if (first := str(number_id(version))) not in self._by_number:
            self._by_number[first] = defaultdict(dict)
            for bill_id, account in queries.accounts_by_bill(self._store, first):
                self._by_number[first][queries.comparable(account)][bill_id] = None
        return self._by_number[first]

    def _fits(self, marks: Marks, bill_id: str, *coming: Row) -> bool:
        return not self._is_free(bill_id) and _agree(marks, self._marks_of(bill_id, *coming))

    def _marks_of(self, bill_id: str, *coming: Row) -> Marks:
        return _combined(map(_marks, self._own_versions(bill_id, *coming)))

    def _own_versions(self, bill_id: str, *coming: Row) -> list[Row]:
        """Without its twins, which may spell the account or the period in another way."""
        versions = self._versions.of(bill_id).values()
        hosts = [version for version in (*versions, *coming) if authority(version) > 1]
        return [v for v in versions if not any(is_guest_of(v, host) for host in hosts)]


def _marks(version: Row) -> Marks:
    if (kind := version.get("kind")) == STATEMENT:  # it names its invoice, whatever else it says
        return _NO_MARKS
    account = queries.comparable(version["account_number"])
    return account, version["period_start"], version["period_end"], kind and _side(version)


def _side(version: Row) -> str:
    """Credit notes may be numbered apart from invoices. A negative invoice counts as one."""
    return "credit" if (version["current_charges_cents"] or 0) < 0 else "invoice"


def _combined(several: Iterable[Marks]) -> Marks:
    columns = zip(_NO_MARKS, *several, strict=True)
    return tuple(next(filter(None, column), None) for column in columns)


def _agree(one: Marks, other: Marks) -> bool:
    return all(a == b or not (a and b) for a, b in zip(one, other, strict=True))


def _further_ids(first: str, version: Row) -> Iterable[str]:
    marks = _plain(version["account_number"]), version["period_end"]
    bill_id = first + queries.FURTHER + ("/".join(filter(None, marks)) or _side(version))
    return chain([bill_id], (f"{bill_id}/{n}" for n in count(2)))


class Unnumbered:
    """One scrape may show only the account, another only the meter, and a third both."""

    def __init__(self, batch: Batch, versions: Versions) -> None:
        self._aliases = batch.stream(BILL_ALIASES)
        self._versions = versions

    def identify(self, version: Row) -> str | None:
        """Merges the bills that the version shows to be one. None if it has nothing to go by."""
        if not (aliases := _aliases(version)):
            return None
        marks = _alias_marks(version)
        known = {alias: self._aliases.get({"alias": alias}) or {} for alias in aliases}
        agreeing = {
            alias: row
            for alias, row in known.items()
            if _agree(tuple(map(row.get, marks)), tuple(marks.values()))
        }
        parts = version["supplier_code"], *marks.values(), version["period_end"]
        ids = dict.fromkeys(row["bill_id"] for row in agreeing.values() if row)
        bill_id, *others = ids or ["/".join(filter(None, parts))]
        for other in others:
            self._versions.merge(other, bill_id)
        for alias, row in agreeing.items():
            learnt = {name: mark or row.get(name) for name, mark in marks.items()}
            self._aliases.put({"alias": alias, "bill_id": bill_id, **learnt})
        return str(bill_id)

    def release(self, version: Row) -> None:
        """Call it when a bill has lost this, its last version."""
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
    marks, end = _alias_marks(version), version["period_end"]
    return [
        f"{version['supplier_code']}/{kind}/{marks[kind]}/{end}"
        for kind in ("meter", "account")
        if marks[kind] and end
    ]
