"""The commands that read: events, history, as-of, query and verify."""

import json
import signal
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from daemon.demo import town
from tests.support.faults import fake_clock

LOADED = 242


@pytest.fixture(autouse=True)
def synced(spejl, dawa):
    spejl("sync")


def rename(spejl, register, name):
    register.commit([("vejstykke", "update", town.street(0, name))])
    spejl("sync")


def test_a_follower_gets_every_event_once_and_can_resume(spejl, register):
    follower = spejl.start("events", "--after", LOADED - 1, "--follow")
    assert json.loads(follower.stdout.readline())["position"] == LOADED
    rename(spejl, register, "Envej")
    event = json.loads(follower.stdout.readline())
    assert (event["position"], event["key"]) == (LOADED + 1, ["0999", "0001"])
    follower.kill()
    rename(spejl, register, "Tovej")
    resumed = spejl.lines("events", "--after", event["position"], "--stream", "vejstykke")
    assert [e["data"]["navn"] for e in resumed] == ["Tovej"]
    assert "not from this database" in spejl.fails("events", "--after", 10**20)
    assert "no stream nope" in spejl.fails("events", "--stream", "nope")


@pytest.mark.parametrize("regrown", [False, True])
def test_a_follower_is_told_of_a_restore(spejl, register, regrown):
    spejl("backup", "copy.db")
    follower = spejl.start("events", "--after", LOADED, "--follow")
    rename(spejl, register, "Envej")
    lost = json.loads(follower.stdout.readline())["cursor"]
    kept = spejl.lines("events", "--after", LOADED - 1)[0]["cursor"]
    assert spejl.json("status", "--json")["cursor"] != kept
    follower.send_signal(signal.SIGSTOP)
    for file in spejl.folder.glob("spejl.db-???"):
        file.unlink()
    (spejl.folder / "copy.db").replace(spejl.database)
    if regrown:
        rename(spejl, register, "Tovej")
    follower.send_signal(signal.SIGCONT)
    assert follower.wait(10) == 1
    assert "restored from a backup" in follower.stderr.read()
    assert "restored from a backup" in spejl.fails("events", "--after", lost)
    assert spejl.lines("events", "--after", kept) == spejl.lines("events", "--after", LOADED)
    assert "neither a position" in spejl.fails("events", "--after", "last", status=2)


@pytest.mark.parametrize("stream", ["adresse", "postnummer", "VEJSTYKKE"])
@pytest.mark.parametrize("after", [0, 170, LOADED - 1])
def test_one_stream_is_the_log_filtered(spejl, register, stream, after):
    rename(spejl, register, "Envej")
    expected = [e for e in spejl.lines("events", "--after", after) if e["stream"] == stream.lower()]
    assert spejl.lines("events", "--after", after, "--stream", stream) == expected


@pytest.mark.parametrize("offset", ["-2900d", "+400d"])
def test_a_wrong_clock_does_not_spoil_as_of(spejl, register, offset):
    def name(when):
        return spejl.lines("as-of", "vejstykke", when.isoformat())[0]["navn"]

    (file := spejl.folder / "offset").write_text(offset)
    right, moments = spejl.environment, []
    for environment, new in (
        (right, "Envej"),
        (right | fake_clock(file), "Tovej"),
        (right, "Trevej"),
    ):
        moments.append(datetime.now(UTC))
        spejl.environment = environment
        rename(spejl, register, new)
    assert list(map(name, [*moments[:2], datetime.now(UTC)])) == ["Spejlvej", "Envej", "Trevej"]
    assert spejl.lines("as-of", "vejstykke", "2022-01-01") == []


def test_changes_keep_our_time_and_the_sources_apart(spejl, register):
    rename(spejl, register, "Nyvej")
    event = spejl.lines("history", "vejstykke", "0999", "0001")[-1]
    line = spejl("history", "vejstykke", "0999", "0001", "--changes").stdout.splitlines()[3]
    times = [time[:19].split("T") for time in (event["recorded_at"], event["occurred_at"])]
    assert line.split()[1:5] == [*times[0], *times[1]]


def test_a_reader_that_leaves_early_causes_no_noise(spejl):
    process = spejl.start("events")
    process.stdout.close()
    assert process.stderr.read() == ""


def test_a_deleted_row_stays_in_its_history(spejl, register):
    street = town.street(0, "Spejlvej")
    register.commit([("vejstykke", "delete", street)])
    spejl("sync")
    for key in ["0999", "0001"], ['["0999", "0001"]']:
        story = [(e["operation"], e["data"]) for e in spejl.lines("history", "vejstykke", *key)]
        assert story == [("insert", street), ("delete", street)]
    assert "kommunekode, kode" in spejl.fails("history", "vejstykke", "0999")
    assert "never had" in spejl.fails("history", "adresse", "nope")


def test_as_of_takes_a_position_or_a_time(spejl, register):
    between = datetime.now(UTC)
    rename(spejl, register, "Nyvej")
    local = between.astimezone(ZoneInfo("Europe/Copenhagen")).replace(tzinfo=None)
    for when in LOADED, between.isoformat(), local.isoformat():
        assert spejl.lines("as-of", "vejstykke", when)[0]["navn"] == "Spejlvej"
    assert spejl.json("as-of", "vejstykke", LOADED + 1, "--json") == spejl.rows("vejstykke")
    assert spejl.lines("as-of", "vejstykke", "2020-01-01") == []
    assert "ends at position" in spejl.fails("as-of", "vejstykke", spejl.count("events") + 1)
    assert "neither" in spejl.fails("as-of", "vejstykke", "01/02/2026", status=2)


def test_query_prints_a_table_json_or_csv(spejl):
    sql = "SELECT '[red]æ' || char(27) AS a, -1 AS a, '=1+1' AS b, '-2,5' AS c, NULL AS d"
    assert r"[red]æ\x1b" in spejl("query", sql).stdout
    assert spejl.json("query", sql, "--json") == [
        {"a": "[red]æ\x1b", "a:2": -1, "b": "=1+1", "c": "-2,5", "d": None}
    ]
    assert spejl("query", sql, "--csv").stdout == 'a,a,b,c,d\n[red]æ\x1b,-1,\'=1+1,"-2,5",\n'


@pytest.mark.parametrize(
    "sql", ["DELETE FROM adresse", "VACUUM INTO 'copy.db'", "ATTACH 'copy.db' AS c", "SELEC 1"]
)
def test_query_changes_nothing(spejl, sql):
    assert spejl.fails("query", sql).startswith("spejl: database: ")
    assert spejl.count("adresse") == 162
    assert not (spejl.folder / "copy.db").exists()


def test_verify_names_what_differs_and_rebuild_mends_it_without_a_server(spejl, dawa):
    before = spejl.snapshot()
    dawa.configure(url="http://127.0.0.1:1/replikering")
    spejl.sql("UPDATE postnummer SET navn = 'Fejlby' WHERE nr = '9997'")
    spejl.sql("INSERT INTO postnummer (nr) VALUES ('1')")
    spejl.sql("DELETE FROM vejstykke WHERE kode = '0002'")
    spejl.sql("DELETE FROM adresse")
    spejl.sql("DROP TABLE adgangsadresse")
    assert {
        "postnummer 9997: navn is 'Fejlby', but the log says 'Spejlby'",
        "postnummer 1: the row is not in the log",
        "vejstykke 0999 0002: the row is missing",
        "adresse: 152 more rows differ",
        "adgangsadresse: the table is missing",
    } <= set(spejl("verify", status=1).stdout.splitlines())
    spejl("rebuild")
    spejl("verify")
    assert spejl.snapshot() == before
