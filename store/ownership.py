"""A stream has one owner, and never takes the name of anything else in the file."""

from collections.abc import Mapping

from store.database import Store
from store.errors import StoreError
from store.log import Stream
from store.tables import fold

RESERVED_PREFIXES = ("spejl_", "sqlite_", "address_streets", "address_entrances")


def check_name(store: Store, declared: Mapping[str, Stream], owner: str, name: str) -> None:
    stream = declared.get(fold(name))
    if stream and stream.owner != owner:
        raise StoreError(f"the table {name} belongs to {stream.owner}")
    if fold(name).startswith(RESERVED_PREFIXES) or fold(name) == "addresses":
        raise StoreError(f"the name {name} is reserved")
    if not stream and store.exists(name):
        raise StoreError(f"{name} is already in the database, and {owner} did not make it")


def stream_id(store: Store, owner: str, name: str) -> int:
    """Entries refer to this id. It gives no right to the name until a batch declares it."""
    find = "SELECT id FROM log_streams WHERE name = ? AND owner = ?"
    if not store.value(find, [name, owner]):
        with store.write():
            store.execute("INSERT INTO log_streams (name, owner) VALUES (?, ?)", [name, owner])
    return int(store.value(find, [name, owner]))
