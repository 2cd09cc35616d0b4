"""Tables built out of sight, piece by piece, and then swapped in by one small write."""

from store import drafts, log
from store.database import Store
from store.errors import StoreError
from store.log import Stream
from store.pieces import Progress
from store.projector import Projector, live_columns
from store.tables import Table, fold, quote


class Shadows:
    def __init__(self, store: Store, draft: int, progress: Progress) -> None:
        self._store = store
        self._draft = draft
        self._progress = progress
        self.tables: dict[str, Table] = {}

    def replay(self, stream: Stream, last_id: int) -> int:
        """Build a stream's table from its entries up to `last_id`, and count the rows."""
        table, projector, rows = stream.table, Projector(self._store), 0
        target = self.create(table)
        for piece in log.replay(self._store, stream.id, last_id):
            with self._store.write():
                projector.apply(table, target, piece)
            rows += len(piece)
            self._progress(table.name, "writing", rows)
        self._progress(table.name, "wrote", rows)
        return rows

    def create(self, table: Table) -> str:
        self._refuse_to_lose_columns(table)
        target = self._hidden("new", table.name)
        with self._store.write():
            self._store.execute(table.create_sql(target))
        self.tables[table.name] = table
        return target

    def swap(self) -> None:
        """Put every shadow in its table's place. Call it inside a write transaction."""
        for name in self.tables:
            additions = self._retire(name) if self._store.exists(name) else []
            self._store.execute(f"ALTER TABLE {self._hidden('new', name)} RENAME TO {quote(name)}")
            for sql in additions:
                self._store.execute(sql)
            # A user's full-text index refers to rowids, which have changed.
            if (swapped := self._store.db.table(name)).detect_fts():
                swapped.rebuild_fts()

    def _retire(self, name: str) -> list[str]:
        """Move a table aside, to be dropped later. Returns its user's indexes and triggers."""
        self._refuse_to_lose_columns(self.tables[name])
        additions = self._store.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE"
            " AND type IN ('index', 'trigger') AND sql IS NOT NULL AND name NOT GLOB 'spejl_*'",
            [name],
        ).fetchall()
        for kind, addition, _ in additions:
            self._store.execute(f"DROP {kind} {quote(addition)}")
        self._store.execute(f"ALTER TABLE {quote(name)} RENAME TO {self._hidden('old', name)}")
        return [sql for _, _, sql in additions]

    def _refuse_to_lose_columns(self, table: Table) -> None:
        declared = set(map(fold, table.columns))
        for column in live_columns(self._store, table.name):
            if fold(column) not in declared:
                raise StoreError(
                    f"{table.name} has a column {column} that is not from the log and would be "
                    "lost; move it to a table of your own, and drop it here"
                )

    def _hidden(self, age: str, name: str) -> str:
        return quote(drafts.table_name(self._draft, f"{age}_{name}"))
