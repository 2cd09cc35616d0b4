"""The manual's reference is whole."""

from pathlib import Path

from pipelines.definitions.classes import BUILT_IN
from pipelines.definitions.schema import keys_of
from pipelines.definitions.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_names_every_setting_and_class():
    reference = (DOCS / "pipeline-reference.md").read_text("utf-8")
    names = [*keys_of(Settings), *(cls.__name__ for cls in BUILT_IN.values())]
    assert [name for name in names if name not in reference] == []
