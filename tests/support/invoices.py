"""A made-up supplier's documents, as e-invoices and in print."""

from dataclasses import dataclass, field, replace
from datetime import date

TEMPLATE = r"""
supplier_code: PRINT
keywords: [Eksempel Energi]
options: {currency: DKK, decimal_separator: ",", date_formats: ["%d.%m.%Y"]}
fields:
  bill_number: 'Nummer +(\S+)'
  account_number: 'Kundenr\. +(\S+)'
  bill_date: 'Dato +(\S+)'
  period_start: 'Periode +(\S+) -'
  period_end: 'Periode +\S+ - (\S+)'
  usage: 'Forbrug +(\S+) kWh'
  static_usage_unit: kWh
  amount_untaxed: 'Uden moms +(\S+)'
  tax: 'Moms +(\S+)'
  current_charges: 'I alt +(\S+)'
  prepaid: 'Betalt +(\S+)'
  amount_due: 'At betale +(\S+)'
"""
_TITLES = {"380": "Faktura", "381": "Kreditnota", "384": "Rettet faktura", "386": "Acontofaktura"}


@dataclass(frozen=True)
class Invoice:
    """Its lines are a text, cents with tax, and perhaps a quantity and its unit."""

    number: str
    day: date
    lines: list
    period: tuple | None = None
    code: str = "380"
    prepaid: int = 0
    names: list = field(default_factory=list)
    account: str | None = "7001"
    cvr: str = "99999911"
    more: str = ""
    """Further XML, such as a due date and means of payment."""

    @property
    def total(self):
        return sum(line[1] for line in self.lines)

    @property
    def usage(self):
        return next((line[2] for line in self.lines if line[3:] == ("KWH",) and line[1] > 0), 0)

    def but(self, **changes):
        return replace(self, **changes)

    def credit(self, number, day, **changes):
        """The credit note that mirrors it."""
        return self.but(
            **{"number": number, "day": day, "code": "381", "names": [self.number]} | changes
        )

    def xml(self):
        def amount(name, cents):
            return f'<{name} currencyID="DKK">{cents / 100:.2f}</{name}>'

        def line(text, cents, quantity=None, unit=None):
            counted = f'<InvoicedQuantity unitCode="{unit}">{quantity}</InvoicedQuantity>'
            return (
                f"<InvoiceLine>{counted * bool(unit)}{amount('LineExtensionAmount', cents)}"
                f"<Item><Name>{text}</Name></Item></InvoiceLine>"
            )

        period = self.period and "<StartDate>{}</StartDate><EndDate>{}</EndDate>".format(
            *self.period
        )
        names = "".join(
            f"<BillingReference><InvoiceDocumentReference><ID>{number}</ID>"
            "</InvoiceDocumentReference></BillingReference>"
            for number in self.names
        )
        return f"""<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2">
            <ID>{self.number}</ID><IssueDate>{self.day}</IssueDate>
            <InvoiceTypeCode>{self.code}</InvoiceTypeCode>
            <DocumentCurrencyCode>DKK</DocumentCurrencyCode>
            <InvoicePeriod>{period or ""}</InvoicePeriod>{names}{self.more}
            <AccountingSupplierParty><Party><PartyLegalEntity>
            <CompanyID schemeID="0184">{self.cvr}</CompanyID>
            </PartyLegalEntity></Party></AccountingSupplierParty>
            <AccountingCustomerParty>
            <SupplierAssignedAccountID>{self.account or ""}</SupplierAssignedAccountID>
            </AccountingCustomerParty>
            <LegalMonetaryTotal>{amount("TaxInclusiveAmount", self.total)}
            {amount("PrepaidAmount", self.prepaid) * bool(self.prepaid)}
            {amount("PayableAmount", self.total - self.prepaid)}</LegalMonetaryTotal>
            {"".join(line(*each) for each in self.lines)}</Invoice>""".encode()

    def printed(self, title=None, *more):
        def kroner(cents):
            return f"{cents / 100:.2f}".replace(".", ",")

        rows = [
            "Eksempel Energi A/S (made up)",
            title or _TITLES[self.code],
            f"Nummer {self.number}",
            self.account and f"Kundenr. {self.account}",
            f"Dato {self.day:%d.%m.%Y}",
            *(f"Vedr. faktura {number}" for number in self.names),
            self.period and "Periode {:%d.%m.%Y} - {:%d.%m.%Y}".format(*self.period),
            self.usage and f"Forbrug {self.usage} kWh",
            f"Uden moms {kroner(self.total - self.total // 5)}",
            f"Moms {kroner(self.total // 5)}",
            f"I alt {kroner(self.total)}",
            self.prepaid and f"Betalt {kroner(self.prepaid)}",
            f"At betale {kroner(self.total - self.prepaid)}",
            *more,
        ]
        return "\n".join(filter(None, rows)).encode()

    def reminder(self, day, fee=0):
        lines = [("Faktura", self.total - self.prepaid + fee)]
        return self.but(day=day, lines=lines, prepaid=0, names=[]).printed("Rykker")
