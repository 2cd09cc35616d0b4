"""What is peculiar to the rows of DAGI, MAT, DS and BBR, brought to one form."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from daemon.common.logs import counted, log
from daemon.sources.datafordeler.model import ID, Entity
from store.extracts.chunks import RowChunk
from store.geodata.tables import GEOMETRY, PLACES

FULL_SCALE = 10_000
_FARTHEST = 2e7  # metres, which is off the globe
_CODES = "kommunekode", "sognekode", "kommuneLokalId", "sognLokalId", "regionLokalId"
_TRUTHS = {"true": True, "false": False}
_GENERALISED = re.compile(r"dagi(\d+)k$")


class Adapter:
    """Adapts one entity's rows, for `Normaliser`."""

    def __init__(self, entity: Entity) -> None:
        self._entity = entity
        self._unreadable: list[str] = []

    def at_full_scale(self, chunks: Iterable[RowChunk]) -> Iterator[RowChunk]:
        """DAGI's old model repeats each area at several map scales. Keep the finest."""
        finest = FULL_SCALE
        if self._entity.name == "Valglandsdel":  # it has no rows at full scale
            chunks = list(chunks)
            finest = min((scale for chunk in chunks for scale in _scales(chunk)), default=finest)
        for chunk in chunks:
            if self._entity.table.name.startswith("dagi_"):
                rows = zip(chunk.values, _scales(chunk), strict=True)
                chunk = chunk._replace(values=[row for row, scale in rows if scale <= finest])
            if chunk.values:
                yield chunk

    def name_for(self, field: str) -> str:
        """Each kind of place has its own name for its subtype, such as `bebyggelsestype`."""
        is_subtype = field.lower().endswith("type") and field[0].upper() == self._entity.name[0]
        return "type" if is_subtype and self._entity.table in PLACES.values() else field

    def adapt(self, columns: dict[str, Sequence[Any]]) -> None:
        if self._entity.name == "Stednavn":
            pairs = zip(columns["objectid"], columns[ID], strict=True)
            columns[ID] = [number or id_ for number, id_ in pairs]
        elif self._entity.name == "Valglandsdel":  # Storkreds refers to the end of a long id
            columns[ID] = [id_ and str(id_)[-6:] for id_ in columns[ID]]
        for name, kind in self._entity.table.columns.items():
            if name in _CODES:
                columns[name] = [code and str(code).zfill(4) for code in columns[name]]
            elif kind == "INTEGER" and str in set(map(type, columns[name])):
                columns[name] = [_TRUTHS.get(str(v).lower(), v) for v in columns[name]]
        if GEOMETRY in self._entity.table.columns:
            columns[GEOMETRY] = self._flat(columns[GEOMETRY], columns[ID])

    def warn(self) -> None:
        """Tell of the shapes that could not be read since the last call."""
        if lost := self._unreadable:
            log.warning(
                "%s of %s cannot be read, and will be null. For example, %s",
                *(counted(len(lost), "shape"), self._entity.name, lost[0]),
            )
        self._unreadable = []

    def _flat(self, column: Sequence[Any], ids: Sequence[Any]) -> list[str | None]:
        """WKT in two dimensions and one spelling. What cannot be read becomes null."""
        import numpy as np  # these are slow to import, and most syncs never need them
        import shapely

        texts = [value.rpartition(";")[2] if isinstance(value, str) else None for value in column]
        # Shapely cannot hold curves, and refuses a whole array for one of them.
        texts = [None if text and _has_curve(text) else text for text in texts]
        with np.errstate(invalid="ignore"):
            shapes = shapely.from_wkt(np.array(texts, dtype=object), on_invalid="fix")
            is_sound = (abs(shapely.bounds(shapes)) < _FARTHEST).all(axis=1)
            is_sound &= np.isfinite(shapely.length(shapes))
            is_lost = ~is_sound & ~shapely.is_empty(shapes)
        shapes[~is_sound] = None
        self._unreadable += [
            f"{ids[n]} has {column[n]!r:.40}" for n in is_lost.nonzero()[0] if column[n]
        ]
        flat: list[str | None] = shapely.to_wkt(shapes, 3, output_dimension=2).tolist()
        return flat


def _has_curve(wkt: str) -> bool:
    kind = wkt[:30].upper()
    return "CURVE" in kind or "CIRCULAR" in kind or "SURFACE" in kind


def _scales(chunk: RowChunk) -> Iterator[int]:
    """The denominator of each row's map scale."""
    names = [name.lower() for name in chunk.names]
    for values in chunk.values:
        row = dict(zip(names, values, strict=True))
        if digits := re.sub(r"^1:|\D", "", str(row.get("skala") or "")):
            yield int(digits)
        else:
            found = _GENERALISED.search(str(row.get("id_namespace")))
            yield int(found[1]) * 1000 if found else FULL_SCALE
