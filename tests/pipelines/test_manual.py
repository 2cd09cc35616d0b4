"""The manual's reference is whole."""

import re
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest

from pipelines.definitions.schema import keys_of
from pipelines.definitions.settings import Settings
from pipelines.loading.classes import BUILT_IN
from pipelines.records import Locator, Page, Row

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_names_every_setting_and_class():
    reference = "".join(
        (DOCS / name).read_text()
        for name in ("reference/pipeline-reference.md", "guides/scoopi.md")
    )
    names = [*keys_of(Settings), *(cls.__name__ for cls in BUILT_IN.values())]
    assert [name for name in names if name not in reference] == []


def test_the_names_that_the_manual_shows_can_be_imported():
    reference = (DOCS / "reference" / "pipeline-reference.md").read_text("utf-8")
    table = reference.partition("## Classes to extend")[2].partition("\n#")[0]
    names, module = [], None
    for cell, name in re.findall(r"^\| ?(?:`([\w.]+)` )?\| (\w+) \| `", table, re.MULTILINE):
        names.append((module := cell or module, name))
    assert len(names) == 10
    names += [("pipelines.records", name) for name in ("Locator", "Page", "Row", "Reach")]
    names += [("pipelines.errors", "RunFailed"), ("pipelines.definitions.schema", "Options")]
    assert [name for module, name in names if not hasattr(import_module(module), name)] == []


@pytest.mark.parametrize("record", [Locator, Page, Row])
def test_the_reference_has_the_fields_of_the_records(record):
    reference = (DOCS / "reference" / "pipeline-reference.md").read_text("utf-8")
    signature = re.search(rf"`{record.__name__}\((.*?)\)`", reference)[1]
    assert signature.split(", ") == [field.name for field in fields(record)]
