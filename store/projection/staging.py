"""Tables built out of sight, piece by piece, and then swapped in by one small write."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from store import log
from store.errors import StoreError
from store.extracts.chunks import Progress
from store.log import Stream, drafts
from store.projection.projector import Inserts, Projector, live_columns
from store.sqlite.connection import Database
from store.tables import Table, fold, quote


class StagingTables:
    """The tables that one draft builds under hidden names, to swap them in later."""

    def __init__(self, store: Database, draft: int) -> None:
        self._store = store
        self._draft = draft
        self.tables: dict[str, Table | None] = {}

    def create(self, table: Table) -> str:
        """Make an empty staged table, and return its SQL name."""
        target = self._hidden("new", table.name)
        with self._store.write():
            self._store.execute(f"DROP TABLE IF EXISTS {target}")
            self._store.execute(table.create_sql(target))
        self.tables[table.name] = table
        return target

    def replay(self, stream: Stream, last_id: int, progress: Progress) -> int:
        """Build a stream's table from its entries up to `last_id`, and count the rows."""
        table, projector, rows = stream.table, Projector(self._store), 0
        self._refuse_to_lose_columns(table.name, table.columns)
        target = self.create(table)
        for piece in log.replay(self._store, stream.id, last_id):
            with self._store.write():
                projector.apply(table, target, piece)
            rows += len(piece)
            progress(table.name, "writing", rows)
        progress(table.name, "wrote", rows)
        return rows

    def inserts(self, table: Table, layout: int) -> Inserts:
        """For building a table from the pieces of its first load, as they are logged."""
        if table.name not in self.tables:
            self.create(table)
        return Projector(self._store).inserts(self.name_of(table.name), layout)

    def create_from_sql(self, name: str, definition: str) -> None:
        """Stage a table from its SQL, in which `{}` stands for its name."""
        with self._store.write():
            self._store.execute(definition.format(self._hidden("new", name)))
        self.tables[name] = None

    def name_of(self, table: str) -> str:
        """The SQL name of the staged table if there is one, else of the live one."""
        return self._hidden("new", table) if table in self.tables else quote(table)

    def index(self, table: str, name: str, definition: str) -> None:
        """Give a table, staged or live, an index of spejl's own unless it has it."""
        present = self._store.value(
            "SELECT 1 FROM sqlite_master WHERE tbl_name = ? AND name GLOB ?",
            [table, f"spejl_{table}_{name}_[0-9]*"],
        )
        if table in self.tables or not present:
            # An index cannot be renamed, so the draft's number keeps it apart from the live one.
            index = quote(f"spejl_{table}_{name}_{self._draft}")
            with self._store.write(), self._store.interruptible():
                self._store.execute(f"CREATE INDEX {index} ON {self.name_of(table)} {definition}")

    @contextmanager
    def swapping(self) -> Iterator[None]:
        """Put every staged table in its place. Use it inside a write transaction.

        Users' triggers and indexes come back after the block, so they see none of its changes.
        """
        additions = []
        for name in self.tables:
            additions += self._retire(name) if self._store.exists(name) else []
            self._store.execute(f"ALTER TABLE {self._hidden('new', name)} RENAME TO {quote(name)}")
        yield
        for sql in additions:
            self._store.execute(sql)
        # A user's full-text index refers to rowids, which have changed. The query spares most
        # swaps the import of sqlite-utils.
        may_have = "SELECT 1 FROM sqlite_master WHERE sql LIKE '%USING FTS%content=%' || ? || '%'"
        for name in (name for name in self.tables if self._store.value(may_have, [name])):
            if (swapped := self._store.db.table(name)).detect_fts():
                swapped.rebuild_fts()

    def swap(self) -> None:
        with self.swapping():
            pass

    def withhold(self, name: str) -> str:
        """Leave a table out of the swap, and return its SQL name. It goes with the draft."""
        del self.tables[name]
        return self._hidden("new", name)

    def _retire(self, name: str) -> list[str]:
        """Move a table aside, to be dropped later. Returns its user's indexes and triggers."""
        successor = drafts.table_name(self._draft, f"new_{name}")
        self._refuse_to_lose_columns(name, live_columns(self._store, successor))
        additions = self._store.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE"
            " AND type IN ('index', 'trigger') AND sql IS NOT NULL AND name NOT GLOB 'spejl_*'",
            [name],
        ).fetchall()
        for kind, addition, _ in additions:
            self._store.execute(f"DROP {kind} {quote(addition)}")
        self._store.execute(f"ALTER TABLE {quote(name)} RENAME TO {self._hidden('old', name)}")
        return [sql for _, _, sql in additions]

    def _refuse_to_lose_columns(self, name: str, kept: Iterable[str]) -> None:
        declared = set(map(fold, kept))
        for column in live_columns(self._store, name):
            if fold(column) not in declared:
                raise StoreError(
                    f"{name} has a column {column} that is not from the log and would be "
                    "lost; move it to a table of your own, and drop it here"
                )

    def _hidden(self, age: str, name: str) -> str:
        return quote(drafts.table_name(self._draft, f"{age}_{name}"))
