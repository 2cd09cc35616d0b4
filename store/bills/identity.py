"""What each document says about each bill, and which bill such a version belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count

from store.bills import queries
from store.bills.tables import BILL_ALIASES, BILL_VERSIONS, BILLS, DOCUMENTS
from store.projection.derived import Store
from store.tables import Row
from store.write.batch import Batch


def rank(version: Row) -> tuple[bool, str, int]:
    """The highest of a bill's versions is its row in `bills`."""
    return version["status"] == "parsed", version["bill_date"] or "", version["arrival"]


class Versions:
    """Changes are held in memory, so that the log gets only their net effect."""

    def __init__(self, batch: Batch) -> None:
        self._documents = batch.stream(DOCUMENTS)
        self._bills = batch.stream(BILLS)
        self._stream = batch.stream(BILL_VERSIONS)
        self._by_bill: dict[str, dict[str, Row]] = {}
        self._logged: dict[str, dict[str, Row]] = {}
        self._rows: dict[str, Row | None] = {}
        self._changed: dict[str, None] = {}

    def of(self, bill_id: str) -> dict[str, Row]:
        """A bill's versions by their documents' ids."""
        if bill_id not in self._by_bill:
            rows = self._stream.group(bill_id) if self.published(bill_id) else []
            self._by_bill[bill_id] = {row["document_id"]: row for row in rows}
            self._logged[bill_id] = dict(self._by_bill[bill_id])
        return self._by_bill[bill_id]

    def published(self, bill_id: str) -> Row | None:
        """The bill's row in `bills` before this batch."""
        if bill_id not in self._rows:
            self._rows[bill_id] = self._bills.get({"id": bill_id})
        return self._rows[bill_id]

    def best(self, bill_id: str) -> Row | None:
        return max(self.of(bill_id).values(), key=rank, default=None)

    def put(self, version: Row) -> None:
        """A document that shows a bill twice keeps the better version, or else the later."""
        versions, document = self.of(version["id"]), version["document_id"]
        versions[document] = max(version, versions.get(document, version), key=rank)
        self._changed[version["id"]] = None

    def pop(self, bill_id: str, document: str) -> Row | None:
        self._changed[bill_id] = None
        return self.of(bill_id).pop(document, None)

    def move(self, version: Row, bill_id: str) -> None:
        old_id = version["id"]
        self.pop(old_id, version["document_id"])
        version["id"] = bill_id
        self.put(version)
        if document := self._documents.get({"id": version["document_id"]}):
            ids = dict.fromkeys(bill_id if id_ == old_id else id_ for id_ in document["bill_ids"])
            self._documents.put(document | {"bill_ids": list(ids)})

    def merge(self, old_id: str, bill_id: str) -> None:
        for version in list(self.of(old_id).values()):
            self.move(version, bill_id)

    def write(self) -> list[str]:
        """Log the changes, once, and return the ids of the bills that they touch."""
        for bill_id in self._changed:
            versions = self.of(bill_id)
            for document in self._logged[bill_id]:
                if document not in versions:
                    self._stream.delete({"id": bill_id, "document_id": document})
            for document, version in versions.items():
                if document in self._logged[bill_id]:
                    self._stream.put(version)
                else:
                    self._stream.append("insert", version)
        return list(self._changed)


_MARK_COLUMNS = "account_number", "period_start", "period_end"
Marks = tuple[str | None, ...]
"""The account and the period's start and end, each None where it is not printed."""


def number_id(version: Row) -> str | None:
    number = "".join((version["bill_number"] or "").upper().split())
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
        self._by_number: dict[str, dict[str | None, dict[str, None]]] = {}
        """For each number and account, the ids of the bills that may have them."""

    def put_back(self, version: Row, before: dict[str, Row]) -> bool:
        """Let a version that is parsed again keep its id, if it still tells of that bill."""
        marks = _marks(version)
        for bill_id in self._namesakes(version):
            old = before.get(bill_id)
            if old and _marks(old) == marks and _agree(marks, self._marks_of(bill_id)):
                self._put(version, bill_id)
                return True
        return False

    def place(self, version: Row, before: dict[str, Row]) -> None:
        self._put(version, self._choose(version, before))

    def separate(self, bill_id: str) -> None:
        """Files of format 1 hold different bills under one id. The one in `bills` keeps it."""
        versions = self._versions.of(bill_id).values()
        if len(versions) < 2:
            return
        marks: Marks = None, None, None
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
        fitting = [id_ for id_ in self._namesakes(version) if self._fits(marks, id_)]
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
        account = queries.comparable(version["account_number"])
        self._by_account(version)[account][version["id"]] = None

    def _namesakes(self, version: Row) -> list[str]:
        by_account = self._by_account(version)
        account = queries.comparable(version["account_number"])
        accounts = (account, None) if account else list(by_account)
        return sorted({id_ for account in accounts for id_ in by_account[account]})

    def _by_account(self, version: Row) -> dict[str | None, dict[str, None]]:
        if (first := str(number_id(version))) not in self._by_number:
            self._by_number[first] = defaultdict(dict)
            for bill_id, account in queries.accounts_by_bill(self._store, first):
                self._by_number[first][queries.comparable(account)][bill_id] = None
        return self._by_number[first]

    def _fits(self, marks: Marks, bill_id: str) -> bool:
        return not self._is_free(bill_id) and _agree(marks, self._marks_of(bill_id))

    def _marks_of(self, bill_id: str) -> Marks:
        return _combined(map(_marks, self._versions.of(bill_id).values()))


def _marks(version: Row) -> Marks:
    account = queries.comparable(version["account_number"])
    return account, version["period_start"], version["period_end"]


def _combined(several: Iterable[Marks]) -> Marks:
    columns = zip((None, None, None), *several, strict=True)
    return tuple(next(filter(None, column), None) for column in columns)


def _agree(one: Marks, other: Marks) -> bool:
    return all(a == b or not (a and b) for a, b in zip(one, other, strict=True))


def _further_ids(first: str, version: Row) -> Iterable[str]:
    marks = _plain(version["account_number"]), version["period_end"]
    bill_id = first + queries.FURTHER + "/".join(filter(None, marks))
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
