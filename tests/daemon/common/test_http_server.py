"""The limits that `serve` and `web` put on a client, with the server's seconds made short."""

import http.client
import random
import socket
import threading
import time
from contextlib import suppress

import pytest
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from daemon.common import http_server
from daemon.common.http_server import BODY_PAUSE_SECONDS, LARGEST_HEAD
from tests.support.command import PATIENCE

SECOND = 0.02
GET = b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
CHUNKED = b"POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"


def slowly(piece):
    """For longer than any of the server's limits."""
    for _ in range(BODY_PAUSE_SECONDS):
        time.sleep(1.5 * SECOND)
        yield piece


async def echo(scope, receive, send):
    with suppress(ClientDisconnect):
        body = scope["query_string"] + await Request(scope, receive).body()
        reply = StreamingResponse(slowly(b"x")) if scope["path"] == "/slow" else Response(body)
        await reply(scope, receive, send)


@pytest.fixture(scope="module")
def address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(http_server.configure(lambda: echo, listener))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield listener.getsockname()
        server.should_exit = True
        thread.join()


@pytest.fixture
def client(address):
    with socket.create_connection(address, timeout=PATIENCE) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection


@pytest.fixture
def short_seconds(monkeypatch):
    monkeypatch.setattr(http_server, "SECOND", SECOND)


def reply_on(client):
    with http.client.HTTPResponse(client) as reply:
        reply.begin()
        return reply.status, reply.read()


@pytest.mark.parametrize(
    "start", [b"GET /?q=", b"GET / HTTP/1.1\r\nCookie: ", "GET /?q=ø".encode()]
)
@pytest.mark.parametrize("size", [LARGEST_HEAD, 20_000_000])
def test_a_large_head_is_refused(client, start, size):
    client.sendall(start + b"a" * size + b"\r\n\r\n")
    assert reply_on(client)[0] == 431


def test_each_head_may_have_the_whole_limit(client):
    head = b"GET / HTTP/1.1\r\nCookie: ".ljust(LARGEST_HEAD - 4, b"a") + b"\r\n\r\n"
    for _ in range(3):
        client.sendall(head)
        assert reply_on(client)[0] == 200


def test_endless_trailers_are_cut_off(client):
    with pytest.raises(ConnectionError):
        client.sendall(CHUNKED + b"0\r\n" + b"a: b\r\n" * 100_000 + b"\r\n")
        reply_on(client)


@pytest.mark.parametrize(
    ("start", "trickle"),
    [
        (b"", b""),
        (b"", b"\r\n"),
        (b"GET / HTTP/1.1\r\nHo", b""),
        (b"GET / HTTP/1.1\r\nCookie: ", b"a"),
        (GET, b"\r\n"),
        (GET + b"GET /", b"a"),
        (POST % 10**6, b""),
        (POST % 10**6, b"a"),
        (CHUNKED, b"1\r\na\r\n"),
        (b"GET /" + b"a" * LARGEST_HEAD, b"a"),
    ],
    ids=lambda sent: repr(sent[:20]),
)
def test_a_silent_or_trickling_client_is_dropped(short_seconds, client, start, trickle):
    client.sendall(start)
    client.settimeout(SECOND)
    deadline = time.monotonic() + PATIENCE
    with pytest.raises(ConnectionError):
        while time.monotonic() < deadline:
            client.sendall(trickle)
            with suppress(TimeoutError):
                if not client.recv(1000):
                    raise ConnectionAbortedError


def test_a_slow_upload_and_a_slow_reply_are_finished(short_seconds, client):
    client.sendall((POST % (BODY_PAUSE_SECONDS * 10_000)).replace(b"/", b"/slow", 1))
    for piece in slowly(bytes(10_000)):
        client.sendall(piece)
    assert reply_on(client) == (200, b"x" * BODY_PAUSE_SECONDS)


def test_a_url_is_escaped_and_a_body_is_not_however_they_are_split(client):
    chance = random.Random(1)
    for size in 0, 5, 300, 300, 300, 200_000:
        body = chance.randbytes(size)
        request = (POST % size).replace(b"/", "/?q=Ærø%20å".encode(), 1) + body
        cuts = sorted(chance.sample(range(min(len(request), 90)), 4))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            client.sendall(request[start:end])
            time.sleep(0.002)
        assert reply_on(client) == (200, b"q=%C3%86r%C3%B8%20%C3%A5" + body)
