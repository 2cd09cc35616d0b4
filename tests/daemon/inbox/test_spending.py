import calendar
import lzma
from pathlib import Path

from tests.support.bills import arrive, in_one_file, scripted


def bill(number, month=1, amount="100", year=2026, account="a", **fields):
    last = f"{year}-{month:02}-{calendar.monthrange(year, month)[1]}"
    dates = {"period_start": f"{last[:8]}01", "period_end": last, "bill_date": last}
    fields = dates | {"currency": "DKK"} | fields
    return scripted(number=str(number), account=account, amounts=[amount], fields=fields)


def lines(**amounts):
    return [{"description": n.replace("_", " "), "amount": a} for n, a in amounts.items()]


def test_what_each_kind_of_bill_costs(spejl):
    only_due = {"current_charges": None, "line_items": [], "amount_due": "80"}
    moved = lines(Electricity="3073.10", Balance_Transfer="123466.90")
    cases = [
        (only_due, 8000),
        (only_due | {"previous_balance": "50", "payments": "-20"}, 5000),
        (only_due | {"prepaid": "20"}, 10000),
        ({"amount": "126540", "line_items": moved}, 307310),
        ({"line_items": lines(Global_data_transfer="130", Transfer_of_Net_Credit="-30")}, 10000),
        ({"amount": "-100"}, -10000),
        ({"prepaid": "90", "amount_due": "10"}, 10000),
    ]
    bills = [bill(n, account=f"a{n}", **fields) for n, (fields, _) in enumerate(cases)]
    arrive(spejl, in_one_file(*bills, bill("smudged", problems=["smudged"])))
    costs = "SELECT cost_cents FROM spending ORDER BY bill_id"
    assert spejl.sql(costs) == [(cost,) for _, cost in cases]
    spejl("rebuild")
    assert spejl.sql(costs) == [(cost,) for _, cost in cases]
    spejl("bill", "correct", "TEST/3", "current_charges=3000")
    assert spejl.sql(costs)[3] == (300000,)


def test_bills_on_account_and_their_settlement_count_once(spejl):
    year = {"period_start": "2026-01-01", "bill_date": "2027-01-10"}
    on_account = [bill(month, month) for month in range(1, 13)]
    arrive(spejl, in_one_file(*on_account, bill(13, 12, "1250", prepaid="1200", **year)))
    assert spejl.sql("SELECT count(*), sum(cost_cents) FROM spending") == [(13, 125000)]
    assert spejl.json("report", "--json")["overlaps"] == []


def test_the_report_names_what_to_look_at(spejl, store):
    assert spejl("report").stdout == "No bills count.\n"
    arrive(
        spejl,
        in_one_file(
            *(bill(month, month, usage="10", usage_unit="kWh") for month in (1, 2, 4, 6)),
            bill(5, 5, "900", usage="10", usage_unit="kWh"),
            bill(7, 7, period_start="2026-06-20"),
            bill(8, 8, problems=["smudged"]),
            bill(9, 9),
            bill("credit", 9, "-30"),
            bill("euros", 1, account="b", currency="EUR"),
            *(bill(f"c{m}", m, account="c", period_start=None) for m in (1, 2, 4)),
        ),
    )
    report = spejl.json("report", "--json")
    assert [(gap["account_number"], gap["start"][:7]) for gap in report["gaps"]] == [
        ("a", "2026-03"),
        ("c", "2026-03"),
    ]
    assert [(o["bill_ids"], o["start"], o["end"]) for o in report["overlaps"]] == [
        (["TEST/6", "TEST/7"], "2026-06-20", "2026-06-30")
    ]
    assert [(s["bill_id"], s["measure"]) for s in report["spikes"]] == [("TEST/5", "cost")]
    assert [each["bill_id"] for each in report["review"]] == ["TEST/8"]
    late = spejl.json("report", "--json", "--account", "A", "--since", "2026-9")
    assert [(m["cost_cents"], m["credited_cents"]) for m in late["months"]] == [(7000, -3000)]
    assert late["gaps"] == late["spikes"] == late["overlaps"] == late["review"] == []
    printed = spejl("report").stdout
    assert "Total: 1,770.00 DKK" in printed and "Total: 100.00 EUR" in printed
    assert "2026-03-01 to 2026-03-31" in printed


def test_a_long_report_looks_like_a_short_one(spejl):
    odd = bill(
        "odd", 2, "-1234", account="電気", supplier_name="Å \x1b", usage="1", usage_unit="m³"
    )
    arrive(spejl, in_one_file(odd, *(bill(n, 1, account=str(n + 1)) for n in range(201))))
    short = spejl("report", "--since", "2026-02").stdout.splitlines()
    long = spejl("report").stdout.splitlines()
    assert (long[:2], long[203]) == (short[:2], short[2])


def test_a_season_that_comes_every_year_is_no_spike(spejl):
    months = [(year, month) for year in (2025, 2026) for month in range(1, 13)]
    arrive(
        spejl, in_one_file(*(bill(f"{y}-{m}", m, "500" if m == 6 else "100", y) for y, m in months))
    )
    assert [spike["month"] for spike in spejl.json("report", "--json")["spikes"]] == ["2025-06"]


def test_a_file_of_format_1_has_spending_after_its_migration(spejl):
    packed = Path(__file__).parents[2] / "store" / "formats" / "made-up-1.db.xz"
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    spejl("upgrade")
    before = spejl.json("query", "SELECT * FROM spending", "--json")
    assert len(before) == len(spejl.json("report", "--json")["months"]) == 4
    spejl("rebuild")
    assert sorted(spejl.rows("spending"), key=str) == sorted(before, key=str)
