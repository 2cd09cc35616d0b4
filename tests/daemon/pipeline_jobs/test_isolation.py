"""A job's own Python runs in a child process, and cannot hold up or break anything else."""

import json
import threading
from textwrap import indent

import pytest

from daemon.common import config
from daemon.demo.loopback import Loopback, Reply
from daemon.pipeline_jobs import isolation
from daemon.pipeline_jobs.folder import JobFile
from pipelines.errors import DefinitionError
from store.state import site_turns as turns_module
from store.state.site_turns import site_turns
from tests.support.command import is_running, wait_for

STEP = """
import os, pathlib, time
from pipelines.steps.base import RowStep
def note_pid():
    pathlib.Path(__file__).parents[2].joinpath("pid").write_text(str(os.getpid()))
{at_import}
class Step(RowStep):
    def run(self, rows, context):
        for row in rows:
{for_each_row}
            yield row
"""
HANG = "note_pid(); time.sleep(600)"


@pytest.fixture
def write_job(spejl):
    def write(name="own", at_import="", for_each_row="pass", url="page.html", **top):
        step = {"class": "steps.Step", "previous": "filter", "next": "appender"}
        task = {"dataDef": "d", "steps": {"jsoupDefault": {} if name == "plain" else {"s": step}}}
        item = {"name": "n", "value": "n", "indexRange": "1-"}
        query = {"block": "body", "selector": "p:nth-child(%{item.index})"}
        job = {
            "locatorGroups": {"g": {"locators": [{"name": "n", "url": url}]}},
            "taskGroups": {"g": {"t": task}},
            "dataDefs": {"d": {"query": query, "items": [{"item": item}]}},
        }
        folder = spejl.folder / "pipelines" / name
        folder.mkdir(parents=True, exist_ok=True)
        code = STEP.format(at_import=at_import, for_each_row=indent(for_each_row, " " * 12))
        (folder / "steps.py").write_text(code)
        (folder / "job.yml").write_text(json.dumps(job | top))
        return folder

    spejl.configure()
    (spejl.folder / "page.html").write_text("<p>1<p>2<p>3<p>4<p>5<p>6")
    return write


def pid_of_child(spejl):
    file = spejl.folder / "pid"
    return int(wait_for(lambda: file.exists() and file.read_text()))


def job_status(spejl, status):
    jobs = spejl.json("status", "--json", status=status)["jobs"]
    return next(job for job in jobs if job["name"] == "pipeline:own")


def test_what_it_prints_is_no_result_and_status_does_not_import_it(spejl, write_job):
    job = write_job(at_import="print('hello'); note_pid()", for_each_row="print('a row')")
    shown = spejl("pipeline", "run", job, "--dry-run")
    assert shown.stdout == "".join(f"n|g|n|{n}\n" for n in range(1, 7))
    assert "hello\na row\n" in shown.stderr
    spejl("run", "--once")
    assert spejl.count("own") == 6
    (spejl.folder / "pid").unlink()
    assert job_status(spejl, 0)["state"] == "ok"
    assert not (spejl.folder / "pid").exists()


def test_a_file_that_it_leaves_open_is_flushed(spejl, write_job):
    job = write_job(at_import="log = open('log.txt', 'w')", for_each_row="log.write('x')")
    spejl("pipeline", "run", job)
    assert (spejl.folder / "log.txt").read_text() == "xxxxxx"


def test_a_hanging_import_holds_up_neither_other_jobs_nor_status_nor_a_stop(spejl, write_job):
    write_job(at_import=HANG, schedule="1h")
    write_job("plain", schedule="1h")
    write_job("sound", schedule="1h")
    daemon = spejl.daemon()
    child = pid_of_child(spejl)
    wait_for(lambda: spejl.count("plain") and spejl.count("sound"))
    assert job_status(spejl, 0)["state"] == "new"
    assert is_running(child)
    daemon.terminate()
    assert daemon.wait(20) == 0
    assert not is_running(child)


def test_loading_has_a_time_limit(spejl, write_job, monkeypatch):
    monkeypatch.setattr(isolation, "LOAD_SECONDS", 0.5)
    file = JobFile(write_job(at_import=HANG), config.load(spejl.folder / "spejl.toml"))
    with pytest.raises(DefinitionError, match=r"own:1: .* took more than 0.5 s to load"):
        isolation.check(file, file.load()[0], threading.Event())


def test_status_shows_the_daemons_check_until_the_python_is_mended(spejl, write_job):
    job = write_job(at_import="1 / 0")
    assert "ZeroDivisionError" in spejl.fails("pipeline", "check", job)
    spejl.daemon()
    wait_for(lambda: spejl.count("spejl_health", "error LIKE '%ZeroDivisionError%'"))
    assert "steps.py:6" in job_status(spejl, 1)["error"]
    write_job(schedule="1h")
    wait_for(lambda: spejl.count("spejl_health", "name = 'pipeline:own'"))
    assert job_status(spejl, 0)["state"] == "ok"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (HANG, "made no progress for 1 s (run.stallTimeout)"),
        ("note_pid(); 10**10**10", "made no progress"),
        ("note_pid(); os._exit(7)", "ended its process with exit status 7"),
    ],
    ids=["sleep", "holds the interpreter", "exit"],
)
def test_a_run_that_stalls_or_crashes_is_ended_and_recorded(spejl, write_job, code, cause):
    job = write_job(for_each_row=code, settings={"run.stallTimeout": 1000})
    assert cause in spejl.fails("pipeline", "run", job)
    assert not is_running(pid_of_child(spejl))
    [run] = spejl.rows("pipeline_runs")
    assert cause in run["error"] and cause in job_status(spejl, 1)["error"]


def test_a_slow_site_and_slow_rows_are_no_stall(spejl, write_job):
    def respond(request):
        threading.Event().wait(1.8)
        return Reply([(spejl.folder / "page.html").read_bytes()])

    settings = {"run.stallTimeout": 1500, "loader.obeyRobots": False}
    with Loopback(respond) as site:
        job = write_job(for_each_row="time.sleep(0.3)", url=site.url, settings=settings)
        spejl("pipeline", "run", job)
    assert spejl.count("own") == 6


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_hanging_run_ends_with_the_daemon(spejl, write_job, ending):
    write_job(for_each_row=HANG, schedule="1h")
    daemon = spejl.daemon()
    child = pid_of_child(spejl)
    getattr(daemon, ending)()
    status = daemon.wait(20)
    wait_for(lambda: not is_running(child))
    if ending == "terminate":
        assert (status, spejl.count("pipeline_runs", "error LIKE '%stopped%'")) == (0, 1)


def test_jobs_with_python_cannot_share_a_file(spejl, write_job):
    encoder = {"plugin": {"name": "csv", "class": "CsvEncoder"}}
    plugin = {"name": "f", "class": "FileAppender", "file": "same.csv", "plugins": [encoder]}
    steps = {
        "s": {"class": "steps.Step", "previous": "filter", "next": "appender"},
        "appender": {"class": "DataAppender", "previous": "s", "next": "end"},
    }
    steps["appender"]["plugins"] = [{"plugin": plugin}]
    for name in "own", "other":
        write_job(name, taskGroups={"g": {"t": {"dataDef": "d", "steps": {"jsoupDefault": steps}}}})
    spejl("run", "--once", status=1)
    assert "same.csv is also used by other" in job_status(spejl, 1)["error"]


def test_turns_at_a_site_are_shared_until_the_machine_restarts(store, monkeypatch):
    monkeypatch.setattr(turns_module, "monotonic", lambda: 500.0)
    with site_turns(store) as turns:
        turns["shop.example"] = 501.0
    with site_turns(store) as turns:
        assert turns == {"shop.example": 501.0}
    monkeypatch.setattr(turns_module, "monotonic", lambda: 20.0)
    with site_turns(store) as turns:
        assert turns == {}
