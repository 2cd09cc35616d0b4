"""The values that a person can point at: their spelling, and their places on the page."""

import io
import random

import pypdfium2
import pytest
from PIL import Image, ImageDraw

from daemon.inbox.corrections import read_all
from daemon.web.drawing import original
from daemon.web.originals import DrawRequest
from parsers.document import PAGE_UNITS, Scan
from parsers.formats.ocr import read_pictures
from tests.parsers.made_up import as_pdf
from tests.support.bills import e_invoice, hess
from tests.support.scans import as_scan

FIELDS = {"amount": "amount_due", "figure": "usage", "date": "bill_date", "code": "bill_number"}
SMALL = "Dato 5. marts 2026\nI alt     1.234,50 kr.\nKundenummer 4471902"


def shown(content, name="a", **more):
    return original(DrawRequest(name, content, with_spots=True, **more))


def printed(page):
    """Each spot of a text, with the characters that its box covers."""
    found = {}
    for spot in page.spots:
        lines = page.texts[spot.sheet - len(page.sizes)].split("\n")
        left, right = (round(spot.box[n] * max(map(len, lines)) / PAGE_UNITS) for n in (0, 2))
        row = round(spot.box[1] * len(lines) / PAGE_UNITS)
        found[spot.kind, spot.value] = lines[row][left:right]
    return found


def assert_boxes_cover_the_ink(content, name, **more):
    """The rows' boxes leave no ink outside, and the date's covers no more than the date."""
    spots = shown(content, name, **more).spots
    picture = Image.open(io.BytesIO(original(DrawRequest(name, content, 0)).png)).convert("L")

    def ink_outside(*kinds):
        copy = picture.copy()
        for spot in (each for each in spots if each.kind in kinds):
            corners = [n * picture.size[i % 2] / PAGE_UNITS for i, n in enumerate(spot.box)]
            ImageDraw.Draw(copy).polygon(corners, fill=255)
        return sum(copy.histogram()[:128])

    assert {("amount", "1234.50"), ("date", "2026-03-05")} <= {(s.kind, s.value) for s in spots}
    assert ink_outside("text") < 0.03 * ink_outside()
    assert 0.12 < 1 - ink_outside("date") / ink_outside() < 0.3  # its share of the characters


def test_values_arrive_as_their_fields_accept_them():
    text = "Faktura\n\n-----\nNr.\t77-A1 | Dato 5. marts 2026\fI alt ..... 1.234,50 kr.\n"
    text += "Forbrug 12,345 m³ og 1.500 kWh\nBetalt  -200,00\nFrist 01.04.26"
    assert {
        ("code", "77-A1"): "77-A1",
        ("date", "2026-03-05"): "5. marts 2026",
        ("date", "2026-04-01"): "01.04.26",
        ("amount", "1234.50"): "1.234,50 kr.",
        ("amount", "-200.00"): "-200,00",
        ("figure", "12.3450"): "12,345",
        ("figure", "1500"): "1.500",
        ("usage_unit", "m3"): "m³",
        ("currency", "DKK"): "kr.",
    }.items() <= printed(shown(text.encode())).items()


def test_scraped_bills_and_e_invoices_have_spots():
    assert printed(shown(hess(1), "a.json"))["date", "2026-03-12"] == "03/12/2026"
    assert printed(shown(e_invoice(), "a.xml"))["amount", "800.00"] == "800.00 DKK"


def test_in_any_jumble_a_code_is_under_its_box_and_a_number_can_be_saved():
    pieces = (
        "1.234",
        "12,345",
        "0,500",
        "7",
        "kr.",
        "A-19",
        "|",
        "\t",
        "....",
        "\n",
        "\n\n",
        "_",
        "é",
    )
    for seed in range(100):
        page = shown(" ".join(["Nr 1", *random.Random(seed).choices(pieces, k=30), "2"]).encode())
        for (kind, value), text in printed(page).items():
            assert kind != "code" or text.strip(".-/") == value, seed
            assert kind not in FIELDS or read_all({FIELDS[kind]: value}), seed


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_pdfs_boxes_follow_its_rotation_and_crop(rotation):
    pdf = pypdfium2.PdfDocument(as_pdf(SMALL))
    _, _, right, top = pdf[0].get_mediabox()
    pdf[0].set_cropbox(5, top / 2, right / 2, top - 3)
    pdf[0].set_rotation(rotation)
    pdf.save(file := io.BytesIO())
    assert_boxes_cover_the_ink(file.getvalue(), "a.pdf")


@pytest.mark.parametrize(("angle", "kind"), [(4, "PNG"), (93, "PDF"), (182, "JPEG")])
def test_a_scans_boxes_follow_its_tilt(angle, kind):
    content = as_scan(SMALL, kind, angle)
    [(_, text, boxes)] = read_pictures(content)
    assert text.split("\n")[-1] == "A PRINT CODE UP THE MARGIN"
    assert_boxes_cover_the_ink(content, "a", scan=Scan({0: text}, boxes={0: boxes}))


def test_a_scan_that_was_stored_with_no_boxes_is_marked_in_its_text():
    Image.new("L", (40, 40)).save(file := io.BytesIO(), "PNG")
    page = shown(file.getvalue(), scan=Scan({0: SMALL}))
    assert (page.sizes, printed(page)["amount", "1234.50"]) == ([(40, 40)], "1.234,50 kr.")
