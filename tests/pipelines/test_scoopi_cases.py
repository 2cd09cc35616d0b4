"""Scoopi's own example jobs, read in place, against the lines that it expects of them."""

from datetime import UTC, datetime

import pytest

from pipelines.errors import DefinitionError
from pipelines.loading.load import load_job
from pipelines.run import run_job
from pipelines.runtime.context import Host

PARSERS = {"jsoup": "jsoupDefault", "htmlunit": "htmlUnitDefault"}
CASES = [
    "fin/jsoup/ex-9",
    *(f"fin/{p}/ex-{n}" for p in PARSERS for n in (1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13)),
    *(f"book/{p}/ex-{n}" for p in PARSERS for n in (1, 2, 3, 4)),
]


def load(shared_data, case):
    base = shared_data / "scoopi"
    settings = {
        "scoopi.fact.notFound.replaceWith": "-",
        "scoopi.dateTimePattern": "dd-MM-yyyy HH:mm:ss",
        "scoopi.defs.defaultSteps": PARSERS[case.split("/")[1]],
    }
    return load_job(base / "defs/examples" / case, base, settings)


def run(job):
    return run_job(job, Host(now=datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC), dry_run=True))


@pytest.mark.parametrize("case", CASES)
def test_gives_the_expected_lines_and_loses_no_row(shared_data, case):
    expected = (shared_data / "scoopi/defs/examples" / case / "expected.txt").read_text("utf-8")
    for placeholder in ("%{runDateTime}", "%{documentFromDate}"):
        expected = expected.replace(placeholder, "04-03-2026 05:06:07")

    job = load(shared_data, case)
    result = run(job)

    assert (result.errors, result.warnings, job.warnings) == ([], [], ())
    assert sorted(result.lines()) == sorted(expected.splitlines())
    keys = {tuple(row[column] for column in result.table.key) for row in result.table}
    assert len(keys) == len(expected.splitlines())


def test_quickstart(shared_data):
    """Its expected file is stale: it has a date, and the job has no dims."""
    result = run(load(shared_data, "fin/jsoup/quickstart"))
    assert list(result.lines()) == ["acme|snapshotGroup|Price|315.25"]


@pytest.mark.parametrize("parser", PARSERS)
@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("fin/{}/ex-8a", "BasicScript runs JavaScript.*DateRoller"),
        ("quote/{}/ex-2", "(Basic|Dom)Script runs JavaScript.*`scroll`"),
    ],
)
def test_javascript_is_refused_with_the_alternative(shared_data, parser, case, cause):
    with pytest.raises(DefinitionError, match=rf"job\.yml:\d+: {cause}"):
        load(shared_data, case.format(parser))


@pytest.mark.parametrize("parser", PARSERS)
def test_a_job_with_dom_loader_loads(shared_data, parser):
    assert load(shared_data, f"quote/{parser}/ex-1").needs_process


def test_only_the_placeholders_of_the_reference_job_are_refused(shared_data):
    with pytest.raises(DefinitionError) as refusal:
        load_job(shared_data / "scoopi/defs/reference", shared_data / "scoopi")
    assert [problem.split(": ", 1)[1].split(";")[0] for problem in refusal.value.problems] == [
        "spejl runs no JavaScript: a `script` is one getter, such as document.getFromDate()",
        "there is no dataDef `dataDef3`",
        "unknown class `step class`",
    ]
