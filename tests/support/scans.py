"""Small scans, which OCR reads quickly."""

import io

import pypdfium2
from PIL import Image

from tests.parsers.made_up import as_pdf


def as_scan(text, kind, angle):
    """A few short rows, with the PDF's text up the margin moved close to them."""
    page = pypdfium2.PdfDocument(as_pdf(text))[0].render(3).to_pil().convert("L")
    scan = Image.new("L", (480, 440), 255)
    scan.paste(page.crop((30, 70, 430, 440)))
    scan.paste(page.crop((2060, 440, 2130, 880)), (410, 0))
    scan.rotate(angle, 3, expand=True, fillcolor=255).save(file := io.BytesIO(), kind)
    return file.getvalue()
