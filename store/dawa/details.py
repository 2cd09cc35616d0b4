"""Adding to rows of `addresses` what DAWA's replies say beyond them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from store.addresses.rows import Address
from store.dawa.connection import RegisterConnection
from store.register.reader import Dates, EntranceDetails
from store.register.status import FROM_WORD

_PER_QUERY = 200


class AddressDetails(NamedTuple):
    """An address or an entrance, with all that a reply says of it."""

    address: Address
    """An entrance has its own id here, and no floor or door."""
    status: int
    entrance: EntranceDetails
    dates: Dates
    """A dwelling's own."""


def with_details(
    register: RegisterConnection, addresses: Iterable[Address], *, entrances: bool, in_full: bool
) -> Iterator[AddressDetails]:
    """Look up the details of dwellings, or of `entrances`, a page at a time.

    Unless `in_full`, they get only their status and their road's short name.
    """
    rest, reader = iter(addresses), register.reader
    unknown, undated = EntranceDetails(), Dates()
    size = 20  # small at first, since most callers want one page
    while some := list(islice(rest, size)):
        size = _PER_QUERY
        ids = [address.access_id for address in some]
        if not (entrances or in_full):  # only the road's short name is wanted
            roads = [(a.street, a.municipality_code, a.road_code) for a in some]
            ids = list(map(dict(zip(roads, ids, strict=True)).__getitem__, roads))
        found = reader.entrances(set(ids), in_full)
        own = reader.address_dates([a.id for a in some]) if in_full and not entrances else {}
        for address, id_ in zip(some, ids, strict=True):
            entrance = found.get(id_, unknown)
            status = (entrances and entrance.status) or FROM_WORD[address.status]
            yield AddressDetails(address, status, entrance, own.get(address.id, undated))
