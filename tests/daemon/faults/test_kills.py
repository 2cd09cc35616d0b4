"""SIGKILL at seeded moments, while every kind of work is under way."""

import random
import time
from pathlib import Path

import pytest

from daemon.demo import town
from tests.support import dovecot
from tests.support.bills import drop, files_in, hess, mail
from tests.support.command import children_of, is_running, wait_for
from tests.support.datafordeler import made_up_rows, row
from tests.support.receivers import Hook
from tests.support.registers import ALL, made_up, parcel, publish

JOB = (Path(town.__file__).parent / "pipelines" / "bakery.yml").read_text()


class World:
    """Everything that spejl mirrors. Each step changes all of it."""

    def __init__(self, spejl, register, files, mailbox, hook):
        self.spejl, self.register, self.files = spejl, register, files
        self.mailbox, self.hook = mailbox, hook
        self.steps = 0
        register.commit(("adresse", "insert", town.address(50, n)) for n in range(20_000))
        rows = made_up_rows()
        rows["Adresse"] += [row(f"first{n}", husnummer="h11") for n in range(10_000)]
        files.publish(10, rows, total=True)
        for name, entities in made_up().items():
            publish(files, name, 200, entities)
        (spejl.folder / "pipelines").mkdir()
        (spejl.folder / "pipelines" / "bakery.yml").write_text(JOB.replace("500ms", "50ms"))

    def step(self):
        self.steps = step = self.steps + 1
        addresses = (town.address(50, n) | {"etage": str(step)} for n in range(1500))
        self.register.commit(("adresse", "update", address) for address in addresses)
        added = [row(f"{step}-{n}", husnummer="h12") for n in range(500)]
        self.files.publish(10 + step, {"Adresse": added})
        parcels = [parcel(1000 * step + n, "0999") for n in range(300)]
        deltas = {entity: [] for entity in made_up()["MAT"]} | {"Jordstykke": parcels}
        publish(self.files, "MAT", 200 + step, deltas, total=False)
        for number in range(20, 25):
            self.mailbox.deliver(mail({"mailed.json": hess(step * 100 + number)}))
        for number in range(20):
            drop(self.spejl, f"{step}-{number}.json", hess(step * 100 + number))
        page = f"<table><tr><th>Rye<td>{step}<tr><th>Spelt<td>{step}</table>"
        (self.spejl.folder / "bakery.html").write_text(page)

    def version(self, source):
        query = "SELECT max(cursor ->> 'version') FROM log_batches WHERE source = ?"
        return self.spejl.sql(query, source)[0][0]

    def assert_whole(self):
        """Each table is at a version of its source, and every bill is somewhere."""
        spejl = self.spejl
        spejl("verify")
        txid, generation = self.version("dawa"), self.version("datafordeler")
        expected = self.register.extract("adresse", lambda e: e["txid"] <= txid) if txid else []
        assert spejl.count("adresse") == len(expected)
        assert not txid or sorted(spejl.rows("adresse"), key=lambda r: r["id"]) == expected
        assert spejl.count("dar_adresse") == (10_004 + 500 * (generation - 10) if generation else 0)
        assert not spejl.count("bakery") or len(spejl.sql("SELECT DISTINCT price FROM bakery")) == 1
        assert spejl.count("mat_jordstykke") in (0, *range(2, 3 + 300 * self.steps, 300))
        stored = spejl.rows("documents") if spejl.count("documents") else []
        names = {*files_in(spejl, "inbox"), *(document["file_name"] for document in stored)}
        assert sum(name[0].isdigit() for name in names) == 20 * self.steps

    def assert_complete(self):
        spejl = self.spejl
        self.assert_whole()
        assert (self.version("dawa"), self.version("datafordeler")) == (
            self.register.latest,
            10 + self.steps,
        )
        assert spejl.count("mat_jordstykke") == 2 + 300 * self.steps
        assert spejl.count("bills") == len(files_in(spejl, "archive")) == 25 * self.steps
        assert spejl.count("documents") == spejl.count("documents", "drops = 1") == 30 * self.steps
        delivered = dict.fromkeys(event["cursor"] for event in self.hook.events())
        assert [*delivered] == [e["cursor"] for e in spejl.lines("events", "--stream", "bills")]
        assert spejl.sql("SELECT DISTINCT price FROM bakery") == [(self.steps,)]
        events, distinct = spejl.sql(
            "SELECT count(sequence), count(DISTINCT sequence) FROM events"
        )[0]
        assert events == distinct
        assert spejl.count("events") == spejl.count("log_entries")
        assert spejl.count("sqlite_master", "name GLOB 'spejl_draft[0-9]*'") == 0
        assert list((spejl.folder / "inbox").iterdir()) == []
        assert files_in(spejl, "spejl.db-downloads") + files_in(spejl, "output") == ["data.txt"]
        assert {path.name for path in spejl.folder.iterdir()} <= {
            *("spejl.toml", "bakery.html", "pipelines", "inbox", "archive", "output"),
            *(f"spejl.db{end}" for end in ("", "-wal", "-shm", "-locks", "-downloads")),
        }


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(20 if metafunc.config.getoption("--long") else 1))


@pytest.fixture
def world(spejl, dawa, datafordeler, register):
    with dovecot.Dovecot() as mailbox, Hook() as hook:
        spejl.environment["SPEJL_SECRET_MAILBOX"] = dovecot.PASSWORD
        others = {"dawa": {"url": f"{dawa.url}/replikering"}, "mailbox": mailbox.settings}
        rule = {"name": "bills", "stream": "bills", "to": hook.url}
        datafordeler.configure(others | {"[notify]": rule}, registers=ALL)
        yield World(spejl, register, datafordeler.respond, mailbox, hook)


@pytest.mark.skipif(not dovecot.SERVER, reason="needs dovecot")
def test_nothing_is_lost_or_doubled(spejl, world, seed, long):
    chance, interrupted = random.Random(seed), 0
    for kill in range(10 if long else 6):
        world.step()
        rebuilding = spejl.count("addresses") and chance.random() < 0.3
        process = spejl.start("rebuild" if rebuilding else "run")
        process.stderr.readline()  # it has begun
        if kill == 0:  # whatever the machine's speed, one kill lands in the middle of a batch
            wait_for(lambda: spejl.count("spejl_drafts", "owner = 'datafordeler'"))
        else:
            time.sleep(chance.uniform(0, 0.6 if rebuilding else 2.5))
        children = children_of(process)
        process.kill()
        assert "Traceback" not in process.communicate()[1]
        wait_for(lambda children=children: not any(map(is_running, children)))
        interrupted += spejl.count("spejl_drafts") > 0
        world.assert_whole()
    assert interrupted
    spejl("run", "--once")
    world.assert_complete()
