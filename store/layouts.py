"""Rows as the log stores them: an array of values, and the id of their list of names."""

from typing import Any

import msgspec

from store.database import Store
from store.errors import StoreError
from store.tables import Names, as_json, fold


class Layouts:
    """A cache of log_layouts. Drop it when a transaction that added to it is rolled back."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._names: dict[int, Names] = {}

    def id_of(self, names: Names) -> int:
        if len(set(map(fold, names))) < len(names):
            raise StoreError(f"two of these names differ only in letter case: {', '.join(names)}")
        text = as_json(names)
        find = "SELECT id FROM log_layouts WHERE names = ?"
        if layout := self._store.value(find, [text]):
            return int(layout)
        with self._store.write():
            add = f"INSERT INTO log_layouts (names) SELECT ?1 WHERE NOT EXISTS ({find}1)"
            self._store.execute(add, [text])
            return int(self._store.value(find, [text]))

    def names(self, layout: int) -> Names:
        if layout not in self._names:
            text = self._store.value("SELECT names FROM log_layouts WHERE id = ?", [layout])
            self._names[layout] = msgspec.json.decode(text, type=Names)
        return self._names[layout]

    def row(self, layout: int, fields: str) -> dict[str, Any]:
        return dict(zip(self.names(layout), msgspec.json.decode(fields), strict=True))
