"""An extract at any txid, plus the later events, is the latest extract."""

from itertools import pairwise

import pytest

from store.dawa import entities
from store.dawa.upstream import Upstream
from store.open import open_store
from store.register.reader import local_time
from tests.support.datafordeler import RecordedRows, made_up_rows
from tests.support.dawa_samples import BASELINE, read_lines, recorded_register

DAYS = ["2018-05-06", "2018-06-15", "2018-12-01", "2019-06-01"]
NOT_IN_DAR = {"ejerlavkode", "matrikelnr", "esrejendomsnr", "højde", "retskrivningskontrol"}


def keyed(upstream, entity, pages):
    return {upstream.tables[entity].key_of(row): row for page in pages for row in page}


def assert_consistent(upstream):
    transactions = upstream.transactions()
    assert len(transactions) > 1
    for entity, table in upstream.tables.items():
        for before, after in pairwise(transactions):
            assert before.txid < after.txid
            rows = keyed(upstream, entity, upstream.extract(entity, before.last_position))
            for _, operation, row in upstream.changes(entity, after):
                old = rows.pop(table.key_of(row), None)
                assert {
                    "insert": old is None,
                    "update": old not in (None, row),
                    "delete": old == row,
                }[operation]
                rows |= {} if operation == "delete" else {table.key_of(row): row}
            assert rows == keyed(upstream, entity, upstream.extract(entity, after.last_position))


@pytest.fixture
def recorded(shared_data, spejl, datafordeler):
    rows, files = RecordedRows(shared_data / "dar"), datafordeler.respond
    files.publish(1, rows.total(DAYS[0]), total=True)
    files.add("Kommuneinddeling", rows.municipalities, 700, total=True)
    for generation, (since, day) in enumerate(pairwise(DAYS), 2):
        files.publish(generation, rows.delta(since, day))


def test_derived_from_dar_they_are_dawas_own(spejl, shared_data, recorded, monkeypatch):
    monkeypatch.setattr(entities, "PAGE", 1000)
    monkeypatch.setattr(entities, "EXTRACT_PAGE", 200)
    spejl("sync", "--to", 1)
    with open_store(spejl.database) as store:
        upstream = Upstream(store)
        loaded = upstream.latest().last_position
        first = keyed(upstream, "adresse", upstream.extract("adresse", loaded))
        interrupted = upstream.extract("adresse", loaded)
        begun = next(interrupted)
        spejl("sync")
        assert keyed(upstream, "adresse", [begun, *interrupted]) == first

        assert_consistent(upstream := Upstream(store))
        for entity in upstream.tables.keys() - {"dar_navngivenvejkommunedel_aktuel"}:
            ours = keyed(
                upstream, entity, upstream.extract(entity, upstream.latest().last_position)
            )
            recorded_rows = read_lines(shared_data / "dawa" / "udtraek" / f"{entity}.ndjson.gz")
            theirs = [
                {name: None if name in NOT_IN_DAR else value for name, value in row.items()}
                for row in recorded_rows
                if not row.get("stormodtager")
            ]
            assert ours == keyed(upstream, entity, [theirs])


def test_an_extract_sees_a_locality_that_came_while_it_was_read(spejl, files, monkeypatch):
    monkeypatch.setattr(entities, "EXTRACT_PAGE", 1)
    spejl("sync")
    rows = made_up_rows()
    with open_store(spejl.database) as store:
        upstream = Upstream(store)
        pages = upstream.extract("adgangsadresse", upstream.latest().last_position)
        assert [row["id"] for row in next(pages)] == ["h11"]
        # Another object with the same name, so that the entrance has no event to undo.
        twin = rows["SupplerendeBynavn"][0] | {"id_lokalId": "twin"}
        moved = rows["Husnummer"][-1] | {"supplerendeBynavn": "twin"}
        moved["registreringFra"] = "2021-01-01T00:00:00Z"
        files.publish(11, {"SupplerendeBynavn": [twin], "Husnummer": [moved]})
        spejl("sync")
        assert spejl.count("events", "stream = 'dawa_adgangsadresse'") == 0
        assert store.value("SELECT count(*) FROM dar_husnummer WHERE supplerendeBynavn = 'twin'")
        assert keyed(upstream, "adgangsadresse", pages)["h22"]["supplerendebynavn"] == "Glasby"


@pytest.mark.parametrize(
    ("utc", "local"),
    [
        ("2021-03-28T00:59:59.9999Z", "2021-03-28T01:59:59.999"),
        ("2021-03-28T01:00:00Z", "2021-03-28T03:00:00.000"),
        ("2020-12-31T23:00:00.0004Z", "2021-01-01T00:00:00.000"),
        ("1753-01-01T00:00:00.5Z", "1753-01-01T00:50:20.500"),
        ("9999-12-31T23:59:59Z", None),
        (None, None),
    ],
)
def test_times_are_copenhagens(utc, local):
    assert local_time(utc) == local


@pytest.fixture
def register(shared_data):
    return recorded_register(shared_data / "dawa")


def test_fed_by_dawa_a_transaction_is_its_net_difference(spejl, dawa):
    for txid in BASELINE, 60, 173:
        spejl("sync", "--to", txid)
    with open_store(spejl.database) as store:
        assert_consistent(Upstream(store))
