"""What falls due, and the doubts that keep a stranger's account from being paid."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tests.support.bills import drop, mail
from tests.support.invoices import Invoice

TODAY = datetime.now(ZoneInfo("Europe/Copenhagen")).date()
OURS, THEIRS = "DK5000400440116243", "DE89370400440532013000"


def invoice(number, account=OURS, cents=125_000, due=3, code=58, **others):
    means = f"<PaymentMeansCode>{code}</PaymentMeansCode>"
    means += f"<PayeeFinancialAccount><ID>{account}</ID></PayeeFinancialAccount>" * bool(account)
    more = f"<DueDate>{TODAY + timedelta(due)}</DueDate><PaymentMeans>{means}</PaymentMeans>"
    day = TODAY - timedelta(100 - int(number))
    return Invoice(str(number), day, [("Made up", cents)], more=more).but(**others)


def arrive(spejl, *invoices, by_mail=False):
    for number, each in enumerate(invoices, spejl.count("documents")):
        content = bytes(mail({f"{number}.xml": each.xml()})) if by_mail else each.xml()
        drop(spejl, f"{number}.{'eml' if by_mail else 'xml'}", content)
    spejl("run", "--once")


def to_review(spejl):
    return [n for (n,) in spejl.sql("SELECT bill_number FROM bills WHERE status = 'review'")]


def test_the_due_list_has_what_is_left_to_pay_and_how(spejl):
    arrive(
        spejl,
        *(invoice(1, due=-1), invoice(2, due=0), invoice(3, None, code=49), invoice(4, due=20)),
        *(invoice(5, due=31), cancelled := invoice(6, cents=7), cancelled.credit("7", TODAY)),
        invoice(2).credit("8", TODAY, lines=[("Made up", 25_000)]),
        invoice(9, THEIRS, cvr="12345674", due=5),
        invoice(10, THEIRS),
    )
    listed = spejl.json("due", "--json")
    shown = "bill_number", "amount_due_cents", "iban", "direct_debit", "first_bill"
    assert [tuple(map(row.get, shown)) for row in listed] == [
        ("2", 100_000, OURS, False, False),
        ("3", 125_000, None, True, False),
        ("9", 125_000, THEIRS, False, True),
        ("4", 125_000, OURS, False, False),
    ]
    assert sorted(row["bill_number"] for row in spejl.rows("due")) == ["2", "3", "9"]
    table = spejl("due", "--days", "5").stdout
    assert "direct debit" in table and "first bill" in table and "until reviewed: 1 bill" in table

    spejl("bill", "dismiss", "DK12345674/9")
    spejl("run", "--once")
    assert [event["operation"] for event in spejl.lines("events", "--stream", "due")][3:] == [
        "delete"
    ]
    spejl("verify")


def test_a_new_account_waits_for_a_person_whatever_date_its_bill_has(spejl):
    arrive(spejl, genuine := invoice(50), invoice(51, "00400440116243"), invoice(1, THEIRS))
    arrive(spejl, invoice(2, THEIRS), genuine, invoice(52), invoice(53, None))
    assert to_review(spejl) == ["1", "2"]
    assert "payment account differs" in spejl("report").stdout
    spejl("bill", "approve", "DK99999911/1")
    assert to_review(spejl) == []
    spejl("bill", "undo", "DK99999911/1")
    assert to_review(spejl) == ["1", "2"]
    assert "0 events" in spejl("reparse").stdout
    for number in 50, 51, 52:
        spejl("bill", "dismiss", f"DK99999911/{number}")
    assert to_review(spejl) == ["1", "2"]


def test_an_account_is_marked_until_the_first_bill_or_a_person_confirms_it(spejl):
    arrive(spejl, invoice(1, None, code=49), invoice(2, THEIRS, due=-5), invoice(3, THEIRS))

    def marked():
        return [r["bill_number"] for r in spejl.json("due", "--json") if r["unconfirmed_account"]]

    assert marked() == ["3"]
    spejl("bill", "approve", "DK99999911/2")
    arrive(spejl, invoice(4, None))
    assert marked() == ["4"]


def test_a_later_mail_does_not_take_a_bill_off_the_list(spejl):
    arrive(spejl, invoice(1), invoice(2), invoice(3))
    arrive(spejl, invoice(1, due=-1), invoice(2, code=49), invoice(3, due=9), by_mail=True)
    assert to_review(spejl) == ["1", "2"]


def test_a_later_mail_changes_neither_amount_nor_account_without_review(spejl):
    arrive(spejl, invoice(1), invoice(2), invoice(3, None), invoice(4), invoice(5), by_mail=True)
    spejl("bill", "approve", "DK99999911/3")
    arrive(
        spejl,
        *(invoice(1, cents=999_900), invoice(2, THEIRS), invoice(3, OURS), invoice(4, None)),
        invoice(6, cents=200_000).but(code="384", names=["5"]),
        invoice(7, THEIRS),
        by_mail=True,
    )
    assert sorted(to_review(spejl)) == ["1", "2", "3", "6", "7"]
    assert spejl.sql("SELECT sum(cost_cents) FROM spending") == [(250_000,)]
    assert spejl.sql("SELECT iban FROM bills WHERE bill_number = '4'") == [(OURS,)]

    assert "9,999.00" in spejl("bill", "approve", "DK99999911/1").stdout
    spejl("bill", "approve", "DK99999911/2", "--document", "1.xml")
    assert spejl.sql("SELECT status, iban FROM bills WHERE bill_number = '2'") == [("parsed", OURS)]
    assert "7" in to_review(spejl)


def test_a_file_that_a_person_drops_replaces_a_version_as_before(spejl):
    arrive(spejl, old := invoice(1), invoice(1, cents=100_000))
    assert spejl.sql("SELECT cost_cents FROM spending") == [(100_000,)]
    arrive(spejl, old, by_mail=True)
    assert to_review(spejl) == ["1"]


def test_a_typed_account_is_checked(spejl):
    arrive(spejl, invoice(1, None))
    assert "check digits" in spejl.fails("bill", "correct", "DK99999911/1", f"iban={OURS[:-1]}0")
    spejl("bill", "correct", "DK99999911/1", "iban=dk50 0040 0440 1162 43", "direct_debit=Yes")
    assert spejl.sql("SELECT iban, direct_debit FROM bills") == [(OURS, 1)]


def test_a_bill_with_no_due_date_goes_by_its_terms_or_is_named(spejl):
    def with_terms(number, terms):
        bill = invoice(number)
        means = bill.more.partition("</DueDate>")[2]
        return bill.but(more=f"{means}<PaymentTerms>{terms}</PaymentTerms>")

    until = f"<SettlementPeriod><EndDate>{TODAY}</EndDate></SettlementPeriod>"
    arrive(spejl, with_terms(90, "<Note>Netto 14 dage</Note>"), with_terms(91, until))
    arrive(spejl, with_terms(92, ""), with_terms(1, ""))
    days = [row["due_date"] for row in spejl.json("due", "--json")]
    assert days == [str(TODAY), str(TODAY + timedelta(4))]
    assert spejl("due").stdout.endswith("no due date was read: DK99999911/92\n")


def test_of_instalments_the_first_is_listed_and_the_whole_counts(spejl):
    def in_parts(number, *amounts):
        bill = invoice(number, cents=100_000)
        terms = (
            f"<PaymentTerms><Amount>{amount}</Amount>"
            f"<InstallmentDueDate>{TODAY + timedelta(20 - 10 * n)}</InstallmentDueDate>"
            "</PaymentTerms>"
            for n, amount in enumerate(amounts)
        )
        return bill.but(more=bill.more + "".join(terms))

    arrive(spejl, in_parts(90, 600, 400), in_parts(91, 1000, 980))
    listed = [(row["due_date"], row["amount_due"]) for row in spejl.json("due", "--json")]
    assert listed == [(str(TODAY + timedelta(3)), 1000), (str(TODAY + timedelta(10)), 400)]
    assert spejl("due").stdout.endswith("first instalment is listed: DK99999911/90\n")
    assert spejl.sql("SELECT sum(cost_cents) FROM spending") == [(200_000,)]


def test_a_bill_is_found_however_danish_letters_are_typed(spejl):
    arrive(spejl, invoice(1, lines=[("Lærkevej i Aarhus", 100)]))
    for word in "laerkevej", "LAERKE", "lærkevej", "Århus":
        assert "DK99999911/1" in spejl("bill", "find", word).stdout
