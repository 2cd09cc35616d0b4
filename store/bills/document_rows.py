"""The rows of `documents` as a batch has left them so far."""

from store.bills.tables import DOCUMENTS
from store.tables import Row, same_row
from store.write.batch import Batch


class DocumentRows:
    """Each is read from the log once, though several rules ask for it. `get` gives a copy."""

    def __init__(self, batch: Batch) -> None:
        self._stream = batch.stream(DOCUMENTS)
        self._known: dict[str, Row | None] = {}

    def get(self, document: str) -> Row | None:
        if document not in self._known:
            self._known[document] = self._stream.get({"id": document})
        row = self._known[document]
        return row and dict(row)

    def put(self, row: Row) -> None:
        before = self.get(row["id"])
        if not (before and same_row(before, row)):
            self._stream.append("update" if before else "insert", row)
            self._known[row["id"]] = dict(row)

    def delete(self, document: str) -> None:
        self._stream.delete({"id": document})
        self._known[document] = None
