"""What the import linter's contracts cannot say."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
PACKAGES = "daemon", "parsers", "pipelines", "store"


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_only_the_log_and_its_migrations_name_its_tables():
    files = (file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    table = re.compile(r"\blog_(entries|batches|streams|layouts|declarations|positions)\b")
    folders = {
        str(file.parent.relative_to(ROOT)) for file in files if table.search(file.read_text())
    }
    assert folders == {"store/log", "store/migrations"}
