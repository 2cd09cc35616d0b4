"""`spejl sync --check`, through the real command."""

import pytest

from tests.support.datafordeler import KEY
from tests.support.faults import spoiled
from tests.support.registers import (
    ALL,
    in_force,
    publish,
    publish_all,
)


@pytest.fixture
def files(datafordeler):
    return publish_all(datafordeler.respond)


def test_a_check_reads_little_and_changes_nothing(spejl, datafordeler, files):
    datafordeler.configure(registers=ALL)
    publish(files, "MAT", 1, {"Ejerlav": []}, version="5")
    for entry in files.listed:
        if entry["entityName"] in ("Adresse", "Jordstykke"):
            entry["fileSizeInBytes"] = 2 * 10**9
    before = sorted(spejl.folder.iterdir())
    said = spejl("sync", "--check").stdout
    assert sorted(spejl.folder.iterdir()) == before
    assert [name for name in ("DAR", *ALL) if f"{name}: read " not in said] == []
    assert "MAT: 4 totals (V4 Current of generation 10)" in said
    assert "downloads 4.0 GB" in said
    assert "BBR: no total with rows is listed for Grund" in said
    assert not [name for name in files.downloaded if "_Adresse_" in name or "Jordstykke" in name]


def test_a_check_tells_what_is_unexpected_without_the_key(spejl, datafordeler, files):
    datafordeler.configure(registers=["MAT", "BBR"])
    files.unlist("MAT")
    publish(files, "MAT", 10, {"Ejerlav": [in_force("77", kode=77)]})
    with spoiled(datafordeler, "BBR", lambda reply: type(reply)([KEY.encode()], 403)):
        report = spejl("sync", "--check", status=1)
    assert "required field ejerlavskode. Its fields are: id_lokalId, status" in report.stdout
    assert "403" in report.stdout
    assert "made-up" not in report.stdout + report.stderr
    spejl.environment["SPEJL_DATAFORDELER_API_KEY"] = "wrong"
    assert "the API key was refused" in spejl.fails("sync", "--check")
