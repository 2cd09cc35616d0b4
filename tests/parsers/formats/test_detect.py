import json
import subprocess
import sys

import msgspec
import pytest

from parsers.document import MAX_CHARACTERS, MAX_DOCUMENTS, MAX_PAGES, Document
from parsers.errors import Incomplete, ParseFailure
from parsers.formats.detect import MAX_BYTES, check_complete, read_documents
from tests.parsers.made_up import HESS, ROOT, as_pdf

PAYLOAD = {"billDate": "2026 03 12", "textPages": ["side ét"]}
DOCUMENT = Document("HES", ["side ét"], {"billDate": "2026 03 12"})
ENVELOPE = {"supplierCode": "HES", "payload": PAYLOAD}
BARE = {"supplierCode": " hes", **PAYLOAD}
PASSWORD = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>"


@pytest.mark.parametrize("name", ["a.json", "Blåbær.JSON", "no-extension"])
@pytest.mark.parametrize(("scraped", "count"), [(ENVELOPE, 1), (BARE, 1), ([ENVELOPE, BARE], 2)])
def test_json(name, scraped, count):
    content = json.dumps(scraped, ensure_ascii=False).encode("utf-8-sig")
    assert read_documents(content, name) == [DOCUMENT] * count


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_text_and_json_in_the_encodings_that_windows_saves(encoding):
    text = "Genskæret 2;€7 café"
    for content in text, json.dumps({"textPages": [text]}, ensure_ascii=False):
        assert read_documents(content.encode(encoding), "a")[0].pages == [text]


def test_a_document_survives_the_trip_to_a_worker():
    assert read_documents(msgspec.json.encode(DOCUMENT.to_scraped()), "a.json") == [DOCUMENT]


@pytest.mark.parametrize("escaped", [True, False])
def test_every_beginning_of_a_json_file_is_incomplete(escaped):
    scraped = [{**BARE, "more": [True, None, -1.5e-30, "\n😀"]}]
    content = json.dumps(scraped, ensure_ascii=escaped).encode("utf-8-sig")
    for length in range(len(content)):
        with pytest.raises(Incomplete):
            check_complete(content[:length], "a.json")
    check_complete(content, "a.json")


@pytest.mark.parametrize("length", [0, 3, 500, -10])
def test_the_beginning_of_a_pdf_is_incomplete(length):
    for read in (check_complete, read_documents):
        with pytest.raises(Incomplete):
            read(as_pdf(HESS)[:length], "a.PDF")


BAD_FILES = {
    "not valid JSON": ("a.json", b'{"a": 1,, }'),
    "holds no document": ("a.json", b"[]"),
    "document 2: a scraped document must be a JSON object": ("a.json", b"[{}, 1]"),
    "payload must be": ("a.json", b'{"payload": []}'),
    "textPages must be": ("a.json", b'{"textPages": [1]}'),
    "a supplier code must be": ("a.json", b'{"supplierCode": "two words"}'),
    "out of range": ("a.json", b'{"a": 1e99999999999999999999999}'),
    "neither a PDF nor text": ("a.gif", b"GIF89a\xf7\x01\0\x01\0"),
    "not a PDF": ("a.pdf", b"<html>Please sign in</html>"),
    "damaged": ("a.pdf", b"%PDF-1.4 nothing %%EOF"),
    "encrypted": ("a.pdf", as_pdf(HESS, trailer=PASSWORD)),
    "no text layer": ("a.pdf", as_pdf("")),
    "bytes in a file": ("a.txt", b"a" * (MAX_BYTES + 1)),
    "characters in a document": ("a.txt", b"a" * (MAX_CHARACTERS + 1)),
    "pages in a document": ("a.txt", b"a\f" * (MAX_PAGES + 1)),
    "500 pages": ("a.pdf", as_pdf("\f" * MAX_PAGES)),
    "documents in a file": ("a.json", json.dumps([{}] * (MAX_DOCUMENTS + 1)).encode()),
    "32 levels": ("a.json", b"[" * 33 + b"]" * 33),
    "JSON nesting": ("a.json", b"[" * 100_000),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_fails_with_its_cause_and_is_not_waited_for(cause):
    name, content = BAD_FILES[cause]
    check_complete(content, name)
    with pytest.raises(ParseFailure, match=cause):
        read_documents(content, name)


def test_the_heavy_libraries_are_loaded_only_when_needed():
    script = """
import sys
from parsers.formats.detect import check_complete, read_documents
from parsers.registry import Registry
check_complete(b"%PDF-1.4 %%EOF", "a.pdf")
[document] = read_documents(open("daemon/demo/bills/hess.json", "rb").read(), "a.json")
assert Registry(None).parse_document(document).bills
print({"pypdfium2", "invoice2data"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"set()"
