"""Reading the address register from the tables of either source, Datafordeleren or DAWA.

Each source has one file, `dar.py` or `dawa.py`, with an `Origin` that says how its tables join into
addresses and a `Reader` that gives everything else in DAWA's terms. Callers take whichever is
active from `active_origin` or `active_reader`, and need not know which that is.
"""

from store.projection.derived import Streams
from store.register.dar import DarReader
from store.register.dawa import DawaReader
from store.register.origin import Origin
from store.register.reader import Reader
from store.sqlite.connection import Database

READERS = {reader.origin.source: reader for reader in (DarReader, DawaReader)}
ORIGINS = tuple(reader.origin for reader in READERS.values())
"""In order of preference."""


def active_origin(streams: Streams) -> Origin | None:
    """The origin that feeds `addresses`: the first whose tables the log has all declared."""
    return next((origin for origin in ORIGINS if origin.is_loaded(streams)), None)


def active_reader(store: Database, streams: Streams) -> Reader:
    """The reader of the active origin. There must be one."""
    origin = active_origin(streams)
    assert origin, "callers check first that there are addresses"
    return READERS[origin.source](store, streams)
