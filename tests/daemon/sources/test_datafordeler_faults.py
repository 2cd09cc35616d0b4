import hashlib
from urllib.parse import quote_plus

import pytest

from daemon.demo.loopback import Reply
from tests.support.command import wait_for
from tests.support.datafordeler import KEY, made_up_rows, row
from tests.support.faults import dropped, html_page, spoiled, status

NEW = {"Adresse": [row("new", husnummer="h11")], "Postnummer": [row("p2", postnr="1", navn="X")]}


def flip(content):
    return content[:90] + bytes([content[90] ^ 1]) + content[91:]


@pytest.mark.parametrize(
    ("damage", "listing", "message"),
    [
        (lambda content: content[:-1], {}, "its size"),
        (lambda content: content + b"x", {}, "larger than the listing says"),
        (flip, {}, "MD5"),
        (flip, {"md5Hash": None}, "corrupt"),
        (flip, "matching", "damaged|not the JSON"),
        (lambda content: b"<html>", {"md5Hash": None, "fileSizeInBytes": None}, "not a zip"),
    ],
)
def test_a_corrupt_download_changes_nothing(spejl, files, damage, listing, message):
    spejl("sync")
    before = spejl.snapshot()
    name = files.publish(11, NEW)["Postnummer"]
    files.contents[name] = damage(files.contents[name])
    if listing == "matching":
        listing = {"md5Hash": hashlib.md5(files.contents[name]).hexdigest()}
    next(entry for entry in files.listed if entry["fileName"] == name).update(listing)
    said = spejl.fails("sync")
    assert name in said
    assert any(words in said for words in message.split("|")), said
    assert spejl.snapshot() == before
    files.publish(11, NEW)
    spejl("sync")
    assert spejl.count("addresses") == 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "the total is empty"),
        (b"", "the total is empty"),
        (b'[{"id_lokalId": "p"', "ended early"),
        ([row("p", navn="Spejlby")], "required field postnr"),
        ([row(None, postnr="1", navn="X")], "required field id_lokalId"),
        ([row("p", "last week", postnr="1", navn="X")], "registreringFra of p is not a time"),
    ],
)
def test_a_bad_total_is_refused_whole(spejl, files, rows, message):
    files.add("Postnummer", rows, 10, total=True)
    assert message in spejl.fails("sync")
    assert spejl.sql("SELECT DISTINCT stream FROM events") == [("dagi_kommuneinddeling",)]
    assert not [name for name in spejl.snapshot() if name.startswith(("dar_", "addresses"))]


def test_checked_files_survive_a_restart(spejl, datafordeler, files):
    with spoiled(datafordeler, "GetFile _Postnummer_", dropped):
        spejl.fails("sync")
    spejl("sync")
    assert len(files.downloaded) == 11
    assert len(set(files.downloaded)) == 10


def test_free_disk_is_checked_before_downloading(spejl, files):
    files.listed[0]["fileSizeInBytes"] = 1 << 50
    assert "GB is free" in spejl.fails("sync")
    assert not [name for name in files.downloaded if name.startswith("DAR")]


def test_a_file_name_cannot_leave_the_download_folder(spejl, files):
    entry = files.listed[0]
    files.contents["../escaped.zip"] = files.contents[entry["fileName"]]
    entry["fileName"] = "../escaped.zip"
    files.add("Postnummer", b"[nonsense", 10, total=True)
    spejl.fails("sync")
    assert not (spejl.folder / "escaped.zip").exists()
    assert len(list(spejl.folder.glob("*-downloads/*escaped.zip"))) == 1


def test_a_401_is_retried_and_then_explained(spejl, datafordeler, files):
    datafordeler.configure(retries=1)
    with spoiled(datafordeler, "", status(401)) as hits:
        assert "15 minutes" in spejl.fails("sync")
    assert len(hits) == 2
    with spoiled(datafordeler, "GetFile", status(401), times=1):
        spejl("sync")


def test_the_key_may_come_from_a_file_or_a_credential(spejl, datafordeler, files):
    del spejl.environment["SPEJL_DATAFORDELER_API_KEY"]
    assert "needs an API key" in spejl.fails("latest", status=2)
    (spejl.folder / "datafordeler-api-key").write_text(f"{KEY}\r\n", "utf-8-sig")
    datafordeler.configure(api_key_file="datafordeler-api-key")
    spejl("latest")
    datafordeler.configure()
    spejl.environment["CREDENTIALS_DIRECTORY"] = str(spejl.folder)
    spejl("latest")


def test_the_key_shows_nowhere(spejl, datafordeler, files):
    def echo(code, **headers):
        return lambda reply: Reply([f"apiKey={KEY}".encode()], code, headers)

    faults = [
        *(dropped, html_page, echo(401), echo(500), echo(200), echo(200, **{"Bad Header": KEY})),
        echo(200, **{"Content-Encoding": "gzip"}),
        echo(302, Location=f"nowhere://127.0.0.1/?apiKey={quote_plus(KEY)}"),
        echo(302, Location=f"/FileDownloads/v1.0/GetFile?apiKey={quote_plus(KEY)}"),
    ]
    said = []
    for fault in faults:
        with spoiled(datafordeler, "GetFile", fault):
            said.append(spejl("sync", status=1).stderr)
    datafordeler.configure(url="http://127.0.0.1:1/FileDownloads")
    daemon = spejl.start("run")
    wait_for(lambda: spejl.count("spejl_health", "error LIKE '%refused'"))
    said += [spejl("status", status=1).stdout, spejl("status", "--json", status=1).stdout]
    daemon.terminate()
    said += daemon.communicate()
    datafordeler.configure()
    files.publish(11, made_up_rows())
    said.append(spejl("sync").stderr)
    said += [path.read_text("latin-1") for path in spejl.folder.rglob("*") if path.is_file()]
    assert not [text[:500] for text in said if "made-up" in text]


def test_a_corrupt_delta_and_a_failing_dagi_do_not_block_a_good_total(spejl, datafordeler, files):
    spejl("sync")
    files.contents[files.publish(11, NEW)["Adresse"]] = b"corrupt"
    files.publish(12, made_up_rows(), total=True)
    with spoiled(datafordeler, "DAGI", status(500)):
        assert "at generation 12" in spejl("sync").stdout
