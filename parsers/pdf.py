"""The text of a PDF with its rows and columns kept, rebuilt from character positions."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from statistics import mode

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from parsers.errors import ParseFailure
from parsers.limits import MAX_CHARACTERS, MAX_PAGES, refuse_above

_SAME_ROW = 3.0  # points between baselines
_COLUMN_WIDTH = 4.0  # points; narrower than most type, so that text seldom overruns its column
_LAST_COLUMN = 400  # text placed far off the page must not cost a line of endless padding
# Gaps as shares of the type's height.
_WORD_GAP = 0.15
_COLUMN_GAP = 0.7
# PDFium's stand-ins for a hyphen at the end of a line.
_LINE_END_HYPHENS = (0x02, 0xFFFE)


@dataclass(slots=True)
class _Word:
    text: str
    left: float
    right: float
    baseline: float
    height: float


def read_pages(content: bytes) -> list[str]:
    pages = []
    characters = 0
    try:
        with closing(pdfium.PdfDocument(content)) as pdf:
            refuse_above(MAX_PAGES, len(pdf), "pages in a document")
            for page in pdf:
                with closing(page), closing(page.get_textpage()) as text_page:
                    characters += text_page.count_chars()
                    refuse_above(MAX_CHARACTERS, characters, "characters in a document")
                    pages.append("\n".join(map(_line, _rows(_words(text_page)))))
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise ParseFailure("the PDF is encrypted; save a copy without a password") from None
        raise ParseFailure("the PDF is damaged") from None
    if not any(pages):
        raise ParseFailure("the PDF has no text layer; run OCR on it first")
    return pages


def _words(text_page: pdfium.PdfTextPage) -> list[_Word]:
    words: list[_Word] = []
    last = None
    for glyph in _glyphs(text_page):
        if (
            glyph
            and last
            and abs(glyph.baseline - last.baseline) < 1
            and glyph.left >= last.left
            and glyph.left - last.right < _WORD_GAP * glyph.height
        ):
            last.text += glyph.text
            last.right = max(last.right, glyph.right)
        else:
            last = glyph
            if glyph:
                words.append(glyph)
    return words


def _glyphs(text_page: pdfium.PdfTextPage) -> Iterator[_Word | None]:
    """Each character as a word of its own, and None for white space."""
    handle = text_page.raw
    turns = [_quarter_turns(handle, index) for index in range(text_page.count_chars())]
    usual_turn = mode(turns or [0])  # not 0 on a page that was scanned sideways
    upright = 1j**usual_turn
    x, y, box = ctypes.c_double(), ctypes.c_double(), pdfium_c.FS_RECTF()
    for index, turn in enumerate(turns):
        code = pdfium_c.FPDFText_GetUnicode(handle, index)
        character = "-" if code in _LINE_END_HYPHENS else chr(min(code, 0x10FFFF))
        # Print codes that run up the margin would add a letter to every row.
        if character.isspace() or not character.isprintable() or turn != usual_turn:
            yield None
            continue
        pdfium_c.FPDFText_GetCharOrigin(handle, index, x, y)
        pdfium_c.FPDFText_GetLooseCharBox(handle, index, box)
        # A point as a complex number is turned by one multiplication.
        origin = complex(x.value, y.value) * upright
        corner = complex(box.left, box.bottom) * upright
        opposite = complex(box.right, box.top) * upright
        left, right = sorted((corner.real, opposite.real))
        yield _Word(character, left, right, origin.imag, abs(opposite.imag - corner.imag))


def _quarter_turns(handle: object, index: int) -> int:
    angle: float = pdfium_c.FPDFText_GetCharAngle(handle, index)
    return round(angle / (math.pi / 2)) % 4


def _rows(words: list[_Word]) -> list[list[_Word]]:
    rows: list[list[_Word]] = []
    for word in sorted(words, key=lambda word: -word.baseline):
        if rows and rows[-1][0].baseline - word.baseline <= _SAME_ROW:
            rows[-1].append(word)
        else:
            rows.append([word])
    margin = min((word.left for word in words), default=0)
    for word in words:
        word.left -= margin
        word.right -= margin
    return rows


def _line(row: list[_Word]) -> str:
    """One space between the words of a phrase, and at least two between columns."""
    line = ""
    last = None
    for word in sorted(row, key=lambda word: word.left):
        column = min(round(word.left / _COLUMN_WIDTH), _LAST_COLUMN)
        if last is None:
            line = " " * column
        elif word.text == last.text and word.left - last.left < 1:
            continue  # bold type imitated by printing twice
        elif word.left - last.right > _COLUMN_GAP * max(word.height, last.height):
            line += " " * max(column - len(line), 2)
        else:
            line += " "
        line += word.text
        last = word
    return line
