import pytest

from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from tests.support.datafordeler import KEY, MUNICIPALITIES, Simulator, made_up_rows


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
