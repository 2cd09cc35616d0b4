"""A part of the country to look within."""

import difflib
from collections.abc import Collection, Iterable
from typing import NamedTuple

from store import log
from store.addresses.rows import Address
from store.addresses.table.indexes import Place
from store.addresses.text.spelling import tokens
from store.errors import StoreError
from store.sqlite.connection import Database

_MUNICIPALITIES = {
    "dagi_kommuneinddeling": ("datafordeler", "kommunekode", "navn", "id_lokalId", "virkningFra"),
    "kommune": ("dawa", "kode", "navn", "dagi_id", "ændret"),
}


class Area(NamedTuple):
    """Each part that is given narrows it."""

    municipalities: Collection[str] = ()
    postcodes: Collection[str] = ()
    places: Collection[Place] | None = None

    @property
    def is_everywhere(self) -> bool:
        return not self.municipalities and not self.postcodes and self.places is None

    def has(self, address: Address) -> bool:
        return (not self.postcodes or address.postcode in self.postcodes) and (
            not self.municipalities or address.municipality_code in self.municipalities
        )


EVERYWHERE = Area()


class Municipality(NamedTuple):
    code: str
    name: str | None = None
    dagi_id: str | None = None
    changed: str | None = None


def municipalities(store: Database) -> dict[str, Municipality]:
    """By code. From DAWA they are known only if `kommune` is replicated."""
    streams = log.streams(store)
    for table, (owner, code, *others) in _MUNICIPALITIES.items():
        if table in streams and streams[table].owner == owner:
            known = (c if c in streams[table].table.columns else "NULL" for c in others)
            rows = store.execute(
                f"SELECT printf('%04d', {code}), {', '.join(known)} FROM {table}"
                f" WHERE {code} IS NOT NULL ORDER BY 1, 4"
            )
            return {row[0]: Municipality(*row) for row in rows}
    return {}


def named_area(store: Database, names: Iterable[str], postcodes: Iterable[str]) -> Area:
    """From what a user typed. It refuses a municipality or postcode that has no addresses here."""
    area = Area({_code(store, name) for name in names}, {_postcode(text) for text in postcodes})
    for column, values in ("municipality_code", area.municipalities), ("postcode", area.postcodes):
        for value in values:
            if not store.value(f"SELECT 1 FROM addresses WHERE {column} = ?", [value]):
                raise StoreError(f"there are no addresses in {column.partition('_')[0]} {value}")
    return area


def _postcode(text: str) -> str:
    digits = [word for word in tokens(text) if word.isdecimal()]
    if len(digits) != 1:
        raise StoreError(f"{text!r} is not a postcode, such as 5000")
    return digits[0].zfill(4)


def _code(store: Database, text: str) -> str:
    if text.strip().isdecimal():
        return text.strip().zfill(4)
    known = {_key(each.name): each for each in municipalities(store).values() if each.name}
    if not known:
        raise StoreError("this register has no names of municipalities; give a code, such as 0461")
    # The genitive of Københavns Kommune.
    if found := known.get(_key(text)) or known.get(_key(text).removesuffix("s")):
        return found.code
    nearest = difflib.get_close_matches(_key(text), known, 1)
    hint = f"; did you mean {known[nearest[0]].name}?" if nearest else ""
    raise StoreError(f"there is no municipality named {text}{hint}")


def _key(name: str) -> str:
    return "".join(word for word in tokens(name) if word not in ("kommune", "regionskommune"))
