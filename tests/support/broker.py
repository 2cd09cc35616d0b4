"""A real nats-server on loopback."""

import os
import shutil
import socket
import subprocess

from tests.support.command import wait_for

SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")


class Broker:
    def __init__(self, folder):
        self._settings = folder / "nats.conf"
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self, settings=""):
        self._settings.write_text(f"listen: 127.0.0.1:{self.port}\n{settings}")
        self._process = subprocess.Popen([SERVER, "-c", self._settings], stderr=subprocess.DEVNULL)
        wait_for(self._listens)

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, "nats-server refused its settings"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
