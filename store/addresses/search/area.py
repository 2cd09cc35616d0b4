"""A part of the country to look within."""

import difflib
from collections.abc import Collection, Iterable
from typing import NamedTuple

from store import log
from store.addresses.rows import Address
from store.addresses.table.indexes import StreetKey
from store.addresses.text.spelling import tokens
from store.errors import StoreError
from store.register import active_reader
from store.sqlite.connection import Database


class Area(NamedTuple):
    """Each part that is given narrows it."""

    municipalities: Collection[str] = ()
    postcodes: Collection[str] = ()
    places: Collection[StreetKey] | None = None

    @property
    def is_everywhere(self) -> bool:
        return not self.municipalities and not self.postcodes and self.places is None

    def has(self, address: Address) -> bool:
        return (not self.postcodes or address.postcode in self.postcodes) and (
            not self.municipalities or address.municipality_code in self.municipalities
        )


EVERYWHERE = Area()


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
    every = active_reader(store, log.streams(store)).municipalities()
    known = {_key(each.name): each for each in every if each.name}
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
