"""The manual's examples work as printed, and its reference is whole."""

import re
from pathlib import Path

from pipelines.definitions.classes import BUILT_IN
from pipelines.definitions.schema import keys_of
from pipelines.definitions.settings import Settings
from pipelines.host import Host
from pipelines.load import load_job
from pipelines.run import run_job

DOCS = Path(__file__).parents[2] / "docs"


def test_the_guides_jobs_load_and_print_what_it_shows(folder):
    guide = (DOCS / "pipelines.md").read_text("utf-8")
    for content, name in re.findall(r"```\w+\n((?:# |<!-- )(\S+).*?)```", guide, re.DOTALL):
        folder.write(name, content)
    jobs = {file.stem: load_job(file, folder.path) for file in folder.path.glob("pipelines/*.yml")}
    shown = re.findall(r"run pipelines/(\S+)\.yml --dry-run\n(.*?)```", guide, re.DOTALL)

    assert (len(jobs), len(shown)) == (5, 3)
    for name, lines in shown:
        result = run_job(jobs[name], Host(dry_run=True))
        assert (result.errors, list(result.lines())) == ([], lines.splitlines())


def test_the_reference_names_every_setting_and_class():
    reference = (DOCS / "pipeline-reference.md").read_text("utf-8")
    names = [*keys_of(Settings), *(cls.__name__ for cls in BUILT_IN.values())]
    assert [name for name in names if name not in reference] == []
