"""The child process that turns a document into plain text, or into pictures of its pages."""

import binascii
import io
import struct
import textwrap
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import msgspec
import pypdfium2 as pdfium
from lxml import etree
from msgspec.structs import replace

from daemon.processes.pool import serve
from daemon.web import spots
from daemon.web.originals import DrawRequest, Original
from parsers.document import MAX_PAGES, Document, Scan, plain_text
from parsers.errors import ParseFailure
from parsers.formats import einvoice, pdf_pages
from parsers.formats.detect import format_of, read_documents
from parsers.formats.einvoice import cii, ubl
from parsers.text import decode_text
from store.tables import as_json

_LONGER_SIDE = 2000  # pixels
_MOST_CHARACTERS = 200_000
_NAME_WIDTH = 46


def original(job: DrawRequest) -> Original:
    """List or draw a file's pages, in the way that suits its format."""
    kind = format_of(job.content, job.file_name)
    if kind.members:
        return Original(note=f"It is a {kind.name}. Each file in it is a document of its own.")
    if kind.name == "pdf":
        return _pdf(job.content, job)
    if kind.name == "image":
        return _with_words(_image(job.content, job.page), job, {})
    if kind is einvoice.FORMAT:
        with suppress(etree.XMLSyntaxError):
            return _xml(job)
    return _with_words(_shortened(_texts(job)[job.first : job.end]), job, {})


def _with_words(shown: Original, job: DrawRequest, pages: dict[int, spots.Page]) -> Original:
    """Add any spots that are asked for, and the text of a scan that was stored with no boxes."""
    scan = job.scan or Scan()
    shown.first, shown.sizes = job.first, shown.sizes[job.first : job.end]
    read = {n: text for n, text in scan.pages.items() if text and job.first <= n < job.end}
    if shown.sizes and scan.boxes:
        pages |= {n - job.first: spots.Page(text, scan.boxes[n]) for n, text in read.items()}
    elif scan.pages:
        shown.texts = _shortened(list(read.values())).texts
    if job.with_spots:
        pages |= {n: spots.Page(text) for n, text in enumerate(shown.texts, len(shown.sizes))}
        shown.spots = spots.find(pages)
    return shown


def _pdf(content: bytes, job: DrawRequest, texts: Original | None = None) -> Original:
    """A PDF's pages, above any `texts`."""
    if job.page is not None:
        return _pdf_page(content, job.page)
    shown = texts or Original()
    with closing(pdfium.PdfDocument(content)) as pdf:
        sizes = map(pdf.get_page_size, range(min(len(pdf), MAX_PAGES)))
        shown.sizes = [(round(width), round(height)) for width, height in sizes]
    end = min(job.end, job.first + spots.MOST_PAGES)
    layouts = islice(pdf_pages.layouts(content), job.first, end) if job.with_spots else ()
    return _with_words(shown, job, {n: spots.Page(*each) for n, each in enumerate(layouts)})


def _pdf_page(content: bytes, index: int) -> Original:
    with closing(pdfium.PdfDocument(content)) as pdf:
        pdf.init_forms()
        page = pdf[index]
        bitmap = page.render(
            _LONGER_SIDE / max(page.get_size()),
            force_bitmap_format=pdfium.raw.FPDFBitmap_BGR,
            rev_byteorder=True,
        )
        return Original(png=_png(bytes(bitmap.buffer), bitmap.width, bitmap.height, bitmap.stride))


def _image(content: bytes, index: int | None) -> Original:
    try:
        from PIL import Image, ImageOps, ImageSequence
    except ImportError:
        return Original(note="Install `spejl[ocr]` to see pictures here.")
    with Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "TIFF"]) as image:
        if index is None:
            frames = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
            return Original([f.size for _, f in zip(range(MAX_PAGES), frames, strict=False)])
        image.seek(index)
        image.draft("RGB", (_LONGER_SIDE, _LONGER_SIDE))
        page = ImageOps.exif_transpose(image).convert("RGBA")
    page.thumbnail((_LONGER_SIDE, _LONGER_SIDE))
    page.save(png := io.BytesIO(), "PNG", compress_level=1)
    return Original(png=png.getvalue())


def _png(rgb: bytes, width: int, height: int, stride: int) -> bytes:
    """PDFium writes no files, and Pillow is installed only with OCR."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    lines = b"".join(b"\0" + rgb[n * stride : n * stride + 3 * width] for n in range(height))
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(lines, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def _xml(job: DrawRequest) -> Original:
    """An e-invoice has no pages, unless it carries a PDF of itself."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    root = etree.fromstring(job.content.lstrip(), parser)
    invoices = list(root.iter(*(f"{{*}}{name}" for name in (*ubl.ROOTS, *cii.ROOTS))))
    if len(chosen := invoices[job.first : job.end]) == 1 < len(invoices):
        root = chosen[0]
    job = replace(
        job, first=0, end=MAX_PAGES
    )  # which were of its invoices, and not of a PDF's pages
    shown = _shortened(["\n".join(_outline(root, 0))])
    for attached in root.iterfind(".//*[@mimeCode='application/pdf']"):
        with suppress(ValueError, pdfium.PdfiumError):
            return _pdf(binascii.a2b_base64(attached.text or ""), job, shown)
    return _with_words(shown, job, {})


def _outline(element: etree._Element, depth: int) -> Iterator[str]:
    """A line for each value. Elements that only wrap another share its line."""
    names = [etree.QName(element).localname]
    while len(children := element.findall("*")) == 1 and not (element.text or "").strip():
        if 2 * depth + len(" / ".join([*names, etree.QName(children[0]).localname])) > _NAME_WIDTH:
            break
        names.append(etree.QName(element := children[0]).localname)
    text = " ".join("".join([element.text or "", *(c.tail or "" for c in element)]).split())
    value = [text[:500], element.get("currencyID"), element.get("unitCode")]
    name = "  " * depth + " / ".join(names)
    for line in textwrap.wrap(" ".join(filter(None, value)), _NAME_WIDTH) or [""]:
        yield f"{name:<{_NAME_WIDTH}} {line}".rstrip()
        name = ""
    for child in children:
        yield from _outline(child, depth + 1)


def _texts(job: DrawRequest) -> list[str]:
    try:
        documents = [d for d in read_documents(job.content, job.file_name) if type(d) is Document]
    except ParseFailure:
        documents = []
    # A scraper may have sent only fields.
    texts = [d.pages or [msgspec.json.format(as_json(d.metadata))] for d in documents]
    return [page for pages in texts for page in pages] or [plain_text(decode_text(job.content))]


def _shortened(texts: list[str]) -> Original:
    shown, room = Original(), _MOST_CHARACTERS
    for text in texts[:MAX_PAGES]:
        if room > 0:
            shown.texts.append(text[:room].expandtabs())
        room -= len(text)
    if room < 0 or len(texts) > MAX_PAGES:
        shown.note = "Only its beginning is shown."
    return shown


def _answer(job: DrawRequest) -> Original:
    try:
        return original(job)
    except ParseFailure as failure:
        return Original(note=f"It cannot be shown: {failure}.")
    except Exception:  # each library has its own, for a file that is damaged
        return Original(note="It cannot be shown: it is damaged, locked or too large.")


if __name__ == "__main__":
    serve(_answer, DrawRequest)
