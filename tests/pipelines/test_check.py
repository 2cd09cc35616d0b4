"""What loading a job refuses, and that it says where."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipelines.errors import DefinitionError
from pipelines.loading.load import load_job

JOB = """\
locatorGroups:
  bakery:
    locators: [ { name: rye, url: page.html } ]
taskGroups:
  bakery:
    prices:
      dataDef: price
      steps:
        jsoupDefault:
          dates:
            class: DataConverter
            previous: filter
            next: appender
            plugins:
              - plugin:
                  name: roll
                  class: org.codetab.scoopi.plugin.converter.DateRoller
                  item: day
                  inPattern: MMM yyyy
                  outPattern: yyyy-MM-dd
                  roll: DAY_OF_MONTH=ceil
dataDefs:
  price:
    query:
      block: body
      selector: p:nth-child(%{item.index})
    items:
      - item: { name: loaf, value: no, index: 2 }
    dims:
      - item: { name: day, selector: h1 }
"""


@pytest.fixture
def bakery(folder):
    folder.write("page.html", "<h1>Feb 2024</h1><p>38")
    folder.write(folder.job_file, JOB)
    return folder


def test_the_job_is_sound_and_no_stays_text(bakery):
    assert bakery.lines() == ["rye|bakery|no|2024-02-29|38"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("dataDefs:", "dataDef:", 22, "unknown key `dataDef`; did you mean `dataDefs`?"),
        ("value: no", "valeu: no", 28, "unknown key `valeu`; did you mean `value`?"),
        ("inPattern", "inpattern", 19, "did you mean `inPattern`?"),
        ("      block: body\n", "", 25, "`block` is missing"),
        ("index: 2", "index: two", 28, "`index`: expected a whole number, not `two`"),
        ("index: 2", "indexRange: 2..3", 28, "looks like 2-6"),
        ("name: loaf", 'name: ""', 28, "`name`: must not be empty"),
        ("name: loaf", "name: day", 28, "named `day` already"),
        ("- item: { name: day,", "- { name: day,", 30, "each entry of `dims` is `item:`"),
        ("class: DataConverter", "class: DataConvertor", 11, "did you mean `DataConverter`?"),
        ("class: DataConverter", "class: CsvEncoder", 11, "not of the kind needed here: Step"),
        ("class: DataConverter", "class: pathlib.Path", 11, "must extend a class"),
        ("class: DataConverter", "class: absent.Step", 11, "No module named 'absent'"),
        ("class: DataConverter", "class: DataFilter", 14, "DataFilter takes no plugins"),
        ("converter.DateRoller", "converter.Other", 17, "unknown class"),
        ("previous: filter", "previous: sieve", 12, "no step `sieve` to insert `dates` after"),
        ("previous: filter", "previous: start", 12, "no step `start`"),
        ("previous: filter", "previous: loader", 11, "takes rows, but gets a page"),
        ("next: appender", "next: apender", 13, "the chain breaks: there is no step `apender`"),
        ("next: appender", "next: seeder", 13, "circular: seeder > loader > parser > filter > d"),
        ("next: appender", "next: parser", 13, "circular"),
        ("jsoupDefault", "jsoupdefault", 9, "did you mean `jsoupDefault`?"),
        ("dataDef: price", "dataDef: prize", 7, "there is no dataDef `prize`"),
        ("      dataDef: price\n", "", 6, "needs a `dataDef`"),
        ("bakery:\n    locators", "baker:\n    locators", 2, "no task group is named `baker`"),
        ("url: page.html", "url: 'ftp://127.0.0.1/x'", 3, "must start with http://"),
        ("item: day", "item: days", 17, "has no axis `days`"),
        ("MMM yyyy", "MMM 'yy", 17, "unclosed quote"),
        ("DAY_OF_MONTH=", "DAY_OF_MOTH=", 16, "did you mean `DAY_OF_MONTH`?"),
        ("selector: h1", "selector: 'h1:first'", 30, "`h1:first` does not parse"),
        ("block: body", "block: body[", 25, "does not parse"),
        ("item.index", "dim.week.index", 26, "refers to no axis"),
        ("item.index", "item.idx", 26, "unknown property `idx`"),
        ("selector: h1", "script: 'new Date()'", 30, "runs no JavaScript"),
        ("block: body", "block:\xa0body", 25, "no-break space"),
        ("      block", "\xa0\xa0    block", 25, "no-break space"),
        ("locatorGroups:", "```yaml\nlocatorGroups:", 1, "remove the ```"),
        ("    query:", "\tquery:", 24, "indent with spaces"),
        ("block: body", "block: body\n      block: p", 26, "`block` is already set"),
        ("block: body", "block: *body", 25, "alias *body refers to nothing"),
        ("block: body", "block: #main", 25, "`block`: expected text, got nothing; quote"),
        ("dataDefs:", "key: lof\ndataDefs:", 22, "the key `lof` is not a column"),
        ("dataDefs:", "table: a-b\ndataDefs:", 22, "as in `a_b`"),
        ("dataDefs:", "settings: {loader.maxPage: 1}\ndataDefs:", 22, "`loader.maxPages`?"),
        ("dataDefs:", "settings: {loader.maxPages: x}\ndataDefs:", 22, "a whole number"),
        ("dataDefs:", "steps: {a: {b: {}}, b: {a: {}}}\ndataDefs:", 22, "circular: a > b > a"),
    ],
)
def test_a_mistake_is_reported_with_its_line(bakery, old, new, line, cause):
    assert old in JOB
    bakery.write(bakery.job_file, JOB.replace(old, new))
    problem = bakery.problems()[0]
    assert problem.startswith(f"job.yml:{line}: ")
    assert cause in problem


def test_several_mistakes_are_reported_at_once(bakery):
    bakery.write(bakery.job_file, JOB.replace("index: 2", "index: x").replace("DataConv", "Conv"))
    assert [problem.split(":")[1] for problem in bakery.problems()] == ["28", "11"]


def test_a_link_needs_a_group_that_exists(folder):
    folder.define_crawl("page.html", {"linkGroup": "other"})
    assert "there is no task group `other`" in folder.problems()[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: " + "[" * 41 + "]" * 41, "nested more than 40 deep"),
        ("a: " + "[" * 100_000, "nest"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "more than 200,000 values",
        ),
        ("a: &a [*a]", "refers to nothing"),
        ("#" * 3_000_000, "larger than 2 MiB"),
        ("\n# blåbær\na: b".encode("latin-1"), "save the file as UTF-8"),
        ("- a list", "holds keys such as"),
        ("", "no `taskGroups`"),
    ],
    ids=["deep", "deeper", "aliases", "recursive", "large", "latin-1", "list", "empty"],
)
def test_files_that_are_no_job(folder, content, cause):
    folder.write(folder.job_file, content)
    assert cause in folder.problems()[0]


def test_a_missing_job(tmp_path):
    with pytest.raises(DefinitionError, match=r"absent\.yml:1: No such file"):
        load_job(tmp_path / "absent.yml", tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_job_saved_on_windows(bakery, encoding):
    bakery.write(bakery.job_file, JOB.replace("\n", "\r\n").encode(encoding))
    assert bakery.lines() == ["rye|bakery|no|2024-02-29|38"]


def test_a_later_file_replaces_a_definition_and_hidden_files_are_skipped(bakery):
    bakery.write("shop/z/more.yaml", JOB[JOB.index("dataDefs") :].replace("no,", "yes,"))
    bakery.write("shop/._job.yml", b"\0\5")
    assert bakery.lines() == ["rye|bakery|yes|2024-02-29|38"]
    assert "`price` replaces the one at" in bakery.load().warnings[0]


def test_what_scoopi_accepts_silently_is_a_warning(bakery):
    job = JOB.replace("name: roll", "name: roll\n                  colour: red")
    bakery.write(bakery.job_file, job.replace("    prices:", "    live: 1 week\n    prices:"))
    first, second = bakery.load().warnings
    assert "DateRoller has no use for `colour`" in first
    assert "counts as 0" in second


def test_settings_win_in_order(bakery):
    bakery.write("scoopi.properties", "scoopi.loader.maxPages = 1 \nscoopi.loader.maxBytes: 1\n")
    bakery.write("shop/settings.yml", "settings: {loader: {maxBytes: 2}, parser.maxRows: 2}")
    chosen = bakery.load({"scoopi.parser.maxRows": "3"}).settings
    assert (chosen.max_pages, chosen.max_bytes, chosen.max_rows) == (1, 2, 3)


def test_a_header_cannot_be_smuggled_in_a_setting(bakery):
    [problem] = bakery.problems({"webClient.userAgent": "a\r\nCookie: b"})
    assert problem.startswith("--set webClient.userAgent: ")


def test_what_the_daemon_reads_from_a_job(bakery):
    bakery.write("Brød 2.yml", JOB + "schedule: 0 6 * * 1-5\nkey: [loaf, day]\n")
    file = bakery.path / "Brød 2.yml"
    job = load_job(file, bakery.path, in_daemon=True)
    assert (job.name, job.table, job.key) == ("Brød 2", "broed_2", ("loaf", "day"))
    assert job.schedule == ("0 6 * * 1-5", f"{file}:31")
    assert job.files == {bakery.path / "output/Brød 2/data.txt"}
    assert load_job(file, bakery.path).files == {bakery.output}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    line=st.sampled_from(JOB.splitlines()),
    value=st.sampled_from(["", "[]", "{}", "[a]", "{a: b}", "[[]]", "0", "''", "x.y", '"\\0"']),
)
def test_any_value_anywhere_loads_or_is_reported(bakery, line, value):
    indent = len(line) - len(line.lstrip())
    before, _, after = JOB.partition(line + "\n")
    rest = after.splitlines(keepends=True)
    while rest and rest[0].startswith(" " * (indent + 1)):
        del rest[0]
    bakery.write(bakery.job_file, f"{before}{line.split(':')[0]}: {value}\n{''.join(rest)}")
    try:
        assert bakery.load().name == "shop"
    except DefinitionError as error:
        assert all(problem.startswith(f"{bakery.job_file}:") for problem in error.problems)
