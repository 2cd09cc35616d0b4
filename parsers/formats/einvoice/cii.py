"""CII: EN 16931, XRechnung, Factur-X and ZUGFeRD. A second name in a path is ZUGFeRD 1's."""

import re
from decimal import Decimal

from parsers.formats.einvoice import invoice, payment
from parsers.formats.einvoice.invoice import Figures, Line, Period, joined
from parsers.formats.einvoice.tree import Node
from parsers.result import Bill, LineItem

NAME = "CII"
NAMESPACE = re.compile("^urn:(?:un:unece:uncefact|ferd):")
ROOTS = "CrossIndustryInvoice", "CrossIndustryDocument"

_NOT_CHARGED = "GROUP", "INFORMATION"  # lines that add up others, or only describe them


def read(root: Node) -> Bill:
    header = root.first("ExchangedDocument|HeaderExchangedDocument")
    trade = root.first("SupplyChainTradeTransaction|SpecifiedSupplyChainTradeTransaction")
    agreement, delivery, settlement = (
        trade.first(f"ApplicableHeaderTrade{block}|ApplicableSupplyChainTrade{block}")
        for block in ("Agreement", "Delivery", "Settlement")
    )
    seller, site = agreement.first("SellerTradeParty"), delivery.first("ShipToTradeParty")
    references = agreement.all("AdditionalReferencedDocument")
    start, end = _period(settlement)
    bill = Bill(
        supplier_code=_supplier_code(seller),
        supplier_name=seller.get("Name"),
        bill_number=header.get("ID"),
        refers_to=invoice.numbers(settlement.all("InvoiceReferencedDocument/IssuerAssignedID")),
        account_number=agreement.get("BuyerTradeParty/ID"),
        metering_point=site.get("ID", "GlobalID")
        or invoice.metering_point(
            (r.get("IssuerAssignedID"), r.get("TypeCode")) for r in references
        ),
        service_address=_address(site.first("PostalTradeAddress")),
        bill_date=header.day("IssueDateTime/DateTimeString"),
        due_date=settlement.day("SpecifiedTradePaymentTerms/DueDateDateTime/DateTimeString"),
        period_start=start,
        period_end=end,
        currency=(settlement.get("InvoiceCurrencyCode") or "").upper() or None,
    )
    ways = [
        payment.Means(
            each.get("TypeCode"),
            each.get("PayeePartyCreditorFinancialAccount/IBANID|ProprietaryID"),
            each.get("PayeeSpecifiedCreditorFinancialInstitution/GermanBankleitzahlID"),
            settlement.get("PaymentReference"),
        )
        for each in settlement.all("SpecifiedTradeSettlementPaymentMeans")
    ]
    payment.fill_in(bill, ways)
    totals = settlement.first(
        "SpecifiedTradeSettlementHeaderMonetarySummation|SpecifiedTradeSettlementMonetarySummation"
    )
    tax = [each for each in totals.all("TaxTotalAmount") if invoice.is_in(bill.currency, each)]
    taxes = [
        (
            each.get("TypeCode"),
            each.number("RateApplicablePercent|ApplicablePercent"),
            each.number("CalculatedAmount"),
        )
        for each in settlement.all("ApplicableTradeTax")
    ]
    figures = Figures(
        type_code=header.get("TypeCode"),
        total=totals.number("GrandTotalAmount"),
        prepaid=totals.number("TotalPrepaidAmount"),
        rounding=totals.number("RoundingAmount"),
        payable=totals.number("DuePayableAmount"),
        lines=[
            _line(line)
            for line in trade.all("IncludedSupplyChainTradeLineItem")
            if line.get("AssociatedDocumentLineDocument/LineStatusReasonCode") not in _NOT_CHARGED
        ],
        adjustments=_adjustments(settlement),
        terms=settlement.get("SpecifiedTradePaymentTerms/Description"),
        taxes=invoice.tax_rows(tax[0].number() if tax else None, taxes),
        duties=sum((n for code, _, n in taxes if n and code not in (None, "VAT")), Decimal(0)),
        instalments=[
            (terms.day("DueDateDateTime/DateTimeString"), amount)
            for terms in settlement.all("SpecifiedTradePaymentTerms")
            if (amount := terms.number("PartialPaymentAmount"))
        ],
    )
    return invoice.complete(bill, figures, root.problems)


def _supplier_code(seller: Node) -> str | None:
    registrations = seller.all("SpecifiedTaxRegistration/ID")
    return invoice.supplier_code(
        next((each for each in registrations if each.attribute("schemeID") == "VA"), None),
        [*seller.all("SpecifiedLegalOrganization/ID"), *registrations, *seller.all("GlobalID")],
        seller.get("PostalTradeAddress/CountryID"),
        seller.get("Name"),
    )


def _period(settlement: Node) -> Period:
    period = settlement.first("BillingSpecifiedPeriod")
    return period.day("StartDateTime/DateTimeString"), period.day("EndDateTime/DateTimeString")


def _address(address: Node) -> str | None:
    street = joined(" ", address.get("LineOne"), address.get("LineTwo"))
    return joined(", ", street, joined(" ", address.get("PostcodeCode"), address.get("CityName")))


def _line(line: Node) -> Line:
    agreement, delivery, settlement = (
        line.first(f"SpecifiedLineTrade{block}|SpecifiedSupplyChainTrade{block}")
        for block in ("Agreement", "Delivery", "Settlement")
    )
    item = invoice.line_item(
        line.get("SpecifiedTradeProduct/Name"),
        settlement.number(
            "SpecifiedTradeSettlementLineMonetarySummation/LineTotalAmount",
            "SpecifiedTradeSettlementMonetarySummation/LineTotalAmount",
        ),
        delivery.first("BilledQuantity"),
        agreement.number("NetPriceProductTradePrice/ChargeAmount"),
        agreement.number("NetPriceProductTradePrice/BasisQuantity"),
    )
    return Line(item, _period(settlement))


def _adjustments(settlement: Node) -> list[LineItem]:
    allowances_and_charges = [
        invoice.adjustment(
            each.get("ChargeIndicator/Indicator|IndicatorString"),
            each.get("Reason"),
            each.number("ActualAmount"),
        )
        for each in settlement.all("SpecifiedTradeAllowanceCharge")
    ]
    freight = [
        invoice.adjustment("true", each.get("Description"), each.number("AppliedAmount"))
        for each in settlement.all("SpecifiedLogisticsServiceCharge")
    ]
    return allowances_and_charges + freight
