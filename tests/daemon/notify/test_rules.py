"""Which events a rule sends."""

import re
import time
import tomllib
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.demo import town
from store.errors import StoreError
from store.log import feed, writer
from store.open import open_store
from store.rules import condition
from store.rules.condition import Condition
from store.rules.lasting import has_lasted
from store.times import stamp
from tests.support.command import wait_for
from tests.support.datafordeler import MUNICIPALITIES, made_up_rows
from tests.support.things import load


def changes(events):
    return [(e["operation"], e["key"], e["data"]["price"]) for e in events]


def test_a_new_rule_starts_at_the_present_and_sends_what_events_prints(
    spejl, rules, offer, once, hook
):
    offer(rye=30, bun=8)
    rules({"to": hook.url})
    once()
    offer(rye=25, tart=40)
    once()
    once()
    assert [body["rule"] for body in hook.taken] == ["r"]
    assert hook.events() == spejl.lines("events", "--stream", "offers")[2:]
    assert [e["previous"] for e in hook.events()] == [None, {"name": "rye", "price": 30}, None]


def test_old_and_new_are_as_in_a_trigger(rules, offer, once, hook):
    conditions = {
        "cheaper": "NEW.price < old.Price -- a remark",
        "come": "old.name IS NULL",
        "gone": "new.name IS NULL AND old.price = 8",
        "listed": "new.name IN (SELECT value FROM json_each('[\"bun\"]'))",
    }
    rules(*({"name": name, "when": when, "to": hook.url} for name, when in conditions.items()))
    once()
    offer(rye=30, bun=8)
    offer(rye=25)
    offer(rye=26)
    once()
    assert {name: changes(hook.events(name)) for name in conditions} == {
        "cheaper": [("update", "rye", 25)],
        "come": [("insert", "bun", 8), ("insert", "rye", 30)],
        "gone": [("delete", "bun", 8)],
        "listed": [("insert", "bun", 8)],
    }


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"when": "new.price <"}, "`when`: the expression is incomplete"),
        ({"when": "price < 5"}, "write new.price for a column"),
        ({"when": "1; DROP TABLE offers"}, "syntax error"),
        ({"when": "1) UNION SELECT (1"}, "syntax error"),
        ({"when": "new.name = 'rye"}, "quotes closed"),
        ({"when": "new.price < ?"}, "no parameters"),
        ({"when": "cheap(new.price)"}, "no such function: cheap"),
        ({"when": "count(*) > 1"}, "misuse of aggregate"),
        (
            {"when": "new.prise < 5"},
            "no such column: new.prise; offers has the columns name, price",
        ),
        ({"message": "{{ new.prise }}"}, "`message`: no such column: prise"),
        ({"message": "{{ new.price"}, "`message`: unexpected end"),
        ({"message": "{{ new.price | money }}"}, "No filter named 'money'"),
        ({"for": "soon"}, "not a length of time"),
        ({"to": []}, "length >= 1"),
        ({"to": "htps://127.0.0.1/hemmelig"}, "no URL that Apprise can send to"),
        ({"to": "http:///hemmelig"}, "not a URL with a host"),
        ({"to": "http://127.0.0.1/${hemmelig}"}, "${secret:NAME}"),
        ({"to": "nats://hemmelig@127.0.0.1"}, "nats://HOST:PORT/SUBJECT"),
        ({"secret": "hemmelig!"}, "must be base64"),
    ],
)
def test_a_bad_rule_is_refused(spejl, rules, offer, hook, rule, said):
    offer(rye=30)
    rules({"to": hook.url} | rule)
    error = spejl.fails("run", "--once", status=2)
    assert said in error
    assert "hemmelig" not in error


def test_two_rules_cannot_share_a_name(spejl, rules, hook):
    rules({"to": hook.url}, {"to": hook.url})
    assert "two [[notify]] rules have the name r" in spejl.fails("status", status=2)


def test_a_fault_that_shows_only_with_the_stream_stops_only_its_rule(
    rules, offer, once, hook, standing
):
    rules({"when": "new.prise < 50", "to": hook.url})
    once()
    assert standing()["state"] == "absent"
    offer(rye=30)
    once(status=1)
    assert "`when`: no such column: new.prise" in standing()["error"]
    rules({"when": "new.price < 50", "to": hook.url})
    once()
    assert changes(hook.events()) == [("insert", "rye", 30)]
    assert standing()["state"] == "ok"


@pytest.mark.parametrize(
    ("when", "said"),
    [
        (
            "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n)",
            "took",
        ),
        ("length(randomblob(900000000))", "too big"),
        ("EXISTS (SELECT * FROM pragma_optimize)", "not authorized"),
        ("load_extension('x')", "not authorized"),
    ],
)
def test_a_condition_can_only_read_and_not_for_long(spejl, offer, monkeypatch, when, said):
    monkeypatch.setattr(condition, "SECONDS_PER_EVENT", 0.05)
    offer(rye=30)
    test = Condition(spejl.database, "offers", when)
    with pytest.raises(StoreError, match=said):
        test.holds([(None, {"name": "rye"})])
    test.close()


def test_a_first_load_sends_nothing_and_a_renamed_road_one_mail(
    spejl, dawa, register, rules, once, hook, smtp
):
    rules(
        {"name": "raw", "stream": "vejstykke", "to": hook.url},
        {"stream": "addresses", "to": [hook.url, smtp.url]},
    )
    once()
    assert spejl.count("addresses")
    assert not hook.requests
    register.commit(town.later_changes()["Spejlvej is renamed"])
    once()
    renamed = spejl.count("addresses", "street = 'Spejlets Allé'")
    assert (len(hook.events("raw")), len(hook.events("r"))) == (1, renamed)
    [lines] = map(str.splitlines, smtp.texts)
    assert (lines[0], lines[11:]) == (
        f"{renamed} changes in addresses:",
        [f"and {renamed - 10} more"],
    )
    assert "street: Spejlvej → Spejlets Allé" in lines[1]


def test_a_register_that_is_loaded_later_sends_nothing(spejl, datafordeler, rules, once, hook):
    datafordeler.respond.publish(10, made_up_rows(), total=True)
    streams = "addresses", "dar_adresse", "dagi_kommuneinddeling", "dawa_kommune"
    rules(*({"name": name, "stream": name, "to": hook.url} for name in streams))
    once()
    datafordeler.respond.add(
        "Kommuneinddeling", MUNICIPALITIES, 170, total=True, day=10, md5Hash=None
    )
    once()
    assert spejl.count("events", "stream = 'addresses'")
    assert not hook.requests


@pytest.mark.parametrize(
    ("prices", "when", "sent"),
    [
        ({100: 80}, "new.price < old.price", [80]),
        ({100: 80, 110: 100}, "new.price < old.price", []),
        ({100: 80, 110: 90}, "new.price < old.price", [80]),
        ({100: 80, 170: 100}, "new.price < old.price", [80]),
        ({100: 120, 110: 100}, "new.price < old.price", []),
        ({100: 80, 110: 100}, "1", []),
        ({100: 80, 110: 100, 120: 80}, "1", [80]),
        ({100: 80, 110: 100, 155: 80, 165: 100}, "1", []),
        ({100: 80, 200: 100}, "1", [80, 100]),
        ({100: 80, 200: 100, 201: 80}, "new.price = 80", [80]),
        ({100: None, 110: 100}, "1", []),
        ({100: None, 200: 70, 210: None}, "1", [100]),
    ],
)
def test_for_an_hour_sends_what_lasts(spejl, offer, monkeypatch, prices, when, sent):
    """The price is 100 from minute 0, and then changes at these minutes."""
    for minute, price in ({0: 100} | prices).items():
        at = stamp(datetime(2026, 5, 1, tzinfo=UTC) + timedelta(minutes=minute))
        monkeypatch.setattr(writer, "stamp", lambda at=at: at)
        offer({"bun": 1} | ({"rye": price} if price else {}))
    test, long_ago = Condition(spejl.database, "offers", when), datetime(2026, 1, 1, tzinfo=UTC)
    with open_store(spejl.database) as store:
        assert sent == [
            event.data["price"]
            for event in feed.history(store, "offers", ["rye"])[1:]
            if all(test.holds([(event.old, event.new)]))
            and has_lasted(store, event, timedelta(hours=1), long_ago, test.holds)
        ]
    test.close()


def test_the_daemon_waits_out_a_blip(spejl, rules, offer, hook):
    offer(rye=30, bun=8)
    rules({"when": "new.price < old.price", "for": "3s", "to": hook.url})
    spejl.daemon()
    offer(rye=25, bun=7)
    offer(rye=30, bun=7)
    [event] = wait_for(hook.events)
    assert changes([event]) == [("update", "bun", 7)]
    sent_at = int(hook.requests[0].headers["webhook-timestamp"]) + 1
    assert sent_at >= datetime.fromisoformat(event["recorded_at"]).timestamp() + 3


def test_the_stream_health_has_an_event_only_when_a_state_changes(spejl, rules, once, hook):
    (spejl.folder / "pipelines").mkdir()
    job = spejl.folder / "pipelines" / "shop.yml"
    job.write_text("url: shop.json\ncolumns: [name]\nkey: name\n")
    (spejl.folder / "shop.json").write_text('[{"name": "rye"}]')
    rules({"stream": "health", "when": "old.state != new.state", "to": hook.url})
    once()
    (spejl.folder / "shop.json").unlink()
    once(status=1)
    job.write_text("url: other.json\ncolumns: [name]\nkey: name\n")  # another error, the same state
    once(status=1)
    reported = {
        job["name"]: job["state"] for job in spejl.json("status", "--json", status=1)["jobs"]
    }
    assert {row["name"]: row["state"] for row in spejl.rows("health")} == reported
    [event] = [e for e in hook.events() if e["key"] == "pipeline:shop"]
    assert (event["previous"]["state"], event["data"]["state"]) == ("ok", "failing")
    assert "shop.json" in event["data"]["error"]
    job.unlink()
    once()
    assert spejl.sql("SELECT name FROM health ORDER BY 1") == [("inbox",), ("notify:r",)]
    spejl("verify")


def test_a_rule_hears_that_another_has_failed(rules, offer, once, hook, smtp):
    hook.status = 500
    rules(
        {"to": hook.url},
        {"name": "h", "stream": "health", "when": "new.state = 'failing'", "to": smtp.url},
    )
    once()
    offer(rye=30)
    once(status=1)
    [text] = smtp.texts
    assert re.match(r"health notify:r changed. state: .* → failing; error: .*answered 500", text)


def test_a_failure_that_this_very_run_ends_is_not_told(rules, offer, once, hook, smtp):
    hook.status = 500
    failures = {"stream": "health", "when": "new.state = 'failing'", "for": "1s", "to": smtp.url}
    rules({"to": hook.url}, {"name": "h"} | failures)
    once()
    offer(rye=30)
    once(status=1)
    time.sleep(1.1)
    hook.status = 200
    once()
    assert smtp.texts == []


def test_a_sample_says_that_it_is_one_and_a_slip_in_a_message_is_named(spejl, rules, smtp):
    rules({"to": smtp.url, "message": "{{ new.name }} fell"})
    spejl("notify", "test", "r")
    assert "made up" in smtp.texts[0] and "This is a test of the rule r" in smtp.texts[0]
    rules({"to": smtp.url, "message": "{{ name }} fell"})
    assert "write a column as new.name" in spejl.fails("notify", "test", "r", status=2)


def test_a_table_of_the_users_that_is_named_health_is_left_alone(spejl, rules, offer, once):
    offer(rye=30)
    spejl.sql("CREATE TABLE health AS SELECT 72 AS pulse")
    rules()
    once()
    assert spejl.rows("health") == [{"pulse": 72}]


@pytest.fixture
def recipes():
    manual = (Path(__file__).parents[3] / "docs" / "guides" / "notify.md").read_text()
    blocks = re.findall(r"```toml\n(.*?)```", manual, re.S)
    return {rule["name"]: rule for block in blocks for rule in tomllib.loads(block)["notify"]}


def test_the_manuals_recipes_for_a_shop(spejl, rules, once, smtp, recipes):
    def scrape(rye, bun):
        (spejl.folder / "shop.csv").write_text(f"name,price,stock\nRye,{rye},Few\nBun,8,{bun}\n")
        once()

    (spejl.folder / "pipelines").mkdir()
    columns = "{name: name, price: {type: number}, stock: stock}"
    job = f"url: shop.csv\ncolumns: {columns}\nkey: name\n"
    (spejl.folder / "pipelines" / "offers.yml").write_text(job)
    rules(*(recipes[name] | {"to": smtp.url} for name in ("bargain", "back in stock")))
    scrape(100, "Sold out")
    scrape(95, "Few")
    scrape(80, "Few")
    assert smtp.texts == ["Bun is back in stock", "Rye fell from 95.0 to 80.0"]
    scrape(80, "Sold out")
    scrape(80, "")  # Many shops only take the badge away.
    scrape(80, "Sold out")
    (spejl.folder / "shop.csv").write_text("name,price,stock\nRye,80,Few\n")
    once()
    assert smtp.texts[2:] == ["Bun is back in stock"]


def test_the_manuals_recipe_for_addresses_of_ones_own(
    spejl, dawa, register, rules, once, smtp, recipes
):
    rules(recipes["customers"] | {"to": smtp.url})
    once()
    spejl.sql(
        "CREATE TABLE customers AS SELECT id AS address_id FROM addresses"
        " WHERE street = 'Spejlvej' AND number = '1'"
    )
    register.commit(town.later_changes()["Spejlvej is renamed"])
    once()
    assert smtp.texts == ["Spejlvej 1, 9997 Spejlby is now Spejlets Allé 1, 9997 Spejlby"]


def test_the_rules_that_init_shows_are_the_manuals_and_work(spejl, rules, once, smtp, recipes):
    spejl("init")
    commented = (spejl.folder / "spejl.toml").read_text().partition("\n# [[notify]]")[2]
    shown = tomllib.loads("[[notify]]" + commented.replace("\n# ", "\n"))["notify"]
    assert shown == [recipes[name] for name in ("failures", "review", "due")]
    spejl.configure(inbox={"settle": "1ms"})
    rules(*(rule | {"to": smtp.url} for rule in shown))
    invoice = (Path(town.__file__).with_name("bills") / "spejlby-e-invoice.xml").read_text()
    wrong = re.sub(r"(PayableAmount[^>]*>)", r"\g<1>9", invoice, count=1)
    (spejl.folder / "inbox" / "wrong.xml").write_text(wrong)
    once()
    [text] = smtp.texts
    assert text.startswith(f"{spejl.rows('bills')[0]['id']} needs review: ")
    soon = datetime.now(UTC).date() + timedelta(days=3)
    sound = re.sub(r"DueDate>[\d-]+<", f"DueDate>{soon}<", invoice)
    (spejl.folder / "inbox" / "sound.xml").write_text(sound)
    once()
    [bill] = spejl.rows("due")
    assert smtp.texts[1:] == [f"{bill['id']}: {bill['amount_due']:.2f} DKK is due on {soon}"]


@given(st.lists(st.dictionaries(st.integers(0, 3), st.sampled_from(["a", "b", None])), max_size=6))
@settings(max_examples=15)
def test_each_events_old_row_is_the_one_that_the_events_before_it_left(tmp_path_factory, states):
    with open_store(tmp_path_factory.mktemp("feed") / "spejl.db", writable=True) as store:
        for state in states:
            load(store, [{"id": id_, "name": name} for id_, name in state.items()])
        rows = {}
        for event in chain.from_iterable(feed.events(store)):
            assert event.old == rows.get(event.key)
            rows[event.key] = event.new
    assert {id_: row["name"] for id_, row in rows.items() if row} == (states or [{}])[-1]
