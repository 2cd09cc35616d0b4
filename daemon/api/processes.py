"""Running the application on uvicorn, in one process or several."""

import gc
import logging
import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from daemon.api.app import App
from daemon.api.responses import DirectProtocol
from daemon.common import http_server, logs


def run(
    listener: socket.socket, database: Path, url: str | None, workers: int, log_requests: bool
) -> None:
    """Serve the API on the socket until SIGTERM or Ctrl-C."""
    make_app = partial(_worker_app, database, url, log_requests)
    config = http_server.configure(
        make_app, listener, http=DirectProtocol, workers=workers, access_log=log_requests
    )
    listeners: list[Any] = [listener]
    if workers == 1:
        uvicorn.Server(config).run(listeners)
        return
    if sys.platform == "linux":  # elsewhere, one of the sockets would get every connection
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listeners.append(_OwnListener(listener.getsockname(), listener.family))
    Multiprocess(config, listeners).run()


class _OwnListener(NamedTuple):
    """A stand-in that unpickles, in each worker, as one more listening socket on the port.

    The kernel spreads connections evenly over those. With the shared socket alone, the first worker
    to wake often takes a whole burst of clients, and keeps them while the others stand idle.
    """

    address: tuple[Any, ...]
    family: socket.AddressFamily

    def __reduce__(self) -> tuple[Any, ...]:
        return _listen_beside, tuple(self)


def _listen_beside(address: tuple[Any, ...], family: socket.AddressFamily) -> socket.socket:
    return http_server.drop_stalled(socket.create_server(address, family=family, reuse_port=True))


def _worker_app(database: Path, url: str | None, log_requests: bool) -> ASGIApp:
    logs.set_up()
    if log_requests:
        logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    # We have said why a reply was cut short, and uvicorn would say it again in its own words.
    logging.getLogger("uvicorn.error").addFilter(lambda r: "without completing" not in str(r.msg))
    # Each row from SQLite gives up the interpreter, and a streaming thread would keep it for 5 ms.
    sys.setswitchinterval(0.0001)
    app = App(database, url)
    gc.freeze()
    gc.set_threshold(20_000)  # pages of rows come and go by the thousand, and have no cycles
    return app
