"""Each fault must fail clearly, change nothing, and leave the next sync complete."""

import json
import threading
import time

import pytest

from daemon.demo import town
from daemon.demo.loopback import Reply
from tests.support.command import wait_for
from tests.support.faults import body_of, dropped, html_page, spoiled, status


def edited(change):
    return lambda reply: Reply([json.dumps(change(json.loads(body_of(reply)))).encode()])


def ends_early(reply):
    return Reply([body_of(reply).rpartition(b",{")[0]])


def stalls(reply):
    time.sleep(3)
    return reply


def trickles(reply):
    def chunks():
        for byte in body_of(reply):
            time.sleep(0.05)
            yield bytes([byte])

    return Reply(chunks())


def cut_gzip(reply):
    return Reply([b"".join(reply.chunks)[:-30]], 200, reply.headers)


ON_ANY_LIST = [
    (dropped, "connection dropped"),
    (ends_early, "ended early"),
    (cut_gzip, "ended early"),
    (html_page, "an HTML page"),
    (status(200), "got nothing"),
    (status(502), "502 Bad Gateway"),
    (stalls, "timed out after 1 s"),
    (trickles, "too slow"),
]
ON_EVENTS = [
    ("haendelser 'adresse'", edited(lambda events: events[:-1]), "counts 4 events for adresse"),
    ("haendelser 'adresse'", edited(lambda events: events[:1] * 4), "repeated or out of order"),
    ("haendelser", edited(lambda events: [e | {"txid": 1} for e in events]), "not in the range"),
    ("haendelser", edited(lambda events: [e | {"data": {}} for e in events]), "lacks its key"),
    ("transaktioner", edited(lambda listed: listed[:-1]), "lagging"),
    ("senestetransaktion", html_page, "an HTML page"),
    ("datamodel", cut_gzip, "not the JSON that was expected"),
]


def assert_complete(spejl, register):
    for entity in register.model:
        assert sorted(spejl.rows(entity), key=repr) == sorted(register.extract(entity), key=repr)


@pytest.fixture
def behind(spejl, dawa, register):
    """Synced at txid 1, with the server at 4."""
    dawa.configure(timeout="1s")
    spejl("sync")
    for changes in town.later_changes().values():
        register.commit(changes)


@pytest.mark.parametrize(("fault", "message"), ON_ANY_LIST)
def test_a_fault_in_the_last_extract(spejl, dawa, register, fault, message):
    dawa.configure(timeout="1s", entities=["postnummer", "vejstykke", "adgangsadresse", "adresse"])
    with spoiled(dawa, "udtraek 'adresse'", fault):
        assert message in spejl.fails("sync")
    assert spejl.snapshot() == {"events": [], "log_batches": []}
    spejl("sync")
    assert spejl.count("adresse") == 162
    assert spejl.count("events") == spejl.count("log_entries") == 242


@pytest.mark.parametrize(
    ("target", "fault", "message"),
    [("haendelser 'adresse'", *case) for case in ON_ANY_LIST[:6]] + ON_EVENTS,
)
def test_a_fault_in_the_events(spejl, dawa, register, behind, target, fault, message):
    before = spejl.snapshot()
    with spoiled(dawa, target, fault):
        assert message in spejl.fails("sync")
    assert spejl.snapshot() == before
    assert "6 events" in spejl("sync").stdout
    assert_complete(spejl, register)


def test_a_latest_txid_that_goes_backwards(spejl, register, behind):
    spejl("sync")
    before = spejl.snapshot()
    register.latest = 2
    assert "backwards, from 4 to 2" in spejl.fails("sync")
    assert "backwards" in spejl.fails("sync", "--reconcile")
    assert spejl.snapshot() == before
    spejl("sync", "--reconcile", "--force")
    assert_complete(spejl, register)


def test_another_servers_txids_are_not_taken_for_ours(spejl, register, behind):
    register.transactions[0]["tidspunkt"] = "2020-01-01T00:00:00.000Z"
    assert "not the one that is stored" in spejl.fails("sync")
    spejl("sync", "--reconcile", "--force")
    assert_complete(spejl, register)


def test_lost_history_is_healed_by_reconcile(spejl, register, behind):
    del register.transactions[:2]
    assert "history starts at txid 3" in spejl.fails("sync")
    spejl("sync", "--reconcile")
    assert_complete(spejl, register)


@pytest.mark.parametrize(
    "fault", [status(404), edited(lambda listed: [t | {"operationer": []} for t in listed])]
)
def test_a_server_that_counts_nothing_is_still_followed(spejl, dawa, register, behind, fault):
    with spoiled(dawa, "transaktioner", fault):
        spejl("sync")
    assert_complete(spejl, register)


@pytest.mark.parametrize("fault", [dropped, status(429), status(503)])
def test_a_passing_fault_is_retried_within_a_bound(spejl, dawa, register, behind, fault):
    dawa.configure(retries=1)
    with spoiled(dawa, "haendelser 'adresse'", fault) as hits:
        spejl.fails("sync")
    assert len(hits) == 2
    with spoiled(dawa, "haendelser 'adresse'", fault, times=1):
        assert "6 events" in spejl("sync").stdout
    assert_complete(spejl, register)


def test_410_is_final_and_points_to_datafordeleren(spejl, dawa):
    dawa.configure(retries=3)
    with spoiled(dawa, "", status(410)) as hits:
        message = spejl.fails("sync")
    assert "final" in message
    assert "[datafordeler]" in message
    assert len(hits) == 1
    assert "410" in spejl("status", status=1).stdout


def test_a_password_in_the_url_stays_out_of_messages(spejl, dawa):
    dawa.configure(url=dawa.url.replace("//", "//me:hunter2@") + "/replikering?token=hunter2")
    with spoiled(dawa, "udtraek", dropped):
        assert "hunter2" not in spejl("sync", status=1).stderr
    assert "hunter2" not in spejl("status", status=1).stdout


def test_a_second_sync_is_refused_and_a_killed_one_leaves_no_trace(spejl, dawa, register):
    release = threading.Event()
    with spoiled(dawa, "udtraek postnummer", lambda reply: release.wait() and reply) as hits:
        first = spejl.start("sync")
        wait_for(lambda: hits)
        assert "another sync of dawa is already running" in spejl.fails("sync")
        assert spejl.count("log_entries") > 0
        first.kill()
        first.wait()
        release.set()
    assert spejl.snapshot() == {"events": [], "log_batches": []}
    assert spejl.lines("events") == []
    spejl("sync")
    assert [e["position"] for e in spejl.lines("events")] == list(range(1, 243))
    assert spejl.count("log_entries") == 242
