"""One made-up bill, drawn in the odd ways that PDF allows."""

import cmath
import math
import re
import shutil
import subprocess
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsers.errors import Incomplete
from parsers.formats.detect import check_complete, has_end_marker, read_documents
from parsers.formats.glyphs import Glyph, page_text
from tests.parsers.made_up import DESIGNS, HESS, as_pdf, parse
from tests.parsers.pdf_files import pdf, picture, stream

ROWS = [
    ["Made-up Waterworks", "Page 1 of 1"],
    ["Bill number", "W-1100"],
    ["Bill date", "2 Mar 2026"],
    ["Office fee, all in", "11.00"],
    ["Used", "12"],
    ["Amount due", "-1,100.55"],
]
CELLS = [
    (100 + 250 * column, 500 - 14 * row, text)
    for row, cells in enumerate(ROWS)
    for column, text in enumerate(cells)
]


def drawn(pattern="/F 10 Tf {x} {y} Td ({text}) Tj", cells=CELLS):
    return "".join(f"BT {pattern.format(x=x, y=y, text=text)} ET\n" for x, y, text in cells)


def turned(degrees):
    """About the middle of the page."""
    turn = cmath.rect(1, math.radians(degrees))
    shift = (300 + 400j) * (1 - turn)
    numbers = turn.real, turn.imag, -turn.imag, turn.real, shift.real, shift.imag
    return " ".join(f"{number:.5f}" for number in numbers) + " cm\n"


def fields(appearances):
    """The labels on the page, and the values in form fields."""
    values, objects = CELLS[1::2], []
    for x, y, text in values:
        look = f"/AP << /N {6 + len(objects)} 0 R >>" if appearances else ""
        objects += [
            f"<< /Type /Annot /Subtype /Widget /FT /Tx /T (f{y}) /V ({text}) /F 4"
            f" /DA (/F 10 Tf 0 g) /Rect [{x} {y - 3} {x + 100} {y + 10}] {look} >>",
            stream(
                f"BT /F 10 Tf 0 3 Td ({text}) Tj ET",
                "/Subtype /Form /BBox [0 0 100 13] /Resources << /Font << /F 3 0 R >> >>",
            ),
        ]
    listed = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(values)))
    form = f"/Fields [{listed}] /DR << /Font << /F 3 0 R >> >>"
    form += "" if appearances else " /NeedAppearances true"
    return pdf(
        drawn(cells=CELLS[::2]),
        page=f"/Annots [{listed}]",
        objects=objects,
        catalog=f"/AcroForm << {form} >>",
    )


def annotated(content, text, flags=4):
    look = stream(
        f"BT /F 10 Tf 2 5 Td ({text}) Tj ET",
        "/Subtype /Form /BBox [0 0 150 20] /Resources << /Font << /F 3 0 R >> >>",
    )
    note = f"<< /Subtype /FreeText /F {flags} /Rect [100 100 250 120] /AP << /N 5 0 R >> >>"
    return pdf(content, page=f"/Annots [{note}]", objects=[look])


def type_3(unit, size):
    """Every glyph is a block, in a font whose em is `1 / (unit * size / 10)` units."""
    em = round(10 / (unit * size))
    names = [f"/uni{code:04X}" for code in range(32, 127)]
    font = (
        f"<< /Type /Font /Subtype /Type3 /FontBBox [0 0 {em} {em}] /FirstChar 32 /LastChar 126"
        f" /FontMatrix [{unit} 0 0 {unit} 0 0] /Widths [{f'{em * 0.6} ' * 95}]"
        f" /Encoding << /Differences [32 {' '.join(names)}] >>"
        f" /CharProcs << {' '.join(f'{name} 6 0 R' for name in names)} >> >>"
    )
    block = f"0 0 {em * 0.5} {em * 0.7}"
    glyph = stream(f"{em * 0.6} 0 {block} d1 {block} re f")
    return pdf(drawn(f"/Own {size} Tf {{x}} {{y}} Td ({{text}}) Tj"), objects=[font, glyph])


LETTERS = [
    (x + 6 * index, y, letter)
    for x, y, text in CELLS
    for index, letter in enumerate(text)
    if letter != " "
]
MONO = "/Mono 10 Tf {x} {y} Td ({text}) Tj"
FLIPPED = [(x, 800 - y, text) for x, y, text in CELLS]
FLIP = "1 0 0 -1 0 800 cm "
BOLD = [(x + shift, y + shift / 2, text) for x, y, text in LETTERS for shift in (0, 0.9)]
LIGATURE = (
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica"
    " /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [1 /fi] >> >>"
)
# Those that poppler reads right too.
USUAL = {
    "plain": pdf(drawn()),
    "drawn last first": pdf(drawn(cells=CELLS[::-1])),
    "flipped page and text": pdf(FLIP + drawn("/F 10 Tf 1 0 0 -1 {x} {y} Tm ({text}) Tj", FLIPPED)),
    "negative size": pdf(FLIP + drawn("/F -10 Tf -100 Tz {x} {y} Td ({text}) Tj", FLIPPED)),
    "size in the matrix": pdf(drawn("/F 1 Tf 10 0 0 10 {x} {y} Tm ({text}) Tj")),
    "slanted": pdf(drawn("/F 10 Tf 1 0 0.3 1 {x} {y} Tm ({text}) Tj")),
    "condensed": pdf(drawn("/F 10 Tf 60 Tz {x} {y} Td ({text}) Tj")),
    "invisible, over a scan": pdf(picture(600, 800) + "3 Tr " + drawn()),
    "in pixels": pdf("4 0 0 4 0 0 cm " + drawn(), size=(2400, 3200)),
    **{f"rotated {n}": pdf(turned(n) + drawn(), page=f"/Rotate {n}") for n in (90, 180, 270)},
    "in a form": pdf(
        "0.5 0 0 0.5 0 0 cm /X Do",
        resources="/XObject << /X 5 0 R >>",
        objects=[stream(drawn(), "/Subtype /Form /BBox [0 0 600 800] /Matrix [2 0 0 2 9 9]")],
    ),
    "gaps for spaces": pdf(
        re.sub(r"\((.*)\) Tj", lambda m: f"[({m[1].replace(' ', ') -250 (')})] TJ", drawn())
    ),
    "letter by letter": pdf(drawn(MONO, LETTERS)),
    "printed twice": pdf(drawn() + "1 0 0 1 0.4 0 cm " + drawn()),
    "ligature": pdf(drawn().replace("/F", "/Own").replace("fi", "\\001"), objects=[LIGATURE]),
    "text off the page": pdf(drawn(cells=[*CELLS, (-200, 430, "9.99"), (100, 900, "9.99")])),
    "form fields": fields(appearances=True),
    "form fields with no appearance": fields(appearances=False),
    "hidden note": annotated(drawn(), "Amount due 9.99", flags=2),
    "note for print only": annotated(drawn(), "Amount due 9.99", flags=36),
}
ODD = {
    **{f"turned {n}": pdf(turned(n) + drawn()) for n in (-3, 1.5, 30, 45, 92, 180, 270)},
    "letter spacing": pdf("2.5 Tc " + drawn()),
    "tight letters": pdf("-0.7 Tc " + drawn()),
    "letters in any order": pdf(drawn(MONO, sorted(LETTERS, key=lambda letter: letter[2]))),
    "each letter printed twice": pdf(drawn(MONO, BOLD)),
    "soft hyphen for minus": pdf(drawn().replace("(-", "(\\255")),
    "values on underscores": pdf(drawn(cells=[*((340, y, "_" * 15) for _, y, _ in CELLS), *CELLS])),
    "type 3": type_3(0.001, 10),
    "type 3 in pixels": type_3(1, 0.1),
    "cropped": pdf(drawn(cells=[*CELLS, (100, 30, "9.99")]), page="/CropBox [50 300 550 600]"),
    "watermark": pdf(drawn() + turned(35) + "BT /F 60 Tf 200 430 Td (COPY 1.00) Tj ET"),
    "HTML after the end": pdf(drawn()) + b"<p>Thank you</p>\n" * 500,
    "no end marker": pdf(drawn()).removesuffix(b"\n%%EOF\n"),
    "a blank line first": b"\r\n" + pdf(drawn()),
}


def cells_of(text):
    return [re.split(" {2,}", line.strip()) for line in text.split("\n") if line.strip()]


def read(content):
    (document,) = read_documents(content, "bill")
    return document


def poppler(content):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    return subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=content).decode()


@pytest.mark.parametrize("kind", USUAL | ODD)
def test_the_rows_and_columns_are_kept(kind):
    document = read((USUAL | ODD)[kind])
    assert (cells_of(document.text), document.problems) == (ROWS, [])


@pytest.mark.parametrize("kind", USUAL)
def test_poppler_sees_the_same_rows(kind):
    def words(text):
        return [line.split() for line in text.replace("ﬁ", "fi").split("\n") if line.strip()]

    assert words(read(USUAL[kind]).text) == words(poppler(USUAL[kind]))


@pytest.mark.parametrize("design", DESIGNS)
def test_a_bill_is_the_same_from_popplers_text(design):
    content = as_pdf(DESIGNS[design])
    assert parse(content)["bills"] == parse(poppler(content))["bills"] != []


def test_the_real_pdf_has_popplers_figures(shared_data):
    content = (shared_data / "bills" / "nga-2024-07-ma-new-design.pdf").read_bytes()
    ours, theirs = (
        Counter(re.findall(r"\d[\d.,/-]*\d", text))
        for text in (read(content).text, poppler(content))
    )
    assert ours == theirs and ours.total() > 100


def test_sideways_print_and_notes_are_kept_apart_from_the_rows():
    terms = [(x, 380, f"Terms {x} " + "and more terms " * 6) for x in (300, 306, 312)]
    content = annotated(drawn() + drawn("/F 4 Tf 0 1 -1 0 {x} {y} Tm ({text}) Tj", terms), "Paid")
    assert cells_of(read(content).text) == [*ROWS, ["Paid"], *([t.strip()] for *_, t in terms)]


def test_text_squashed_into_a_line_is_no_crash():
    assert ROWS[-1] in cells_of(
        read(pdf(drawn() + "BT /F 9 Tf 0 1 0.05 1 50 50 Tm (x) Tj ET")).text
    )


def test_dot_leaders_are_not_letter_spacing():
    line = "[(Amount) -300 (due) " + "-300 (.) " * 40 + "-300 (110.00)] TJ"
    assert read(pdf(f"BT /F 10 Tf 9 9 Td {line} ET")).text == f"Amount due{' .' * 40} 110.00"


@given(st.floats(-0.04, 0.04), st.floats(0.5, 8))
def test_level_word_boxes_from_a_tilted_scan_of_any_size_give_the_rows(slope, scale):
    boxes = [
        Glyph(
            word[0], scale * complex(left, y + slope * left), scale * 6 * len(word[0]), scale * 10
        )
        for x, y, text in CELLS
        for word in re.finditer(r"\S+", text)
        for left in [x + 6 * word.start()]
    ]
    assert cells_of(page_text(boxes)) == ROWS


PAGE_NUMBER = "BT /F 9 Tf 280 20 Td (Page 2 of 2) Tj ET "
STAMP = drawn(cells=[(400, 700, "RECEIVED"), (400, 688, "2026-03-04"), (400, 676, "Accounts")])
OUTLINES = "".join(f"{x} {y} 4 7 re f " for x in range(50, 500, 6) for y in range(600, 700, 12))
SCANNED_PAGES = {
    "scan": picture(600, 800),
    "small scan": picture(150, 100),
    "scan with a page number": picture(600, 800) + PAGE_NUMBER,
    "scan with a stamp": picture(500, 300) + STAMP + PAGE_NUMBER,
    "scan in a form": "600 0 0 800 0 0 cm /X Do 0.00167 0 0 0.00125 0 0 cm " + PAGE_NUMBER,
    "outlined text": OUTLINES + PAGE_NUMBER,
}
OTHER_PAGES = {
    "blank": "",
    "page number": PAGE_NUMBER,
    "frame": "20 20 560 760 re S",
    "logo and page number": picture(120, 40) + PAGE_NUMBER,
    "scan of a blank sheet": picture(600, 800, "f8ff" * 8),
    "text on a letterhead": picture(600, 800) + drawn(),
}


@pytest.mark.parametrize("kind", SCANNED_PAGES | OTHER_PAGES)
def test_only_a_page_that_is_a_picture_is_a_problem(kind):
    content = pdf(
        drawn(),
        (SCANNED_PAGES | OTHER_PAGES)[kind],
        resources="/XObject << /X 5 0 R >>",
        objects=[stream(picture(1, 1), "/Subtype /Form /BBox [0 0 1 1]")],
    )
    named = [problem.partition(" with")[0] for problem in read(content).problems]
    assert named == ["page 2 is a picture"] * (kind in SCANNED_PAGES)


def test_a_picture_page_sends_the_document_to_review_and_keeps_its_bill():
    result = parse(as_pdf(HESS, picture(600, 800)))
    assert (result["status"], result["bills"]) == ("review", parse(HESS)["bills"])
    assert "is a picture" in result["problems"][0]
    alone = parse(pdf(picture(600, 800) + STAMP))
    assert alone["status"] == "failed" and "page 1 is a picture" in alone["problems"][-1]


def test_a_pdf_is_incomplete_until_its_last_offset_is_whole():
    content = pdf(drawn())
    whole = content.index(b"\n%%EOF")
    for length in range(whole - 2):
        with pytest.raises(Incomplete):
            check_complete(content[:length], "a.pdf")
    check_complete(content[:whole], "a.pdf")
    assert has_end_marker(content, "a.pdf") and not has_end_marker(content[:whole], "a.pdf")


def test_a_revision_that_is_cut_short_is_not_taken_for_trailing_bytes():
    with pytest.raises(Incomplete):
        check_complete(pdf(drawn()) + b"9 0 obj\n<< /Length 5000 >>\nstream\nBT", "a.pdf")
