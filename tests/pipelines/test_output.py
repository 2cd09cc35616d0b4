"""Files and CSV, with rows from SQL; and the other steps that reach the rest of spejl."""

import csv
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipelines.runtime.blocks import BATCH


def appender(file="out.csv", encoder=None, **options):
    encoders = [{"plugin": {"name": "csv", "class": "CsvEncoder", **(encoder or {})}}]
    plugin = {"name": "out", "class": "FileAppender", "file": file, "plugins": encoders, **options}
    return {"class": "DataAppender", "next": "end", "plugins": [{"plugin": plugin}]}


def export(folder, sql="select 1", top=None, **options):
    loader = {"class": "SqlLoader", "previous": "start", "next": "appender", "sql": sql}
    steps = {"loader": loader, "appender": appender(**options) | {"previous": "loader"}}
    job = {"taskGroups": {"export": {"all": {"steps": {"sqlDefault": steps}}}}, **(top or {})}
    folder.write(folder.job_file, json.dumps(job))
    return folder.path / "out.csv"


def sqlite(sql):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        yield from map(dict, connection.execute(sql))


def giving(*values):
    return lambda sql: ({"value": value} for value in values)


def test_a_query_becomes_a_csv_and_typed_rows(folder):
    sql = "select 'Vej 1, st.' as Label, -2.5 as x, null as door, 7 as run_id, x'ff' as raw"
    file = export(folder, f"{sql} from (values (1), (2))", encoder={"header": True})
    first, second = folder.run(query=sqlite).table
    assert file.read_text() == "Label,x,door,run_id,raw\n" + '"Vej 1, st.",-2.5,,7,ff\n' * 2
    assert second == first | {"occurrence": 2}
    assert first | {"digest": ""} == {
        "url": "task:export/all",
        "digest": "",
        "occurrence": 1,
        "label": "Vej 1, st.",
        "x": -2.5,
        "door": None,
        "run_id_value": 7,
        "raw": b"\xff",
    }


@pytest.mark.parametrize(("key", "column"), [("Id", "id"), ("id", "id"), ("url", "url_value")])
def test_a_querys_column_as_the_key(folder, key, column):
    export(folder, "select 1 as Id, 'a' as url union select 2, 'b'", top={"key": key})
    result = folder.run(query=sqlite)
    assert (result.errors, result.table.key, len(result.table)) == ([], (column,), 2)


def test_a_key_that_the_query_lacks(folder):
    export(folder, "select 1 as id", top={"key": "number"})
    assert "no row has the key `number`" in folder.error(query=sqlite)


def test_an_empty_result_is_fine_and_empties_the_file(folder):
    file = export(folder)
    folder.lines(query=giving("yesterday"))
    assert folder.lines(query=giving()) == []
    assert file.read_text() == ""


def test_a_failing_query_leaves_the_file(folder):
    file = export(folder, "select * from absent")
    folder.lines(query=giving("kept"))
    assert "no such table: absent" in folder.error(query=sqlite)
    assert file.read_text() == "kept\n"


def test_more_rows_than_stay_in_memory(folder):
    file = export(folder)
    numbers = list(range(2 * BATCH + 1))
    table = folder.run(query=giving(*numbers)).table
    assert [row["value"] for row in table] == numbers == list(map(int, file.read_text().split()))


def test_a_job_without_a_table(folder):
    file = export(folder, top={"table": False})
    result = folder.run(query=giving("a"))
    assert (folder.load().table, len(result.table), result.row_count) == (None, 0, 1)
    assert file.read_text() == "a\n"


def test_appending_runs_lose_nothing_and_write_one_header(folder):
    file = export(folder, append=True, encoder={"header": True})
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: folder.lines(query=giving(n)), range(8)))
    header, *lines = file.read_text().split()
    assert (header, sorted(lines)) == ("value", list("01234567"))


def test_replacing_keeps_the_mode_and_clears_what_a_killed_run_left(folder):
    file = export(folder)
    folder.write("out.csv", "old")
    folder.write(".out.csv.tmp", "half a fi")
    file.chmod(0o600)
    with file.open() as reader:
        folder.lines(query=giving("new"))
        assert reader.read() == "old"
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new\n", 0o600)
    assert sorted(path.name for path in folder.path.iterdir()) == ["out.csv", "shop"]


def test_a_file_that_cannot_be_written(folder):
    export(folder, file="taken/out.csv")
    folder.write("taken", "a file, not a folder")
    assert "cannot write" in folder.error(query=giving(1))


def test_a_dry_run_writes_nothing(folder):
    export(folder, file="new/out.csv")
    assert folder.lines(query=giving("a"), dry_run=True) == ["a"]
    assert [path.name for path in folder.path.iterdir()] == ["shop"]


def test_formulas_stay_text_and_numbers_stay_numbers(folder):
    export(folder, encoder={"delimiter": ";"})
    formulas = ["=1+1", "@SUM(A1)", "+45 12", "-1+A1", "-5 kr.+A1", " =A1", "\t=A1"]
    numbers = ["-", "-5", "+1,234.50", "-1.234,5", "-3%", "-1e-9", "-.5", "-5 kr.", "-1 234 DKK"]
    numbers += ["+45 20 30 40 50"]
    assert folder.lines(query=giving(*formulas, *numbers)) == [f"'{f}" for f in formulas] + numbers


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(st.text('aø ,|"\r\n'), min_size=1, max_size=4), st.sampled_from(",|"))
def test_a_csv_reader_gets_the_values_back(folder, values, delimiter):
    file = export(folder, encoder={"delimiter": delimiter})
    folder.lines(query=lambda sql: [{f"c{n}": value for n, value in enumerate(values)}])
    with file.open(newline="", encoding="utf-8") as lines:
        assert list(csv.reader(lines, delimiter=delimiter)) == [values]


def test_each_appender_writes_its_own_file_and_tags_count_pages(folder):
    def task(file, **encoder):
        step = appender(file, encoder) | {"previous": "filter"}
        return {"dataDef": "d", "steps": {"jsoupDefault": {"appender": step}}}

    for n in (1, 2):
        folder.write(f"{n}.html", f"<h1>p{n}")
    folder.define(
        urls=["1.html", "2.html"], task=task("a.csv", includeTags=True), group={"b": task("b.csv")}
    )
    folder.lines({"appender.file.baseDir": "files"})
    assert (folder.path / "files/a.csv").read_text() == "n,g,1,1,1,t,p1\nn,g,2,1,1,t,p2\n"
    assert (folder.path / "files/b.csv").read_text() == "n,g,t,p1\nn,g,t,p2\n"


def seed(folder, sql, **options):
    seeder = {"class": "SqlSeeder", "previous": "start", "next": "loader", "sql": sql, **options}
    folder.define(task={"steps": {"jsoupDefault": {"seeder": seeder}}}, locatorGroups={})


def test_locators_from_sql(folder, site):
    site.pages["/"] = "<h1>open"
    seed(folder, f"select 'bakery' as name, '{site.url}' as url", reach="private")
    assert folder.lines(query=sqlite) == ["bakery|g|t|open"]
    assert folder.lines(query=giving()) == []


def test_urls_from_sql_are_not_trusted_by_default(folder, site):
    seed(folder, f"select '{site.url}' as url")
    assert "needs `reach: private`" in folder.error(query=sqlite)
    assert site.connections == 0
    seed(folder, "select 'page.html' as url")
    assert "needs `reach: folder`" in folder.error(query=sqlite)


@pytest.mark.parametrize(
    ("path", "name"),
    [("/bills/2026-01.pdf", "2026-01.pdf"), ("/..%2F.get?id=1", "get.pdf"), ("/", "document.pdf")],
)
def test_documents_go_to_the_inbox(folder, site, path, name):
    site.pages[path] = (200, {"Content-Type": "application/pdf"}, b"%PDF made up")
    folder.define(urls=[site.url + path], taskGroups={"g": {"fetch": {"steps": "inboxDefault"}}})
    inbox = {}
    assert folder.lines(drop=inbox.__setitem__, dry_run=True)[0].startswith(f"{name}|")
    assert inbox == {}
    [row] = folder.run(drop=inbox.__setitem__).table
    assert inbox == {row["file_name"]: b"%PDF made up"}


LOGIN = "<!DOCTYPE html><form><input type=Password></form>"


@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        ("/bill", (302, {"Location": "/login"}, ""), "redirected to a login form, http"),
        ("/bill", (302, {"Location": "/sso"}, ""), "redirected to a web page, http"),
        ("/bill", LOGIN, "this is a login form"),
        ("/bill.pdf", (200, {"Content-Type": "application/pdf"}, "<p>Sorry"), "is a web page"),
        ("/bill", (302, {"Location": "/files/1"}, ""), None),
        ("/bill.xml", "<?xml version='1.0'?><Invoice/>", None),
        ("/bill.html", "<p>Total: 38", None),
    ],
)
def test_a_web_page_in_place_of_a_document_is_refused(folder, site, path, answer, cause):
    site.pages = {path: answer, "/login": LOGIN, "/sso": "<script></script>", "/files/1": "%PDF"}
    folder.define(urls=[site.url + path], taskGroups={"g": {"fetch": {"steps": "inboxDefault"}}})
    inbox = {}
    errors = folder.run(drop=inbox.__setitem__).errors
    assert (cause in errors[0] and not inbox) if cause else (inbox and not errors)
