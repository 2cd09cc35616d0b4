"""Made-up jobs, pages and sites. Every server here listens on a loopback address."""

import json
from contextlib import ExitStack
from datetime import datetime
from textwrap import dedent
from zoneinfo import ZoneInfo

import pytest

from pipelines.errors import DefinitionError
from pipelines.loading.load import load_job
from pipelines.run import run_job
from pipelines.runtime.context import Host
from tests.support.site import serving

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

    def rows(self, job, settings=None, **host):
        """The named columns of a complete run of a job in the short form."""
        self.write(self.job_file, job)
        result = self.run(settings, **host)
        assert result.errors == []
        names = result.table.columns[: result.table.columns.index("url")]
        return [tuple(row[name] for name in names) for row in result.table]

    def failure(self, job, settings=None, **host):
        self.write(self.job_file, job)
        return self.error(settings, **host).replace(f"{self.path}/shop/", "")

    def error(self, settings=None, **host):
        [error] = self.run(settings, **host).errors
        return error

    @staticmethod
    def _wrapped(data_def):
        return {
            key: value if key == "query" else [{"item": axis} for axis in value]
            for key, value in data_def.items()
        }


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "home")


@pytest.fixture
def start_site():
    with ExitStack() as sites:
        yield lambda *address, **tls: sites.enter_context(serving(*address, **tls))


@pytest.fixture
def site(start_site):
    return start_site()
