"""Tables made anew from the log, and `addresses` from them, ready to be swapped in together."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from store import log
from store.addresses.build import DERIVED, build
from store.addresses.origins import Origin
from store.database import Store
from store.errors import StoreError
from store.extract import Piece
from store.log import Stream
from store.pieces import Progress
from store.projector import Projector
from store.shadows import Shadows
from store.tables import Table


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

    def add(self, table: Table, piece: Piece) -> None:
        """Build a table from the pieces of its first load, as they are logged."""
        if table.name not in self._replayed.tables:
            self._replayed.create(table)
        Projector(self._store).insert(self._replayed.name_of(table.name), piece)

    def derive_addresses(self, origin: Origin, *, replacing: bool = True) -> None:
        for name in () if replacing else filter(self._store.exists, DERIVED):
            raise StoreError(f"{name} is already in the database, and spejl did not make it")
        build(self._store, origin, self._replayed, self._derived, self._progress)

    @contextmanager
    def swapping(self, *, with_addresses: bool = True) -> Iterator[None]:
        """Use it inside a write transaction. Users' triggers do not fire in the block."""
        derived = self._derived.swapping() if with_addresses else nullcontext()
        with self._replayed.swapping(), derived:
            yield
