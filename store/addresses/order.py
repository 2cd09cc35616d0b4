"""Addresses in the order of a street: 2, 10, 10A; cellar to roof; left, middle, right."""

import re
from typing import Any

from store.addresses.rows import Address
from store.database import Store
from store.errors import StoreError

_DOORS = {"tv": 1, "mf": 2, "th": 3}
_DIGITS = re.compile(r"[0-9]{0,9}")


def natural(text: str | None) -> tuple[int, str]:
    digits = _DIGITS.match(text or "")
    return int(digits[0]) if digits and digits[0] else 0, text or ""


def in_street_order(address: Address) -> tuple[Any, ...]:
    floor = address.floor or ""
    level = -max(natural(floor[1:])[0], 1) if floor.startswith("k") else natural(floor)[0]
    door = _DOORS.get(address.door or "", 0), natural(address.door)
    return natural(address.number), bool(floor), level, door, address.status, address.id


def require_addresses(store: Store) -> None:
    if not store.exists("addresses"):
        raise StoreError("there are no addresses yet; `spejl sync` loads the register")
