import pytest

from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback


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
