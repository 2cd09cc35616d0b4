"""Against the real register's rows, events and replies."""

import json
from itertools import product
from operator import itemgetter

import pytest
import requests

from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from tests.support.dawa_samples import BASELINE, FINAL, entities, read_lines, recorded_register


@pytest.fixture
def folder(shared_data):
    return shared_data / "dawa"


@pytest.fixture
def register(folder):
    return recorded_register(folder)


def assert_tables_equal(spejl, folder, extract, names):
    total, model = 0, json.loads((folder / "datamodel.json").read_text())
    for entity in names:
        expected = read_lines(folder / extract / f"{entity}.ndjson.gz")
        nested = {name for row in expected for name, v in row.items() if isinstance(v, dict)}
        actual, key = spejl.rows(entity), itemgetter(*model[entity]["key"])
        for name, row in product(nested, actual):
            row[name] = row[name] and json.loads(row[name])
        assert {key(row): row for row in actual} == {key(row): row for row in expected}, entity
        total += len(actual)
    return total


def test_the_daemon_loads_and_follows_all_forty_entities(spejl, dawa, register, folder):
    names = entities(folder)
    dawa.configure(entities=names)
    register.latest = BASELINE
    spejl("run", "--once")
    assert assert_tables_equal(spejl, folder, "baseline", names) == 48_622

    register.latest = FINAL
    spejl("run", "--once")
    assert assert_tables_equal(spejl, folder, "udtraek", names) == 50_121
    sent = [
        (e["sekvensnummer"], name, e["txid"], e["tidspunkt"], e["operation"], e["data"])
        for name in names
        for e in register.events[name]
    ]
    logged = [
        (e["sequence"], e["stream"], e["version"], e["occurred_at"], e["operation"], e["data"])
        for e in spejl.lines("events", "--after", 48_622)
        if e["stream"] not in ("addresses", "health")
    ]
    assert len(logged) == 7_816
    assert json.dumps(logged) == json.dumps(sorted(sent))

    spejl("sync")
    spejl("sync", "--reconcile")
    assert spejl.count("events", "stream != 'health'") == 48_622 + 7_816 + 758
    assert spejl.count("events", "stream = 'addresses'") == 758
    spejl("rebuild")
    assert assert_tables_equal(spejl, folder, "udtraek", names) == 50_121
    spejl("verify")


def test_every_entity_of_the_data_model_gets_its_table(spejl, dawa, register):
    dawa.configure(entities=list(register.model))
    spejl("sync", "--to", 1)
    assert len(register.model) == 115
    for name, entity in register.model.items():
        columns = spejl.sql("SELECT name, pk FROM pragma_table_info(?)", name)
        assert [column for column, _ in columns] == [a["name"] for a in entity["attributes"]]
        assert [c for c, place in sorted(columns, key=lambda c: c[1]) if place] == entity["key"]


def test_the_older_api_reaches_the_same_tables(spejl, dawa, folder):
    dawa.respond.txid_api = False
    older = ["postnumre", "vejstykker", "adgangsadresser", "adresser", "jordstykketilknytninger"]
    names = ["postnummer", "vejstykke", "adgangsadresse", "adresse", "jordstykketilknytning"]
    dawa.configure(entities=older)
    spejl("sync", "--to", 12_000)
    assert_tables_equal(spejl, folder, "baseline", names)
    assert "sekvensnummer 20833" in spejl("sync").stdout
    assert_tables_equal(spejl, folder, "udtraek", names)
    sequences = spejl.sql("SELECT sequence FROM events WHERE sequence ORDER BY position")
    assert len(sequences) == 2_540
    assert sequences == sorted(sequences)


def test_the_demo_server_gives_the_recorded_replies(register, folder):
    exchanges = json.loads((folder / "replies.json").read_text())
    bodies = {exchange["request"]: exchange["body"] for exchange in exchanges}
    # The samples start at txid 9. What txid 3 did is known only from these replies.
    first_events = next(body for url, body in bodies.items() if "postnumre/haendelser" in url)
    register.events["postnummer"] = [json.loads(line) for line in first_events.splitlines()]
    for change in register.unpublished["postnummer"]:
        if change["data"]["stormodtager"]:
            change["txid"] = 3

    with Loopback(DawaServer(register)) as server:
        for exchange in exchanges:
            reply = requests.get(server.url + exchange["request"], timeout=10)
            assert (reply.status_code, reply.text) == (exchange["status"], exchange["body"])
            for name in "Content-Type", "Transfer-Encoding", "Content-Length":
                assert reply.headers.get(name) == exchange["headers"].get(name)
    assert len(exchanges) == 33
