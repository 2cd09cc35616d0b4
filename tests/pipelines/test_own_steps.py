"""Steps and plugins that a user writes."""

import pytest

from pipelines.loading.load import load_job
from pipelines.run import run_job
from pipelines.runtime.context import Host

STEP = """
from __future__ import annotations
from pipelines.definitions.schema import Options
from pipelines.steps.base import RowStep
{imports}

class ShoutOptions(Options):
    times_over: int = 1

class Shout(RowStep):
    options: ShoutOptions

    def run(self, rows, context):
        for row in rows:
            row.values["loud"] = {expression} * self.options.times_over
            yield row
"""


@pytest.fixture
def shop(folder):
    step = {"class": "steps.Shout", "previous": "filter", "next": "appender", "timesOver": 2}
    folder.define(task={"steps": {"jsoupDefault": {"shout": step}}})
    folder.write("page.html", "<h1>open")
    return folder


def write_step(folder, expression, imports="", job="shop"):
    folder.write(f"{job}/steps.py", STEP.format(expression=expression, imports=imports))


def test_a_step_with_options_adds_a_column(shop):
    write_step(shop, "'!'")
    assert shop.lines() == ["t|open|!!"]
    assert [row["loud"] for row in shop.run().table] == ["!!"]


@pytest.mark.parametrize(
    "imports",
    [
        "from marks.loud import MARK",
        "from .marks.loud import MARK",
        "import marks.loud; MARK = marks.loud.MARK",
        "from marks import loud; MARK = loud.MARK",
    ],
)
def test_an_edit_is_picked_up_in_imported_files_too(shop, imports):
    write_step(shop, "MARK", imports)
    for mark in "!?":
        shop.write("shop/marks/loud.py", f"MARK = '{mark}'")
        assert shop.lines() == [f"t|open|{mark * 2}"]
    assert not list(shop.path.rglob("__pycache__"))


def test_two_jobs_can_name_their_files_alike(shop):
    shop.write("other/job.yml", shop.job_file.read_text())
    write_step(shop, "'!'")
    write_step(shop, "'?'", job="other")
    jobs = [load_job(shop.path / name, shop.path) for name in ("shop", "other")]
    lines = [line for job in jobs for line in run_job(job, Host(dry_run=True)).lines()]
    assert lines == ["n|g|t|open|!!", "n|g|t|open|??"]


def test_a_plugin_from_an_installed_package(folder, tmp_path, monkeypatch):
    source = """
        from pipelines.plugins.base import Converter

        class Length(Converter):
            def convert(self, value, context):
                return len(value)
    """
    folder.write(tmp_path / "site-packages/made_up_plugins.py", source)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    plugins = [{"plugin": {"name": "n", "class": "made_up_plugins.Length", "item": "fact"}}]
    step = {"class": "DataConverter", "previous": "filter", "next": "appender", "plugins": plugins}
    folder.define(task={"steps": {"jsoupDefault": {"count": step}}})
    folder.write("page.html", "<h1>open")
    assert [row["fact"] for row in folder.run().table] == [4]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("import sys\nsys.exit(1)", "steps.py:2"),
        ("class Shouts: pass", "did you mean `Shouts`?"),
        (STEP.format(imports="", expression=1).replace("def run", "def go"), "abstract method"),
        (STEP.format(imports="", expression=1).replace(": ShoutOptions", ": dict"), "Options"),
        (STEP.format(imports="", expression=1).replace(": int", ": Absent"), "Absent"),
    ],
    ids=["syntax", "exit", "name", "no run", "options", "annotation"],
)
def test_a_broken_file_is_a_problem_of_the_job(shop, source, cause):
    shop.write("shop/steps.py", source)
    assert cause in shop.problems()[0]


@pytest.mark.parametrize(
    ("expression", "cause"), [("1 / 0", "ZeroDivisionError"), ("int('x')", "ValueError")]
)
def test_an_exception_is_an_error_with_its_line(shop, expression, cause):
    write_step(shop, expression)
    error = shop.error()
    assert error.startswith(f"page.html, task read: {cause}")
    assert error.endswith("steps.py:15)")


def test_a_seeder_a_loader_and_a_script(folder):
    source = """
        from pipelines.plugins.base import Script
        from pipelines.records import Locator, Page, Row
        from pipelines.steps.base import Loader, Seeder

        class Two(Seeder):
            def run(self, nothing, context):
                return [Locator("n", context.task.group, url) for url in ("a", "b")]

        class Echo(Loader):
            def run(self, locator, context):
                return Page(locator.url, f"<h1>{locator.url}".encode(), context.run.time)

        class Twice(Script):
            def execute(self, rows, context):
                return [Row({"fact": row.values["fact"]}) for row in rows for _ in range(2)]
    """
    folder.write("shop/own.py", source)
    script = {"plugins": [{"plugin": {"name": "twice", "class": "own.Twice"}}]}
    steps = {
        "loader": {"class": "own.Echo", "previous": "seeder", "next": "parser"},
        "script": {"class": "Scripter", "previous": "filter", "next": "appender", **script},
    }
    folder.define(task={"steps": {"jsoupDefault": steps}})
    table = folder.run({"seeder.class": "own.Two"}).table
    assert [f"{row['fact']}{row['occurrence']}" for row in table] == ["a1", "a2", "b1", "b2"]
