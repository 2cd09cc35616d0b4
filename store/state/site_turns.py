"""When each web site was last sent a request, so that all processes keep to one pace.

It is a file beside the locks, since a request must not wait for the database's write lock.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

import msgspec

from store.sqlite.connection import Database

_KEPT_SECONDS = 86_400


@contextmanager
def site_turns(store: Database) -> Iterator[dict[str, float]]:
    """The `monotonic` times by site, to be read and changed under a lock."""
    file = Path(f"{store.path}-locks") / ".turns.json"
    with store.locks.hold(".turns", wait=True):
        turns: dict[str, float] = {}
        now = monotonic()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            written_at, stored = msgspec.json.decode(file.read_bytes())
            if written_at <= now:  # The clock starts anew when the machine does.
                turns = {site: at for site, at in stored.items() if at > now - _KEPT_SECONDS}
        yield turns
        file.unlink(missing_ok=True)  # It may belong to another account, such as root.
        file.write_bytes(msgspec.json.encode((now, turns)))
