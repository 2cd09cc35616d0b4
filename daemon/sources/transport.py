"""A session whose time-out covers a reply's headers as a whole, and not each byte of them."""

import socket
import threading
from contextlib import suppress
from typing import Any

import requests
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection


class _Connection(HTTPConnection):
    def getresponse(self) -> Any:
        expired, sock = threading.Event(), self.sock

        def hang_up() -> None:
            expired.set()
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(self.timeout, hang_up)  # type: ignore[arg-type]
        timer.daemon = True
        timer.start()
        try:
            return super().getresponse()
        finally:
            timer.cancel()
            if expired.is_set():
                raise TimeoutError


class _TlsConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


def open_session() -> requests.Session:
    session, adapter = requests.Session(), requests.adapters.HTTPAdapter()
    adapter.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
    for prefix in "http://", "https://":
        session.mount(prefix, adapter)
    return session
