<?xml version="1.0" encoding="UTF-8"?>
<!-- Made up. -->
<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"
    xmlns:cac="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2"
    xmlns:cbc="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2">
  <cbc:CustomizationID>urn:cen.eu:en16931:2017#compliant#urn:fdc:peppol.eu:2017:poacc:billing:3.0</cbc:CustomizationID>
  <cbc:ID>EL-2041</cbc:ID>
  <cbc:IssueDate>2026-03-04</cbc:IssueDate>
  <cbc:DueDate>2026-03-25</cbc:DueDate>
  <cbc:InvoiceTypeCode>380</cbc:InvoiceTypeCode>
  <cbc:DocumentCurrencyCode>DKK</cbc:DocumentCurrencyCode>
  <cac:InvoicePeriod>
    <cbc:StartDate>2026-02-01</cbc:StartDate>
    <cbc:EndDate>2026-02-28</cbc:EndDate>
  </cac:InvoicePeriod>
  <cac:AccountingSupplierParty>
    <cac:Party>
      <cac:PartyName><cbc:Name>Spejlby Strøm A/S</cbc:Name></cac:PartyName>
      <cac:PartyLegalEntity><cbc:CompanyID schemeID="0184">99999911</cbc:CompanyID></cac:PartyLegalEntity>
    </cac:Party>
  </cac:AccountingSupplierParty>
  <cac:AccountingCustomerParty>
    <cac:Party>
      <cac:PartyIdentification><cbc:ID>700456</cbc:ID></cac:PartyIdentification>
    </cac:Party>
  </cac:AccountingCustomerParty>
  <cac:Delivery>
    <cac:DeliveryLocation>
      <cbc:ID>570000000000000131</cbc:ID>
      <cac:Address>
        <cbc:StreetName>Spejlets Allé 13</cbc:StreetName>
        <cbc:CityName>Spejlby</cbc:CityName>
        <cbc:PostalZone>9997</cbc:PostalZone>
      </cac:Address>
    </cac:DeliveryLocation>
  </cac:Delivery>
  <cac:TaxTotal>
    <cbc:TaxAmount currencyID="DKK">160.00</cbc:TaxAmount>
    <cac:TaxSubtotal>
      <cbc:TaxAmount currencyID="DKK">160.00</cbc:TaxAmount>
      <cac:TaxCategory>
        <cbc:Percent>25</cbc:Percent>
        <cac:TaxScheme><cbc:ID>VAT</cbc:ID></cac:TaxScheme>
      </cac:TaxCategory>
    </cac:TaxSubtotal>
  </cac:TaxTotal>
  <cac:LegalMonetaryTotal>
    <cbc:TaxInclusiveAmount currencyID="DKK">800.00</cbc:TaxInclusiveAmount>
    <cbc:PayableAmount currencyID="DKK">800.00</cbc:PayableAmount>
  </cac:LegalMonetaryTotal>
  <cac:InvoiceLine>
    <cbc:InvoicedQuantity unitCode="KWH">400</cbc:InvoicedQuantity>
    <cbc:LineExtensionAmount currencyID="DKK">480.00</cbc:LineExtensionAmount>
    <cac:Item><cbc:Name>Strøm</cbc:Name></cac:Item>
    <cac:Price><cbc:PriceAmount currencyID="DKK">1.20</cbc:PriceAmount></cac:Price>
  </cac:InvoiceLine>
  <cac:InvoiceLine>
    <cbc:InvoicedQuantity unitCode="KWH">400</cbc:InvoicedQuantity>
    <cbc:LineExtensionAmount currencyID="DKK">160.00</cbc:LineExtensionAmount>
    <cac:Item><cbc:Name>Transport</cbc:Name></cac:Item>
    <cac:Price>
      <cbc:PriceAmount currencyID="DKK">40.00</cbc:PriceAmount>
      <cbc:BaseQuantity>100</cbc:BaseQuantity>
    </cac:Price>
  </cac:InvoiceLine>
</Invoice>
