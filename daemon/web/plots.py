"""Where things go in a plot. `plots.html` draws it.

Across, places are percentages, and down they are pixels, so text keeps its size at any width.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple

HEIGHT = 160
_MOST_LABELS = 6
_OUTLIER = 20  # times the next highest


@dataclass
class Column:
    """One bar of a plot, with its value in each colour."""

    label: str
    values: Mapping[int, float]
    """By colour. Colour 0 is for the rest, and goes last."""
    tip: str
    href: str = ""
    marks: Sequence[str] = ()

    @property
    def top(self) -> float:
        return sum(value for value in self.values.values() if value > 0)


class Slot(NamedTuple):
    """A column, and where it is drawn."""

    column: Column
    x: float
    width: float
    top: float
    pieces: list[tuple[int, float, float]]
    """Each one's colour, top and height."""
    overflow: str
    """The total, if the bar is cut off."""


class Point(NamedTuple):
    """A value from some time on, and the text that it was read from."""

    at: datetime
    value: float | None
    text: str = ""


@dataclass
class Plot:
    """A plot, laid out for `plots.html` to draw."""

    title: str
    unit: str
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    slots: list[Slot] = field(default_factory=list)
    points: list[tuple[float, float | None, str]] = field(default_factory=list)
    """Each one's place across and down, and its tip. One with no place down begins a gap."""
    height: int = HEIGHT

    @property
    def is_sparse(self) -> bool:
        return sum(bool(slot.pieces) for slot in self.slots) < len(self.slots) / 6


class _Scale:
    def __init__(self, low: float, high: float, *, whole: bool = False) -> None:
        rough = max((high - low) / 4 or abs(high) / 10 or 1, whole)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        self.low, self.high = first * step, last * step
        self.ticks = [(self.y(n * step), short(n * step, step)) for n in range(first, last + 1)]

    def y(self, value: float) -> float:
        return round(HEIGHT * (self.high - min(value, self.high)) / (self.high - self.low), 1)


def short(value: float, step: float) -> str:
    """An axis label such as 12k. All values that are a step apart get the same letter."""
    for size, letter in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value and step >= size:
            return f"{value / size:,.0f}{letter}"
    return f"{value:,.10g}"


def bars(title: str, unit: str, columns: Sequence[Column], *, counts: bool = False) -> Plot:
    """A plot of stacked bars. Among `counts`, one that would flatten the others is cut off."""
    second, highest = sorted([0.0, 0.0, *(column.top for column in columns)])[-2:]
    if counts and highest > _OUTLIER * second > 0:
        highest = second * 1.3
    lowest = min(sum(min(value, 0) for value in column.values.values()) for column in columns)
    scale, width = _Scale(lowest, highest, whole=counts), 100 / len(columns)
    plot = Plot(title, unit, scale.ticks, [])
    every = next(n for n in (1, 2, 3, 6, 12, 24, 48, 96) if len(columns) <= n * _MOST_LABELS)
    for index, column in enumerate(columns):
        pieces, ends = [], {True: 0.0, False: 0.0}
        for colour, value in sorted(column.values.items(), key=lambda each: each[0] or math.inf):
            start = ends[value > 0]
            ends[value > 0] += value
            top, bottom = sorted(map(scale.y, (start, start + value)))
            pieces += [(colour, top, max(round(bottom - top, 1), 1))] * bool(value)
        overflow = short(column.top, column.top / 10) if column.top > scale.high * 1.001 else ""
        plot.slots.append(Slot(column, index * width, width, scale.y(column.top), pieces, overflow))
        if (len(columns) - 1 - index) % every == 0:
            plot.labels.append(((index + 0.5) * width, column.label))
    return plot


def steps(title: str, values: Sequence[Point], end: datetime | None, zone: tzinfo) -> Plot:
    """A value that holds from each time to the next, and the last until the end."""
    numbers, start = [point.value for point in values if point.value is not None], values[0].at
    margin = (max(numbers) - min(numbers) or abs(numbers[0]) or 1) / 10
    low = min(numbers) - margin
    scale = _Scale(max(low, 0) if min(numbers) >= 0 else low, max(numbers) + margin)
    span = max(end or start, values[-1].at) - start
    spelling = (
        "%d %b %Y" if span.days > 5 else "%d %b %H:%M" if span.total_seconds() > 600 else "%H:%M:%S"
    )
    places = (0.0, 50.0, 100.0) if span.total_seconds() > 2 else (0.0,)
    labels = [(x, f"{(start + span * x / 100).astimezone(zone):{spelling}}") for x in places]
    plot = Plot(title, "", scale.ticks, labels)
    for at, value, text in values:
        said = "no value" if value is None else f"{value:,.15g}"
        tip = f"{at.astimezone(zone):%d %b %Y %H:%M}: {said}"
        tip += f" ({text[:60]})" if text not in ("", said) else ""
        x = 100 * (at - start) / span if span else 0
        plot.points.append((x, None if value is None else scale.y(value), tip))
    return plot
