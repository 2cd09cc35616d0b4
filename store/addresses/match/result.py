"""What `Matcher.match` answers."""

from typing import Literal, NamedTuple

from store.addresses.rows import Address

Grade = Literal["exact", "certain", "uncertain", "none"]
State = Literal["current", "former", "retired"]


class Hit(NamedTuple):
    """An address, found by one of its names. An entrance has its own id, and no floor or door."""

    address: Address
    """As it is today. A retired one has the name that matched, status `retired` and no point."""
    name: Address
    """The address under the name that matched."""
    state: State


class Typed(NamedTuple):
    """The parts of the text. Names are as written; number, floor and door in the register's way."""

    street: str | None = None
    number: str | None = None
    floor: str | None = None
    door: str | None = None
    locality: str | None = None
    postcode: str | None = None
    city: str | None = None
    unknown: tuple[str, ...] = ()
    """The words that are no part of the address."""


class Match(NamedTuple):
    """What a text was found to mean, with its grade and any reason for doubt."""

    grade: Grade
    hit: Hit | None = None
    reason: str | None = None
    """Why it is not sure."""
    access_id: str | None = None
    """The entrance, where that is beyond doubt, even if the flat is not."""
    alternatives: tuple[Hit, ...] = ()
    """Other addresses that may be meant, the likeliest first. A sure match has none."""
    is_beyond_doubt: bool = False
    """Nothing else can be meant. It differs from `is_sure` only for a retired address."""
    typed: Typed = Typed()

    @property
    def is_sure(self) -> bool:
        return self.grade in ("exact", "certain")

    @property
    def address(self) -> Address | None:
        return self.hit.address if self.hit else None

    @property
    def state(self) -> State | None:
        return self.hit.state if self.hit else None
