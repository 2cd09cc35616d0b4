"""Reading the pages that are only pictures, with RapidOCR. Only the extra `ocr` can import this."""

import io
import math
import os
import re
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from PIL import Image, ImageOps, ImageSequence

from parsers.document import MAX_PAGES, refuse_above
from parsers.errors import ParseFailure
from parsers.formats import pdf, pdf_pages
from parsers.formats.glyphs import Glyph, page_text

MAX_PIXELS = 120_000_000
_PAGE_PIXELS = 2200  # the longer side: 200 dpi, at which small print can still be read
_PREVIEW_PIXELS = 1000
_LEAST_TILT = 0.15  # degrees
_BODY_POINTS = 9
_LEGIBLE = 0.9  # the mean confidence, below which the page may be upside down
_NOISE = 0.5
_SURE_OF_FIGURES = 0.85
_BLANK_SHARE = 0.0002


def read_pictures(content: bytes) -> Iterator[tuple[int, str]]:
    """The index and text of each page of a PDF or an image that needs OCR."""
    is_pdf = pdf.HEADER in content[: pdf.MARGIN]
    pages = pdf_pages.pictures(content, _PAGE_PIXELS) if is_pdf else _frames(content)
    for index, picture in pages:
        yield index, page_text(_glyphs(picture))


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


@cache
def _engine() -> Any:
    # Without this, importing onnxruntime stores a device id and queues reports for Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import rapidocr

    # Unless it is given a path, RapidOCR downloads a model that is missing or has changed.
    folder = Path(rapidocr.__file__).with_name("models")
    models = {}
    for step in "Det", "Cls", "Rec":
        if not (found := sorted(folder.glob(f"*_{step.lower()}_*.onnx"))):
            raise ImportError(f"a model is missing from {folder}; install rapidocr again")
        models[f"{step}.model_path"] = str(found[0])
    return rapidocr.RapidOCR(
        params={
            **models,
            "Global.log_level": "critical",
            "Global.text_score": 0.0,
            "Global.max_side_len": 2 * _PAGE_PIXELS,
            "Det.limit_side_len": 32,  # or it would blow a narrow strip up to a huge one
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # the other cores are the daemon's
        }
    )


_Box = tuple[Any, str, float]
"""Its corners, clockwise from the top left; its text; and the confidence."""


def _glyphs(picture: Image.Image) -> list[Glyph]:
    if min(picture.size) < 16 or (tilt := _tilt(picture)) is None:
        return []
    if abs(tilt) > _LEAST_TILT:
        picture = picture.rotate(tilt, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    boxes = _boxes(picture)
    if _confidence(boxes) < _LEGIBLE:
        boxes = max(boxes, _boxes(picture.transpose(Image.Transpose.ROTATE_180)), key=_confidence)
    boxes = [box for box in boxes if box[2] > _NOISE]
    if not boxes:
        return []
    scale = _BODY_POINTS / median(corners[3][1] - corners[0][1] or 1 for corners, _, _ in boxes)
    return [_glyph(box, scale) for box in sorted(boxes, key=lambda box: -box[0][0][0])]


def _tilt(picture: Image.Image) -> float | None:
    """How far to turn the page anticlockwise for its rows to be level. None if it has no rows."""
    preview = picture.copy()
    preview.thumbnail((_PREVIEW_PIXELS, _PREVIEW_PIXELS))
    found = _engine()(preview, use_det=True, use_cls=False, use_rec=False)
    rows = []
    for corners in () if getattr(found, "boxes", None) is None else found.boxes:
        start, across, _, down = (complex(*corner) for corner in corners)
        rows.append(max(across - start, down - start, key=abs))
    if not rows:
        return None
    longest = sorted(rows, key=abs)[len(rows) // 2 :]
    is_sideways = sum(abs(row.imag) for row in longest) > sum(abs(row.real) for row in longest)
    base = 90 if is_sideways else 0
    angles = (math.degrees(math.atan2(row.imag, row.real)) for row in longest)
    return base + median(math.remainder(angle - base, 180) for angle in angles)


def _boxes(picture: Image.Image) -> list[_Box]:
    found = _engine()(picture, use_det=True, use_cls=False, use_rec=True)
    if getattr(found, "txts", None) is None:
        return []
    return list(zip(found.boxes.tolist(), found.txts, found.scores, strict=True))


def _confidence(boxes: list[_Box]) -> float:
    letters = sum(len(text) for _, text, _ in boxes)
    return sum(len(text) * score for _, text, score in boxes) / letters if letters else 0


def _glyph(box: _Box, scale: float) -> Glyph:
    """A box of text as a glyph. Doubtful digits become `?`, so that no wrong value is read."""
    corners, text, score = box
    if score < _SURE_OF_FIGURES:
        text = re.sub(r"\d", "?", text)
    xs, ys = [x * scale for x, _ in corners], [y * scale for _, y in corners]
    height = (ys[2] + ys[3] - ys[0] - ys[1]) / 2
    margin = min(0.15 * height, (max(xs) - min(xs)) / 4)
    origin = complex(min(xs) + margin, -sum(ys) / 4)
    return Glyph(text.strip(), origin, max(xs) - min(xs) - 2 * margin, height, after_space=True)
