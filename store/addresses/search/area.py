"""A part of the country to look within."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from store import log
from store.addresses.rows import Address
from store.addresses.table.indexes import StreetKey
from store.addresses.text.spelling import tokens
from store.errors import StoreError
from store.register import active_reader
from store.register.reader import Municipality
from store.sqlite.connection import Database


class Area(NamedTuple):
    """Municipalities, postcodes and streets to look within. Each that is given narrows it."""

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
    """The area that a user has typed. It refuses a municipality or postcode with no addresses."""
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
    known = active_reader(store, log.streams(store)).municipalities()
    if not any(each.name for each in known):
        raise StoreError("this register has no names of municipalities; give a code, such as 0461")
    return municipality_code(text, known, StoreError)


def municipality_code(text: str, known: Sequence[Municipality], error: type[Exception]) -> str:
    """The code of the municipality that a user has named or numbered. Else it raises `error`."""

    def plain(name: str) -> str:
        return "".join(w for w in tokens(name) if w not in ("kommune", "regionskommune")).lstrip(
            "0"
        )

    by_name = {plain(name): each for each in known for name in (each.code, each.name) if name}
    # "Københavns Kommune" has the genitive.
    if found := by_name.get(plain(text)) or by_name.get(plain(text).removesuffix("s")):
        return found.code
    alike = [by_name[key] for key in difflib.get_close_matches(plain(text), by_name, 1, 0.3)]
    hint = "".join(f"; did you mean {each.name} ({each.code})?" for each in alike)
    raise error(f"there is no municipality {text}{hint}")
