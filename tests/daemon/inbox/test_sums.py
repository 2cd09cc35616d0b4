"""How bills bear on each other, case by case, through the real command."""

import lzma
import shutil
from datetime import date
from pathlib import Path

import pytest

from tests.support.bills import drop
from tests.support.invoices import TEMPLATE, Invoice

JANUARY, YEAR = (date(2026, 1, 1), date(2026, 1, 31)), (date(2026, 1, 1), date(2026, 12, 31))
ROOF = Invoice("1", date(2026, 2, 1), [("Tag", 100000)])
ADVANCE = Invoice("2", date(2026, 2, 1), [("El", 100000, 380, "KWH")], JANUARY)
SETTLEMENT = Invoice("3", date(2027, 1, 20), [("El", 150000, 1400, "KWH")], YEAR)
LATER, AUGUST = date(2026, 3, 1), (date(2026, 8, 14), date(2026, 8, 16))
DEPOSIT = ROOF.but(code="386")


def take(spejl, *files):
    (spejl.folder / "suppliers" / "print.yml").write_text(TEMPLATE)
    spejl.configure(inbox={"settle": "100ms"})
    for n, file in enumerate(files, spejl.count("documents")):
        drop(spejl, str(n), file.xml() if isinstance(file, Invoice) else file)
    spejl("run", "--once")
    return sums(spejl)


def sums(spejl):
    """The cost in kroner, the usage, and the ids under review without their supplier."""
    waiting = [
        id_.partition("/")[2]
        for (id_,) in spejl.sql("SELECT id FROM bills WHERE status = 'review'")
    ]
    return *spejl.sql("SELECT total(cost_cents) / 100, total(usage) FROM spending")[0], waiting


@pytest.mark.parametrize(
    ("case", "cost", "usage", "bills"),
    [
        ("number-used-again", 5300, 0, 2),
        ("corrected-invoice", 9000, 0, 1),
        ("settlement-credited", 12100, 0, 6),
        ("usage-counted-twice", 3550, 1400, 4),
        ("line-called-transfer", 3050, 0, 1),
        ("reminder-counted-twice", 1000, 0, 1),
    ],
)
def test_the_shared_cases(spejl, shared_data, case, cost, usage, bills):
    source = shared_data.parent / "cases" / "sums" / case
    for template in source.glob("suppliers/*"):
        shutil.copy(template, spejl.folder / "suppliers")
    assert take(spejl, *map(Path.read_bytes, source.glob("inbox/*"))) == (cost, usage, [])
    assert spejl.count("spending") == bills
    assert spejl.json("report", "--json")["overlaps"] == []


SURE = {
    "paid by card, beside another purchase": (
        [ROOF, Invoice("2", LATER, [("Licens", 300000)], YEAR, prepaid=300000)],
        (4000, 0),
    ),
    "a deposit in so many words": (
        [
            ROOF.but(lines=[("Depositum", 100000)]),
            Invoice("2", LATER, [("Tag", 500000)], prepaid=100000),
        ],
        (5000, 0),
    ),
    "a deposit that is spread over two invoices": (
        [ROOF, *(Invoice(n, LATER, [("Tag", 200000)], prepaid=50000, names=["1"]) for n in "23")],
        (4000, 0),
    ),
    "instalments that each deduct all before them": (
        [
            ROOF.but(code="875"),
            Invoice("2", LATER, [("Tag", 300000)], code="875", prepaid=100000),
            Invoice("3", date(2026, 5, 1), [("Tag", 700000)], code="877", prepaid=300000),
        ],
        (7000, 0),
    ),
    "a settlement that deducts in its lines": (
        [
            ADVANCE,
            SETTLEMENT.but(lines=[*SETTLEMENT.lines, ("Betalt aconto", -100000, -380, "KWH")]),
        ],
        (1500, 1400),
    ),
    "a settlement whose other bills on account are missing": (
        [ADVANCE, SETTLEMENT.but(prepaid=140000)],
        (1500, 1400),
    ),
    "a settlement with next year's first rate": (
        [
            Invoice(
                "0",
                date(2026, 1, 9),
                [("Varme", 70000), ("1. aconto", 40000)],
                (date(2025, 1, 1), date(2025, 12, 31)),
            ),
            ADVANCE,
            SETTLEMENT.but(prepaid=140000),
        ],
        (2200, 1400),
    ),
    "a correction that takes a part back": (
        [ROOF, Invoice("2", LATER, [("Rabat", -10000)], code="384", names=["1"])],
        (900, 0),
    ),
    "a correction under the same number": (
        [ROOF.but(day=LATER, code="384", lines=[("Tag", 90000)]), ROOF],
        (900, 0),
    ),
    "a correction after a credit note": (
        [
            ROOF,
            ROOF.credit("2", LATER),
            Invoice("3", LATER, [("Tag", 90000)], code="384", names=["1"]),
        ],
        (900, 0),
    ),
    "a credit note with negative amounts that names its invoice": (
        [ROOF, ROOF.credit("2", LATER, lines=[("Tag", -40000)])],
        (600, 0),
    ),
    "a deposit long before the days that the final invoice is for": (
        [DEPOSIT, Invoice("2", AUGUST[1], [("Kursus", 500000)], AUGUST, prepaid=100000)],
        (5000, 0),
    ),
    "a bill on account that is dated after its settlement": (
        [
            ADVANCE.but(day=date(2027, 1, 25), lines=[("Aconto", 100000, 380, "KWH")]),
            SETTLEMENT.but(prepaid=100000),
        ],
        (1500, 1400),
    ),
    "a printed settlement whose template does not read what was paid": (
        [
            ADVANCE,
            b"Eksempel Energi\nFaktura\nNummer 3\nKundenr. 7001\nDato 20.01.2027\n"
            b"Periode 01.01.2026 - 31.12.2026\nForbrug 1400 kWh\nUden moms  1.200,00\n"
            b"Moms  300,00\nI alt  1.500,00\nHeraf aconto betalt:  -1.000,00\n"
            b"Til betaling  500,00\n",
        ],
        (1500, 1400),
    ),
    "two corrections of an invoice that has not arrived": (
        [Invoice(n, LATER, [("Tag", int(n) * 10000)], code="384", names=["1"]) for n in "89"],
        (900, 0),
    ),
    "a printed copy with a later date": (
        [ROOF, ROOF.but(day=date(2026, 2, 4)).printed()],
        (1000, 0),
    ),
    "a reminder of what a credit note has left": (
        [
            ROOF,
            ROOF.credit("2", LATER, lines=[("Tag", 40000)]),
            ROOF.but(lines=[("Tag", 60000)]).reminder(date(2026, 4, 1)),
        ],
        (600, 0),
    ),
    "electricity and gas": (
        [ROOF.but(lines=[("El", 60000, 300, "KWH"), ("Naturgas", 90000, 100, "MTQ")])],
        (1500, 0),
    ),
    "gas by volume and by energy": (
        [ROOF.but(lines=[("Naturgas", 60000, 100, "MTQ"), ("Distribution", 9000, 1100, "KWH")])],
        (690, 1100),
    ),
}


@pytest.mark.parametrize("case", SURE)
def test_what_the_documents_prove_needs_no_person(spejl, case):
    files, expected = SURE[case]
    assert take(spejl, *files) == (*expected, [])


DOUBTFUL = {
    "a deposit that does not say so": (
        Invoice("2", LATER, [("Tag", 500000)], prepaid=100000),
        5000,
    ),
    "a number that is used again soon": (ROOF.but(day=LATER, lines=[("Dør", 50000)]), 1500),
    "a correction of much less": (
        Invoice("2", LATER, [("Tag", 9000)], code="384", names=["1"]),
        90,
    ),
    "an invoice that names another": (Invoice("2", LATER, [("Tag", 90000)], names=["1"]), 1900),
    "a reminder with a fee": (ROOF.reminder(LATER, fee=10000), 1100),
    "a reminder of an unknown invoice": (ROOF.but(number="9").reminder(LATER), 2000),
    "a credit note with negative amounts": (
        Invoice("2", LATER, [("Tag", -40000)], code="381"),
        600,
    ),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_where_two_readings_differ_a_person_decides(spejl, case):
    later, approved = DOUBTFUL[case]
    assert take(spejl, later, ROOF)[:2] == (1000, 0)
    ((bill_id,),) = spejl.sql("SELECT id FROM bills WHERE status = 'review'")
    spejl("bill", "approve", bill_id)
    assert sums(spejl) == (approved, 0, [])
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")


FINAL = Invoice("2", LATER, [("Tag", 500000)], prepaid=100000)
UNSURE_PAIRS = {
    "only the final invoice has an account": (DEPOSIT.but(account=None), FINAL, 5000),
    "only the deposit has an account": (DEPOSIT, FINAL.but(account=None), 5000),
    "a printed deposit with no account": (DEPOSIT.but(account=None).printed(), FINAL, 5000),
    "the deposit has a period of its own": (
        DEPOSIT.but(period=JANUARY),
        FINAL.but(day=AUGUST[1], period=AUGUST),
        5000,
    ),
    "a purchase that is paid in full equals a deposit": (
        DEPOSIT,
        FINAL.but(lines=[("Stol", 100000)]),
        1000,
    ),
    "a settlement deducts nothing of a bill on account with no period": (DEPOSIT, SETTLEMENT, 2500),
    "a correction names nothing": (ROOF, FINAL.but(code="384", prepaid=0), 6000),
    "a correction has another account": (
        ROOF,
        FINAL.but(code="384", prepaid=0, names=["1"], account="7002"),
        5000,
    ),
}


@pytest.mark.parametrize("case", UNSURE_PAIRS)
def test_a_bill_that_arrives_late_can_raise_a_doubt_about_a_later_one(spejl, case):
    earlier, later, approved = UNSURE_PAIRS[case]
    assert take(spejl, later)[2] == []
    assert take(spejl, earlier) == (1000, 0, [later.number])
    spejl("bill", "approve", f"DK99999911/{later.number}")
    assert sums(spejl)[::2] == (approved, [])


def test_a_deposit_that_a_person_has_deducted_is_not_deducted_again(spejl):
    take(spejl, DEPOSIT, FINAL)
    spejl("bill", "correct", "DK99999911/2", "current_charges=4000")
    assert sums(spejl) == (5000, 0, [])


def test_a_prepaid_amount_of_0_says_that_nothing_is_deducted(spejl):
    take(spejl, ROOF, Invoice("2", LATER, [("Tag", 500000)], prepaid=100000))
    assert "costs 5,000.00 DKK" in spejl("bill", "correct", "DK99999911/2", "prepaid=0").stdout
    assert sums(spejl) == (6000, 0, [])


def test_a_reminder_stands_in_for_its_invoice_only_until_that_arrives(spejl):
    take(spejl, ROOF.reminder(LATER), ROOF.reminder(date(2026, 4, 1), fee=10000))
    for day in "03-01", "04-01":
        spejl("bill", "approve", f"PRINT/1~reminder/2026-{day}")
    assert sums(spejl) == (1100, 0, [])
    assert take(spejl, ROOF.printed())[0] == 1000
    spejl("bill", "approve", "PRINT/1~reminder/2026-04-01")
    assert sums(spejl) == (1100, 0, [])
    statuses = "SELECT status FROM documents ORDER BY arrival"
    assert spejl.sql(statuses) == [("other",), ("parsed",), ("parsed",)]
    spejl("forget", "2")
    assert spejl.sql(statuses) == [("parsed",), ("parsed",)]


def test_a_replaced_invoice_is_in_no_sum_until_its_correction_is_dismissed(spejl):
    take(spejl, ROOF, Invoice("2", LATER, [("Tag", 90000)], code="384", names=["1"]))
    lines = "SELECT sum(amount_cents) FROM bill_lines WHERE status = 'parsed'"
    assert spejl.sql(lines) == [(90000,)]
    assert "replaced by DK99999911/2" in spejl("bill", "approve", "DK99999911/1").stdout
    spejl("bill", "dismiss", "DK99999911/2")
    assert (sums(spejl), spejl.sql(lines)) == ((1000, 0, []), [(100000,)])


def test_correcting_the_amount_due_changes_the_cost_or_says_that_it_does_not(spejl):
    take(spejl, ROOF, Invoice("2", LATER, [("Tag", 500000)], prepaid=20000))
    assert "costs 900.00 DKK" in spejl("bill", "correct", "DK99999911/1", "amount_due=900").stdout
    for bill, due in ("1", 0), ("2", 4000):
        said = spejl("bill", "correct", f"DK99999911/{bill}", f"amount_due={due}").stdout
        assert "The cost comes from current_charges" in said
    assert sums(spejl) == (6000, 0, [])


def test_a_file_of_format_2_gets_the_right_sums_and_its_decisions_stand(spejl):
    """Format 2 got each account wrong in one way. The comments say what it holds."""
    packed = Path(__file__).with_name("made-up-format-2.db.xz")
    spejl.database.write_bytes(lzma.decompress(packed.read_bytes()))
    assert take(spejl)[2] == []
    query = "SELECT account_number, sum(cost_cents) / 100, sum(usage) FROM spending GROUP BY 1"
    assert spejl.sql(query) == [
        ("a", 1600, 1500),  # a settlement that was credited and issued anew
        ("b", 5200, None),  # a number used again, and the later bill corrected by a person
        ("c", 9000, None),  # a corrected invoice
        ("d", 1000, None),  # approved while a reminder stood in its place
        ("f", 1000, None),  # a quote that a person approved, unlike the one for e
        ("g", -900, None),  # a printed credit note, to which a person gave a sign
    ]
    assert "private" not in str(spejl.rows("bill_decisions"))
    assert len(list(spejl.folder.glob("archive/decisions/*"))) == 5
    assert "again" not in spejl("run", "--once").stderr
    spejl("verify")
