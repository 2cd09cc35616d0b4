import pytest

from parsers.registry import Registry
from tests.parsers.made_up import EXAMPLES, HESS, only_bill, parse, scraped

OWN_PARSER = """
from parsers.result import Bill
CODE = "own"
def recognises(text):
    return "Made-up Water" in text
def parse(document):
    print("debugging")
    return {}
"""
GOOD_BILL = '[dict(bill_date="2026-02-01", period_end="2026-01-31", amount_due="5.00")]'


def registry_with(folder, files):
    for name, source in files.items():
        (folder / name).write_text(source, encoding="utf-8")
    return Registry(folder)


def test_the_manuals_python_parser():
    content = (EXAMPLES / "water-made-up.txt").read_bytes()
    bill = only_bill(content, registry=Registry(EXAMPLES))
    assert (bill["status"], bill["amount_due"], bill["usage"]) == ("parsed", "72.50", "6")


def test_a_users_parser_is_found_by_code_or_by_text(tmp_path, capsys):
    registry = registry_with(tmp_path, {"own.py": OWN_PARSER.format(GOOD_BILL)})
    for content in ("Made-up Water", scraped("OWN", "anything")):
        result = parse(content, registry=registry)
        assert (result["status"], result["supplier_code"]) == ("parsed", "OWN")
    assert capsys.readouterr().out == ""
    assert [path.name for path in tmp_path.iterdir()] == ["own.py"]


def test_a_users_parser_replaces_a_built_in_one_and_its_version_follows_its_text(tmp_path):
    source = OWN_PARSER.format(GOOD_BILL).replace('"own"', '"HES"')
    results = [
        parse(scraped("HES", HESS), registry=registry_with(tmp_path, {"mine.py": source + edit}))
        for edit in ("", "# mended")
    ]
    assert [result["parser"] for result in results] == ["mine.py", "mine.py"]
    assert results[0]["parser_version"] != results[1]["parser_version"]


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("int(document.text)", "own.py raised ValueError at line 8"),
        ("__import__('sys').exit(document.text)", "own.py raised SystemExit at line 8"),
        (
            "[Bill(bill_date=document.text)]",
            "own.py returned a value of the wrong type at `$[0].bill_date`",
        ),
    ],
)
def test_a_parser_that_goes_wrong_fails_without_quoting_the_page(tmp_path, returned, cause):
    registry = registry_with(tmp_path, {"own.py": OWN_PARSER.format(returned)})
    assert parse("Made-up Water", registry=registry)["problems"] == [cause]


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("a.py", "def (", "SyntaxError"),
        ("a.py", "import no_such_module", "no_such_module"),
        ("a.py", "CODE = 'A'", "must define CODE and parse"),
        ("z.py", OWN_PARSER, "own.py already has the code OWN"),
        ("a.yml", "keywords: [a\nfields:", "not valid YAML at line 2"),
        ("a.yml", "", "Expected `object`"),
        ("a.yml", "keywords: a", "missing required field `fields`"),
        ("a.yml", "{keywords: [], fields: {}}", "keywords is empty"),
        ("a.yml", "{keywords: a, fields: {amount: '('}}", "the pattern for amount is not valid"),
        ("a.yml", "{keywords: a, fields: {amount: {area: {}}}}", "not supported"),
        ("a.yml", "{keywords: a, fields: {amount: }}", "a pattern for amount is empty"),
        ("a.yml", "{keywords: a, fields: {amount: '(a|b) (.+)'}}", "for amount has 2 groups"),
        ("a.yml", "{keywords: a, fields: {date: {regex: [(a), (a)(b)]}}}", "for date has 2 groups"),
        ("a.json", "{", "truncated"),
    ],
)
def test_a_broken_file_is_reported_and_stops_no_other(tmp_path, name, source, cause):
    registry = registry_with(tmp_path, {name: source, "own.py": OWN_PARSER.format(GOOD_BILL)})
    (problem,) = registry.problems
    assert problem.startswith(f"{name} could not be loaded") and cause in problem
    assert parse("Made-up Water", registry=registry)["status"] == "parsed"
    assert parse(HESS, registry=registry)["status"] == "parsed"
    assert problem in parse("something else", registry=registry)["problems"]


def test_hidden_files_and_a_missing_folder_are_no_problem(tmp_path):
    assert registry_with(tmp_path, {".#a.py": "(", "_notes.yml": "["}).problems == []
    assert Registry(tmp_path / "absent").problems == []
