"""The addresses or the entrances at a house number, by their current and their former names."""

from collections.abc import Iterable, Sequence

from store import log
from store.addresses.match.gazetteer import StreetName
from store.addresses.match.result import Hit
from store.addresses.rows import (
    BARE,
    ON_STREET,
    Address,
    as_entrance,
    from_name,
    in_street_order,
    natural,
    on_street,
)
from store.addresses.table.former import FormerName
from store.addresses.table.indexes import everywhere
from store.register.dar import DATAFORDELER
from store.sqlite.connection import Database

_COLUMNS = ", ".join(ON_STREET)


def at_house(
    store: Database, street: str, postcode: str | None, number: str, table: str = "addresses"
) -> list[Address]:
    """The addresses that have this house number."""
    query = f"SELECT {_COLUMNS} FROM {table} WHERE street = ? AND postcode IS ? AND number = ?"
    rows = store.execute(query, (street, postcode, number))
    return [on_street(street, postcode, row) for row in rows]


class Houses:
    """Looks up what is at a house number: addresses or, with `entrance`, entrances."""

    def __init__(self, store: Database, entrance: bool) -> None:
        self._store, self.entrance = store, entrance

    def current(self, streets: Sequence[StreetName], number: str) -> list[Hit]:
        found = self._rows("addresses", streets, number)
        if self.entrance:
            found = _entrances([*found, *self.bare(streets, number)])
        return [Hit(address, address, "current") for address in found]

    def bare(self, streets: Sequence[StreetName], number: str) -> list[Address]:
        """The entrances at this number that have no address."""
        return self._rows(BARE, streets, number)

    def former(self, streets: Sequence[StreetName], number: str) -> list[Hit]:
        """What once had this number. Those that live on come before the retired."""
        names = [
            from_name(FormerName._make(row), "retired")
            for street in streets
            if not street.name
            for row in self._store.execute(
                f"SELECT {', '.join(FormerName._fields)}"
                " FROM address_former WHERE key = ? AND postcode IS ? AND number = ?",
                [street.key, street.postcode, number],
            )
        ]
        names.sort(key=in_street_order)
        hits = filter(
            self._is_known, map(self._today, _entrances(names) if self.entrance else names)
        )
        return sorted(hits, key=lambda hit: hit.state == "retired")

    def nearest(self, streets: Sequence[StreetName], number: str, most: int) -> list[Hit]:
        """Those with the closest numbers, such as 12A for 12."""
        query = "SELECT DISTINCT number FROM addresses WHERE street = ? AND postcode IS ?"
        present = [
            (street, other)
            for street in streets
            if street.name
            for (other,) in self._store.execute(query, [street.name, street.postcode])
            if other
        ]
        wanted = natural(number)[0]
        present.sort(key=lambda each: (abs(natural(each[1])[0] - wanted), each[1]))
        hits: list[Hit] = []
        for street, other in present:
            if len(hits) >= most:
                break
            hits += self.current([street], other)
        return hits[:most]

    def lettered(self, streets: Sequence[StreetName], number: str) -> list[Hit]:
        """Those with the same digits, and another letter or none."""
        query = (
            "SELECT DISTINCT number FROM addresses WHERE street = ?1 AND postcode IS ?2"
            " AND number BETWEEN ?3 AND ?3 || 'Z' AND (number = ?3 OR number GLOB ?3 || '[A-Z]')"
        )
        digits = str(natural(number)[0])
        return [
            hit
            for street in streets
            for (other,) in self._store.execute(query, [street.name, street.postcode, digits])
            for hit in self.current([street], other)
        ]

    def _rows(self, table: str, streets: Sequence[StreetName], number: str) -> list[Address]:
        found: list[Address] = []
        for name, postcode, _ in streets:
            if name:
                here = at_house(self._store, name, postcode, number, table)
                found += sorted(here, key=in_street_order) if here[1:] else here
        return found

    def _is_known(self, hit: Hit) -> bool:
        """False for one that has left a file of some municipalities, as it may live on outside."""
        cursor = log.cursor(self._store, DATAFORDELER.source) if hit.state == "retired" else None
        if not (cursor and cursor.get("municipalities")):
            return True
        table = DATAFORDELER.entrances if self.entrance else DATAFORDELER.root
        query = f"SELECT 1 FROM {table} WHERE id_lokalId = ?"
        return bool(self._store.value(query, [hit.address.id]))

    def _today(self, name: Address) -> Hit:
        if self.entrance:
            query = f"SELECT * FROM {everywhere()} WHERE access_id = ?"
        else:
            query = "SELECT * FROM addresses WHERE id = ?"
        rows = list(map(Address._make, self._store.execute(query, [name.id])))
        if not rows:
            return Hit(name, name, "retired")
        address = _entrances(rows)[0] if self.entrance else rows[0]
        then = address._replace(**{n: getattr(name, n) for n in ("label", *FormerName._fields)})
        return Hit(address, then, "former")


def _entrances(addresses: Iterable[Address]) -> list[Address]:
    found: dict[tuple[str, str | None], Address] = {}
    for address in sorted(addresses, key=lambda address: address.status):
        if address.access_id:
            entrance = as_entrance(address)
            found.setdefault((entrance.id, entrance.label), entrance)
    return list(found.values())
