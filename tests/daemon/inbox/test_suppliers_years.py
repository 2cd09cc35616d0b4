"""Suppliers' years are played out, and `spending` is compared with their true cost and usage."""

import random
from datetime import date, timedelta
from itertools import count

import pytest

from daemon.inbox.results import as_row
from parsers.registry import Registry
from store import log
from store.bills.documents import Arrival, open_documents
from tests.parsers.made_up import parse_file
from tests.support.invoices import TEMPLATE, Invoice


class Supplier:
    """It issues documents, and knows what they truly add up to."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.cost = self.usage = 0
        self.files = []
        self._numbers = count(chance.choice([1, 98, 4001]))
        self._own = {"account": chance.choice([f"70{seed}", f"70{seed}", None])}
        self._own["cvr"] = f"{10_000_000 + seed}"
        self._forms = chance.choice(["electronic", "both", "printed", "either"])
        if not self._own["account"] and self._forms == "either":  # nothing would tie the two codes
            self._forms = "both"

    def maybe(self, share):
        return self.chance.random() < share

    def cents(self, least=100, most=9000):
        return self.chance.randrange(least * 100, most * 100, 5)

    def number(self):
        return str(next(self._numbers))

    def new(self, day, lines, period=None, **more):
        return Invoice(self.number(), day, lines, period, **self._own | more)

    def send(self, invoice):
        is_printed = {"printed": True, "either": self.maybe(0.5)}.get(self._forms, False)
        self.files.append(invoice.printed() if is_printed else invoice.xml())
        if self._forms == "both" and self.maybe(0.6):
            self.files.append(invoice.printed())
        if invoice.code != "381" and invoice.total > invoice.prepaid and self.maybe(0.15):
            self.files.append(invoice.reminder(invoice.day + timedelta(40)))
        return invoice

    def issue(self, invoice, amended):
        """Send an invoice, perhaps after a wrong one that is then credited or corrected."""
        fate = self.chance.choice(["right"] * 4 + ["credited", "corrected", "twice corrected"])
        if fate == "right":
            return self.send(invoice)
        wrong = self.send(invoice.but(lines=amended, number=self.number()))
        later = invoice.day + timedelta(self.chance.randint(0, 3))
        if fate == "credited":
            credit = wrong.credit(self.number(), later + timedelta(self.chance.randint(0, 2)))
            if self.maybe(0.3):  # with no quantities
                credit = credit.but(lines=[line[:2] for line in credit.lines])
            elif wrong.prepaid and wrong.total > wrong.prepaid and self.maybe(0.4):
                credit = credit.but(lines=[("Kredit", wrong.total - wrong.prepaid)], prepaid=0)
            self.send(credit.but(names=[]) if wrong.period and self.maybe(0.3) else credit)
            return self.send(invoice.but(number=self.number(), day=later))
        names = [wrong.number]
        if fate == "twice corrected":
            second = self.send(wrong.but(number=self.number(), day=later, code="384", names=names))
            names = self.chance.choice([names, [second.number]])
        changes = {"day": later + timedelta(1), "code": "384", "names": [*names, *invoice.names]}
        return self.send(invoice.but(number=self.number(), **changes))

    def charge(self, day, text, cents, usage=0, period=None, **more):
        """Issue an invoice with one line. It is not added to the truth."""

        def lines(extra):
            return [
                (text, cents + extra, usage + extra // 100, "KWH")
                if usage
                else (text, cents + extra)
            ]

        return self.issue(self.new(day, lines(0), period, **more), lines(self.cents(1, 90)))

    def monthly(self, year):
        is_paid_by_card = self.maybe(0.3)
        for month in range(1, self.chance.randint(3, 7)):
            period = date(year, month, 1), date(year, month + 1, 1) - timedelta(1)
            cents, usage = self.cents(), self.chance.randint(50, 900)
            day = period[1] + timedelta(5)
            if is_paid_by_card:
                self.send(self.new(day, [("El", cents, usage, "KWH")], period, prepaid=cents))
            else:
                self.charge(day, "El", cents, usage, period)
            self.cost, self.usage = self.cost + cents, self.usage + usage

    def on_account(self, year):
        text, usage = self.chance.choice([("A conto", 0), ("El", 380), ("Aconto el", 410)])
        rate, paid = self.cents(1000, 3000), 0
        for month in (1, 4, 7, 10)[: self.chance.randint(1, 4)]:
            period = date(year, month, 1), date(year, month + 2, 28)
            day = self.chance.choice([period[0] - timedelta(20), period[0], period[1]])
            paid += self.charge(day, text, rate, usage, period).total
        cents, usage = paid + self.cents(-800, 3000), self.chance.randint(900, 2500)
        period = date(year, 1, 1), date(year, 12, 31)
        self.charge(date(year + 1, 1, 20), "El", cents, usage, period, prepaid=paid)
        self.cost, self.usage = self.cost + cents, self.usage + usage

    def building_job(self, year):
        deposits = [
            self.send(self.new(date(year, month, 3), [("Tag", self.cents())], code="386"))
            for month in range(2, self.chance.randint(3, 5))
        ]
        paid = sum(deposit.total for deposit in deposits)
        names = [deposit.number for deposit in deposits] if self.maybe(0.5) else []
        final = self.new(
            date(year, 8, 1), [("Tag", paid + self.cents())], prepaid=paid, names=names
        )
        self.cost += self.send(final).total

    def purchases(self, year):
        for _ in range(self.chance.randint(1, 3)):
            day, cents = date(year, self.chance.randint(1, 12), 9), self.cents()
            if self.maybe(0.4):
                period = (date(year, 1, 1), date(year, 12, 30 - _)) if self.maybe(0.5) else None
                self.send(self.new(day, [("Licens", cents)], period, prepaid=cents))
            else:
                bought = self.charge(day, "Transfer", cents)
                if self.maybe(0.2):
                    back = bought.credit(
                        self.number(), day + timedelta(20), lines=[("Retur", 5000)]
                    )
                    self.cost -= self.send(back).total
            self.cost += cents

    def ordinary_years(self):
        kind = self.chance.choice(
            [self.monthly, self.on_account, self.on_account, self.building_job, self.purchases]
        )
        for year in range(2024, self.chance.randint(2025, 2026)):
            kind(year)
            if kind != self.purchases and self.maybe(0.3):
                self.purchases(year) if kind == self.monthly else self.one_purchase(year)

    def one_purchase(self, year):
        self.cost += self.send(self.new(date(year, 5, 9), [("Måler", self.cents())])).total

    def trouble(self):
        """What no one could add up from the documents alone."""
        day, cents = date(2023, 6, 1), self.cents(1000)
        first = self.send(self.new(day, [("Varer", cents)]))
        self.cost += cents
        match self.chance.choice(["fee", "unmarked deposit", "reissue", "same number", "addition"]):
            case "fee":
                self.files.append(first.reminder(day + timedelta(30), fee=10000))
                self.cost += 10000
            case "unmarked deposit":
                self.send(self.new(day + timedelta(60), [("Varer", 3 * cents)], prepaid=cents))
                self.cost += 2 * cents
            case "reissue":
                self.send(
                    first.but(number=self.number(), day=day + timedelta(9), names=[first.number])
                )
            case "same number":
                self.send(first.but(day=day + timedelta(70), lines=[("Andet", 50000)]))
                self.cost += 50000
            case "addition":
                more = {"code": "384", "names": [first.number]}
                self.send(self.new(day + timedelta(9), [("Tillæg", 20000)], **more))
                self.cost += 20000


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suppliers")
    (folder / "print.yml").write_text(TEMPLATE)
    return Registry(folder)


def play(store, registry, supplier):
    """Record the files in any order and batches, check what counts, and forget them again."""
    files = supplier.chance.sample(supplier.files, len(supplier.files))
    parsed = {content: parse_file(content, "a", registry=registry) for content in files}

    def record(contents, *, again=False):
        with open_documents(store) as documents:
            for content in contents:
                arrival, result = Arrival("a", "now", len(content), content), parsed[content]
                row = documents.get(arrival.id) if again else documents.arrive(arrival)
                documents.record(row | {"status": result.status}, list(map(as_row, result.bills)))

    while files:
        size = supplier.chance.choice([1, 1, 2, 9])
        record(files[:size])
        files = files[size:]
    sums = store.execute("SELECT total(cost_cents), total(usage) FROM spending").fetchone()
    waiting = store.execute("SELECT id, problems FROM bills WHERE status = 'review'").fetchall()
    head = log.head(store)
    record(parsed, again=True)
    assert log.head(store) == head, "one batch with all of them gives the same"
    with open_documents(store) as documents:
        for content in parsed:
            documents.remove(Arrival("a", "now", 0, content).id)
    assert not store.value("SELECT count(*) FROM bills")
    return sums, waiting


@pytest.mark.parametrize("block", range(3))
def test_ordinary_years_add_up_with_no_review(store, registry, long, block):
    store.execute("PRAGMA synchronous = OFF")
    for seed in range(block, 3000 if long else 150, 3):
        (supplier := Supplier(seed)).ordinary_years()
        assert play(store, registry, supplier) == ((supplier.cost, supplier.usage), []), seed


def test_with_trouble_the_sums_are_true_or_a_person_is_asked(store, registry, long):
    store.execute("PRAGMA synchronous = OFF")
    for seed in range(1000 if long else 50):
        (supplier := Supplier(seed)).trouble()
        supplier.ordinary_years()
        sums, waiting = play(store, registry, supplier)
        assert waiting or sums == (supplier.cost, supplier.usage), seed
