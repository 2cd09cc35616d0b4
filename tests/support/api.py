"""A running `spejl serve`, and files for it to serve."""

import re

import requests

from daemon.demo.loopback import Loopback
from tests.support.command import PATIENCE, wait_for
from tests.support.datafordeler import KEY, RecordedRows, Simulator, publish_samples


class Api:
    def __init__(self, spejl, *options):
        self._log = spejl.folder / "serve.log"
        with self._log.open("w") as log:
            self.process = spejl.start("serve", "--listen", "127.0.0.1:0", *options, stderr=log)
        self.url = wait_for(lambda: re.search(r"at (http://\S+)\n", self.log()))[1]
        self.port = int(self.url.rpartition(":")[2])
        self.session = requests.Session()
        self.session.trust_env = False

    def get(self, path, headers=None, stream=False, **query):
        return self.session.get(
            self.url + path, params=query, headers=headers, stream=stream, timeout=PATIENCE
        )

    def __call__(self, path, expect=200, **query):
        reply = self.get(path, **query)
        assert reply.status_code == expect, reply.text + self.log()
        return reply.json()

    def log(self):
        return self._log.read_text()


def load_recorded(spejl, shared_data, registers=()):
    """The rows of DAR and these registers that DAWA's recorded replies were made from."""
    rows = RecordedRows(shared_data / "dar", registers and shared_data / "registers")
    with Loopback(Simulator()) as server:
        server.respond.publish(1, rows.total("2019-06-01"), total=True)
        if "DAGI" not in registers:
            server.respond.add("Kommuneinddeling", rows.municipalities, 700, total=True)
        publish_samples(server.respond, shared_data, registers)
        url = f"{server.url}/FileDownloads"
        spejl.configure(datafordeler={"url": url, "registers": list(registers)})
        spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
        spejl("sync")
