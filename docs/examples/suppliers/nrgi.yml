# A Danish electricity bill, with decimal commas and dates such as 17.09.2026.
issuer: NRGi
supplier_code: NRGI
keywords:
  - NRGi Elhandel
  - Fakturadato
options:
  currency: DKK
  decimal_separator: ","
  date_formats: ["%d.%m.%Y"]
fields:
  bill_date: 'Fakturadato +(\S+)'
  period_start: 'PERIODEN: +(\S+) +-'
  period_end: 'PERIODEN: +\S+ +- +(\S+)'
  # A value stands before or after its label, depending on how the text was extracted.
  amount_due:
    - '(?<!\S)(-?[\d.,]+) kr\. *Du skal i alt betale'
    - 'Du skal i alt betale[^\d\n-]*(-?[\d.,]+) kr\.'
  current_charges: 'I alt for perioden[^\d-]*(-?[\d.,]+) kr\.'
  usage:
    - '(?<!\S)([\d.,]+) kWh +\S+ kr\. *Du har brugt'
    - 'Du har brugt +([\d.,]+) kWh'
  static_usage_unit: kWh
  meter_number: 'Målernr\.:\s+(?:Aftagenr\.:\s+)?(\d{4,12})\b'
  metering_point: '\b(57\d{16})\b'
  static_line_unit: kWh
  lines:
    parser: lines
    start: Detaljeret elregning
    end: I alt for perioden
    line: '^ *(?P<description>\S.{0,80}?)(?<! ) +(?:(?P<quantity>[\d.,]+) +x +(?P<rate>-?[\d.,]+) +)?(?P<amount>-?[\d.,]+) kr\. *$'
