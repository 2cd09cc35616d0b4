"""The addresses or the entrances at a house number, by their current and their former names."""

from collections.abc import Iterable, Sequence

from store import log
from store.addresses.match.gazetteer import Street
from store.addresses.match.result import Hit
from store.addresses.rows import BARE, Address, in_street_order, label, natural
from store.addresses.table.indexes import everywhere
from store.addresses.table.origins import DATAFORDELER
from store.sqlite.connection import Database

_AT = "street = ? AND postcode IS ? AND number = ?"


class Houses:
    """With `entrance`, each hit is an entrance instead of an address."""

    def __init__(self, store: Database, entrance: bool) -> None:
        self._store, self.entrance = store, entrance

    def current(self, streets: Sequence[Street], number: str) -> list[Hit]:
        found = self._rows("addresses", streets, number)
        if self.entrance:
            found = _entrances([*found, *self.bare(streets, number)])
        return [Hit(address, address, "current") for address in found]

    def bare(self, streets: Sequence[Street], number: str) -> list[Address]:
        return self._rows(BARE, streets, number)

    def former(self, streets: Sequence[Street], number: str) -> list[Hit]:
        """Those that live on come before the retired ones."""
        names = [
            Address._make((*row[:2], "retired", label(*row[2:]), *row[2:], *[None] * 6))
            for street in streets
            if not street.name
            for row in self._store.execute(
                "SELECT id, access_id, street, number, floor, door, locality, postcode, city"
                " FROM address_former WHERE key = ? AND postcode IS ? AND number = ?",
                [street.key, street.postcode, number],
            )
        ]
        names.sort(key=in_street_order)
        hits = filter(
            self._is_known, map(self._today, _entrances(names) if self.entrance else names)
        )
        return sorted(hits, key=lambda hit: hit.state == "retired")

    def nearest(self, streets: Sequence[Street], number: str, most: int) -> list[Hit]:
        """Those with the closest numbers, such as 12A for 12."""
        query = "SELECT DISTINCT number FROM addresses WHERE street = ? AND postcode IS ?"
        present = [
            (street, other)
            for street in streets
            if street.name
            for (other,) in self._store.execute(query, street[:2])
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

    def lettered(self, streets: Sequence[Street], number: str) -> list[Hit]:
        """Those with the same digits, and another letter or none."""
        query = (
            "SELECT DISTINCT number FROM addresses WHERE street = ?1 AND postcode IS ?2"
            " AND number BETWEEN ?3 AND ?3 || 'Z' AND (number = ?3 OR number GLOB ?3 || '[A-Z]')"
        )
        return [
            hit
            for street in streets
            for (other,) in self._store.execute(query, [*street[:2], str(natural(number)[0])])
            for hit in self.current([street], other)
        ]

    def _rows(self, table: str, streets: Sequence[Street], number: str) -> list[Address]:
        found: list[Address] = []
        for name, postcode, _ in streets:
            if name:
                rows = self._store.execute(
                    f"SELECT * FROM {table} WHERE {_AT}", (name, postcode, number)
                )
                here = list(map(Address._make, rows))
                found += sorted(here, key=in_street_order) if here[1:] else here
        return found

    def _is_known(self, hit: Hit) -> bool:
        """In a file of some municipalities, one that is gone may live on outside them."""
        cursor = log.cursor(self._store, DATAFORDELER.source) if hit.state == "retired" else None
        if not (cursor and cursor.get("municipalities")):
            return True
        table = DATAFORDELER.entrances if self.entrance else DATAFORDELER.root
        return bool(self._store.value(f"SELECT 1 FROM {table} WHERE id_lokalId = ?", [hit[0].id]))

    def _today(self, name: Address) -> Hit:
        if self.entrance:
            query = f"SELECT * FROM {everywhere()} WHERE access_id = ?"
        else:
            query = "SELECT * FROM addresses WHERE id = ?"
        rows = list(map(Address._make, self._store.execute(query, [name.id])))
        if not rows:
            return Hit(name, name, "retired")
        address = _entrances(rows)[0] if self.entrance else rows[0]
        # The name's own words, with the status and the point of today.
        then = Address._make((*name[:2], address.status, *name[3:11], *address[11:]))
        return Hit(address, then, "former")


def _entrances(addresses: Iterable[Address]) -> list[Address]:
    found: dict[tuple[str, str | None], Address] = {}
    for address in sorted(addresses, key=lambda address: address.status):
        place = address.locality, address.postcode, address.city
        name = label(address.street, address.number, None, None, *place)
        if address.access_id:
            entrance = address._replace(id=address.access_id, label=name, floor=None, door=None)
            found.setdefault((address.access_id, name), entrance)
    return list(found.values())
