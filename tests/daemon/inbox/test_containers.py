import shutil
import struct
import zipfile

import pytest

from parsers.errors import ParseFailure
from parsers.formats.containers import MAX_DEPTH, unpack
from store.bills.documents import Arrival, open_documents
from store.open import open_store
from tests.parsers.made_up import as_pdf
from tests.support.bills import drop, e_invoice, files_in, hess, hess_text, mail, scripted, zipped

LOGO = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 600, 120) + b"IEND\xaeB`\x82"
PRIVATE = scripted(number="1", textPages=["private words " * 50])
NAMES = "SELECT file_name, status FROM documents ORDER BY 1"


def copies(spejl, words=b"private words"):
    return [p.name for p in spejl.folder.rglob("*") if p.is_file() and words in p.read_bytes()]


def test_each_bill_inside_is_taken_and_tells_where_it_came_from(spejl):
    inner = zipped({"../../escape.xml": e_invoice(), "__MACOSX/._x": b"\0", "2026/": b""})
    message = mail({"Regning æ.PDF": as_pdf(hess_text(1)), "logo.png": LOGO, "smime.p7s": b"\1"})
    message.add_attachment(mail({"year.zip": inner}))
    drop(
        spejl,
        "A.EML",
        message.as_bytes().replace(b"base64\n", b"BASE64 \n").replace(b"\n", b"\r\n"),
    )
    drop(spejl, "text.eml", mail({"logo.png": LOGO}, hess_text(2).replace("\f", "\n")).as_bytes())
    spejl("run", "--once")
    names = (
        "A.EML",
        "A.EML/Regning æ.PDF",
        "A.EML/year.zip/escape.xml",
        "text.eml",
        "text.eml/message.txt",
    )
    assert spejl.sql(NAMES) == [(name, "parsed") for name in names]
    assert spejl.count("bills") == 3
    assert spejl.count("documents", "container_id IN (SELECT id FROM documents)") == 3
    assert (files_in(spejl, "archive"), files_in(spejl, "failed")) == (["A.EML", "text.eml"], [])
    assert spejl("reparse").stdout == "5 parsed; 0 events logged.\n"
    assert len(spejl.json("parse", next(spejl.folder.rglob("A.EML")))["bills"]) == 2


def test_forgetting_a_member_leaves_no_copy_and_spares_its_siblings(spejl):
    portal = zipped({"a.json": PRIVATE, "b.json": hess(1)}, zipfile.ZIP_STORED)
    drop(spejl, "portal.zip", portal)
    drop(spejl, "again.zip", zipped({"c.json": PRIVATE}, zipfile.ZIP_STORED))
    spejl("run", "--once")
    archive = shutil.copytree(spejl.folder / "archive", spejl.folder / "saved")
    spejl("forget", "a.json")
    archive.rename(spejl.folder / "inbox" / "restored")
    spejl("run", "--once")
    assert copies(spejl) == []
    assert spejl("reparse").stdout == "1 parsed; 0 events logged.\n"
    assert spejl.sql("SELECT id FROM bills") == [("HES/H00000001",)]
    assert [file.read_bytes() for file in (spejl.folder / "archive").rglob("*.*")] == [hess(1)]

    drop(spejl, "portal.zip", portal)
    spejl("run", "--once")
    assert spejl.count("bills") == 2
    spejl("forget", "portal.zip")
    assert (copies(spejl), spejl.count("bills"), spejl.count("document_contents")) == ([], 0, 0)
    assert files_in(spejl, "archive") == []
    spejl("verify")


def test_members_arrive_when_their_container_does_and_not_when_it_is_unpacked(spejl):
    drop(spejl, "first.zip", zipped({"b.json": hess(1, copy="b"), "a.json": hess(1, copy="a")}))
    drop(spejl, "later.json", hess(1))
    spejl("run", "--once")
    names = ["first.zip", "first.zip/b.json", "first.zip/a.json", "later.json"]
    assert spejl.sql("SELECT file_name FROM documents ORDER BY arrival") == [(n,) for n in names]
    winner = "SELECT file_name FROM bills JOIN documents AS d ON d.id = document_id"
    assert spejl.sql(winner) == [("later.json",)]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_file_in_two_containers_is_named_alike_whichever_is_unpacked_first(tmp_path, order):
    with open_store(tmp_path / "spejl.db", writable=True) as store:
        with open_documents(store) as documents:
            zips = [documents.arrive(Arrival(f"{n}.zip", "2026", 1, n.encode())) for n in "ab"]
            for place in order:
                [member] = documents.unpack(zips[place], [("bill.json", PRIVATE)])
        names = member["file_name"], member["last_file_name"], member["drops"]
        assert names == ("a.zip/bill.json", "b.zip/bill.json", 2)
        assert member["arrival"] > zips[1]["arrival"]


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)}) if depth > 1 else zipped({"a.json": b"{}"})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nested(MAX_DEPTH + 1), "within each other"),
        (lambda: zipped({str(n): b"" for n in range(2001)}), "2,000 files"),
        (lambda: zipped(dict.fromkeys("abcde", b"%PDF-" + bytes(21_000_000))), "unpacked bytes"),
        (lambda: zipped({"a": bytes(26_000_000)}), "25,000,000 bytes"),
        (lambda: zipped({}), "holds no document"),
        (lambda: zipped({"[Content_Types].xml": b""}), "save it as PDF"),
        (lambda: nested(1)[:-5], "cut short"),
    ],
)
def test_what_cannot_be_unpacked_is_refused(make, cause):
    assert len(unpack(nested(MAX_DEPTH), "a.zip").files) == 1
    with pytest.raises(ParseFailure, match=cause):
        unpack(make(), "a.zip")


def test_a_damaged_member_is_named_and_the_others_are_taken():
    content = zipped({"a.txt": b"sound", "b.txt": b"whole"}, zipfile.ZIP_STORED)
    found = unpack(content.replace(b"whole", b"wrong"), "download")
    assert (found.files, found.problems) == ([("a.txt", b"sound")], ["b.txt: it is damaged"])
    cut = unpack(mail({"a.txt": b"sound", "b.txt": b"whole" * 99}).as_bytes()[:-200], "message")
    assert cut.problems == ["the rest: the mail is cut short"]
