"""The manual's commands, SQL, settings and links, tried on the demo's database."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

from daemon.cli import COMMANDS
from daemon.common import config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(*languages):
    """Tutorials are left out, since test_tutorials.py follows them."""
    pages = [page for page in PAGES if page.parent.name != "tutorials"]
    found = [page for page in pages if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages_with("console", "sql")
def test_commands_and_queries(spejl, demo, page):
    for query in blocks(page, "sql"):
        assert spejl.sql(query), query
    for file in blocks(page, "(?:yaml|html|python)"):
        if named := re.match(r"(?:#|<!--) (\w+/[\w.-]+)", file):
            (spejl.folder / named[1]).parent.mkdir(exist_ok=True)
            (spejl.folder / named[1]).write_text(file)
    for session in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ spejl (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE):
            printed = spejl(*shlex.split(command)).stdout
            assert not shown or printed.split() == shown.split(), command


@pages_with("toml")
def test_settings(tmp_path, page):
    for text in blocks(page, "toml"):
        (tmp_path / "spejl.toml").write_text(text)
        assert config.load(tmp_path / "spejl.toml").database == tmp_path / "spejl.db"


def test_the_defaults_shown_are_the_defaults(tmp_path):
    file = tmp_path / "spejl.toml"
    file.write_text(blocks(ROOT / "docs" / "reference" / "configuration.md", "toml")[0])
    shown = config.load(file)
    file.write_text(f'[datafordeler]\n[dawa]\nurl = "{shown.dawa.url}"')
    assert config.load(file) == shown


def test_every_command_and_table_is_described(spejl, demo):
    listed = (ROOT / "docs" / "reference" / "configuration.md").read_text()
    assert [command for command in COMMANDS if f"`{command}" not in listed] == []
    manual = "".join(page.read_text() for page in PAGES)
    for table in "events", "addresses", "documents", "bills", "bill_lines", "pipeline_runs":
        columns = [column.removesuffix("_cents") for column in spejl.rows(table)[0]]
        assert [c for c in columns if not re.search(f"`{c}(_cents)?`", manual)] == [], table


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert [page for page in pages if f"({page.relative_to(ROOT)})" not in readme.read_text()] == []


def test_every_name_that_the_manual_shows_can_be_imported():
    manual = "".join(path.read_text() for path in (*PAGES, *(ROOT / "docs").rglob("*.py")))
    names = set(re.findall(r"`((?:parsers|pipelines)(?:\.\w+)+)`", manual))
    for module, members in re.findall(
        r"^from ((?:parsers|pipelines)\S*) import (.*)", manual, re.M
    ):
        names.update(f"{module}.{member}" for member in members.split(", "))
    module = None
    for cell, base in re.findall(r"^\| ?(`pipelines[\w.]+`|) ?\| (\w+) \| `\w+\(", manual, re.M):
        module = cell.strip("`") or module
        names.add(f"{module}.{base}")
    names.update(f"pipelines.records.{name}" for name in ("Locator", "Page", "Row"))
    assert {"pipelines.steps.base.RowStep", "pipelines.plugins.base.Converter"} <= names
    assert all(map(pkgutil.resolve_name, names))
