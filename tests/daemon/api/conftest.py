import pytest

from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from tests.support.api import Api, load_recorded
from tests.support.command import Spejl


@pytest.fixture(scope="session")
def real(tmp_path_factory, shared_data):
    """A server over the real rows of DAR from which DAWA's recorded replies were made."""
    with Spejl(tmp_path_factory.mktemp("real")) as spejl:
        load_recorded(spejl, shared_data)
        yield Api(spejl)


@pytest.fixture(scope="session")
def town_api(tmp_path_factory):
    """A server over the made-up town, where a street has been renamed and an address retired."""
    register = town.founded()
    with Loopback(DawaServer(register)) as dawa, Spejl(tmp_path_factory.mktemp("town")) as spejl:
        spejl.configure(dawa={"url": f"{dawa.url}/replikering"})
        spejl("sync")
        renamed, retired = town.street(2, "Genlydsvej"), town.address(1, 1)
        register.commit([("vejstykke", "update", renamed), ("adresse", "delete", retired)])
        spejl("sync")
        yield Api(spejl)


@pytest.fixture(scope="session")
def everything(tmp_path_factory, shared_data):
    """A server over those rows of DAR, with the areas, parcels and places around them."""
    with Spejl(tmp_path_factory.mktemp("everything")) as spejl:
        load_recorded(spejl, shared_data, registers=("DAGI", "MAT", "DS"))
        api = Api(spejl)
        api.database = spejl.database
        yield api
