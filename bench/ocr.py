"""The cost and accuracy of OCR, on pictures of PDF pages whose text is known.

`python -m bench.ocr A.pdf B.pdf` measures the first pages of other PDFs than the made-up one.
"""

import io
import multiprocessing
import re
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter

from bench.measure import say
from parsers.formats.ocr import read_pictures
from parsers.formats.pdf_pages import read_pdf
from tests.parsers.made_up import as_pdf
from tests.support.bills import hess_text

_TOKENS = {
    "amounts": r"(?<![\d.,])\d[\d.,]*[.,]\d\d(?![.,]?\d)",
    "dates": r"\d{1,4}[./-]\d\d?[./-]\d{2,4}",
    "codes": r"\d{5,}",
    "words": r"[^\W\d]{3,}",
    # The start of a label, and an amount at the end of the same row.
    "rows": r"(?m)^ *([A-Za-z]{4}).* \$?(\d[\d.,]*[.,]\d\d)$",
}


def _turned(page: Image.Image, angle: float) -> Image.Image:
    return page.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)


def _photographed(page: Image.Image) -> Image.Image:
    """In perspective, a little blurred, unevenly lit and with noise."""
    w, h = page.size
    corners = -0.05 * w, -0.03 * h, -0.02 * w, 1.02 * h, 1.03 * w, 1.04 * h, 1.06 * w, -0.01 * h
    page = page.transform((w, h), Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, 1, 120)
    lit = np.asarray(page.filter(ImageFilter.GaussianBlur(1))) * np.linspace(0.9, 0.6, w) + 15
    noise = np.random.default_rng(0).normal(0, 6, lit.shape)
    return Image.fromarray((lit + noise).clip(0, 255).astype(np.uint8))


KINDS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "clean": lambda page: page,
    "tilted": lambda page: _turned(page, 3),
    "upside down": lambda page: _turned(page, 179),
    "photographed": _photographed,
}


def picture(pdf: bytes, kind: str) -> bytes:
    """A PDF's first page as a JPEG of 200 dpi."""
    page = pypdfium2.PdfDocument(pdf)[0].render(200 / 72).to_pil().convert("L")
    KINDS[kind](page).save(file := io.BytesIO(), "JPEG", quality=75)
    return file.getvalue()


def _read(content: bytes) -> tuple[str, float, float]:
    """A picture's text, its seconds of CPU, and the most megabytes that the process has held."""
    started = time.process_time()
    text = "\n".join(text for _, text, _ in read_pictures(content))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return text, time.process_time() - started, peak


def main(pdfs: list[bytes] | None = None) -> None:
    """Each kind has a new process, so its first page includes loading the models."""
    pdfs = pdfs or [as_pdf(hess_text(1))]
    for kind in KINDS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            texts, seconds, peaks = zip(
                *process.map(_read, [picture(pdf, kind) for pdf in pdfs]), strict=True
            )
        shares = []
        for name, pattern in _TOKENS.items():
            printed = [Counter(re.findall(pattern, read_pdf(pdf).pages[0])) for pdf in pdfs]
            read = (Counter(re.findall(pattern, text)) for text in texts)
            right = sum((a & b).total() for a, b in zip(printed, read, strict=True))
            shares.append(f"{right}/{sum(each.total() for each in printed)} {name}")
        cost = f"{sum(seconds) / len(pdfs):.1f} s of CPU, {max(peaks):,.0f} MB"
        say(f"A page, {kind}", f"{cost}; read right: {', '.join(shares)}")


if __name__ == "__main__":
    main([Path(name).read_bytes() for name in sys.argv[1:]])
