"""Reading the pages that are only pictures, with RapidOCR. Only the extra `ocr` can import this."""

import cmath
import io
import math
import os
import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from parsers.document import MAX_PAGES, Box, refuse_above
from parsers.errors import ParseFailure
from parsers.formats import pdf, pdf_pages
from parsers.formats.glyphs import Glyph, page_layout

MAX_PIXELS = 120_000_000
_PAGE_PIXELS = 2200  # the longer side: 200 dpi, at which small print can still be read
_FINDING_PIXELS = 1_000_000  # in all; finding rows needs far fewer than reading them
_STRIP_HEIGHT = 48  # pixels, which the model that reads was made for
_TRIM = 0.92  # of a row's height as it was found, which is generous on so small a picture
_PADDING, _PADDED_WIDTH = 48, 320  # the model takes a comma for a point in a short, bare strip
_MOST_CORRECTION = 0.02  # radians, by which the rows' own tilt may be off
_SAMPLES = 5  # rows that are read to tell which way is up
_BODY_POINTS = 9
_LEGIBLE = 0.9  # the mean confidence, below which the page may be upside down
_NOISE = 0.5
_SURE_OF_FIGURES = 0.85
_BLANK_SHARE = 0.0002


def read_pictures(content: bytes) -> Iterator[tuple[int, str, list[Box]]]:
    """The index, text and word boxes of each page of a PDF or an image that needs OCR."""
    is_pdf = pdf.HEADER in content[: pdf.MARGIN]
    pages = pdf_pages.pictures(content, _PAGE_PIXELS) if is_pdf else _frames(content)
    for index, picture in pages:
        glyphs, scale = _glyphs(picture)
        yield index, *page_layout(glyphs, 0, complex(picture.width, -picture.height) * scale)


def _frames(content: bytes) -> Iterator[tuple[int, Image.Image]]:
    """The image's pages, without a scanner's blank backs or the previews in a phone's JPEG."""
    try:
        with warnings.catch_warnings(action="ignore"):
            file = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "TIFF"])
        count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
        refuse_above(MAX_PAGES, count, "pages in a document")
        for index, frame in zip(range(count), ImageSequence.Iterator(file), strict=False):
            refuse_above(MAX_PIXELS, frame.width * frame.height, "pixels in a picture")
            page = _on_white(frame)
            if count == 1 or sum(page.histogram()[:200]) > _BLANK_SHARE * page.width * page.height:
                yield index, page
    except Image.DecompressionBombError:
        raise ParseFailure(f"over the limit of {MAX_PIXELS:,} pixels in a picture") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError):
        raise ParseFailure("the picture is damaged") from None


def _on_white(frame: Image.Image) -> Image.Image:
    """The frame in grey on white, upright and scaled down, as a viewer would show it."""
    across, down = map(float, frame.info.get("dpi", (0, 0)))
    frame.draft("L", (_PAGE_PIXELS, _PAGE_PIXELS))
    page = ImageOps.exif_transpose(frame)
    if page.mode.startswith("I;16"):
        page = page.convert("I").point(lambda value: value / 256)
    elif page.has_transparency_data:
        page = Image.alpha_composite(Image.new("RGBA", page.size, "white"), page.convert("RGBA"))
    page = page.convert("L")
    if down > 0 and 1.5 < across / down < 2.5:  # a fax's pixels are twice as tall as wide
        page = page.resize((page.width, round(page.height * across / down)))
    page.thumbnail((_PAGE_PIXELS, _PAGE_PIXELS), Image.Resampling.LANCZOS)
    return page


class _Models(NamedTuple):
    """The model that finds rows, the one that reads a row, and the characters that it knows."""

    finder: Any
    reader: Any
    characters: list[str]


@cache
def _models() -> _Models:
    # Without this, importing onnxruntime stores a device id and queues reports for Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import rapidocr

    # Unless it is given a path, RapidOCR downloads a model that is missing or has changed.
    folder = Path(rapidocr.__file__).with_name("models")
    paths = {}
    for step in "Det", "Cls", "Rec":
        if not (found := sorted(folder.glob(f"*_{step.lower()}_*.onnx"))):
            raise ImportError(f"a model is missing from {folder}; install rapidocr again")
        paths[f"{step}.model_path"] = str(found[0])
    finder = rapidocr.RapidOCR(
        params={
            **paths,
            "Global.log_level": "critical",
            "Global.max_side_len": 2 * _PAGE_PIXELS,
            "Det.limit_side_len": 32,  # or it would blow a narrow strip up to a huge one
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # the other cores are the daemon's
        }
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    reader = onnxruntime.InferenceSession(
        paths["Rec.model_path"], options, providers=["CPUExecutionProvider"]
    )
    characters = reader.get_modelmeta().custom_metadata_map["character"].split("\n")
    return _Models(finder, reader, ["", *filter(None, characters), " "])


class _Row(NamedTuple):
    """A rectangle around a run of text, in pixels as x + yj, with y downwards."""

    centre: complex
    along: complex
    """From the middle of the side where the text starts to that of the side where it ends."""
    height: float


class _Reading(NamedTuple):
    """What a row says."""

    text: str
    places: list[float]
    """The middle of each character, in pixels from the row's centre."""
    confidence: float


def _glyphs(picture: Image.Image) -> tuple[list[Glyph], float]:
    """The words in a picture, and the points to a pixel at which its type has the usual size.

    The picture is never turned. Each row is cut out at its own angle, and the layout levels them.
    """
    if min(picture.size) < 16 or not (outlines := _find_rows(picture)):
        return [], 1
    direction = _direction(outlines)
    rows = [_row(corners, direction) for corners in outlines]
    direction = _levelled(rows, direction)
    reading_of = cache(partial(_read, picture))
    if _is_upside_down(rows, reading_of):
        rows, direction = [_reversed(row) for row in rows], -direction
    rows = [
        max(row, _reversed(row), key=lambda each: reading_of(each).confidence)
        if _quarters(row, direction)
        else row
        for row in rows
    ]
    read = [(row, each) for row in rows if (each := reading_of(row)).confidence > _NOISE]
    scale = _BODY_POINTS / median(row.height for row, _ in read) if read else 1
    words = [word for row, reading in read for word in _words(row, reading, direction, scale)]
    # Last first, or the layout would take them for the letters of phrases that show a tilt.
    return sorted(words, key=lambda word: -(word.origin * direction).real), scale


def _find_rows(picture: Image.Image) -> list[list[complex]]:
    """The corners of each run of text, in order around it."""
    scale = min(1, math.sqrt(_FINDING_PIXELS / (picture.width * picture.height)))
    width, height = (32 * max(1, round(side * scale / 32)) for side in picture.size)
    small = picture.resize((width, height), Image.Resampling.LANCZOS)
    found = _models().finder(small, use_det=True, use_cls=False, use_rec=False)
    across, down = picture.width / width, picture.height / height
    boxes = [] if getattr(found, "boxes", None) is None else found.boxes.tolist()
    return [[complex(x * across, y * down) for x, y in corners] for corners in boxes]


def _direction(outlines: list[list[complex]]) -> complex:
    """The way that most rows run, or its opposite, as a step of one pixel."""
    sides = (max(b - a + c - d, d - a + c - b, key=abs) for a, b, c, d in outlines)
    longest = sorted(sides, key=abs)[len(outlines) // 2 :]
    is_sideways = sum(abs(side.imag) for side in longest) > sum(abs(side.real) for side in longest)
    base = 1j if is_sideways else 1
    tilt = median(math.remainder(cmath.phase(side / base), math.pi) for side in longest)
    return base * cmath.rect(1, tilt)


def _levelled(rows: list[_Row], direction: complex) -> complex:
    """The direction near this one in which the most rows line up, as a table's cells must."""
    ends = np.array([row.centre + side * row.along / 2 for row in rows for side in (-1, 1)])
    ends /= direction * median(row.height for row in rows)
    steps = (ends[:, None] - ends).ravel()
    steps = steps[(steps.real > 0) & (abs(steps.imag) < 0.5 + _MOST_CORRECTION * steps.real)]
    tilts = np.linspace(-_MOST_CORRECTION, _MOST_CORRECTION, 41)
    fits = [np.exp(-((6 * (steps.imag - tilt * steps.real)) ** 2)).sum() for tilt in tilts]
    return direction * cmath.rect(1, tilts[np.argmax(fits)] if len(steps) else 0)


def _row(corners: list[complex], direction: complex) -> _Row:
    a, b, c, d = corners
    across, down = (b - a + c - d) / 2, (d - a + c - b) / 2
    along, side = sorted((across, down), key=lambda v: abs(math.sin(cmath.phase(v / direction))))
    if abs(side) > 3 * abs(along):  # text up the margin
        along, side = side, along
    return _Row(sum(corners) / 4, along if (along / direction).real > 0 else -along, abs(side))


def _quarters(row: _Row, direction: complex) -> int:
    """The quarter turns from the page's direction to a row's, which only text up a margin has."""
    return round(cmath.phase(row.along / direction) / (math.pi / 2))


def _reversed(row: _Row) -> _Row:
    return row._replace(along=-row.along)


def _is_upside_down(rows: list[_Row], reading_of: Callable[[_Row], _Reading]) -> bool:
    """Whether a few rows of middling length are easier to read the other way up."""
    samples = sorted(rows, key=lambda row: abs(abs(row.along) / row.height - 6))[:_SAMPLES]
    if (upright := fmean(reading_of(row).confidence for row in samples)) >= _LEGIBLE:
        return False
    return upright < fmean(reading_of(_reversed(row)).confidence for row in samples)


def _read(picture: Image.Image, row: _Row) -> _Reading:
    """Read one row. RapidOCR's would pad it to the widest of a batch, which takes time."""
    length = abs(row.along)
    down = row.along / length * 1j * row.height * _TRIM
    start = row.centre - row.along / 2 - down / 2
    corners = start, start + down, start + down + row.along, start + row.along
    size = math.ceil(length), math.ceil(abs(down))
    quad = [n for corner in corners for n in (corner.real, corner.imag)]
    strip = picture.transform(size, Image.Transform.QUAD, quad, Image.Resampling.BICUBIC, 1, 255)
    width = max(16, round(_STRIP_HEIGHT * length / abs(down)))
    pixels = np.asarray(strip.resize((width, _STRIP_HEIGHT)), np.float32) / 127.5 - 1
    pixels = np.pad(pixels, ((0, 0), (0, np.clip(_PADDED_WIDTH - width, 0, _PADDING))))
    # For each step along the strip, the model gives the odds of each character, and of none.
    odds = _models().reader.run(None, {"x": np.tile(pixels, (1, 3, 1, 1))})[0][0]
    best = odds.argmax(axis=1)
    steps = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
    text = "".join(_models().characters[n] for n in best[steps])
    places = ((steps + 0.5) / len(best) * pixels.shape[1] / width - 0.5) * length
    return _Reading(text, places.tolist(), float(odds[steps, best[steps]].mean()) if text else 0)


def _words(row: _Row, reading: _Reading, direction: complex, scale: float) -> Iterator[Glyph]:
    """A row's words as glyphs. Doubtful digits become `?`, so that no wrong value is read."""
    text, places, confidence = reading
    if confidence < _SURE_OF_FIGURES:
        text = re.sub(r"\d", "?", text)
    direction *= 1j ** _quarters(row, direction)
    size, angle = row.height * scale, -math.degrees(cmath.phase(direction))
    for word in re.finditer(r"\S+", text):
        left = places[word.start()] * scale - 0.3 * size
        origin = row.centre * scale + direction * complex(left, 0.3 * _BODY_POINTS)
        width = places[word.end() - 1] * scale + 0.2 * size - left
        yield Glyph(word[0], origin.conjugate(), width, size, angle, after_space=True)
