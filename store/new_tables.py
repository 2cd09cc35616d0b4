"""Tables made anew from the log, and `addresses` from them, ready to be swapped in together."""

from store import log
from store.addresses.build import DERIVED, build
from store.addresses.origins import Origin
from store.database import Store
from store.errors import StoreError
from store.log import Stream
from store.pieces import Progress
from store.projector import Projector
from store.shadows import Shadows
from store.tables import Table

_COPIED_AT_ONCE = 1000


class NewTables:
    def __init__(self, store: Store, draft: int, progress: Progress) -> None:
        self._store = store
        self._progress = progress
        self._replayed = Shadows(store, draft)
        self._derived = Shadows(store, draft)

    def replay(self, stream: Stream, last_id: int) -> int:
        """Build a stream's table from its entries up to `last_id`, and count the rows."""
        table, projector, rows = stream.table, Projector(self._store), 0
        target = self._replayed.create(table)
        for piece in log.replay(self._store, stream.id, last_id):
            with self._store.write():
                projector.apply(table, target, piece)
            rows += len(piece)
            self._progress(table.name, "writing", rows)
        self._progress(table.name, "wrote", rows)
        return rows

    def copy(self, table: Table, load: log.PlainLoad) -> None:
        """A shorter way than `replay`, for entries that are the table already."""
        target, projector, rows = self._replayed.create(table), Projector(self._store), 0
        for ids in load.pieces:
            with self._store.write():
                for start in range(0, len(ids), _COPIED_AT_ONCE):
                    fields = log.fields_of(self._store, ids[start : start + _COPIED_AT_ONCE])
                    projector.upsert(table, target, load.layout, fields)
            rows += len(ids)
            self._progress(table.name, "writing", rows)
        self._progress(table.name, "wrote", rows)

    def derive_addresses(self, origin: Origin, *, replacing: bool = True) -> None:
        for name in () if replacing else filter(self._store.exists, DERIVED):
            raise StoreError(f"{name} is already in the database, and spejl did not make it")
        build(self._store, origin, self._replayed, self._derived, self._progress)

    def swap(self, *, with_addresses: bool = True) -> None:
        """Call it inside a write transaction."""
        self._replayed.swap()
        if with_addresses:
            self._derived.swap()
