"""The table that a run hands over: its columns, its key, and when it is not to be trusted."""

import re
from datetime import UTC, datetime
from hashlib import blake2b

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.runtime.columns import sql_name

LOAVES = {
    "query": {"block": "p:nth-child(%{item.index})", "selector": "b"},
    "items": [{"name": "loaf", "selector": "a", "indexRange": "1-3"}],
    "dims": [
        {"name": "url", "selector": "a attribute: href"},
        {"name": "Set på", "script": "document.getFromDate()"},
    ],
}


def loaves(*names):
    return "".join(f"<p><a href=/{name}>{name}</a><b>{n}</b>" for n, name in enumerate(names))


def test_columns_and_the_default_key(folder):
    folder.write("page.html", loaves("rye", "rye"))
    folder.define(LOAVES)
    table = folder.run().table
    rows = list(table)
    assert rows[1] == {
        "locator": "n",
        "locator_group": "g",
        "task": "read",
        "url": "page.html",
        "item_name": "loaf",
        "item": "rye",
        "url_value": "/rye",
        "set_paa": "2026-03-04T05:06:07.000+0100",
        "fact": "1",
        "occurrence": 2,
    }
    assert table.uncompared_columns == {"set_paa"}
    assert set(table.columns) - set(table.key) == {"set_paa", "fact"}
    assert (rows[2]["item"], rows[2]["url_value"], rows[2]["fact"]) == ("", "", "not found")

    later = folder.run(now=datetime(2027, 1, 1, tzinfo=UTC)).table
    assert [row | {"set_paa": 0} for row in later] == [row | {"set_paa": 0} for row in rows]


@pytest.mark.parametrize(("key", "column"), [("loaf", "item"), ("url", "url_value")])
def test_a_named_key_leaves_out_rows_past_the_end_of_the_page(folder, key, column):
    folder.write("page.html", loaves("rye", "spelt"))
    folder.define(LOAVES, key=key)
    result = folder.run()
    assert (result.errors, result.table.key, len(result.table)) == ([], (column,), 2)
    assert "occurrence" not in result.table.columns


def test_a_repeated_key_fails_the_run(folder):
    folder.write("page.html", loaves("rye", "spelt", "rye"))
    folder.define(LOAVES, key="loaf")
    result = folder.run()
    assert "the key item='rye' is repeated" in result.errors[0]
    assert list(result.table) == []
    assert not folder.output.exists()


def test_the_run_date_cannot_be_in_the_key(folder):
    folder.define(LOAVES, key="Set på")
    assert "holds the date of the run" in folder.problems()[0]


def test_a_scrape_that_finds_nothing_overwrites_nothing(folder):
    folder.define(LOAVES)
    folder.write("page.html", loaves("rye"))
    folder.lines()
    before = folder.output.read_text()
    folder.write("page.html", "<h1>Closed for the holidays")
    result = folder.run({"fact.notFound.replaceWith": "-"})
    assert "only not-found facts" in result.errors[0]
    assert list(result.table) == []
    assert folder.output.read_text() == before


def test_one_task_that_finds_nothing_is_a_warning(folder):
    folder.write("page.html", "<h1>open")
    folder.define(group={"loaves": {"dataDef": "loaves"}}, dataDefs={"loaves": LOAVES})
    result = folder.run()
    assert result.errors == []
    assert "the task `loaves` found nothing" in result.warnings[0]


def test_a_partial_run_keeps_the_other_pages_rows_and_writes_no_file(folder):
    folder.write("page.html", "<h1>open")
    folder.define(urls=["absent.html", "page.html"])
    result = folder.run()
    assert result.errors == [f"absent.html: there is no file {folder.path}/absent.html"]
    assert [row["fact"] for row in result.table] == ["open"]
    assert not folder.output.exists()


@given(st.text())
def test_any_text_gives_a_safe_and_stable_name(text):
    name = sql_name(text, "column")
    assert re.fullmatch("(?!sqlite_)[a-z][a-z0-9_]*", name)
    assert sql_name(name, "column") == name


def test_a_digest_is_of_the_sorted_values_that_are_compared_and_not_null(folder):
    """Stored tables are keyed by it, so another recipe would replace all their rows."""
    folder.write("page.csv", "z,class,gap,seen\n1,æ,,now\n1,æ,,then\n")
    columns = "{z: {type: number}, class: class, gap: gap, seen: {compare: false}}"
    folder.write(folder.job_file, f"url: page.csv\ncolumns: {columns}")
    digest = blake2b('{"class":"æ","z":1.0}'.encode(), digest_size=12).hexdigest()
    keys = [(row["digest"], row["occurrence"]) for row in folder.run().table]
    assert keys == [(digest, 1), (digest, 2)]
