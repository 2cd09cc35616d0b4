"""A requests session that can be cut off at a deadline, and that checks whom it connects to."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from threading import Event, Thread
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool

from pipelines.errors import Stopped


class Session(requests.Session):
    """For one request at a time.

    `check_address` raises to refuse an IP address, before anything is sent to it. Behind a proxy
    neither it nor the deadline sees the connection, so set `trust_env` to False to rely on them.
    Only an HTTP `proxy` that is given here is watched, and it is then the peer.
    """

    def __init__(self, check_address: Callable[[str], None] | None = None, proxy: str = "") -> None:
        super().__init__()
        self.peer = ""
        """The address that gave the last response."""
        self._check_address = check_address
        self._socket: socket.socket | None = None
        adapter = HTTPAdapter()
        pools = adapter.proxy_manager_for(proxy) if proxy else adapter.poolmanager
        self.proxies = {"all": proxy} if proxy else {}
        pools.pool_classes_by_scheme = {
            "http": self._watched(HTTPConnectionPool),
            "https": self._watched(HTTPSConnectionPool),
        }
        self.mount("http://", adapter)
        self.mount("https://", adapter)

    @contextmanager
    def deadline(self, seconds: float, stop: Event) -> Iterator[None]:
        """Raises TimeoutError or Stopped out of the block, however slowly a response trickles in.

        To bound only the wait for the headers, stream the body after the block.
        """
        finished, cut = Event(), Event()
        deadline = time.monotonic() + seconds

        def watch() -> None:
            while not finished.wait(0.05):
                if self._socket and (stop.is_set() or time.monotonic() > deadline):
                    cut.set()
                    with suppress(OSError):
                        self._socket.shutdown(socket.SHUT_RDWR)

        self._socket = None
        watcher = Thread(target=watch, name="http-deadline", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            if stop.is_set():
                raise Stopped
            if cut.is_set():
                raise TimeoutError

    def _watched(self, pool: type[HTTPConnectionPool]) -> type[HTTPConnectionPool]:
        session, check = self, self._check_address
        plain: Any = pool.ConnectionCls

        class Connection(plain):  # type: ignore[misc]
            def connect(self) -> None:
                if check:
                    for *_, address in socket.getaddrinfo(self.host, self.port):
                        check(str(address[0]))
                super().connect()

            def __setattr__(self, name: str, value: Any) -> None:
                super().__setattr__(name, value)
                # DNS may answer differently the second time, so the peer itself is checked too.
                # `sock` is set once it is connected, and before TLS begins.
                if name == "sock" and value and check:
                    check(value.getpeername()[0])

            def getresponse(self) -> Any:
                session._socket, session.peer = self.sock, self.sock.getpeername()[0]
                return super().getresponse()

        return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


# IPv6 ranges whose last 32 bits are the IPv4 address that is really reached.
_CARRIERS_OF_IPV4 = [ip_network(net) for net in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]
_GLOBAL_UNICAST = ip_network("2000::/3")


def is_public(text: str) -> bool:
    """Whether an IP address is on the public internet, also when IPv6 wraps an IPv4 address."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRIERS_OF_IPV4):
            address = IPv4Address(address.packed[-4:])
        elif address not in _GLOBAL_UNICAST:
            return False
        else:
            address = address.sixtofour or address
    return address.is_global and not address.is_multicast
