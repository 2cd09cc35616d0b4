"""The server beside a changing file, behind a proxy, and under clients that misbehave."""

import http.client
import lzma
import re
import shutil
import socket
import subprocess
import zlib
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests

from daemon.api import serving, wire
from daemon.demo import town
from tests.support.api import Api
from tests.support.command import PATIENCE, children_of, is_running, wait_for
from tests.support.web import Web

HOUSE = f"/adresser/{town.address(0, 1)['id']}"


def street_of(api):
    reply = api.get(HOUSE, struktur="mini")
    assert reply.status_code in (200, 503), api.log()
    return reply.json().get("vejnavn")


def rename(spejl, register, name):
    register.commit([("vejstykke", "update", town.street(0, name))])
    spejl("sync")


def test_it_follows_a_first_load_a_change_a_rebuild_and_a_restore(spejl, dawa, register):
    api = Api(spejl)
    assert api("/health", expect=503)["status"] == "loading"
    assert api("/autocomplete", expect=503)["type"] == "ServiceUnavailableError"
    assert "No addresses" in api.get("/").text
    assert not spejl.database.exists()
    spejl("sync")
    assert wait_for(lambda: street_of(api)) == "Spejlvej"
    assert api("/health")["status"] == "ok"
    assert api("/health", max_age=0, expect=503)["status"] == "stale"
    assert api("/vejnavne/Spejlvej")

    spejl("backup", "copy.db")
    rename(spejl, register, "Nyvej")
    assert street_of(api) == "Nyvej"
    assert api("/vejnavne/Spejlvej", expect=404)
    assert api("/datavask/adresser", betegnelse="Nyvej 1, 9997 Spejlby")["kategori"] == "A"
    spejl("rebuild")
    assert [item["tekst"] for item in api("/autocomplete", q="nyv")] == ["Nyvej "]

    for suffix in "", "-wal", "-shm":
        Path(f"{spejl.database}{suffix}").unlink()
    shutil.copy(spejl.folder / "copy.db", spejl.database)
    wait_for(lambda: street_of(api) == "Spejlvej")
    spejl("sync")
    wait_for(lambda: street_of(api) == "Nyvej")
    api.process.terminate()
    assert api.process.wait(PATIENCE) == 0
    assert "Nyvej" not in api.log()


def test_a_file_of_format_1_is_served_once_it_is_upgraded(spejl):
    packed = Path(__file__).parents[2] / "store" / "formats" / "made-up-1-dar.db.xz"
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    for command in "serve", "web":
        assert "spejl upgrade" in spejl.fails(command, "--listen", "127.0.0.1:0")
    spejl("upgrade")
    content = spejl.database.read_bytes()
    api = Api(spejl)
    first, *_ = api("/adresser")
    label = first["adressebetegnelse"]
    assert api("/autocomplete", q=label)[0]["tekst"] == label
    assert api("/datavask/adresser", betegnelse=label)["kategori"] == "A"
    assert api("/historik/adresser", postnr=9997) and api("/vejstykker")
    assert spejl.database.read_bytes() == content


@pytest.fixture
def large(spejl, dawa, register):
    """A server whose list of addresses is larger than the sockets' buffers."""
    flats = (
        town.address(0, 1, str(floor), str(door)) for floor in range(60) for door in range(100)
    )
    register.commit([("adresse", "insert", flat) for flat in flats])
    spejl("sync")
    return Api(spejl)


def test_a_stalled_client_holds_up_nothing_and_never_gets_half_a_batch(spejl, register, large):
    def nobody_reads():
        return spejl.sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0

    def stalled():
        # A connection that has been read quickly gets a buffer that can hold the whole reply.
        reply = large.get("/adresser", {"Accept-Encoding": "", "Connection": "close"}, stream=True)
        assert street_of(large)
        spejl.sql("CREATE TABLE IF NOT EXISTS mine (x)")
        spejl.sql("INSERT INTO mine VALUES (1)")
        wait_for(nobody_reads)
        return reply

    found = [address["id"] for address in stalled().json()]
    assert found == [id_ for (id_,) in spejl.sql("SELECT id FROM addresses ORDER BY id")]
    reply = stalled()
    rename(spejl, register, "Nyvej")
    wait_for(nobody_reads)
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        reply.json()
    assert "the register changed" in large.log()
    assert "Traceback" not in large.log()


def test_one_client_cannot_take_every_thread(large):
    with ExitStack() as connections:
        clients = []
        for _ in range(serving.MOST_THREADS // 2 + 1):
            client = connections.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(PATIENCE)
            client.connect(("127.0.0.1", large.port))
            client.sendall(b"GET /adresser HTTP/1.1\r\nHost: x\r\n\r\n")
            clients.append(client)
        assert sorted(client.recv(12)[9:] for client in clients)[-2:] == [b"200", b"429"]
        assert street_of(large) == "Spejlvej"
    wait_for(lambda: large.get("/adresser", per_side=300).ok)


def test_workers_share_the_port_and_stop_together(spejl, dawa):
    spejl("sync")
    api = Api(spejl, "--workers", 2, "--log-requests")
    assert street_of(api) == "Spejlvej"
    wait_for(lambda: "struktur=mini" in api.log())
    assert "cannot listen" in spejl.fails("serve", "--listen", api.port)
    # The shared socket, and one for each worker, among which the kernel spreads the clients.
    listening = f"0100007F:{api.port:04X} 00000000:0000 0A"
    wait_for(lambda: Path("/proc/net/tcp").read_text().count(listening) == 3)
    assert all(api.get(HOUSE, {"Connection": "close"}).json()["id"] for _ in range(30))
    workers = children_of(api.process)
    api.process.terminate()
    assert api.process.wait(PATIENCE) == 0
    wait_for(lambda: not any(map(is_running, workers)))


@pytest.mark.parametrize(
    ("headers", "base"),
    [
        ({"Host": "dawa.example", "X-Forwarded-Proto": "https"}, "https://dawa.example"),
        ({"X-Forwarded-Host": "a.example, b", "X-Forwarded-Prefix": "/d/"}, "http://a.example/d"),
        ({"Forwarded": 'for=x;proto=https;host="[::1]:8"'}, "https://[::1]:8"),
        ({"Host": '"><script>', "X-Forwarded-Prefix": "/<b>"}, None),
    ],
)
def test_hrefs_behind_a_proxy(town_api, headers, base):
    assert town_api.get(HOUSE, headers).json()["href"] == (base or town_api.url) + HOUSE


def test_headers(town_api):
    for path in HOUSE.upper() + "/", "/adresser/x", "/x":
        assert town_api.get(path).headers["Access-Control-Allow-Origin"] == "*"
    assert town_api.get(HOUSE.upper() + "/").headers["Cache-Control"].endswith("max-age=86400")
    assert town_api.get("/adresser/x").headers["Cache-Control"] == "no-cache"
    assert "<b>" not in town_api.get("/<b>").text
    saved = town_api.get("/postnumre", download='a"\r\nX: y', format="csv").headers
    assert saved["Content-Disposition"].startswith('attachment; filename="a%22%0D%0AX%3A%20y.csv"')
    asked = {"Access-Control-Request-Headers": "x-mine"}
    preflight = town_api.session.options(town_api.url + HOUSE, headers=asked)
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (
        204,
        "x-mine",
    )
    assert town_api.session.post(town_api.url + HOUSE).status_code == 405


def test_requests_as_real_clients_send_them(town_api):
    def ask(target, headers=""):
        client.sendall(f"GET {target} HTTP/1.1\r\nHost: x\r\n{headers}\r\n".encode())
        with http.client.HTTPResponse(client) as reply:
            reply.begin()
            return reply.status, reply.read()

    logged = town_api.log()
    upgrade = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMA\r\n"
    with socket.create_connection(("127.0.0.1", town_api.port), PATIENCE) as client:
        expected = ask("/adresser?d%C3%B8r=th")
        assert expected[0] == 200 and expected != ask("/adresser") and len(expected[1]) > 100
        assert ask("//adresser?dør=th") == expected
        assert ask("/adresser?dør=th", upgrade) == ask("/adresser?dør=th", upgrade) == expected
        assert ask("/health", f"Cookie: {'a' * 100_000}\r\n")[0] == 431
    assert town_api.log() == logged


def test_replies_are_alike_and_in_order_however_they_are_asked_for(town_api):
    def read(stream):
        status = stream.readline()
        headers = http.client.parse_headers(stream)
        del headers["date"], headers["connection"]
        return status, headers.items(), stream.read(int(headers["content-length"]))

    paths = HOUSE, "/vejnavne/Gammel%20Glasgade", "/adresser/x", "/x", "/replikering/datamodel"
    plain = [f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n" for path in paths]
    with_body = [text.replace("\r\n\r\n", "\r\nContent-Length: 2\r\n\r\nab") for text in plain]
    with socket.create_connection(("127.0.0.1", town_api.port), PATIENCE) as client:
        stream = client.makefile("rb")
        expected = [client.sendall(text.encode()) or read(stream) for text in plain]
        assert [status.split()[1] for status, _, _ in expected] == b"200 200 404 404 200".split()
        assert [client.sendall(text.encode()) or read(stream) for text in with_body] == expected
        client.sendall("".join(plain[::-1] + plain).encode())
        assert [read(stream) for _ in paths * 2] == expected[::-1] + expected
        client.sendall(plain[0].replace("1.1", "1.0").encode())
        assert (read(stream), stream.read()) == (expected[0], b"")


def test_the_private_pages_have_the_same_limits(spejl):
    spejl.configure()
    assert Web(spejl).request("", headers={"X-Large": "a" * 100_000}).status_code == 431


def test_a_reply_that_fails_midway_is_not_finished():
    def rows():
        yield from [{"a": 1}] * 100_000
        raise OSError

    written = []
    with pytest.raises(OSError):
        for piece in wire.gzipped(wire.Format().many(rows())):
            written.append(piece)
    reader = zlib.decompressobj(wbits=31)
    assert b"]" not in reader.decompress(b"".join(written)) and not reader.eof


def test_the_unit_is_sound_and_confined():
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = Path(__file__).parents[3] / "systemd" / "spejl-api.service"
    verified, security = (
        subprocess.run(["systemd-analyze", *how, unit], check=True, text=True, capture_output=True)
        for how in (["verify"], ["security", "--offline=true"])
    )
    assert verified.stdout + verified.stderr == ""
    assert float(re.search(r"exposure level.*: (\d\.\d)", security.stdout)[1]) <= 2.0
