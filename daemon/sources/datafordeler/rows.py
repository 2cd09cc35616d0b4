"""A file's rows in one spelling, so that totals, deltas and model versions compare equal."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from daemon.sources.datafordeler.model import ID, PERIOD, Entity
from daemon.sources.http import MalformedReply

Row = dict[str, Any]

_DENMARK = ZoneInfo("Europe/Copenhagen")
_PLAIN_LETTERS = str.maketrans({"æ": "ae", "ø": "oe", "å": "aa"})
_TIMES = (*PERIOD, "Opdateringstid", "_registrering")
_GEOMETRIES = (
    "position",
    "retning",
    "_vejnavnelinje",
    "_vejnavneområde",
    "_vejtilslutningspunkter",
)
_UNSPACED_WKT = re.compile(r"[A-Z]+\(")


class EmptyTotal(MalformedReply):
    pass


def instant(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=_DENMARK)


@lru_cache(maxsize=4096)
def utc_text(text: str) -> str | None:
    """UTC with no trailing zeros. A time in year 9999 means "never", as null does."""
    if text.startswith("9999"):
        return None
    if text.startswith("0001"):
        return "0001-01-01T00:00:00Z"  # with an offset, it would lie before the calendar
    spelled = instant(text).astimezone(UTC).isoformat(timespec="microseconds")
    return f"{spelled[:26].rstrip('0').rstrip('.')}Z"


def normalised(
    rows: Iterable[Row], entity: Entity, columns: Iterable[str], *, total: bool
) -> Iterator[Row]:
    """`columns` are the table's so far, whose spelling a field takes on."""
    spelling = {_folded(name): name for name in columns}
    blank = dict.fromkeys(entity.table.columns)
    times = [name for name in blank if name.endswith(_TIMES)]
    geometries = [name for name in blank if name.endswith(_GEOMETRIES)]
    renamed: dict[tuple[str, ...], tuple[str, ...]] = {}
    unseen = {"registreringFra", "virkningFra", *(entity.required if total else ())}
    for raw in rows:
        if (ours := renamed.get(names := tuple(raw))) is None:
            ours = renamed[names] = tuple(spelling.setdefault(_folded(n), n) for n in names)
        row = blank | (raw if ours == names else dict(zip(ours, raw.values(), strict=True)))
        if not entity.keeps_unknown_fields:
            row = {name: row[name] for name in blank}
        if "" in row.values():
            row = {name: None if value == "" else value for name, value in row.items()}
        if not isinstance(row[ID], str | int):
            raise MalformedReply(f"a row lacks the required field {ID}")
        row[ID] = str(row[ID])
        _respell(row, times, geometries)
        if unseen:
            unseen = {name for name in unseen if row[name] is None}
        yield row
    if total and not renamed:
        raise EmptyTotal("the total is empty")
    if renamed and unseen:
        raise MalformedReply(f"no row has the required field {', '.join(sorted(unseen))}")


def _respell(row: Row, times: list[str], geometries: list[str]) -> None:
    for name in times:
        if row[name] is not None:
            try:
                row[name] = utc_text(row[name])
            except (ValueError, TypeError, AttributeError, OverflowError):
                if name in PERIOD:
                    raise MalformedReply(f"{name} of {row[ID]} is not a time") from None
    for name in geometries:
        if isinstance(row[name], str) and _UNSPACED_WKT.match(row[name]):
            row[name] = row[name].replace("(", " (", 1)


def _folded(name: str) -> str:
    return name.lower().translate(_PLAIN_LETTERS)
