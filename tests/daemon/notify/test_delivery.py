"""In order and at least once, to webhooks and JetStream, whatever goes wrong."""

import asyncio
import json
import shutil
import signal
from contextlib import closing

import nats
import pytest
from standardwebhooks import Webhook

from daemon.notify.receivers import filled
from tests.support.broker import SERVER, Broker
from tests.support.command import wait_for
from tests.support.receivers import Hook, free_port

SECRET = "whsec_c3BlamwncyBvd24gbWFkZS11cCBrZXk="


def prices(events):
    return [event["data"]["price"] for event in events]


def ids(hook):
    return [request.headers["webhook-id"] for request in hook.requests]


def test_a_retry_keeps_its_id_and_is_signed(spejl, rules, offer, once, hook, standing):
    spejl.environment["SPEJL_SECRET_SIGNING"] = SECRET
    rules({"to": hook.url, "secret": "${secret:signing}"})
    once()
    hook.status = 503
    for price in 1, 2:
        offer(rye=price)
        once(status=1)
    job = standing()
    assert (job["state"], job["counts"]) == ("failing", {"events behind": 2})
    assert "answered 503 Service Unavailable" in job["error"]
    hook.status = 200
    once()
    assert prices(hook.events()) == [1, 2]
    first, second = dict.fromkeys(ids(hook))
    assert ids(hook) == [first, first, first, second]
    for request in hook.requests:
        Webhook(SECRET).verify(request.body, dict(request.headers))
    assert (standing()["state"], standing()["counts"]) == ("ok", {})


def test_a_kill_in_the_middle_of_a_large_batch_repeats_one_request(spejl, rules, offer, once, hook):
    rules({"to": hook.url})
    daemon = spejl.daemon()
    hook.open.clear()
    offer({f"{number:04}": number for number in range(2500)})
    wait_for(lambda: hook.requests)
    daemon.kill()
    daemon.wait()
    hook.open.set()
    once()
    assert prices(hook.events()) == [*range(1000), *range(2500)]
    assert len(set(ids(hook))) == len(ids(hook)) - 1 == 3


def test_after_a_restore_nothing_is_skipped_and_no_id_is_reused(spejl, rules, offer, once, hook):
    rules({"to": hook.url})
    once()
    offer(rye=1)
    spejl("backup", "copy.db")
    offer(rye=2)
    offer(rye=3)
    once()
    for file in spejl.folder.glob("spejl.db-[ws]*"):
        file.unlink()
    shutil.move(spejl.folder / "copy.db", spejl.database)
    offer(rye=4)
    once()
    assert prices(hook.events()) == [1, 2, 3, 1, 4]
    assert ids(hook)[3] == ids(hook)[0]
    assert len(set(ids(hook))) == 4


def test_a_stalled_receiver_holds_up_no_other_and_no_stop(spejl, rules, offer, hook, standing):
    with Hook() as stalled:
        stalled.open.clear()
        rules({"to": [stalled.url, hook.url]}, {"name": "other", "to": hook.url})
        daemon = spejl.daemon()
        offer(rye=1)
        offer(rye=2)
        wait_for(lambda: prices(hook.events("r")) == prices(hook.events("other")) == [1, 2])
        assert standing()["counts"] == {"events behind": 2}
        daemon.terminate()
        assert daemon.wait() == 0
        assert len(stalled.requests) == 1


def test_the_daemon_tries_again_by_itself(spejl, rules, offer, hook):
    hook.status = 429
    rules({"to": hook.url})
    spejl.daemon()
    offer(rye=1)
    wait_for(lambda: spejl.count("health", "name = 'notify:r' AND state = 'failing'"))
    hook.status = 200
    wait_for(lambda: spejl.count("health", "name = 'notify:r' AND state = 'ok'"))
    assert prices(hook.events()) == [1]


def test_a_reload_mends_a_url_and_adds_a_rule_but_refuses_a_bad_one(spejl, rules, offer, hook):
    def reload(said, *new):
        rules(*new)
        daemon.send_signal(signal.SIGHUP)
        wait_for(lambda: said in spejl.log())

    rules({"to": f"http://127.0.0.1:{free_port()}"})
    daemon = spejl.daemon()
    offer(rye=1)
    wait_for(lambda: "notify:r: Connection refused" in spejl.log())
    reload("reloaded", {"to": hook.url}, {"name": "added", "to": hook.url})
    reload("not reloaded", {"to": hook.url, "when": "new.prise"})
    offer(rye=2)
    wait_for(lambda: len(hook.events()) >= 3)
    assert (prices(hook.events("r")), prices(hook.events("added"))) == ([1, 2], [2])


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_redirect_is_a_failure_and_secrets_show_nowhere(spejl, rules, offer, once, hook, scheme):
    spejl.environment["SPEJL_SECRET_TOKEN"] = "hemmelig/2"
    with Hook() as elsewhere:
        hook.status, hook.headers = 307, {"Location": elsewhere.url}
        dead = f"127.0.0.1:{free_port()}"
        urls = [
            f"{scheme}://me:hemmelig1@{at}/${{secret:token}}?k=hemmelig3"
            for at in (hook.address, dead)
        ]
        rules(
            {
                "to": [
                    *urls,
                    f"nats://hemmelig4@{dead}/x",
                    f"mailto://me:hemmelig5@{dead}?from=a@example.org",
                ]
            }
        )
        once()
        offer(rye=1)
        results = once(status=1), spejl("status", status=1), spejl("notify", "test", "r", status=1)
    assert "hemmelig" in hook.requests[0].path
    assert not elsewhere.requests
    assert "receiver 1: it answered 307 Temporary Redirect; spejl follows no" in results[0].stderr
    assert results[0].stderr.count("Connection refused") == 3
    assert not any("hemmelig" in result.stdout + result.stderr for result in results)
    files = [file for file in spejl.folder.rglob("spejl.db*") if file.is_file()]
    assert not any(b"hemmelig" in file.read_bytes() for file in files)


def test_a_missing_secret_stops_only_its_rule_and_loses_nothing(spejl, rules, offer, once, hook):
    rules({"to": "${secret:url}"})
    assert "the secret `url` is not set; put it in SPEJL_SECRET_URL" in once(status=1).stderr
    offer(rye=1)
    spejl.environment["SPEJL_SECRET_URL"] = hook.url
    once()
    assert prices(hook.events()) == [1]


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_silent_receiver_times_out(rules, offer, once, hook, scheme):
    hook.open.clear()
    rules({"to": f"{scheme}://{hook.address}", "timeout": "200ms"})
    once()
    offer(rye=1)
    assert "notify:r: it timed out" in once(status=1).stderr


def test_notify_test_sends_a_sample_and_changes_nothing(spejl, rules, offer, once, hook):
    rules({"to": hook.url, "when": "new.price < old.price"})
    assert spejl("notify", "test", "r").stdout == "notify:r: sent\n"
    assert not spejl.database.exists()
    once()
    for price in 3, 1, 2:
        offer(rye=price)
    before = spejl.rows("spejl_deliveries")
    spejl("notify", "test", "r")
    assert [event["source"] for event in hook.events()] == ["test", "test"]
    assert prices(hook.events()[1:]) == [1]
    assert spejl.rows("spejl_deliveries") == before
    assert "has no rule x; it has: r" in spejl.fails("notify", "test", "x", status=2)


@pytest.mark.skipif(not SERVER, reason="needs nats-server")
def test_jetstream_gets_each_event_once_also_when_it_is_sent_twice(spejl, rules, offer, once):
    def on_broker(work):
        async def connected():
            async with await nats.connect(url) as client:
                return await work(client.jetstream())

        return asyncio.run(connected())

    async def stored(stream):
        count = (await stream.stream_info("shop")).state.messages
        return [await stream.get_msg("shop", number + 1) for number in range(count)]

    with closing(Broker(spejl.folder)) as broker:
        broker.start(f"jetstream {{ store_dir: '{spejl.folder}' }}\nauthorization {{ token: abc }}")
        url = f"nats://abc@127.0.0.1:{broker.port}"
        rules({"to": [f"{url}/shop.a", f"{url}/shop.b"]})
        once()
        offer(bun=1, rye=2)
        offer(bun=1, rye=3)
        assert "no JetStream stream takes this subject" in once(status=1).stderr
        on_broker(lambda stream: stream.add_stream(name="shop", subjects=["shop.>"]))
        once()
        spejl.sql("UPDATE spejl_deliveries SET position = 0")
        once()
        messages = on_broker(stored)
        rules({"to": f"nats://wrong@127.0.0.1:{broker.port}/shop.a"})
        assert "it refused the login" in spejl.fails("notify", "test", "r")
    events = spejl.lines("events", "--stream", "offers")
    for subject in "shop.a", "shop.b":
        assert [json.loads(m.data) for m in messages if m.subject == subject] == events


def test_a_secret_is_escaped_as_its_place_in_the_url_needs(monkeypatch):
    monkeypatch.setenv("SPEJL_SECRET_S", "a/b:c@d#e")
    assert filled("${secret:s}") == "a/b:c@d#e"
    url = filled("x://me:${secret:s}@host/${secret:s}?k=${secret:s}")
    assert url == "x://me:a%2Fb%3Ac%40d%23e@host/a/b:c@d%23e?k=a%2Fb%3Ac%40d%23e"
