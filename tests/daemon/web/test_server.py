"""Who gets in, and what odd requests and hostile files do."""

import base64
import io
import lzma
import signal
import threading
import zlib
from contextlib import closing
from pathlib import Path

import pytest
import requests
from PIL import Image

from daemon.demo import town
from daemon.web import originals
from daemon.web.formatting import prose
from daemon.web.originals import DrawRequest, Originals
from tests.parsers.made_up import HESS, as_pdf
from tests.parsers.pdf_files import pdf, stream
from tests.support.bills import arrive, drop, e_invoice, files_in, hess, in_one_file, zipped
from tests.support.command import Spejl, wait_for
from tests.support.web import Web

BILL = "bill?id=HES/H00000001"
LISTS = "", "bills", "documents", "pipelines", "addresses"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Spejl(tmp_path_factory.mktemp("web")) as spejl:
        spejl.configure()
        arrive(spejl, hess(1))
        yield spejl, Web(spejl)


def test_nothing_is_shown_without_the_token(site):
    _, web = site
    stranger = requests.Session()
    stranger.trust_env = False
    for url in web.url[:-1], web.url.partition("?")[0], web.root + BILL, web.root + "?token=æ":
        assert stranger.get(url).status_code == 403, url
    # Another port of this host would be sent a cookie whose path it could guess.
    assert [len(cookie.path) > 16 for cookie in web.session.cookies] == [True]
    assert "token" not in web.root


def test_other_sites_can_neither_read_nor_change(site):
    spejl, web = site
    form = web.form(BILL) | {"action": "dismiss"}
    cookie = "; ".join(f"{each.name}={each.value}" for each in web.session.cookies)
    for host, status in ("evil.example", 403), ("127.0.0.1.example:1", 403), ("localhost:9", 200):
        assert web.request(BILL, headers={"Host": host, "Cookie": cookie}).status_code == status
    for origin in "http://evil.example", "null", "http://127.0.0.1:1":
        assert web.request(BILL, "POST", data=form, headers={"Origin": origin}).status_code == 403
    for csrf in "", "æ":
        assert web.request(BILL, "POST", data=form | {"csrf": csrf}).status_code == 403
    assert web.request(BILL, "POST", data=form | {"token": ""}).status_code == 409
    assert web.request(BILL, params=form).status_code == 200
    assert web.request("reparse").status_code == 405
    assert spejl.count("bill_decisions") == 0
    assert "default-src 'none'" in web.request("").headers["content-security-policy"]


def test_it_listens_only_on_loopback(site):
    spejl, web = site
    assert "ssh -L" in spejl.fails("web", "--listen", "0.0.0.0:0", status=2)
    assert "cannot listen" in spejl.fails("web", "--listen", web.url.split("/")[2])


def test_a_reader_gets_no_buttons(site):
    spejl, writer = site
    assert writer.get(BILL).css("form[method=post] :is(button, input[type=file])")
    web = Web(spejl, "web", "--read-only")
    for page in *LISTS, BILL, f"document?id={spejl.rows('documents')[0]['id']}":
        assert not web.get(page).css("form[method=post] :is(button, input[type=file])"), page
    web.process.send_signal(signal.SIGINT)
    assert (web.process.communicate()[1], web.process.returncode) == ("", 0)


def test_uploads_stay_in_the_inbox_and_replace_nothing(site):
    spejl, web = site
    names = "../../spejl.toml", "a.pdf", "C:\\bills\\a.pdf", ".hidden", "x.tmp", "æ" * 300, ".."
    files = [("files", (name, b"x")) for name in names]
    form = web.form("bills")
    assert web.request("upload", "POST", data=form, files=files).ok
    taken = ["a-2.pdf", "a.pdf", "hidden", "spejl.toml", "upload", "x.tmp.upload", "æ" * 90]
    assert files_in(spejl, "inbox") == taken
    assert not any(file.stat().st_mode & 0o007 for file in spejl.folder.glob("inbox/*"))
    large = [("files", ("small.txt", b"x")), ("files", ("large.txt", bytes(25_000_001)))]
    assert web.request("upload", "POST", data=form, files=large).status_code == 413
    assert web.request(BILL, "POST", data=form | {"usage": "1" * 10**6}).status_code == 413
    assert files_in(spejl, "inbox") == taken


def test_a_mistyped_value_does_not_hide_another_persons_decision(spejl):
    spejl.configure()
    arrive(spejl, hess(1))
    web = Web(spejl)
    form = web.form(BILL) | {"action": "approve", "usage": "abc"}
    spejl("bill", "correct", "HES/H00000001", "usage=7", "--by", "Bookkeeping")
    reply = web.request(BILL, "POST", data=form)
    assert (
        reply.status_code == 409 and "by Bookkeeping" in reply.text and "Not a number" in reply.text
    )
    assert spejl.sql("SELECT usage FROM bills") == [(7,)]
    form = web.form(BILL) | {"action": "approve", "amount_due": "12"}
    assert "It costs 12.00 USD" in web.request(BILL, "POST", data=form).text
    assert len(files_in(spejl, "archive/decisions")) == 2


def test_a_download_is_never_run(site):
    spejl, web = site
    reply = web.request(f"download?id={spejl.rows('documents')[0]['id']}")
    assert reply.content == hess(1)
    assert reply.headers["content-type"] == "application/octet-stream"
    assert reply.headers["content-disposition"].startswith("attachment")
    assert reply.headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("odd", ["", "'\"%_[*\\", "\0ß²", "9" * 30, "-1", "0000-01", "a b " * 900])
def test_odd_parameters_are_no_failure(site, odd):
    _, web = site
    for page in *LISTS, "export", "bill", "document", "picture", "pipeline", "row", "address", "x":
        for names in "q id name key page uploaded", "supplier account status", "since until":
            reply = web.request(page, params=dict.fromkeys(names.split(), odd))
            assert reply.status_code in (200, 400, 404), (page, reply.text)


def test_every_page_has_an_empty_state(spejl):
    spejl.configure()
    web = Web(spejl)
    assert web.get("bills").css_first(".empty code").text() == "spejl run"
    for _ in "no database", "an empty one":
        assert all(web.get(page).css(".empty, .steps") for page in LISTS)
        spejl("run", "--once")


def test_a_message_has_no_markup_but_its_commands():
    assert prose("<b> `<i>`") == "&lt;b&gt; <code>&lt;i&gt;</code>"


def test_a_file_of_the_first_format_is_shown_once_it_is_upgraded(spejl):
    packed = Path(__file__).parents[2] / "store" / "formats" / "made-up-1.db.xz"
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    spejl("upgrade")
    web = Web(spejl)
    house = f"address?id={town.address(0, 13)['id']}"
    for page in *LISTS, "bills?q=hes", "bills?status=dismissed", "export", house:
        web.get(page)
    form = web.form("bill?id=HES/H55500123")
    assert web.request("bill?id=HES/H55500123", "POST", data=form | {"action": "dismiss"}).ok
    assert "H55500123" in web.get("bills?status=dismissed").css_first("tbody").text()


def test_the_link_can_go_to_a_private_file(spejl):
    file = spejl.folder / "link"
    file.write_text("from an earlier start")
    said = spejl.start("web", "--listen", "0", "--link-file", file).stdout.readline()
    assert said == f"The address is in {file}\n"
    assert file.stat().st_mode & 0o777 == 0o600
    with requests.Session() as session:
        session.trust_env = False
        assert "First steps" in session.get(file.read_text().strip()).text


def test_a_load_shows_its_progress_until_it_is_killed(spejl, dawa):
    respond, may_go_on = dawa.respond, threading.Event()

    def stalling(request):
        if request.get("entitet") == "postnummer":
            may_go_on.wait()
        return respond(request)

    def progress():
        return spejl.json("status", "--json")["jobs"][0]["progress"]

    dawa.respond = stalling
    sync, web = spejl.start("sync"), Web(spejl)
    try:
        wait_for(lambda: "dawa is loading" in web.get("").text())
        assert progress()[0]["table"] == "adresse"
        assert "dawa is loading:\n  adresse: " in spejl("status").stdout
        sync.kill()
        sync.wait()
        assert progress() is None
    finally:
        may_go_on.set()


@pytest.fixture(scope="module")
def shown():
    pool = Originals()
    yield lambda *job, **options: pool.submit(DrawRequest(*job, **options)).result()
    pool.close()


def test_each_kind_of_document_is_shown(shown):
    pages = [Image.new("L", (30, 40), shade) for shade in (0, 200)]
    pages[0].save(scan := io.BytesIO(), "TIFF", save_all=True, append_images=pages[1:])
    assert shown("a.tif", scan.getvalue()).sizes == [(30, 40)] * 2
    drawn = Image.open(io.BytesIO(shown("a.tif", scan.getvalue(), 1).png))
    assert drawn.getpixel((0, 0))[0] == 200
    drawn = Image.open(io.BytesIO(shown("a.pdf", pdf("1 0 0 rg 0 0 300 800 re f"), 0).png))
    assert (drawn.getpixel((9, 9)), drawn.getpixel((1490, 1990))) == ((255, 0, 0), (255,) * 3)

    assert "PayableAmount 800.00 DKK" in " ".join(shown("a.xml", e_invoice()).texts[0].split())
    copy = f"<A mimeCode='application/pdf'>{base64.b64encode(as_pdf(HESS)).decode()}</A></Invoice>"
    assert shown("a.xml", e_invoice(("</Invoice>", copy))).sizes
    [text] = shown("a.json", in_one_file(hess(1), hess(2)), first=1).texts
    assert "H00000002" in text
    assert shown("a.txt", "Blåbær".encode("cp1252")).texts == ["Blåbær"]
    assert "zip" in shown("a.zip", zipped({"a.txt": "a"})).note


def test_hostile_files_are_not_shown_and_do_no_harm(shown, monkeypatch, tmp_path):
    (secret := tmp_path / "secret").write_text("private")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "file://{secret}">]><a>&e;</a>'
    assert "private" not in str(shown("a.xml", entity.encode()))
    assert "damaged" in shown("a.pdf", b"%PDF-1.7 nonsense").note
    assert "beginning" in shown("a.txt", b"a" * 300_000).note
    monkeypatch.setattr(originals, "SECONDS", 1)
    drawing = zlib.compress(b"0 0 m 600 800 l 0 800 l f\n" * 2_000_000).decode("latin-1")
    with closing(Originals()) as pool:
        slow = DrawRequest("a.pdf", pdf(stream(drawing, "/Filter /FlateDecode")), 0)
        assert "too much" in pool.submit(slow).result().note
        assert pool.submit(DrawRequest("a.txt", b"fine")).result().texts == ["fine"]


def test_a_bill_says_what_it_lacks_until_that_is_filled_in(spejl):
    spejl.configure()
    text = "Kontor ApS\nFaktura nr. 12\nDato 5. marts 2026\n"
    drop(spejl, "a.txt", f"{text}Subtotal 100,00\nMoms 25,00\nI alt 125,00 kr.".encode())
    spejl("run", "--once")
    [(id_, status)] = spejl.sql("SELECT id, status FROM bills")
    web, page = Web(spejl), f"bill?id={id_}"
    assert status == "parsed" and "No period end was found" in web.get(page).text()
    form = web.form(page) | {"action": "approve", "period_end": "2026-02-28"}
    assert "was found" not in web.request(page, "POST", data=form).text
