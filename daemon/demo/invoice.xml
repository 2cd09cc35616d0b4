<?xml version="1.0" encoding="UTF-8"?>
<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"
    xmlns:a="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2"
    xmlns:b="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2">
  <b:ID>{number}</b:ID>
  <b:IssueDate>{issued}</b:IssueDate>
  <b:Note>Made up for the demo.</b:Note>
  <b:DocumentCurrencyCode>DKK</b:DocumentCurrencyCode>
  <a:InvoicePeriod><b:StartDate>{start}</b:StartDate><b:EndDate>{end}</b:EndDate></a:InvoicePeriod>
  <a:AccountingSupplierParty><a:Party>
    <a:PartyName><b:Name>{utility.name}</b:Name></a:PartyName>
    <a:PartyLegalEntity><b:CompanyID schemeID="0184">{utility.company}</b:CompanyID></a:PartyLegalEntity>
  </a:Party></a:AccountingSupplierParty>
  <a:AccountingCustomerParty><a:Party>
    <a:PartyIdentification><b:ID>{utility.account}</b:ID></a:PartyIdentification>
  </a:Party></a:AccountingCustomerParty>
  <a:Delivery><a:DeliveryLocation><a:Address>
    <b:StreetName>Spejlets Allé 13</b:StreetName>
    <b:CityName>Spejlby</b:CityName>
    <b:PostalZone>9997</b:PostalZone>
  </a:Address></a:DeliveryLocation></a:Delivery>
  <a:TaxTotal><b:TaxAmount currencyID="DKK">{tax:.2f}</b:TaxAmount></a:TaxTotal>
  <a:LegalMonetaryTotal>
    <b:TaxInclusiveAmount currencyID="DKK">{total:.2f}</b:TaxInclusiveAmount>
    <b:PayableAmount currencyID="DKK">{total:.2f}</b:PayableAmount>
  </a:LegalMonetaryTotal>
  <a:InvoiceLine>
    <b:InvoicedQuantity unitCode="{utility.unit}">{usage}</b:InvoicedQuantity>
    <b:LineExtensionAmount currencyID="DKK">{charge:.2f}</b:LineExtensionAmount>
    <a:Item><b:Name>{utility.goods}</b:Name></a:Item>
    <a:Price><b:PriceAmount currencyID="DKK">{utility.price:.2f}</b:PriceAmount></a:Price>
  </a:InvoiceLine>
  <a:InvoiceLine>
    <b:LineExtensionAmount currencyID="DKK">{subscription:.2f}</b:LineExtensionAmount>
    <a:Item><b:Name>Abonnement</b:Name></a:Item>
  </a:InvoiceLine>
</Invoice>
