"""match on Datafordeleren's real rows, against the labelled cases and DAWA's own answers."""

import csv
import io
from collections import Counter

import pytest

from daemon.demo.loopback import Loopback
from store.addresses.match.matcher import Matcher
from store.open import open_store
from tests.support.command import Spejl
from tests.support.datafordeler import KEY, RecordedRows, Simulator


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, shared_data):
    rows, simulator = RecordedRows(shared_data / "dar"), Simulator()
    simulator.publish(1, rows.total("2019-06-01"), total=True)
    simulator.add("Kommuneinddeling", rows.municipalities, 700, total=True)
    with Loopback(simulator) as server, Spejl(tmp_path_factory.mktemp("recorded")) as spejl:
        spejl.configure(datafordeler={"url": f"{server.url}/FileDownloads"})
        spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = KEY
        spejl("sync")
        with open_store(spejl.database) as store:
            yield spejl, Matcher(store)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def test_the_labelled_texts(loaded, shared_data):
    for case in table(shared_data.parent / "cases" / "addresses" / "match.tsv"):
        found = loaded[1].match(case["text"])
        if case["expected_grade"] == "uncertain":
            assert not found.is_sure, case["text"]
        else:
            assert (found.grade, found.address.id) == ("certain", case["expected_id"]), case["text"]


def test_right_and_sure_as_often_as_dawa_in_every_group_and_never_wrong(loaded, shared_data):
    ours, dawas = Counter(), Counter()
    for case in table(shared_data / "dawa-api" / "datavask-cases.tsv"):
        found = loaded[1].match(case["text"], entrance=case["kind"].startswith("adgangsadresser"))
        answer = found.address.id if found.is_sure else ""
        assert answer in (case["want_id"], ""), case["text"]
        assert case["group"] != "former" or found.state == "former", case["text"]
        ours[case["group"], case["kind"]] += answer == case["want_id"]
        dawas[case["group"], case["kind"]] += case["dawa_verdict"] == "right"
    assert ours.total() > dawas.total() > 300
    assert not dawas - ours


@pytest.mark.parametrize(
    ("name", "sure"),
    [
        ("split.csv", [True] * 8 + [False] * 2),
        ("floor-door-columns.csv", [False] * 2),
        ("kunder.xlsx", [True] * 4),
        ("lines.txt", [True] * 2),
    ],
)
def test_the_files(loaded, shared_data, name, sure):
    file = shared_data.parent / "cases" / "addresses" / name
    printed = io.StringIO(loaded[0]("match", "--csv", file).stdout)
    rows = csv.DictReader(printed, delimiter=";" if name.endswith("csv") else ",")
    assert [row["grade"] in ("exact", "certain") for row in rows] == sure
