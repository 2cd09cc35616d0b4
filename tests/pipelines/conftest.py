"""Made-up jobs, pages and sites. Every server here listens on a loopback address."""

import json
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent
from zoneinfo import ZoneInfo

import pytest

from pipelines.errors import DefinitionError
from pipelines.loading.load import load_job
from pipelines.run import run_job
from pipelines.runtime.context import Host

COPENHAGEN = ZoneInfo("Europe/Copenhagen")
NOW = datetime(2026, 3, 4, 5, 6, 7, tzinfo=COPENHAGEN)
HEADING = {"query": {"block": "body", "selector": "h1"}, "items": [{"name": "title", "value": "t"}]}


class Cache(dict):
    def put(self, key, content, metadata):
        self[key] = content, json.loads(json.dumps(metadata))


class Folder:
    """A configuration's folder with one job in it, named shop."""

    def __init__(self, path):
        self.path = path
        self.job_file = path / "shop/job.yml"
        self.output = path / "output/data.txt"
        self.cache = Cache()

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())

    def define(self, data_def=HEADING, *, urls=("page.html",), task=None, group=None, **top):
        """Writes a job with one task, as JSON, which is YAML."""
        job = {
            "locatorGroups": {"g": {"locators": [{"name": "n", "url": url} for url in urls]}},
            "taskGroups": {"g": {"read": {"dataDef": "d", **(task or {})}, **(group or {})}},
            "dataDefs": {"d": self._wrapped(data_def)},
        }
        for name, extra in top.pop("dataDefs", {}).items():
            job["dataDefs"][name] = self._wrapped(extra)
        self.write(self.job_file, json.dumps(job | top, indent=1, ensure_ascii=False))

    def define_crawl(self, url, link=None, **top):
        """A job that reads each page's heading and follows its first link."""
        link = {"name": "to", "selector": "a attribute: href", "linkGroup": "g", **(link or {})}
        creator = {"class": "LocatorCreator", "previous": "parser", "next": "seeder"}
        self.define(
            urls=[url],
            group={"follow": {"dataDef": "links", "steps": {"jsoupDefault": {"links": creator}}}},
            dataDefs={"links": {"query": {"block": "body"}, "items": [link]}},
            **top,
        )

    def load(self, settings=None, **options):
        settings = {"loader.fetch.delay": "0", **(settings or {})}
        return load_job(self.job_file.parent, self.path, settings, **options)

    def problems(self, settings=None):
        with pytest.raises(DefinitionError) as refusal:
            self.load(settings)
        return [problem.removeprefix(f"{self.path}/shop/") for problem in refusal.value.problems]

    def run(self, settings=None, **host):
        host = {"now": NOW, "timezone": COPENHAGEN, "cache": self.cache, **host}
        return run_job(self.load(settings), Host(**host))

    def lines(self, settings=None, **host):
        """The lines of a complete run, without the locator's name and group."""
        result = self.run(settings, **host)
        assert result.errors == []
        return [line.removeprefix("n|g|") for line in result.lines()]

    def error(self, settings=None, **host):
        [error] = self.run(settings, **host).errors
        return error

    @staticmethod
    def _wrapped(data_def):
        return {
            key: value if key == "query" else [{"item": axis} for axis in value]
            for key, value in data_def.items()
        }


class Site(ThreadingHTTPServer):
    """`pages` maps a path to HTML, to (status, headers, body), or to a function giving either."""

    def __init__(self, address):
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.pages = {}
        self.requests = []
        self.connections = 0

    @property
    def paths(self):
        return [path for path, _ in self.requests if path != "/robots.txt"]

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def handle_error(self, request, client_address):
        """Several tests hang up on the server."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        answer = self.server.pages.get(self.path, (404, {}, ""))
        answer = answer(self) if callable(answer) else answer
        if answer is None:
            self.close_connection = True
            return
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "home")


@pytest.fixture
def start_site():
    sites = []

    def start(address="127.0.0.1", tls=None):
        site = Site(address)
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
            site.url = site.url.replace("http:", "https:")
        sites.append(site)
        threading.Thread(target=site.serve_forever, args=(0.005,), daemon=True).start()
        return site

    yield start
    for site in sites:
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(start_site):
    return start_site()
