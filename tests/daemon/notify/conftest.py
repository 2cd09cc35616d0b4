import json

import pytest

from store.open import open_store
from store.tables import Table
from store.write.batch import open_batch
from tests.support.receivers import Hook, MailServer

OFFERS = Table("offers", ("name",), {"name": "TEXT", "price": ""})


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
def rules(spejl):
    """Sets the configuration's rules. One is named `r` and follows `offers`, unless it says."""
    file = spejl.folder / "spejl.toml"

    def configure(*rules):
        lines = [file.read_text().partition("\n[[notify]]")[0] if file.exists() else ""]
        for rule in rules:
            settings = {"name": "r", "stream": "offers"} | rule
            lines += ["[[notify]]", *(f"{k} = {json.dumps(v)}" for k, v in settings.items())]
        file.write_text("\n".join(lines))

    return configure


@pytest.fixture
def offer(spejl):
    """Makes these prices the table `offers`, in one batch."""

    def publish(prices=None, **named):
        with open_store(spejl.database, writable=True) as store, open_batch(store, "shop") as batch:
            rows = [{"name": name, "price": price} for name, price in (prices or named).items()]
            batch.stream(OFFERS).replace(rows)
            batch.publish()

    return publish


@pytest.fixture
def once(spejl):
    return lambda status=0: spejl("run", "--once", status=status)


@pytest.fixture
def standing(spejl):
    """What `status` says of a rule."""

    def of(name="r"):
        jobs = json.loads(spejl.start("status", "--json").communicate()[0])["jobs"]
        return next(job for job in jobs if job["name"] == f"notify:{name}")

    return of
