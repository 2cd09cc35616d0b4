"""What an address or an entrance has been called over time, from either source."""

from collections.abc import Iterator
from datetime import UTC
from itertools import pairwise

from store.addresses.match.result import Hit, Typed
from store.addresses.rows import Address, label
from store.addresses.table.history import history
from store.addresses.table.origins import DATAFORDELER
from store.addresses.table.versions import Version, Versions
from store.addresses.text.spelling import bare, name_key
from store.dawa import places
from store.dawa.attributes import local_time
from store.dawa.details import described
from store.dawa.listing import Filter, listed
from store.dawa.register import Register

_DAR_STATUS = {"current": "3", "provisional": "2", "retired": "4", "abandoned": "5"}


def ever(register: Register, wanted: Filter) -> Iterator[Address]:
    """Those that pass a filter. DAWA deletes what is retired, so then only the log knows an id."""
    found = (each.address for each in listed(register, wanted, False))
    if register.origin is DATAFORDELER or wanted.entrances or "id" not in wanted.columns:
        return found
    stories = (history(register.store, id_) for id_ in sorted(map(str, {*wanted.columns["id"]})))
    return filter(wanted.passes_row, [Address(**events[-1].data) for events in stories if events])


def renumbered_after_retiring(
    register: Register, typed: Typed, street: str | None, is_entrance: bool
) -> Hit | None:
    """An entrance can get a new number after its dwellings have gone, and DAWA knows them by it."""
    if (
        register.origin is not DATAFORDELER
        or not street
        or bare(street) != bare(typed.street or "")
    ):
        return None
    ids = register.store.execute(
        f"SELECT DISTINCT {'access_id' if is_entrance else 'id'} FROM address_former"
        " WHERE key = ? AND postcode = ? AND id NOT IN (SELECT id FROM addresses)",
        [name_key(street), typed.postcode],
    ).fetchall()
    known = register.tool(Versions)
    name = street, typed.number, *((None, None) if is_entrance else (typed.floor, typed.door))
    found = {
        version.id: version
        for (id_,) in ids
        for version in (known.of_entrance if is_entrance else known.of_address)(id_)
        if version[2:6] == name
    }
    if len(found) != 1:
        return None
    (version,) = found.values()
    address = Address._make(
        (*version[:2], "retired", label(*version[2:9]), *version[2:9], *[None] * 6)
    )
    return Hit(address, address, "retired")


def then_and_now(register: Register, hit: Hit, is_entrance: bool) -> tuple[Version, Version]:
    """The newest version with the name that matched, and the newest of all."""
    if register.origin is not DATAFORDELER and hit.state == "current":  # the log is slow to ask
        return (today := as_version(register, hit.address)), today
    every = versions(register, hit.address, is_entrance)
    named = (version for version in reversed(every) if version[2:9] == hit.name[4:11])
    return next(named, None) or as_version(register, hit.name), every[-1]


def versions(register: Register, address: Address, is_entrance: bool) -> list[Version]:
    """Oldest first, with times to the millisecond. There is at least one."""
    if register.origin is DATAFORDELER:
        known = register.tool(Versions)
        found = (known.of_entrance if is_entrance else known.of_address)(address.id)
    else:
        found = _from_log(register, address, is_entrance)
    return [
        version._replace(start=_in_utc(version.start), end=_in_utc(version.end))
        for version in found or [as_version(register, address)]
    ]


def as_version(register: Register, address: Address) -> Version:
    """With no times."""
    entrance = next(described(register, [address], entrances=False, in_full=False)).entrance
    status = _DAR_STATUS[address.status]
    return Version(*address[:2], *address[4:11], entrance.short_name, status, status, None, None)


def codes(register: Register, version: Version, today: Address) -> tuple[str | None, str | None]:
    """A version's municipality and road code."""
    by_id = register.remember(
        codes,
        lambda: {each.dagi_id: code for code, each in places.municipalities(register).items()},
    )
    municipality = by_id.get(version.municipality_id or "", today.municipality_code)
    code = version.road_id and register.store.value(
        "SELECT vejkode FROM dar_navngivenvejkommunedel WHERE navngivenVej = ? AND kommune = ?"
        " ORDER BY status NOT IN ('2', '3'), vejkode",
        [version.road_id, municipality],
    )
    return municipality, code or (today.road_code if version.street == today.street else None)


def _from_log(register: Register, address: Address, is_entrance: bool) -> list[Version]:
    """An entrance's story is told by one of its dwellings."""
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
        if not found or found[-1][:-2] != version[:-2]:
            since = event.occurred_at or (event.recorded_at if found else None)
            found.append(version._replace(start=since))
    return [*(old._replace(end=new.start) for old, new in pairwise(found)), *found[-1:]]


def _in_utc(time: str | None) -> str | None:
    return time and f"{local_time(time, UTC)}Z"
