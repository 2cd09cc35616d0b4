"""Giving rows their earlier periods, when a total has nothing else to tell of them.

In a file from before periods were kept, that is nearly every row. In the total's own batch it would
hold up every other writer for a long time, so all but the first few follow it in small ones.
"""

from collections.abc import Set
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from daemon.sources.datafordeler.model import DAR, ID
from store.addresses.table.build import rebuild_former
from store.extracts.chunks import Progress, pieces
from store.extracts.sorter import Sorter
from store.projection.derived import Store
from store.register.periods import EARLIER
from store.tables import Row, same_row
from store.write.batch import open_batch

FEW = 20_000
_TABLES = {entity.name: entity.table for entity in DAR.entities}

_Item = tuple[str, str, str]
"""An entity, an id, and its earlier periods."""


class Backfill:
    """Collects a total's updates that only add earlier periods, and publishes them afterwards."""

    def __init__(self, folder: Path) -> None:
        self._sorter = Sorter[_Item](folder)
        self._held: list[_Item] = []
        self._seen = 0
        self.postponed = 0
        """The number of updates that are left to `publish`."""

    def close(self) -> None:
        self._sorter.close()

    def takes(self, entity: str, ignoring: Set[str], old: Row, new: Row) -> bool:
        """Whether this update is left to `publish`."""
        if old.get(EARLIER) or not same_row(old, new, ignoring | {EARLIER}):
            return False
        self._seen += 1
        if self._seen > FEW:
            self.postponed += 1
            self._held.append((entity, new[ID], new[EARLIER]))
            if len(self._held) >= FEW:
                self._sorter.add(self._held)
                self._held = []
        return self._seen > FEW

    def publish(self, store: Store, source: str, version: int, progress: Progress) -> None:
        """Log the postponed updates in small batches, and then index the former names anew."""
        self._sorter.add(self._held)
        for entity, items in groupby(self._sorter, itemgetter(0)):
            table, done = _TABLES[entity], 0
            for piece in pieces(items):
                with open_batch(store, source) as batch:
                    writer = batch.stream(table)
                    for _, id_, earlier in piece:
                        row = writer.get({ID: id_})
                        assert row, "it was compared, and nobody else writes to this table"
                        writer.append("update", row | {EARLIER: earlier}, version)
                    done += batch.publish()
                progress(table.name, "backfilling", done)
            progress(table.name, "backfilled", done)
        # Former names were worked out meanwhile, each time from only some of the periods.
        rebuild_former(store, progress)
