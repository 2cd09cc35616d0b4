"""A file's rows in one spelling, so that totals, deltas and model versions compare equal."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from daemon.sources.datafordeler import geodata_rows
from daemon.sources.datafordeler.model import DAR, ID, PERIOD, Entity
from daemon.sources.http import MalformedReply
from store.extracts.chunks import RowChunk

Column = Sequence[Any]
Columns = dict[str, Column]

_DENMARK = ZoneInfo("Europe/Copenhagen")
_PLAIN_LETTERS = str.maketrans({"æ": "ae", "ø": "oe", "å": "aa", ".": "_"})
_TIMES = (*PERIOD, "Opdateringstid", "_registrering")
_GEOMETRIES = (
    "position",
    "retning",
    "_vejnavnelinje",
    "_vejnavneområde",
    "_vejtilslutningspunkter",
)
_IDENTITY = "registreringFra", "virkningFra"  # by these a delta's row finds the one it replaces
# The platform's own bookkeeping, which changes in every row when it imports the register anew.
_ROW_IDS = frozenset(
    f"datafordeler{name}" for name in ("rowid", "rowversion", "registerimportsequencenumber")
)
# These are put last, the most uniform at the very end, since the log leaves out a usual tail.
_ALIKE = (
    *("virkningsaktør", "forretningshændelse", "forretningsproces", "oprindelse_kilde", "status"),
    *("bygning", "dørpunkt", "adgangTilTekniskAnlæg", "placeretPåForeløbigtJordstykke"),
    *("registreringsaktør", "forretningsområde", "virkningTil", "id_namespace", "registreringTil"),
)
_UNSPACED_WKT = re.compile(r"[A-Z]+\(")
_NOT_A_TIME = (ValueError, TypeError, AttributeError, OverflowError)


def instant(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=_DENMARK)


@lru_cache(maxsize=4096)
def utc_text(text: str | None) -> str | None:
    """UTC with no trailing zeros. A time in year 9999 means "never", as null does."""
    if text is None or text.startswith("9999"):
        return None
    if text.startswith("0001"):
        return "0001-01-01T00:00:00Z"  # with an offset, it would lie before the calendar
    spelled: str = msgspec.to_builtins(instant(text).astimezone(UTC))
    return spelled if spelled[-2] != "0" or len(spelled) == 20 else f"{spelled.rstrip('0Z')}Z"


def not_compared(columns: Iterable[str]) -> frozenset[str]:
    """The columns in which a change is no news."""
    ignored = {*_ROW_IDS, "datafordeleropdateringstid"}
    return frozenset(name for name in columns if folded(name) in ignored)


class Normaliser:
    """Brings one entity's rows to one spelling. It works by column, which spares a loop per row."""

    def __init__(self, entity: Entity, columns: Iterable[str]) -> None:
        """`columns` are the table's so far, whose spelling a field takes on."""
        self._entity = entity
        self._spelling = {folded(name): name for name in columns}
        self._is_dar = entity in DAR.entities
        self._adapter = geodata_rows.Adapter(entity)

    def file(self, row_chunks: Iterable[RowChunk], *, total: bool) -> Iterator[Columns]:
        unseen = set(self._entity.required if total else _IDENTITY if self._is_dar else ())
        columns = None
        chunks = row_chunks if self._is_dar else self._adapter.at_full_scale(row_chunks)
        for columns in map(self._normalised, chunks):
            unseen = {name for name in unseen if set(map(type, columns[name])) == {NoneType}}
            yield columns
        self._adapter.warn()
        if total and not columns:
            raise MalformedReply("the total is empty")
        if columns and unseen:
            raise MalformedReply(f"no row has the required field {', '.join(sorted(unseen))}")

    def _normalised(self, chunk: RowChunk) -> Columns:
        known, blank = self._entity.table.columns, (None,) * len(chunk.values)
        columns: Columns = dict.fromkeys(known, blank)
        for theirs, values in zip(chunk.names, zip(*chunk.values, strict=True), strict=True):
            name = self._spelling.setdefault(folded(theirs), theirs)
            name = name if self._is_dar else self._adapter.name_for(name)
            is_kept = self._entity.keeps_unknown_fields and folded(name) not in _ROW_IDS
            if not (name in known or is_kept):
                continue
            column: Column = [None if v == "" else v for v in values] if "" in values else values
            if (earlier := columns.get(name, blank)) is not blank:  # a file with two spellings
                column = [a if b is None else b for a, b in zip(earlier, column, strict=True)]
            columns[name] = column
        if not self._is_dar:
            self._adapter.adapt(columns)
        ids = columns[ID] = _ids(columns[ID])
        for name in known:
            if name.endswith(_TIMES):
                columns[name] = _times(name, columns[name], ids)
            elif name.endswith(_GEOMETRIES):
                columns[name] = list(map(_spaced, columns[name]))
        return {name: columns[name] for name in sorted(columns, key=_constancy)}


def _constancy(name: str) -> int:
    return _ALIKE.index(name) if name in _ALIKE else -1


def _ids(column: Column) -> Column:
    if not set(map(type, column)) <= {str, int}:
        raise MalformedReply(f"a row lacks the required field {ID}")
    return list(map(str, column))


def _times(name: str, column: Column, ids: Column) -> Column:
    with suppress(*_NOT_A_TIME):
        return column if column.count(None) == len(column) else list(map(utc_text, column))
    respelled = []
    for id_, value in zip(ids, column, strict=True):
        try:
            respelled.append(utc_text(value))
        except _NOT_A_TIME:
            if name in PERIOD:
                raise MalformedReply(f"{name} of {id_} is not a time") from None
            respelled.append(value)
    return respelled


def _spaced(wkt: Any) -> Any:
    is_unspaced = isinstance(wkt, str) and _UNSPACED_WKT.match(wkt)
    return wkt.replace("(", " (", 1) if is_unspaced else wkt


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    return name.lower().translate(_PLAIN_LETTERS)
