"""Mails, built as Outlook, Apple Mail, Gmail and phones build them."""

import io
import struct
from email.encoders import encode_base64
from email.mime.base import MIMEBase
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from parsers.errors import Incomplete, ParseFailure
from parsers.formats.containers import unpack
from tests.parsers.made_up import as_pdf
from tests.support.bills import drop, e_invoice, hess_text, mail, zipped

PDF = as_pdf(hess_text(1))
HEIC = b"\0\0\0\x18ftypheic" + bytes(100)


def picture(width, height, kind="PNG"):
    Image.new("L", (width, height)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def part(name, content, kind="application/octet-stream", disposition="attachment", cid=None):
    made = MIMEBase(*kind.split("/"))
    made.set_payload(content)
    encode_base64(made)
    made.add_header("Content-Disposition", disposition, filename=name)
    if cid:
        made["Content-ID"] = f"<{cid}>"
    return made


def multipart(kind, *parts):
    return MIMEMultipart(kind, _subparts=parts)


def html(text):
    return MIMEText(text, "html", "utf-8")


def outlook(embedded, *attached, markup='<img src="cid:image001.png@01DA">'):
    text = multipart("alternative", MIMEText("Se bilag."), html(f"<p>Se bilag.</p>{markup}"))
    shown = part("image001.png", embedded, "image/png", "inline", "image001.png@01DA")
    return multipart("mixed", multipart("related", text, shown), *attached)


def names(message):
    found = unpack(message.as_bytes(), "a.eml")
    assert found.problems == []
    return [name for name, _ in found.files]


@pytest.mark.parametrize(
    ("size", "if_embedded", "if_attached"),
    [
        *((logo, False, False) for logo in [(32, 32), (150, 200), (600, 120), (800, 300)]),
        *((doubtful, False, True) for doubtful in [(512, 512), (240, 320), (1200, 300)]),
        *((photo, True, True) for photo in [(640, 480), (480, 640), (1100, 520), (1500, 1500)]),
        *((receipt, True, True) for receipt in [(380, 1400), (200, 600), (1400, 380)]),
    ],
)
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF"])
def test_a_picture_is_taken_unless_it_is_a_logo(size, if_embedded, if_attached, kind):
    content = picture(*size, kind)
    message = outlook(content, part("a.pdf", PDF), part("photo", content, cid="f_gmail"))
    assert names(message) == ["image001.png"] * if_embedded + ["a.pdf"] + ["photo"] * if_attached


def test_a_wide_picture_that_is_a_link_is_a_banner():
    link = '<a href="https://example.org"><img src="CID:image001.png%4001DA"></a>'
    assert names(outlook(picture(1200, 628), part("a.pdf", PDF), markup=link)) == ["a.pdf"]


def test_apple_mail_places_files_within_its_text():
    double = multipart(
        "appledouble",
        part("a.pdf", b"\0\5\x16\7", "application/applefile"),
        part("a.pdf", PDF, "application/pdf", "inline"),
    )
    photo = part("IMG_1.HEIC", HEIC, "image/heic", "inline", "1")
    rich = multipart("mixed", html("Her er"), double, html("og"), photo, html("Fra min iPhone"))
    rest = part("ATT00001.htm", b"<html><body></body></html>", "text/html")
    message = multipart("mixed", multipart("alternative", MIMEText("Her er"), rich), rest)
    assert names(message) == ["a.pdf", "IMG_1.HEIC"]


def test_only_signatures_cards_and_invitations_are_left_out():
    taken = {
        "wall-calendars.xml": (e_invoice(), "text/xml"),
        "vcard-tryk.txt": (b"1", "text/plain"),
        "signature": (b"2", "application/octet-stream"),
        "mislabelled.ics": (PDF, "text/calendar"),
        "mislabelled.png": (PDF, "image/png"),
        "bill.pdf.asc": (b"-----BEGIN PGP MESSAGE-----", "application/octet-stream"),
        "photo.webp": (b"RIFF\0\0\0\0WEBP", "image/webp"),
    }
    left_out = {
        "smime.p7s": (b"0\x82", "application/x-pkcs7-signature"),
        "key.asc": (b"-----BEGIN PGP PUBLIC KEY BLOCK-----", "text/plain"),
        "invite": (b"BEGIN:VCALENDAR", "application/octet-stream"),
        "card.VCF": (b"x", "text/x-vcard"),
        "logo.svg": (b"<?xml version='1.0'?><svg/>", "image/svg+xml"),
    }
    parts = (part(name, *rest) for name, rest in (taken | left_out).items())
    assert names(multipart("mixed", MIMEText("Hej"), *parts)) == list(taken)


def test_each_forwarded_mail_keeps_its_own_text():
    inner = MIMEText("I alt 10,00"), MIMEText("I alt 20,00"), mail({"a.pdf": PDF})
    message = multipart("mixed", MIMEText("Se her"), *map(MIMEMessage, inner))
    files = unpack(message.as_bytes(), "a.eml").files
    assert [content for _, content in files] == [b"I alt 10,00", b"I alt 20,00", PDF]


@pytest.mark.parametrize(
    ("saved", "declared"),
    [("cp1252",) * 2, ("iso-8859-15",) * 2, ("utf-8", "us-ascii"), ("cp1252", "no-such")],
)
def test_html_is_read_row_by_row_where_the_plain_text_only_stands_in(saved, declared):
    page = "<style>p {}</style><h1>Fanø</h1><table><tr><td>I alt<td>12,50\n€<tr><td>Moms</table>"
    rich = MIMEBase("text", "html", charset=declared)
    rich.set_payload(page.encode(saved))
    encode_base64(rich)
    message = multipart("alternative", MIMEText("Se den i en browser"), rich)
    [(_, text)] = unpack(message.as_bytes(), "a.eml").files
    assert [line.strip() for line in text.decode().splitlines()] == [
        "Fanø",
        "I alt  12,50 €",
        "Moms",
    ]


def test_a_hidden_file_in_a_zip_is_taken_if_it_could_be_a_bill():
    litter = ".DS_Store", "__MACOSX/a/._a.pdf", "a/Thumbs.db", "~$a.docx", ".~lock.a.ods#"
    content = zipped(dict.fromkeys([*litter, "a/.faktura.pdf"], PDF))
    assert unpack(content, "a.zip").files == [("faktura.pdf", PDF)]


def attribute(level, name, value):
    return struct.pack("<BHHI", level, name, 6, len(value)) + value + bytes(2)


def properties(*values):
    named = struct.pack("<HH16xII4sI", 3, 0x8001, 1, 4, b"a\0\0\0", 7)
    encoded = (
        struct.pack("<HHII", kind, name, 1, len(value)) + value + bytes(-len(value) % 4)
        for kind, name, value in values
    )
    return struct.pack("<I", len(values) + 1) + named + b"".join(encoded)


def winmail(files, text=b""):
    content = b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x800C, text + b"\0")
    for name, file in files.items():
        listed = [(0x1F, 0x3707, f"{name}\0".encode("utf-16-le"))]
        content += attribute(2, 0x9002, bytes(14)) + attribute(2, 0x8010, b"SHORT~1\0")
        if name.endswith(".msg"):
            listed.append((0x0D, 0x3701, bytes(16) + file))
        else:
            content += attribute(2, 0x800F, file)
        content += attribute(2, 0x9005, properties(*listed))
    return content


WINMAIL = winmail({"Regning æ.pdf": b"1", "fwd.msg": winmail({"b.pdf": b"2\0"})}, b"Se bilag")


def test_winmail_holds_files_mails_and_text():
    assert unpack(WINMAIL, "ATT00001.bin").files == [("Regning æ.pdf", b"1"), ("b.pdf", b"2\0")]
    text = winmail({"image001.png": picture(90, 30)}, "Beløb 5,00".encode("cp1252"))
    assert unpack(text + b"\r\n", "winmail.dat").files == [("message.txt", "Beløb 5,00".encode())]
    assert names(mail({"winmail.dat": winmail({}), "a.pdf": PDF})) == ["a.pdf"]


def test_what_cannot_be_read_in_a_winmail_is_named():
    with pytest.raises(Incomplete):
        unpack(WINMAIL[:-9], "winmail.dat")
    files = {"winmail.dat": WINMAIL[:-9], "b.dat": winmail({"rtf.msg": winmail({})}), "a.pdf": PDF}
    assert unpack(mail(files).as_bytes(), "a.eml").problems == [
        "winmail.dat: the winmail.dat is cut short",
        "rtf.msg: its text is in Outlook's own format; save it as PDF",
    ]


@given(st.integers(4, len(WINMAIL) - 1), st.integers(0, 255))
def test_a_damaged_winmail_gives_files_or_a_cause(place, byte):
    try:
        assert unpack(WINMAIL[:place] + bytes([byte]) + WINMAIL[place + 1 :], "winmail.dat").files
    except ParseFailure as failure:
        assert "mail" in str(failure) or "text" in str(failure)


def test_the_inbox_finds_bills_in_winmail_and_in_the_text_but_none_in_a_cover_letter(spejl):
    text = [hess_text(number).replace("\f", "\n") for number in range(5)]
    packed = winmail({"a.pdf": PDF, "image001.png": picture(200, 60)})
    drop(spejl, "a.eml", mail({"winmail.dat": packed}, text[1][: len(text[1]) // 3]).as_bytes())
    drop(spejl, "b.eml", mail({"b.pdf": as_pdf(hess_text(2))}, text[3]).as_bytes())
    drop(spejl, "winmail.dat", winmail({"c.pdf": as_pdf(hess_text(4))}))
    spejl.configure(inbox={"settle": "100ms"})
    spejl("run", "--once")
    assert spejl.sql("SELECT status, count(*) FROM documents GROUP BY 1") == [("parsed", 7)]
    assert spejl.sql("SELECT bill_number FROM bills ORDER BY 1") == [
        (f"H0000000{number}",) for number in range(1, 5)
    ]
