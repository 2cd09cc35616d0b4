"""Reads a PDF through PDFium: the glyphs of each page, and which pages are only pictures."""

import cmath
import ctypes
import logging
import math
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from parsers.document import MAX_BYTES, MAX_CHARACTERS, MAX_PAGES, Box, Document, Scan, refuse_above
from parsers.errors import ParseFailure
from parsers.formats.glyphs import Glyph, page_layout, page_text

logging.getLogger("pypdfium2").setLevel(logging.ERROR)  # it warns of every XFA form

# PDFium's stand-ins for a hyphen at a line's end, and the soft hyphen, which is drawn as one.
_HYPHENS = (0x02, 0xFFFE, 0xAD)
_TEXTLESS_ANNOTATIONS = (pdfium_c.FPDF_ANNOT_LINK, pdfium_c.FPDF_ANNOT_POPUP)

# The most text that a stamp, a page number and a fax header put on a scanned page.
_STAMP_LINES = 5
_STAMP_CHARACTERS = 250
# A logo covers less of the page, and has fewer curves than a few lines of outlined text.
_PICTURE_SHARE = 0.1
_PICTURE_SEGMENTS = 1000
# A scanned blank page has fewer dark pixels than one word, when it is drawn this large.
_PREVIEW_PIXELS = 800
_DARK = bytes(range(200))
_SPECK_PIXELS = 100
_MOST_ENLARGED = 3  # pixels to a point, so that a small page is not drawn as large as a full one


def read_pdf(content: bytes, scan: Scan | None = None) -> Document:
    """A PDF's pages as text, with what OCR has read in those that are pictures."""
    with _explained():
        pages = _page_texts(content)
        scanned = list(_picture_pages(content, pages))
    if not (scanned or any(pages)):
        raise ParseFailure("the PDF has no text layer, and its pages are blank")
    return Document.with_pictures(pages, scanned, scan)


def layouts(content: bytes) -> Iterator[tuple[str, list[Box]]]:
    """The text of each page, with the boxes of its words."""
    with _explained():
        for glyphs, view in _page_glyphs(content):
            yield page_layout(glyphs, *view.corners)


def attachments(content: bytes, names: Collection[str]) -> list[bytes]:
    """The embedded files with these names, in any letter case."""
    with _explained(), closing(pdfium.PdfDocument(content)) as pdf:
        found = []
        for attachment in map(pdf.get_attachment, range(pdf.count_attachments())):
            with suppress(pdfium.PdfiumError):  # it has no name, or no data
                if attachment.get_name().lower() in names:
                    found.append(bytes(attachment.get_data()))
                    refuse_above(MAX_BYTES, sum(map(len, found)), "bytes in a file")
        return found


def pictures(content: bytes, pixels: int) -> Iterator[tuple[int, Any]]:
    """The index and image of each page that needs OCR, drawn to the given longer side."""
    with _explained(), closing(pdfium.PdfDocument(content)) as pdf:
        for index in _picture_pages(content, _page_texts(content)):
            with closing(pdf[index]) as page:
                scale = min(pixels / max(page.get_size()), _MOST_ENLARGED)
                yield index, page.render(scale, grayscale=True).to_pil().convert("L")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise ParseFailure("the PDF is encrypted; save a copy without a password") from None
        raise ParseFailure("the PDF is damaged") from None


def _page_texts(content: bytes) -> list[str]:
    return [page_text(glyphs) for glyphs, _ in _page_glyphs(content)]


def _page_glyphs(content: bytes) -> Iterator[tuple[list[Glyph], "_View"]]:
    characters = 0
    with closing(pdfium.PdfDocument(content)) as pdf:
        refuse_above(MAX_PAGES, len(pdf), "pages in a document")
        pdf.init_forms()  # draws the fields that have a value but no appearance
        for index in range(len(pdf)):
            glyphs: list[Glyph] = []
            for page, view in _layers(pdf, index):
                with closing(page.get_textpage()) as text_page:
                    characters += text_page.count_chars()
                    refuse_above(MAX_CHARACTERS, characters, "characters in a document")
                    glyphs += _glyphs(text_page, view)
            yield glyphs, view


@dataclass(frozen=True)
class _View:
    """The part of a page that is shown, and how far it is turned clockwise."""

    box: tuple[float, float, float, float]
    rotation: int

    @property
    def turn(self) -> complex:
        return cmath.rect(1, -math.radians(self.rotation))

    @property
    def corners(self) -> tuple[complex, complex]:
        """The top left and the bottom right, once it is turned."""
        a, b = complex(*self.box[:2]) * self.turn, complex(*self.box[2:]) * self.turn
        (left, right), (bottom, top) = sorted((a.real, b.real)), sorted((a.imag, b.imag))
        return complex(left, top), complex(right, bottom)

    def shows(self, point: complex) -> bool:
        left, bottom, right, top = self.box
        return left <= point.real <= right and bottom <= point.imag <= top


def _layers(pdf: pdfium.PdfDocument, index: int) -> Iterator[tuple[pdfium.PdfPage, _View]]:
    """The page, and then its form fields and other annotations as a page of their own.

    Flattening makes annotations readable, but loses the fonts and the size that a page inherits,
    so the page's own text is read before it.
    """
    with closing(pdf[index]) as page:
        view = _View(page.get_bbox(), page.get_rotation())
        yield page, view
        if not _prepare_annotations(page):
            return
        page.set_mediabox(*view.box)
        page.set_cropbox(*view.box)
        if pdfium_c.FPDFPage_Flatten(page, pdfium_c.FLAT_NORMALDISPLAY) != pdfium_c.FLATTEN_SUCCESS:
            return
    with closing(pdf[index]) as page:
        objects = list(page.get_objects(max_depth=1))
        if objects and objects[-1].type == pdfium_c.FPDF_PAGEOBJ_FORM:  # flattening adds it
            for own in objects[:-1]:
                pdfium_c.FPDFPageObj_SetIsActive(own, False)
            yield page, view


def _prepare_annotations(page: pdfium.PdfPage) -> bool:
    """Hide those that a viewer does not show, and say whether any other can hold text."""
    found = False
    for index in range(pdfium_c.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium_c.FPDFPage_GetAnnot(page, index)
        if pdfium_c.FPDFAnnot_GetFlags(annotation) & pdfium_c.FPDF_ANNOT_FLAG_NOVIEW:
            pdfium_c.FPDFAnnot_SetFlags(annotation, pdfium_c.FPDF_ANNOT_FLAG_HIDDEN)
        elif pdfium_c.FPDFAnnot_GetSubtype(annotation) not in _TEXTLESS_ANNOTATIONS:
            found = True
        pdfium_c.FPDFPage_CloseAnnot(annotation)
    return found


@dataclass
class _Run:
    """The glyphs of one text object, which share a font, a size and a direction."""

    along: complex  # one em along the baseline
    up: complex
    glyphs: list[Glyph] = field(default_factory=list)
    boxes: list[complex] = field(default_factory=list)  # the width and height around each

    def measured(self) -> list[Glyph]:
        """PDFium's boxes are level with the page, so tilted and slanted glyphs fill only part."""
        if not (self.glyphs and self.along and self.up):
            return []
        along, up = (complex(abs(v.real), abs(v.imag)) / abs(v) for v in (self.along, self.up))
        determinant = along.real * up.imag - along.imag * up.real
        for glyph, box in zip(self.glyphs, self.boxes, strict=True):
            if abs(determinant) > 0.1:
                glyph.width = max(0, (box.real * up.imag - box.imag * up.real) / determinant)
            else:  # near 45 degrees the box tells only the sum of width and height
                both = (box.real + box.imag) / (along.real + along.imag)
                glyph.width = max(0, both - 1.1 * abs(self.up))
        # A Type 3 font has a scale of its own, so its stated size can be anything.
        size = abs(self.up)
        drawn = max(max(box.real, box.imag) for box in self.boxes)
        if drawn > 0 and not 0.2 < drawn / size < 4:
            size = drawn / 0.7  # the height of a capital
        for glyph in self.glyphs:
            glyph.size = size
        return self.glyphs if math.isfinite(size) else []


def _glyphs(text_page: pdfium.PdfTextPage, view: _View) -> Iterator[Glyph]:
    turn = view.turn
    for run in _runs(text_page):
        angle = math.degrees(cmath.phase(run.along * turn))
        for glyph in run.measured():
            if view.shows(glyph.origin + (run.along + run.up) / 4):
                glyph.origin *= turn
                glyph.angle = angle
                yield glyph


def _runs(text_page: pdfium.PdfTextPage) -> Iterator[_Run]:
    handle = text_page.raw
    x, y, box = ctypes.c_double(), ctypes.c_double(), pdfium_c.FS_RECTF()
    run, run_id = _Run(0, 0), None
    left, after_space = 0.0, False
    for index in range(text_page.count_chars()):
        code = pdfium_c.FPDFText_GetUnicode(handle, index)
        character = "-" if code in _HYPHENS else chr(min(code, 0x10FFFF))
        if character.isspace() or not character.isprintable():
            # PDFium adds spaces where it sees gaps, also between spaced letters.
            after_space = after_space or not pdfium_c.FPDFText_IsGenerated(handle, index)
            continue
        if (object_id := bytes(pdfium_c.FPDFText_GetTextObject(handle, index))) != run_id:
            yield run
            run, run_id = _Run(*_axes(handle, index)), object_id
        pdfium_c.FPDFText_GetCharOrigin(handle, index, x, y)
        origin = complex(x.value, y.value)
        pdfium_c.FPDFText_GetLooseCharBox(handle, index, box)
        if run.glyphs and run.glyphs[-1].origin == origin:
            # The letters of a ligature share its origin, and may each have a slice of its box.
            run.glyphs[-1].text += character
            run.boxes[-1] = complex(box.right - left, abs(box.top - box.bottom))
            continue
        left = box.left
        run.glyphs.append(Glyph(character, origin, 0, 0, 0, after_space))
        run.boxes.append(complex(abs(box.right - left), abs(box.top - box.bottom)))
        after_space = False
    yield run


def _axes(handle: object, index: int) -> tuple[complex, complex]:
    """A character's two axes. FPDFText_GetCharAngle would miss that a negative size turns it."""
    matrix = pdfium_c.FS_MATRIX()
    pdfium_c.FPDFText_GetMatrix(handle, index, matrix)
    size = pdfium_c.FPDFText_GetFontSize(handle, index)
    return size * complex(matrix.a, matrix.b), size * complex(matrix.c, matrix.d)


def _picture_pages(content: bytes, pages: list[str]) -> Iterator[int]:
    sparse = [
        index
        for index, text in enumerate(pages)
        if text.count("\n") < _STAMP_LINES and len("".join(text.split())) <= _STAMP_CHARACTERS
    ]
    if sparse:
        with closing(pdfium.PdfDocument(content)) as pdf:  # again, since flattening changed it
            for index in sparse:
                with closing(pdf[index]) as page:
                    if _has_picture(page, has_text=bool(pages[index])) and not _is_blank(page):
                        yield index


def _has_picture(page: pdfium.PdfPage, has_text: bool) -> bool:
    """Whether the page has an image, or text turned into outlines, that OCR should read."""
    area, segments = 0.0, 0
    for item in page.get_objects():
        if item.type == pdfium_c.FPDF_PAGEOBJ_IMAGE:
            area += _area(item)
        elif item.type == pdfium_c.FPDF_PAGEOBJ_PATH:
            segments += pdfium_c.FPDFPath_CountSegments(item)
    if not has_text:
        return area > 0 or segments >= _PICTURE_SEGMENTS / 10
    return area >= _PICTURE_SHARE * math.prod(page.get_size()) or segments >= _PICTURE_SEGMENTS


def _area(item: pdfium.PdfObject | None) -> float:
    """The area that an image covers: a unit square, scaled by its own and its forms' matrices."""
    area = 1.0
    while item is not None:
        matrix = item.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        item = item.container
    return area


def _is_blank(page: pdfium.PdfPage) -> bool:
    scale = _PREVIEW_PIXELS / max(page.get_size())
    with closing(page.render(scale, grayscale=True)) as bitmap:
        pixels = bytes(bitmap.buffer)
    return len(pixels) - len(pixels.translate(None, _DARK)) < _SPECK_PIXELS
