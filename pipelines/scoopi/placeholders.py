"""The `%{...}` placeholders in blocks, selectors and scripts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipelines.errors import suggest
from pipelines.scoopi.data_def import Axis

_PLACEHOLDER = re.compile(r"(%?%\{[^}]*\})")
_PROPERTIES = ("index", "value", "match", "order", "itemName", "axisName")


class _Placeholder(NamedTuple):
    """An index or a value, which changes from row to row, of the axis at `position`."""

    position: int
    is_index: bool
    written: str


class SelectorTemplate:
    """Text as seen from the axis at `position` in a series. Raises ValueError for unknown names."""

    def __init__(self, text: str, series: Sequence[Axis], position: int) -> None:
        self._slots: list[_Placeholder] = []
        self._format = ""
        for number, piece in enumerate(_PLACEHOLDER.split(text)):
            part = _placeholder(piece, series, position) if number % 2 else piece
            if isinstance(part, _Placeholder):
                self._slots.append(part)
                self._format += "%s"
            else:
                self._format += part.replace("%", "%%")

    @property
    def needs_values(self) -> bool:
        """Whether it holds something from the page, and not just indexes."""
        return not all(slot.is_index for slot in self._slots)

    def uses(self, position: int) -> bool:
        """Whether it holds the index of the axis at this position."""
        return any(slot.is_index and slot.position == position for slot in self._slots)

    def fill(self, indexes: Sequence[int], values: Sequence[str | None]) -> str:
        """`values` are those of the axes resolved so far. A null leaves its placeholder."""
        arguments: list[int | str] = []
        for position, is_index, written in self._slots:
            if is_index:
                arguments.append(indexes[position])
            else:
                value = values[position] if position < len(values) else None
                arguments.append(written if value is None else value)
        return self._format % tuple(arguments)


def _placeholder(written: str, series: Sequence[Axis], own_position: int) -> str | _Placeholder:
    if written.startswith("%%"):
        return written[1:]
    path, _, name = written[2:-1].strip().rpartition(".")
    if name not in _PROPERTIES:
        raise ValueError(f"{written} has the unknown property `{name}`{suggest(name, _PROPERTIES)}")
    position = _position(path, series, written) if path else own_position
    axis = series[position]
    if name == "index" or (name == "value" and axis.constant is None):
        return _Placeholder(position, name == "index", written)
    fixed = {
        "value": axis.constant,
        "match": axis.options.match,
        "order": axis.options.order,
        "itemName": axis.name,
        "axisName": axis.kind,
    }[name]
    return written if fixed is None else str(fixed)


def _position(path: str, series: Sequence[Axis], written: str) -> int:
    for position, axis in enumerate(series):
        if path in (axis.kind, f"{axis.kind}.{axis.name}"):
            return position
    known = ", ".join(f"{axis.kind}.{axis.name}" for axis in series)
    raise ValueError(f"{written} refers to no axis; there are {known}")
