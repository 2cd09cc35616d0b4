"""Positioned glyphs in, a page of text out, with its rows and columns kept.

Nothing here knows where the glyphs came from. A glyph may be a whole word, as OCR gives.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from parsers.document import PAGE_UNITS, Box

# Distances as shares of the font size.
_SAME_BASELINE = 0.15
_SAME_ROW = 0.4
_WORD_GAP = 0.13
_COLUMN_GAP = 0.85  # a space in a monospaced font is 0.6
_PHRASE_GAP = 1.5
_LETTER_SPACING = (-0.1, 0.5)  # the least and the most that is taken for letter spacing

_SAME_DIRECTION = 5  # degrees
_MOST_TILT = 15
_COLUMN_WIDTH = 4.0  # points; narrower than most type, so that text seldom overruns its column
_BODY_SIZES = (5, 14)  # points; other sizes mean that the page is drawn to another scale
_LAST_COLUMN = 400  # a very wide page must not cost lines of endless padding


@dataclass(slots=True)
class Glyph:
    """A character and its place, in points on the page as it is shown, with y upwards."""

    text: str
    origin: complex  # where its baseline starts, as x + yj, which one multiplication rotates
    width: float  # along the baseline
    size: float  # of the font
    angle: float = 0  # of the baseline, in degrees anticlockwise
    after_space: bool = False


@dataclass(slots=True)
class _Word:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    after_space: bool
    letter_spacing: float = 0


def page_text(glyphs: Iterable[Glyph]) -> str:
    """Lay out a page's glyphs, given in the order in which they were drawn, as text.

    Sideways text comes after the main text, since it would otherwise add letters to the rows that
    it crosses. Diagonal text is a watermark, and is left out unless it is the main text.
    """
    return "\n".join(line for group in _by_direction(glyphs) for line in _lines(group))


def page_layout(
    glyphs: Iterable[Glyph], top_left: complex, bottom_right: complex
) -> tuple[str, list[Box]]:
    """The text of `page_text`, and a box for each word in it, on a page with these corners."""
    outlines: list[list[complex]] = []
    text = "\n".join(line for group in _by_direction(glyphs) for line in _lines(group, outlines))
    page = (bottom_right - top_left) / PAGE_UNITS

    def scaled(point: complex) -> tuple[int, int]:
        return round(point.real / page.real), round(point.imag / page.imag)

    return text, [tuple(n for p in corners for n in scaled(p - top_left)) for corners in outlines]


def _by_direction(glyphs: Iterable[Glyph]) -> list[list[Glyph]]:
    by_angle = defaultdict(list)
    for glyph in glyphs:
        by_angle[round(glyph.angle) % 360].append(glyph)

    def weight(angle: int) -> int:
        return len(by_angle[angle]) * (4 if _is_near(angle, 0) else 1)

    groups: dict[int, list[Glyph]] = {}
    for angle in sorted(by_angle, key=weight, reverse=True):
        direction = next((known for known in groups if _is_near(angle, known)), angle)
        groups.setdefault(direction, []).extend(by_angle[angle])
    return [
        group
        for rank, (angle, group) in enumerate(groups.items())
        if rank == 0 or abs(math.remainder(angle, 90)) <= _MOST_TILT
    ]


def _is_near(angle: float, other: float) -> bool:
    return abs(math.remainder(angle - other, 360)) <= _SAME_DIRECTION


def _lines(glyphs: list[Glyph], outlines: list[list[complex]] | None = None) -> Iterator[str]:
    """The rows of glyphs that run one way. Each word's corners are added to any `outlines`."""
    first = glyphs[0].angle
    angle = first + median(math.remainder(glyph.angle - first, 360) for glyph in glyphs)
    size = median(glyph.size for glyph in glyphs)
    phrases = list(_phrases(_without_overprint(_upright(glyphs, angle), size)))
    slope = _slope(phrases)
    words = [word for phrase in phrases for word in _words(phrase)]
    for word in words:
        word.baseline -= slope * word.left

    column_width = _COLUMN_WIDTH if _BODY_SIZES[0] <= size <= _BODY_SIZES[1] else 0.45 * size
    margin = min(word.left for word in words)
    for row in _rows(words, 0.75 * column_width):
        line, printed = _line(row, margin, column_width)
        if outlines is not None:
            outlines += (_corners(word, slope, angle) for word in printed)
        yield line


def _corners(word: _Word, slope: float, angle: float) -> list[complex]:
    """A word's corners on the page as it was before it was levelled and turned upright."""
    top, bottom = word.baseline + 0.9 * word.size, word.baseline - 0.3 * word.size
    corners = (word.left, top), (word.right, top), (word.right, bottom), (word.left, bottom)
    return [complex(x, y + slope * x) * cmath.rect(1, math.radians(angle)) for x, y in corners]


def _upright(glyphs: list[Glyph], angle: float) -> Iterator[_Word]:
    """Each glyph as a word of one letter, on a page turned so that it reads left to right."""
    turn = cmath.rect(1, -math.radians(angle))
    for glyph in glyphs:
        origin = glyph.origin * turn
        left = origin.real
        yield _Word(
            glyph.text, left, left + glyph.width, origin.imag, glyph.size, glyph.after_space
        )


def _without_overprint(letters: Iterable[_Word], size: float) -> Iterator[_Word]:
    """Drop letters that are printed again, slightly shifted, to imitate bold or a shadow."""
    seen: dict[tuple[str, float, float], list[_Word]] = defaultdict(list)
    cell = 4 * size  # each letter is listed in the cells of a grid that a copy could start in
    for letter in letters:
        x, y = letter.left, letter.baseline
        across, up = min(0.4 * (letter.right - x), size), min(0.2 * letter.size, size)
        for other in seen.get((letter.text, x // cell, y // cell), ()):
            if abs(other.left - x) <= across and abs(other.baseline - y) <= up:
                break
        else:
            for column in {(x - across) // cell, (x + across) // cell}:
                for row in {(y - up) // cell, (y + up) // cell}:
                    seen[letter.text, column, row].append(letter)
            yield letter


def _phrases(letters: Iterable[_Word]) -> Iterator[list[_Word]]:
    """Letters that were drawn one after another along a line. Overlapping text stays apart."""
    phrase: list[_Word] = []
    for letter in letters:
        if phrase:
            last = phrase[-1]
            if (
                letter.left < last.left
                or letter.left - last.right > _PHRASE_GAP * letter.size
                or abs(letter.baseline - last.baseline) > _SAME_BASELINE * letter.size
            ):
                yield phrase
                phrase = []
        phrase.append(letter)
    yield phrase


def _words(phrase: list[_Word]) -> Iterator[_Word]:
    spacing = _letter_spacing(phrase)
    word = None
    for letter in phrase:
        if word and not letter.after_space and _adjoins(word, letter):
            word.text += letter.text
            word.right = letter.right
            continue
        if word:
            yield word
        word = letter
        word.letter_spacing = spacing
    if word:
        yield word


def _adjoins(word: _Word, letter: _Word) -> bool:
    gap = letter.left - word.right - word.letter_spacing
    return -word.size < gap < _WORD_GAP * letter.size


def _letter_spacing(phrase: list[_Word]) -> float:
    """The lower quartile of the gaps, since many PDFs have no spaces, only wider gaps."""
    gaps = sorted(
        second.left - first.right
        for first, second in pairwise(phrase)
        if not second.after_space and (first.text != second.text or first.text.isalnum())  # leaders
    )
    spacing = gaps[len(gaps) // 4] if gaps else 0
    least, most = _LETTER_SPACING
    return spacing if least <= spacing / phrase[0].size <= most else 0


def _slope(phrases: list[list[_Word]]) -> float:
    """The tilt of a scan, from how its phrases climb. OCR may have set each word level."""
    slopes = [
        (last.baseline - first.baseline) / (last.left - first.left)
        for first, last in ((phrase[0], phrase[-1]) for phrase in phrases)
        if last.left - first.left > 2 * first.size
    ]
    return median(slopes) if len(slopes) > 2 else 0


def _rows(words: list[_Word], least_height: float) -> Iterator[list[_Word]]:
    """Group words into rows, nearest baselines first, so that a side column splits none."""
    words = sorted(words, key=lambda word: -word.baseline)
    # A row is a range of the sorted words. Each end of a range holds the index of the other.
    other_end = list(range(len(words)))
    gaps = [above.baseline - below.baseline for above, below in pairwise(words)]
    for index in sorted(range(len(gaps)), key=gaps.__getitem__):
        start, end = other_end[index], other_end[index + 1]
        top, bottom = words[start], words[end]
        height = max(least_height, _SAME_ROW * min(top.size, bottom.size))
        if top.baseline - bottom.baseline <= height:
            other_end[start], other_end[end] = end, start
    start = 0
    while start < len(words):
        yield words[start : other_end[start] + 1]
        start = other_end[start] + 1


def _line(row: list[_Word], margin: float, column_width: float) -> tuple[str, list[_Word]]:
    """A row as text, with one space between words and at least two between columns; its words."""
    line = ""
    words: list[_Word] = []
    last = None
    for word in _without_filled_blanks(sorted(row, key=lambda word: word.left)):
        column = min(round((word.left - margin) / column_width), _LAST_COLUMN)
        if last is None:
            line = " " * column
        elif _is_new_column(last, word):
            line += " " * max(column - len(line), 2)
        elif word.after_space or not _is_rest_of(last, word):
            line += " "
        if last and line[-1] != " ":
            words[-1].right = word.right
        else:
            words.append(word)
        line += word.text
        last = word
    return line, words


def _without_filled_blanks(row: list[_Word]) -> Iterator[_Word]:
    """Drop a form's underscores where a value is written on them."""
    for index, word in enumerate(row):
        neighbours = row[max(0, index - 1) : index + 2]
        if word.text.endswith("___") and any(
            other is not word and word.left < (other.left + other.right) / 2 < word.right
            for other in neighbours
        ):
            word.text = word.text.rstrip("_")
        if word.text:
            yield word


def _is_new_column(last: _Word, word: _Word) -> bool:
    gap = word.left - last.right - 2 * last.letter_spacing
    return gap > _COLUMN_GAP * max(word.size, last.size)


def _is_rest_of(last: _Word, word: _Word) -> bool:
    """Whether `word` continues `last`. A PDF may draw a word in pieces, one font at a time."""
    is_level = abs(word.baseline - last.baseline) <= _SAME_BASELINE * word.size
    return is_level and abs(word.left - last.right - last.letter_spacing) < _WORD_GAP * word.size
