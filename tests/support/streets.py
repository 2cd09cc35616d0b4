"""Registers to match against, up to as many streets as Denmark has, in made-up places."""

import gzip
import random

from store.addresses.rows import ADDRESSES, Address, label
from store.addresses.table.indexes import DEFINITIONS, STREET_INDEXES, STREETS
from store.addresses.text.spelling import literal_key, name_key
from store.sqlite.connection import Database

STREET_COUNT = 96_000


def real_names(folder):
    """Street names, one spelling of each, and (postcode, town) pairs."""
    names = gzip.decompress((folder / "streetnames.txt.gz").read_bytes()).decode().splitlines()
    towns = dict(
        line.strip().split(" ", 1) for line in (folder / "postnumre.txt").read_text().splitlines()
    )
    # Central Copenhagen has a postcode for each street, which would make this too easy.
    spread = [(code, town) for code, town in towns.items() if code.isdecimal() and code >= "2000"]
    return list({name_key(name): name.strip() for name in names if name_key(name)}.values()), spread


def address(*name):
    """From street, number, floor, door, locality, postcode and town."""
    entrance = f"entrance {name[0]} {name[1]} {name[5]}"
    return Address(f"address {label(*name)}", entrance, "current", label(*name), *name, *[None] * 6)


def house(street, postcode, city):
    """Every street has this number, so that no number rules a street out."""
    return address(street, "7", None, None, None, postcode, city)


def dense_addresses(names, towns):
    chance = random.Random(1)
    # Short names, such as Kirkevej, are the common ones.
    weights = [len(name) ** -3 for name in names]
    streets = [*names, *chance.choices(names, weights, k=STREET_COUNT - len(names))]
    return list(dict.fromkeys(house(name, *chance.choice(towns)) for name in streets))


def register_of(path, addresses):
    """A file with just the tables that matching reads."""
    streets = {(a.street, a.postcode, a.city, a.locality) for a in addresses}
    path.touch()
    store = Database(path, True, None)
    with store.write():
        store.execute(ADDRESSES.create_sql("addresses"))
        store.execute("CREATE TABLE log_batches (id, source, cursor)")
        for name, definition in DEFINITIONS.items():
            store.execute(definition.format(name))
        insert = store.connection.executemany
        insert(f"INSERT INTO addresses VALUES ({', '.join('?' * len(Address._fields))})", addresses)
        insert(
            f"INSERT INTO {STREETS} VALUES (NULL, ?, ?, ?, ?, NULL, ?5, nullif(?6, ?5))",
            ((*s, name_key(s[0]), literal_key(s[0])) for s in sorted(streets, key=str)),
        )
        store.execute("CREATE INDEX by_street ON addresses (street, postcode, number)")
        for name, definition in STREET_INDEXES.items():
            store.execute(f"CREATE INDEX streets_{name} ON {STREETS} {definition}")
    return store
