"""Whose account a bill asks to be paid to, and whether its supplier is known to have that account.

Anyone can send an invoice in a supplier's name, with any date. So trust goes by the order in which
the documents first arrived, which is the one thing that a sender cannot choose.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from store.bills.merging.versions import BillVersions
from store.sqlite.connection import Database
from store.tables import Row

ACCOUNT_FIELDS = "payment_line", "iban", "bank_account"
_PROBLEM = "its payment account differs from that of the supplier's earlier bills"
_DANISH = re.compile(r"(?:DK\d\d)?(\d{4})(?: (\d{1,10})|(\d{8,10}))")


def has_doubted_account(bill: Row | None) -> bool:
    """Whether the bill waits for review since its account is not the one that was paid before."""
    problems = bill["problems"] if bill and bill["status"] == "review" else ()
    return any("payment account" in problem for problem in problems)


def accounts_of(bill: Row) -> list[str]:
    """The accounts that a bill names, spelled so that a Danish IBAN equals its bank account."""
    found = [f"FI {line.split('+')[-1][:-1]}"] if (line := bill.get("payment_line")) else []
    for text in filter(None, (bill.get("iban"), bill.get("bank_account"))):
        danish = _DANISH.fullmatch(text := re.sub(r"[\W_]+", " ", text).strip().upper())
        found.append(
            f"{danish[1]} {danish[2] or danish[3]:0>10}" if danish else text.replace(" ", "")
        )
    return sorted(set(found))


def payee_of(bill: Row) -> str | None:
    """The column `payee`: its accounts, unless it is a credit, which may name the customer's."""
    is_owed = any((bill[name] or 0) > 0 for name in ("amount_due_cents", "current_charges_cents"))
    return (is_owed and ", ".join(accounts_of(bill))) or None


class Payees:
    """The doubts about accounts, in a batch that changes some bills.

    A supplier is known to have the accounts in the first of its documents that names any, those of
    its approved bills, and those of the bills that were here before spejl read accounts. If that
    first bill is dismissed, no other takes its place.
    """

    def __init__(
        self, store: Database, changed: Mapping[str, Row | None], versions: BillVersions
    ) -> None:
        self._store, self._changed = store, changed
        self._bills: dict[str, list[Row]] = defaultdict(list)
        self._versions: dict[str, list[Row]] = defaultdict(list)
        for id_, bill in changed.items():
            for version in versions.of(id_).values():
                self._versions[version["supplier_code"]].append(version)
            if bill:
                self._bills[bill["supplier_code"]].append(bill)
        self._known: dict[str, set[str] | None] = {}
        self.affected: list[str] = []
        """The other bills whose doubt begins or ends with these changes."""
        for bill in *changed.values(), *map(versions.published, changed):
            if bill and bill.get("payee"):
                self._known_to(bill["supplier_code"])

    def checked(self, bill: Row) -> Row:
        """The bill, under review if it names an account that its supplier is not known to have."""
        known = self._known_to(bill["supplier_code"]) if bill["payee"] else None
        if known is None or not (new := sorted(accounts_in([bill]) - known)):
            return bill
        problem = f"{_PROBLEM}: {', '.join(new)} is new. Ask the supplier before you approve it"
        return bill | {"status": "review", "problems": [*bill["problems"], problem]}

    def _known_to(self, supplier: str | None) -> set[str] | None:
        """A supplier's known accounts. None if all its documents agree, as they mostly do."""
        if supplier and supplier not in self._known:
            query = (
                "SELECT DISTINCT payee FROM bill_versions WHERE supplier_code = ? AND payee > ''"
            )
            named = [*self._store.rows(query, [supplier]), *self._versions[supplier]]
            do_agree = len({each.get("payee") for each in named} - {None}) < 2
            self._known[supplier] = None if do_agree else self._work_out(supplier)
        return self._known.get(supplier or "")

    def _work_out(self, supplier: str) -> set[str]:
        versions = self._stored("bill_versions", supplier, "first_arrival")
        versions += (each for each in self._versions[supplier] if each.get("payee"))
        first = min((each.get("first_arrival") or 0 for each in versions), default=0)
        stored = self._stored("bills", supplier, "decision, problems")
        bills = {bill["id"]: bill for bill in (*stored, *self._bills[supplier])}
        firsts = (each for each in versions if (each.get("first_arrival") or 0) == first)
        known = accounts_in(each for each in firsts if each["id"] in bills)
        known |= accounts_in(bill for bill in bills.values() if bill.get("decision"))
        for bill in stored:
            if (_PROBLEM in bill["problems"]) == (accounts_in([bill]) <= known):
                self.affected.append(bill["id"])
        return known

    def _stored(self, table: str, supplier: str, columns: str) -> list[Row]:
        """The rows with a payee, of the supplier's bills that the batch does not change."""
        query = f"SELECT id, payee, {columns} FROM {table} WHERE supplier_code = ? AND payee > ''"
        rows = self._store.rows(query, [supplier])
        return [row for row in rows if row["id"] not in self._changed]


def accounts_in(bills: Iterable[Row]) -> set[str]:
    """The accounts in these bills' column `payee`."""
    return {account for bill in bills if bill["payee"] for account in bill["payee"].split(", ")}
