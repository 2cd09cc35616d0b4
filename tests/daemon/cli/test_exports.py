from datetime import datetime

import openpyxl
import pytest


def test_a_workbook_has_real_numbers_and_dates_and_text_stays_text(spejl, store):
    values = {
        "12.5": 12.5,
        "'2026-03-31'": datetime.fromisoformat("2026-03-31"),
        "'2026-03-31T10:00:00.000000Z'": datetime.fromisoformat("2026-03-31 10:00"),
        "'2026-03-31' AS bill_number": "2026-03-31",
        "'2026-13-45'": "2026-13-45",
        "'=1+1' AS \"=2+2\"": "=1+1",
        "'#N/A'": "#N/A",
        "'007'": "007",
        "570000000000000055": "570000000000000055",
        "'a' || char(7)": "a_x0007_",
        "NULL": None,
    }
    spejl("query", f"SELECT {', '.join(values)}", "--xlsx", "out.xlsx")
    assert "no such" in spejl.fails("query", "SELECT nothing_here", "--xlsx", "out.xlsx")
    header, row = openpyxl.load_workbook(spejl.folder / "out.xlsx").active.rows
    assert [cell.value for cell in row] == list(values.values())
    assert {cell.data_type for cell in (*header, *row[3:-1])} == {"s"}
    assert "left as it is" in spejl.fails("query", "SELECT 1", "--xlsx", "spejl.db")
    assert "longer" in spejl.fails("query", "SELECT zeroblob(20000)", "--xlsx", "out.xlsx")


@pytest.mark.parametrize(
    "columns",
    ["55.9454 AS Lat, 9 AS LON", "500000 AS x, '6200000' AS y", "'POINT Z (500000 6200000 0)'"],
)
def test_geojson_finds_the_point(spejl, store, columns):
    query = f"SELECT 'Ærø' AS name, {columns}"
    (feature,) = spejl.json("query", query, "--geojson")["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([9, 55.9454], abs=1e-4)
    assert feature["properties"]["name"] == "Ærø"


def test_geojson_with_no_point(spejl, store):
    found = spejl.json("query", "SELECT NULL AS x, 1 AS y", "--geojson")
    assert [feature["geometry"] for feature in found["features"]] == [None]
    assert spejl.json("query", "SELECT 1 AS x, 1 AS y WHERE 0", "--geojson")["features"] == []
    refused = spejl("query", "SELECT 1", "--geojson", status=1)
    assert (refused.stdout, "select lat and lon" in refused.stderr) == ("", True)
