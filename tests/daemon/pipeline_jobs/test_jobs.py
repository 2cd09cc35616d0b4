"""Pipelines through the real command and in the daemon."""

import re
import shutil
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest

from daemon.demo import town
from daemon.demo.loopback import Loopback, Reply
from tests.support.bills import files_in, hess
from tests.support.command import wait_for

GUIDE = (Path(__file__).parents[3] / "docs" / "guides" / "scoopi.md").read_text()
JOB = """
{top}
settings: {{ loader.fetch.delay: 0, webClient.retries: 0 }}
locatorGroups:
  shop: {{ locators: [ {{ name: a, url: "{url}/a" }}, {{ name: b, url: "{url}/b" }} ] }}
taskGroups:
  shop: {{ prices: {{ dataDef: prices }} }}
dataDefs:
  prices:
    query: {{ block: body, selector: i }}
    items: [ item: {{ name: loaf, selector: b }} ]
    dims: [ item: {{ name: seen, script: "document.getFromDate()" }} ]
"""


@pytest.fixture
def site(spejl):
    def respond(request):
        page = server.pages.get(request.path)
        page = page() if callable(page) else page
        return (
            Reply([page.encode()], 200, {"ETag": f'"{hash(page)}"'})
            if page is not None
            else Reply([], 404)
        )

    def write_job(top="key: loaf", name="shop"):
        draft = spejl.folder / "draft"
        draft.write_text(JOB.format(top=top, url=server.url))
        draft.replace(spejl.folder / "pipelines" / f"{name}.yml")

    spejl.configure()
    (spejl.folder / "pipelines").mkdir()
    with Loopback(respond) as server:
        server.pages = {"/a": "<b>Rye</b><i>38</i>", "/b": "<b>Spelt</b><i>45</i>"}
        server.write_job = write_job
        yield server
    assert "Traceback" not in spejl.log()


def run(spejl, status=0):
    return spejl("pipeline", "run", "pipelines/shop.yml", status=status).stderr


def runs(spejl, name="shop"):
    return spejl.count("pipeline_runs", f"pipeline = '{name}'")


@pytest.mark.parametrize("top", ["", "key: loaf"])
def test_only_changes_are_logged(spejl, site, top):
    site.write_job(top)
    for price in 38, 38, 41, 38, 41, 41:
        site.pages["/a"] = f"<b>Rye</b><i>{price}</i>"
        run(spejl)
    events = spejl.lines("events", "--stream", "shop")[2:]
    assert [(e["operation"], e["data"]["fact"]) for e in events] == [
        ("update", price) for price in ("41", "38", "41")
    ]
    ids = [id_ for (id_,) in spejl.sql("SELECT id FROM pipeline_runs ORDER BY started_at")]
    assert spejl.sql("SELECT url, run_id FROM shop ORDER BY item") == [
        (f"{site.url}/a", ids[4]),
        (f"{site.url}/b", ids[0]),
    ]
    spejl("verify")


def test_only_a_complete_run_deletes(spejl, site):
    site.write_job()
    run(spejl)
    site.pages = {"/a": "<b>Oat</b><i>30</i>"}
    assert "404" in run(spejl, status=1)
    site.pages = {"/a": "", "/b": ""}
    assert "found nothing" in run(spejl, status=1)
    site.pages = {"/a": "<b>Oat</b><i>1</i>", "/b": "<b>Oat</b><i>2</i>"}
    assert "repeated" in run(spejl, status=1)
    assert dict(spejl.sql("SELECT item, fact FROM shop")) == {
        "Oat": "30",
        "Rye": "38",
        "Spelt": "45",
    }
    assert "failing" in spejl("status", status=1).stdout
    site.pages["/b"] = "<b>Rye</b><i>38</i>"
    run(spejl)
    assert dict(spejl.sql("SELECT item, fact FROM shop")) == {"Oat": "1", "Rye": "38"}
    statuses = spejl.sql("SELECT status FROM pipeline_runs ORDER BY started_at")
    assert statuses == [("ok",), *[("failed",)] * 3, ("ok",)]


def test_a_job_may_change_its_key(spejl, site):
    for top in "", "key: loaf", "key: [url, loaf]", "":
        site.write_job(top)
        run(spejl)
        assert spejl.count("shop") == 2
    spejl("verify")


def test_a_dry_run_prints_and_writes_nothing(spejl, site):
    site.write_job()
    before = set(spejl.folder.rglob("*"))
    shown = spejl(
        "pipeline", "run", "pipelines/shop.yml", "--dry-run", "--set", "dateTimePattern='x'"
    )
    assert shown.stdout == "a|shop|Rye|x|38\nb|shop|Spelt|x|45\n"
    assert set(spejl.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("schedule: 61 * * * *", "shop.yml:2: schedule: '61'"),
        ("table: bills", "`bills` is spejl's own"),
        ("tabel: x", "shop.yml:2"),
    ],
)
def test_check_names_the_mistake(spejl, site, top, message):
    site.write_job(top)
    assert message in spejl.fails("pipeline", "check", "pipelines/shop.yml")


def test_a_job_cannot_take_a_table_that_is_not_its_own(spejl, site):
    site.write_job("table: first")
    run(spejl)
    spejl.sql("CREATE TABLE mine (x)")
    site.write_job("table: mine")
    (spejl.folder / "output/data.txt").write_text("as it was")
    assert "did not make it" in run(spejl, status=1)
    assert (spejl.folder / "output/data.txt").read_text() == "as it was"
    site.write_job("table: first", "other")
    assert "belongs to pipeline:shop" in spejl.fails("pipeline", "run", "pipelines/other.yml")
    assert spejl.count("pipeline_runs", "status = 'failed'") == 2
    site.write_job("table: first")
    assert "also used by shop.yml" in spejl("pipeline", "check", "pipelines", status=1).stderr


def test_the_daemon_runs_jobs_picks_up_edits_and_survives_a_broken_one(spejl, site):
    site.write_job("key: loaf\nschedule: 200ms")
    spejl.daemon()
    wait_for(lambda: runs(spejl))
    site.pages["/a"] = "<b>Rye</b><i>41</i>"
    wait_for(lambda: spejl.count("shop", "fact = '41'"))
    assert [e["operation"] for e in spejl.lines("history", "shop", "Rye")] == ["insert", "update"]
    assert "Rye" in (spejl.folder / "output/shop/data.txt").read_text()

    site.write_job("key: [\nschedule: 200ms", "broken")
    wait_for(lambda: "pipeline:broken" in spejl.log())
    jobs = {job["name"]: job for job in spejl.json("status", "--json", status=1)["jobs"]}
    assert (jobs["pipeline:broken"]["state"], jobs["pipeline:shop"]["state"]) == ("failing", "ok")
    assert jobs["pipeline:shop"]["next_at"] > jobs["pipeline:shop"]["succeeded_at"]
    site.write_job("schedule: 1h", "broken")
    site.write_job("key: loaf\nschedule: 200ms\ntable: renamed")
    wait_for(lambda: runs(spejl, "broken") and spejl.count("renamed"))


def test_a_missed_run_is_made_up_once_and_a_run_not_yet_due_waits(spejl, site):
    far_off = f"schedule: 0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"
    for name in "shop", "fresh":
        site.write_job(far_off, name)
    site.write_job("schedule: 100ms", "clock")
    run(spejl)
    spejl.sql("UPDATE spejl_health SET attempted_at = '2020-01-01T00:00:00Z'")
    for _ in range(2):
        ticks, daemon = runs(spejl, "clock"), spejl.daemon()
        wait_for(lambda ticks=ticks: runs(spejl, "clock") > ticks + 3 and runs(spejl) > 1)
        daemon.terminate()
        daemon.wait()
    assert (runs(spejl), runs(spejl, "fresh")) == (2, 0)


def test_runs_never_overlap_and_one_cut_short_is_due_again(spejl, site):
    asked, release = [], threading.Event()
    site.pages["/a"] = lambda: asked.append(1) or (release.wait() and "<b>Rye</b><i>38</i>")
    site.write_job("schedule: 50ms")
    site.write_job("schedule: 1h", "other")
    daemon = spejl.daemon()
    wait_for(lambda: len(asked) == 2)
    assert "already running" in run(spejl, status=1)
    assert len(asked) == 2
    daemon.terminate()
    assert daemon.wait(10) == 0
    release.set()
    assert spejl.count("pipeline_runs", "error LIKE '%stopped%'") == 2
    spejl.daemon()
    wait_for(lambda: spejl.count("other"))


@pytest.mark.parametrize("then", [("pipeline", "run", "pipelines/shop.yml"), None])
def test_a_killed_run_leaves_a_row(spejl, site, then):
    asked, release = [], threading.Event()
    site.pages["/a"] = lambda: asked.append(1) or (release.wait() and "<b>Rye</b><i>38</i>")
    site.write_job()
    process = spejl.start("pipeline", "run", "pipelines/shop.yml")
    wait_for(lambda: asked)
    process.kill()
    process.communicate()
    release.set()
    spejl(*then) if then else spejl.daemon()
    wait_for(lambda: spejl.count("pipeline_runs", "status = 'failed' AND error LIKE '%killed%'"))
    assert runs(spejl) == (2 if then else 1)


def test_force_accepts_a_held_run(spejl, site):
    site.write_job()
    run(spejl)
    site.pages = {"/a": "<b>Rye</b><i><u>38</u></i>", "/b": "<b>Spelt</b><i><u>45</u></i>"}
    assert "--force" in run(spejl, status=1)
    spejl("pipeline", "run", "pipelines/shop.yml", "--force")
    run(spejl)
    assert spejl.sql("SELECT DISTINCT fact FROM shop") == [("-",)]


def install_from_guide(spejl, name):
    (spejl.folder / "pipelines").mkdir(exist_ok=True)
    text = re.search(rf"```yaml\n(# pipelines/{name}\n.*?)```", GUIDE, re.DOTALL)[1]
    (spejl.folder / "pipelines" / name).write_text(text)
    return spejl.folder / "pipelines" / name


def test_the_guides_nightly_csv_of_new_addresses(spejl, dawa, register):
    install_from_guide(spejl, "new-addresses.yml")
    spejl("run", "--once")
    register.commit(next(iter(town.later_changes().values())))
    spejl("run", "--once")
    header, *lines = (spejl.folder / "output/new-addresses.csv").read_text().splitlines()
    assert (header, len(lines)) == ("id,label,lat,lon", 163)


def test_a_job_hands_documents_to_the_inbox_once(spejl, site):
    site.pages["/bill.json"] = hess(1).decode()
    job = install_from_guide(spejl, "fetch-bills.yml")
    job.write_text(
        f"{job.read_text()}            reach: private\nsettings: {{loader.fetch.delay: 0}}"
    )
    spejl("run", "--once", status=1)
    spejl.sql("CREATE TABLE bill_links AS SELECT ? AS fact, 'a' AS item", f"{site.url}/bill.json")
    for _ in range(2):
        spejl("run", "--once")
    assert (spejl.count("bills"), len(files_in(spejl, "archive"))) == (1, 1)
    spejl("forget", spejl.rows("documents")[0]["id"])
    assert b"INVOICE INFORMATION" not in spejl.database.read_bytes()
    spejl("run", "--once")
    assert spejl.count("bills") == spejl.count("spejl_pages", "instr(content, 'INVOICE')") == 0


def test_a_renamed_job_keeps_its_table(spejl, site):
    site.write_job("table: prices\nkey: loaf", "old")
    spejl("run", "--once")
    (spejl.folder / "pipelines/old.yml").rename(spejl.folder / "pipelines/shop.yml")
    site.pages["/a"] = "<b>Rye</b><i>41</i>"
    run(spejl)
    assert [event["data"]["fact"] for event in spejl.lines("history", "prices", "Rye")] == [
        "38",
        "41",
    ]


@pytest.mark.parametrize("parser", ["jsoup", "htmlunit"])
def test_scoopis_examples_through_the_command(spejl, shared_data, parser, long):
    shutil.copytree(shared_data / "scoopi" / "defs", spejl.folder / "defs")
    when = "01-02-2026 03:04:05"
    settings = {
        "scoopi.fact.notFound.replaceWith": "-",
        "scoopi.dateTimePattern": "dd-MM-yyyy HH:mm:ss",
        "scoopi.runDateTimeText": when,
        "scoopi.defs.defaultSteps": "jsoupDefault" if parser == "jsoup" else "htmlUnitDefault",
    }
    options = [f"--set={key}={value}" for key, value in settings.items()]
    cases = [
        file.parent
        for file in sorted(spejl.folder.glob(f"defs/examples/*/{parser}/ex-*/expected.txt"))
        if file.parent.name != "ex-8a"
    ]
    assert len(cases) == {"jsoup": 16, "htmlunit": 15}[parser]
    for case in cases if long else cases[::3]:
        spejl("pipeline", "run", case, *options)
        expected = re.sub(r"%\{\w+\}", when, (case / "expected.txt").read_text()).splitlines()
        assert sorted((spejl.folder / "output/data.txt").read_text().splitlines()) == sorted(
            expected
        )
        assert spejl.count(case.name.replace("-", "_")) == len(expected)
    spejl("verify")


def test_one_page_that_turns_blank_deletes_nothing_unless_allowed(spejl, site):
    site.write_job()
    run(spejl)
    site.pages["/b"] = "<p>Back soon"
    assert "found nothing where earlier runs" in run(spejl, status=1)
    assert spejl.count("shop") == 2
    spejl("pipeline", "run", "pipelines/shop.yml", "--set", "parser.allowEmptyPages=true")
    assert spejl.sql("SELECT item FROM shop") == [("Rye",)]
    run(spejl)
