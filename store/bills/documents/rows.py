"""The rows of `documents` as a batch has left them so far."""

from store.bills.tables import DOCUMENTS
from store.tables import Row, same_row
from store.write.batch import Batch


class DocumentRows:
    """Each row is read from the log once, and its changes are logged together by `write`."""

    def __init__(self, batch: Batch) -> None:
        self._stream = batch.stream(DOCUMENTS)
        self._logged: dict[str, Row | None] = {}
        self._changed: dict[str, Row] = {}

    def get(self, document: str) -> Row | None:
        """A copy of the row, which the caller may change."""
        if document not in self._logged:
            self._logged[document] = self._stream.get({"id": document})
        row = self._changed.get(document) or self._logged[document]
        return row and dict(row)

    def put(self, row: Row) -> Row:
        self.get(row["id"])
        self._changed[row["id"]] = dict(row)
        return row

    def changed(self) -> list[Row]:
        """The rows that have been put since they were last written."""
        return list(self._changed.values())

    def write(self, *documents: str) -> None:
        """Log the changes to these documents, or else to all."""
        for document in documents or list(self._changed):
            row, before = self._changed.pop(document), self._logged[document]
            if not (before and same_row(before, row)):
                self._stream.append("update" if before else "insert", row)
                self._logged[document] = row

    def delete(self, document: str) -> None:
        self._stream.delete({"id": document})
        self._changed.pop(document, None)
        self._logged[document] = None
