"""What an address or an entrance has been called over time, from either source."""

from collections.abc import Iterator
from itertools import pairwise

from store.addresses.match.result import Hit, Typed
from store.addresses.rows import Address, from_name, label_parts
from store.addresses.table.former import FormerName
from store.addresses.table.history import history
from store.addresses.text.spelling import bare, name_key
from store.dawa import places
from store.dawa.connection import RegisterConnection
from store.dawa.listing import Filter, listed
from store.register.reader import in_utc
from store.register.status import FROM_WORD
from store.register.versions import Version


def ever(register: RegisterConnection, wanted: Filter) -> Iterator[Address]:
    """The addresses that pass a filter, whether or not they still exist.

    Where the source deletes what is retired, only the log knows such an address, and only by id.
    """
    found = (each.address for each in listed(register, wanted, False))
    if register.reader.origin.has_periods or wanted.entrances or "id" not in wanted.columns:
        return found
    stories = (history(register.store, id_) for id_ in sorted(map(str, {*wanted.columns["id"]})))
    return filter(wanted.passes_row, [Address(**events[-1].data) for events in stories if events])


def renumbered_after_retiring(
    register: RegisterConnection, typed: Typed, street: str | None, is_entrance: bool
) -> Hit | None:
    """The one retired address that has the typed name only in a version after its retirement.

    An entrance can get a new number after its dwellings have gone, and DAWA knows them by it.
    """
    if not street or bare(street) != bare(typed.street or ""):
        return None
    ids = register.store.execute(
        f"SELECT DISTINCT {'access_id' if is_entrance else 'id'} FROM address_former"
        " WHERE key = ? AND postcode = ? AND id NOT IN (SELECT id FROM addresses)",
        [name_key(street), typed.postcode],
    ).fetchall()
    name = street, typed.number, *((None, None) if is_entrance else (typed.floor, typed.door))
    found = {
        version.id: version
        for (id_,) in ids
        for version in register.reader.versions(id_, is_entrance)
        if (version.street, version.number, version.floor, version.door) == name
    }
    if len(found) != 1:
        return None
    (version,) = found.values()
    address = from_name(version, "retired")
    return Hit(address, address, "retired")


def then_and_now(
    register: RegisterConnection, hit: Hit, is_entrance: bool
) -> tuple[Version, Version]:
    """The hit's newest version that has the name that matched, and its newest of all."""
    every = versions(register, hit.address, is_entrance, may_ask_log=hit.state != "current")
    named = (each for each in reversed(every) if label_parts(each) == label_parts(hit.name))
    return next(named, None) or as_version(register, hit.name), every[-1]


def versions(
    register: RegisterConnection, address: Address, is_entrance: bool, may_ask_log: bool = True
) -> list[Version]:
    """At least one, oldest first. Where the source tells none, they come slowly from the log."""
    found = register.reader.versions(address.id, is_entrance)
    if not found and may_ask_log:
        found = _from_log(register, address, is_entrance)
    return [
        version._replace(start=in_utc(version.start), end=in_utc(version.end))
        for version in found or [as_version(register, address)]
    ]


def as_version(register: RegisterConnection, address: Address) -> Version:
    """An address as a version with no start or end."""
    status, short_name = FROM_WORD[address.status], register.reader.short_name(address.access_id)
    name = {field: getattr(address, field) for field in FormerName._fields}
    return Version(**name, short_name=short_name, status=status, entrance_status=status)


def codes(
    register: RegisterConnection, version: Version, today: Address
) -> tuple[str | None, str | None]:
    """A version's municipality and road code."""
    by_id = register.cached(
        codes,
        lambda: {each.dagi_id: code for code, each in places.municipalities(register).items()},
    )
    municipality = by_id.get(version.municipality_id or "", today.municipality_code)
    code = version.road_id and register.reader.road_code(version.road_id, municipality)
    return municipality, code or (today.road_code if version.street == today.street else None)


def _from_log(register: RegisterConnection, address: Address, is_entrance: bool) -> list[Version]:
    """Versions from our own log. An entrance's are taken from those of one of its dwellings."""
    query = "SELECT id FROM addresses WHERE access_id = ? ORDER BY rowid"
    id_ = register.store.value(query, [address.id]) if is_entrance else address.id
    found: list[Version] = []
    for event in history(register.store, id_) if id_ else ():
        row = Address(**event.data)
        if is_entrance and row.access_id != address.id:
            continue
        if is_entrance:
            row = row._replace(id=address.id, floor=None, door=None)
        version = as_version(
            register, row._replace(status="retired") if event.operation == "delete" else row
        )
        if row.street != address.street:  # the short name is today's
            version = version._replace(short_name=None)
        if not found or found[-1]._replace(start=None) != version:
            since = event.occurred_at or (event.recorded_at if found else None)
            found.append(version._replace(start=since))
    return [*(old._replace(end=new.start) for old, new in pairwise(found)), *found[-1:]]
