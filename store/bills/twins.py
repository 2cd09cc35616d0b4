"""One invoice in several forms, whose supplier codes need not agree.

A printed bill joins the e-invoice with its number, date and total. A utility statement joins the
invoice or the printed bill with the number that it names, and its date.
"""

from collections import defaultdict

from store.bills import queries
from store.bills.tables import STATEMENT
from store.bills.versions import Versions, authority, invoice_number
from store.sqlite.connection import Database
from store.tables import Row

_Key = tuple[str, str]


def is_guest_of(guest: Row, host: Row) -> bool:
    if authority(guest) >= authority(host) or not (key := _key(guest)) or key != _key(host):
        return False
    is_of_supplier = guest["supplier_code"] == host["supplier_code"] or not host.get("kind")
    if guest.get("kind") == STATEMENT and is_of_supplier:
        return True
    totals = _totals(host)
    if host.get("kind") == "credit_note":  # on paper its amounts may have no sign
        totals |= {-total for total in totals}
    return bool(totals & _totals(guest))


class Twins:
    def __init__(self, store: Database, versions: Versions) -> None:
        self._store = store
        self._versions = versions
        self._has_electronic = queries.has_electronic_versions(store)
        self._noted: dict[tuple[_Key, int], list[Row]] = defaultdict(list)
        """This batch's versions, which the live table lacks."""

    def note(self, version: Row) -> None:
        if key := _key(version):
            self._noted[key, authority(version)].append(version)
            self._has_electronic |= bool(version.get("kind"))

    def host_of(self, version: Row) -> str | None:
        """The id of the bill that this version is a lesser form of."""
        hosts = [other for other in self._others(version) if is_guest_of(version, other)]
        best = min(hosts, key=lambda host: (-authority(host), host["id"]), default=None)
        return best["id"] if best else None

    def guests_of(self, version: Row) -> list[Row]:
        """Those that came first, and are not yet with it or with as good a host."""
        return [
            other
            for other in self._others(version)
            if is_guest_of(other, version) and not self.is_hosted(other, authority(version))
        ]

    def is_hosted(self, version: Row, least_authority: int = 0) -> bool:
        hosts = self._versions.of(version["id"]).values()
        return any(is_guest_of(version, h) and authority(h) >= least_authority for h in hosts)

    def _others(self, version: Row) -> list[Row]:
        """The versions in other forms, of the bills that have had its number and date."""
        if not (self._has_electronic or version.get("kind")) or not (key := _key(version)):
            return []
        ids = queries.bills_in_other_forms(self._store, *key, is_printed=not version.get("kind"))
        for level in {0, 1, 2} - {authority(version)}:
            ids += [other["id"] for other in self._noted.get((key, level), ())]
        return [other for id_ in dict.fromkeys(ids) for other in self._versions.of(id_).values()]


def _key(version: Row) -> _Key | None:
    number, day = queries.comparable(invoice_number(version)), version["bill_date"]
    return (number, day) if number and day else None


def _totals(version: Row) -> set[int]:
    """That nothing is due says little about which invoice it is."""
    totals = version["current_charges_cents"], version["amount_due_cents"] or None
    return {total for total in totals if total is not None}
