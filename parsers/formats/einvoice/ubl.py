"""UBL: OIOUBL 2 and 3, Peppol BIS and XRechnung, and OIOUBL's UtilityStatement."""

import re
from datetime import date
from decimal import Decimal

from parsers.formats.einvoice import invoice, payment
from parsers.formats.einvoice.invoice import Figures, Line, Period, joined, only
from parsers.formats.einvoice.tree import Node
from parsers.result import Bill, LineItem

NAME = "UBL"
NAMESPACE = re.compile("^urn:(?:oasis:names:specification:ubl|oioubl):")
ROOTS = (
    *("Invoice", "CreditNote", "SelfBilledInvoice", "SelfBilledCreditNote"),
    *("Reminder", "UtilityStatement"),
)

_VAT_SCHEMES = "VAT", "63"
_DAYS_OF_TERMS = "InstallmentDueDate", "PaymentDueDate", "SettlementPeriod/EndDate"


def read(root: Node) -> Bill:
    is_statement = root.name == "UtilityStatement"
    supplier = root.first("AccountingSupplierParty/Party", "SenderParty")
    name = supplier.get("PartyName/Name", "PartyLegalEntity/RegistrationName")
    currency = root.get("DocumentCurrencyCode") or root.first(
        "LegalMonetaryTotal/PayableAmount"
    ).attribute("currencyID")
    bill = Bill(
        supplier_code=_supplier_code(supplier, name),
        supplier_name=name,
        bill_number=root.get("ID"),
        bill_date=root.day("IssueDate"),
        currency=currency.upper() or None,
    )
    figures = _read_statement(root, bill) if is_statement else _read_invoice(root, bill)
    return invoice.complete(bill, figures, root.problems)


def _read_invoice(root: Node, bill: Bill) -> Figures:
    lines, totals = root.all("InvoiceLine|CreditNoteLine"), root.first("LegalMonetaryTotal")
    sites = root.all("Delivery") or root.all("InvoiceLine|CreditNoteLine/Delivery")
    references = root.all("AdditionalDocumentReference")
    customer = root.first("AccountingCustomerParty")
    bill.account_number = customer.get("SupplierAssignedAccountID") or next(
        (
            id_.get()
            for id_ in customer.all("Party/PartyIdentification/ID")
            if not invoice.is_personal(id_)
        ),
        None,
    )
    named = "BillingReference/InvoiceDocumentReference/ID"
    bill.refers_to = invoice.numbers(
        root.all(named) or root.all(f"ReminderLine|CreditNoteLine/{named}")
    )
    if root.name == "Reminder":
        bill.kind = bill.role = "reminder"
    terms = (f"PaymentTerms/{path}" for path in _DAYS_OF_TERMS)
    bill.due_date = root.day("DueDate", "PaymentMeans/PaymentDueDate", *terms)
    bill.period_start, bill.period_end = _period(root, "InvoicePeriod")
    bill.metering_point = only(site.get("DeliveryLocation/ID") for site in sites)
    bill.metering_point = bill.metering_point or invoice.metering_point(
        (each.get("ID"), each.get("DocumentTypeCode")) for each in references
    )
    places = "DeliveryLocation/Address", "DeliveryAddress", "DeliveryParty/PostalAddress"
    bill.service_address = only(_address(site.first(*places)) for site in sites)
    payment.fill_in(bill, [_means(each) for each in root.all("PaymentMeans")])
    is_credit_note = root.name.endswith("CreditNote")
    return Figures(
        type_code="381" if is_credit_note else root.get("InvoiceTypeCode"),
        total=totals.number("TaxInclusiveAmount"),
        prepaid=totals.number("PrepaidAmount"),
        rounding=totals.number("PayableRoundingAmount"),
        payable=totals.number("PayableAmount"),
        lines=[_line(line) for line in lines],
        adjustments=_adjustments(root),
        terms=root.get("PaymentTerms/Note"),
        taxes=_taxes(root, bill.currency, are_several=_is_oioubl_2(root)),
        other_payments=[n for n in map(Node.number, root.all("PrepaidPayment/PaidAmount")) if n],
        duties=_duties(root) if _is_oioubl_2(root) else None,
        instalments=_instalments(root),
    )


def _instalments(root: Node) -> list[tuple[date | None, Decimal]]:
    """OIOUBL has each one's day in the means of payment that its terms name."""
    days = {means.get("ID"): means.day("PaymentDueDate") for means in root.all("PaymentMeans")}
    return [
        (days.get(terms.get("PaymentMeansID") or "") or terms.day(*_DAYS_OF_TERMS), amount)
        for terms in root.all("PaymentTerms")
        if (amount := terms.number("Amount"))
    ]


def _duties(root: Node) -> Decimal | None:
    """OIOUBL 2 lists them as taxes, and gives each kind a number as it does VAT."""
    parts = ((p, p.get("TaxCategory/TaxScheme/ID") or "") for p in root.all("TaxTotal/TaxSubtotal"))
    duties = (part for part, id_ in parts if id_[:1].isdigit() and id_ not in _VAT_SCHEMES)
    return _sum([part.first("TaxAmount") for part in duties])


def _means(means: Node) -> payment.Means:
    return payment.Means(
        means.get("PaymentMeansCode"),
        means.get("CreditAccount/AccountID", "PayeeFinancialAccount/ID"),
        means.get("PayeeFinancialAccount/FinancialInstitutionBranch/ID"),
        means.get("PaymentID", "PayeeFinancialAccount/PaymentNote"),
        means.get("InstructionID"),
    )


def _read_statement(root: Node, bill: Bill) -> Figures:
    """It is no debt, so its figures are given only as far as they add up."""
    sites = root.all("SubscriberConsumption")
    points = [site.first("UtilityConsumptionPoint") for site in sites]
    consumptions = root.all("SubscriberConsumption/Consumption")
    bill.kind = "statement"
    bill.refers_to = root.get("ParentDocumentReference/ID")
    bill.account_number = only(site.get("ConsumptionID") for site in sites)
    bill.metering_point = only(point.get("ID") for point in points)
    meters = [meter for point in points for meter in point.all("UtilityMeter")]
    bill.meter_number = only(meter.get("MeterNumber") for meter in meters)
    bill.service_address = only(_address(point.first("Address")) for point in points)
    bill.period_start, bill.period_end = invoice.span(
        _period(c, "MainPeriod") for c in consumptions
    )
    delivered = [
        quantity
        for point in points
        for quantity in point.all("TotalDeliveredQuantity")
        or point.all("UtilityMeter/TotalDeliveredQuantity")
    ]
    if unit := only(map(invoice.unit_of, delivered)):
        bill.usage, bill.usage_unit = _sum(delivered), unit

    def total(name: str) -> Decimal | None:
        return _sum([n for each in consumptions for n in each.all(f"LegalMonetaryTotal/{name}")])

    suppliers = "SubscriberConsumption/SupplierConsumption"
    lines = root.all(f"{suppliers}/ConsumptionLine") or root.all(
        f"{suppliers}/Consumption/ConsumptionLine"
    )
    return Figures(
        type_code=None,
        total=total("TaxInclusiveAmount"),
        prepaid=total("PrepaidAmount"),
        rounding=total("PayableRoundingAmount"),
        payable=total("PayableAmount"),
        lines=[_line(line) for line in lines],
        adjustments=[row for each in consumptions for row in _adjustments(each)],
        taxes=[row for c in consumptions for row in _taxes(c, bill.currency, are_several=True)],
    )


def _sum(nodes: list[Node]) -> Decimal | None:
    return sum(filter(None, map(Node.number, nodes)), Decimal(0)) if nodes else None


def _is_oioubl_2(root: Node) -> bool:
    """Or any UBL from before EN 16931, in which each tax has a total of its own."""
    customization = (root.get("CustomizationID") or "").upper()
    return customization.startswith("OIOUBL") or "URN:" not in customization


def _supplier_code(party: Node, name: str | None) -> str | None:
    schemes = party.all("PartyTaxScheme")
    vat = [each for each in schemes if (each.get("TaxScheme/ID") or "").upper() in _VAT_SCHEMES]
    paths = "PartyLegalEntity/CompanyID", "PartyIdentification/ID", "EndpointID"
    return invoice.supplier_code(
        vat[0].first("CompanyID") if vat else None,
        [node for path in paths for node in party.all(path)],
        party.get("PostalAddress/Country/IdentificationCode"),
        name,
    )


def _period(parent: Node, name: str) -> Period:
    return invoice.span((each.day("StartDate"), each.day("EndDate")) for each in parent.all(name))


def _address(address: Node) -> str | None:
    """OIOUBL has the house number apart, and EN 16931 has it in one of the street's lines."""
    street, more = address.get("StreetName"), address.get("AdditionalStreetName")
    town = joined(" ", address.get("PostalZone"), address.get("CityName"))
    if number := address.get("BuildingNumber"):
        dwelling = joined(" ", address.get("Floor"), address.get("Room"))
        return joined(", ", joined(" ", street, number), dwelling, more, town)
    lines = (
        [joined(" ", street, more)] if street else map(Node.get, address.all("AddressLine/Line"))
    )
    return joined(", ", *lines, town)


def _line(line: Node) -> Line:
    item = invoice.line_item(
        line.get("Item/Name", "Item|UtilityItem/Description", "Note"),
        line.number("LineExtensionAmount"),
        line.first("InvoicedQuantity|CreditedQuantity"),
        line.number("Price/PriceAmount"),
        line.number("Price/BaseQuantity"),
    )
    return Line(item, _period(line, "InvoicePeriod|Period"))


def _adjustments(parent: Node) -> list[LineItem]:
    return [
        invoice.adjustment(
            each.get("ChargeIndicator"), each.get("AllowanceChargeReason"), each.number("Amount")
        )
        for each in parent.all("AllowanceCharge")
    ]


def _taxes(parent: Node, currency: str | None, *, are_several: bool) -> list[LineItem]:
    """Lines repeat these, so only the document's own are read."""
    totals = [t for t in parent.all("TaxTotal") if invoice.is_in(currency, t.first("TaxAmount"))]
    rows = []
    for total in totals if are_several else totals[:1]:
        parts = (
            (
                part.get("TaxCategory/TaxScheme/Name", "TaxCategory/TaxScheme/ID"),
                part.number("TaxCategory/Percent"),
                part.number("TaxAmount"),
            )
            for part in total.all("TaxSubtotal")
        )
        rows += invoice.tax_rows(total.number("TaxAmount"), parts)
    return rows
