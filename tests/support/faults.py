"""Ways to spoil a loopback server's replies."""

import gzip
from contextlib import contextmanager
from pathlib import Path

import pytest

from daemon.demo.loopback import Reply


def body_of(reply):
    body = b"".join(reply.chunks)
    return gzip.decompress(body) if "Content-Encoding" in reply.headers else body


def dropped(reply):
    def chunks():
        yield body_of(reply)[:-20]
        raise ConnectionAbortedError

    return Reply(chunks())


def status(code, **headers):
    return lambda reply: Reply([], code, headers)


def html_page(reply):
    return Reply([b"<!doctype html><title>Log in</title>"], 200, {"Content-Type": "text/html"})


@contextmanager
def spoiled(server, target, fault, times=None):
    """Pass replies through `fault` where the path and query hold all the words of `target`.

    Yields the requests that matched.
    """
    healthy, hits = server.respond, []

    def respond(request):
        reply = healthy(request)
        if all(word in f"{request.path}{request.query}" for word in target.split()):
            hits.append(request)
            if times is None or len(hits) <= times:
                return fault(reply)
        return reply

    server.respond = respond
    try:
        yield hits
    finally:
        server.respond = healthy


def fake_clock(offset_file):
    """The environment in which a process's clock is off by what the file says, such as +400d."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        pytest.skip("needs libfaketime")
    return {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset_file),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
