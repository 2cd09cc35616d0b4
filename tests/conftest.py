import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from store.open import open_store
from tests.support.command import Spejl
from tests.support.datafordeler import KEY, MUNICIPALITIES, Simulator, made_up_rows

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import onnxruntime themselves

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

_NO_SAMPLES = "needs the real samples in ../shared/data"


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="the fault tests at full length")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real samples, which has other owners and is read in place."""
    if not SHARED_DATA.is_dir():
        pytest.skip(_NO_SAMPLES)
    return SHARED_DATA


def pytest_sessionfinish(session):
    """In CI a skip is a failure, unless it is for the real samples or for root's rights."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reasons = [report.longrepr[2] for report in reporter.stats.get("skipped", [])]
    unexpected = [r for r in reasons if not r.endswith((_NO_SAMPLES, "needs root"))]
    if os.environ.get("CI") == "true" and unexpected:
        reporter.write_line("\nCI=true, so the skipped tests fail this run.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def spejl(tmp_path, request):
    """The real command, in a folder of its own. Tests of signals and kills really launch it."""
    is_about_signals = request.path.parent.name == "service" or request.path.stem == "test_kills"
    with Spejl(tmp_path, launched=["run"] if is_about_signals else []) as command:
        yield command


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    with Spejl(tmp_path_factory.mktemp("demo")) as command:
        command("demo", ".")
    return command.folder


@pytest.fixture
def demo(spejl, demo_folder):
    """`spejl`, in a copy of the demo's folder, with no source and no schedule."""
    shutil.copytree(demo_folder, spejl.folder, dirs_exist_ok=True)
    spejl.configure()
    (spejl.folder / "pipelines" / "bakery.yml").unlink()
    return spejl


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "spejl.db", writable=True) as opened:
        yield opened


@pytest.fixture
def register():
    return town.founded()


@pytest.fixture
def dawa(spejl, register):
    """A server with the made-up town, and a configuration that points to it."""
    with Loopback(DawaServer(register)) as server:

        def configure(**settings):
            defaults = {"url": f"{server.url}/replikering", "retries": 0}
            spejl.configure(dawa=defaults | settings)

        server.configure = configure
        configure()
        yield server


@pytest.fixture
def datafordeler(spejl):
    """An empty simulator, and a configuration that points to it."""
    with Loopback(Simulator()) as server:

        def configure(others=None, **settings):
            defaults = {"url": f"{server.url}/FileDownloads", "retries": 0}
            spejl.configure(datafordeler=defaults | settings, **others or {})

        server.configure = configure
        configure()
        spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
        yield server


@pytest.fixture
def files(datafordeler):
    """The simulator, with made-up totals of generation 10."""
    simulator = datafordeler.respond
    simulator.publish(10, made_up_rows(), total=True)
    simulator.add("Kommuneinddeling", MUNICIPALITIES, 170, total=True, day=10, md5Hash=None)
    return simulator
