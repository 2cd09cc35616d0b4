"""Templates in invoice2data's format. The library finds the text; we read numbers and dates."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from functools import cache
from importlib.metadata import version as installed_version
from pathlib import PurePath
from typing import Any, Literal

import msgspec
import yaml
from invoice2data.exceptions import RequiredFieldsMissingError, TemplateSyntaxError
from invoice2data.extract.invoice_template import InvoiceTemplate
from invoice2data.extract.loader import prepare_template, read_templates
from invoice2data.input import text as text_input

from parsers.checks.titles import titled
from parsers.document import Document, plain_text, read_supplier_code
from parsers.errors import NoBill, ParseFailure
from parsers.parser import Parser
from parsers.result import DATE_FIELDS, MONEY_FIELDS, Bill, LineItem
from parsers.text import decode_text
from parsers.values import read_date, read_number

# The library's warnings can quote the page, and we report the same faults as problems.
logging.getLogger("invoice2data").setLevel(logging.CRITICAL)

_LIBRARY_NAMES = {
    "bill_number": "invoice_number",
    "bill_date": "date",
    "due_date": "date_due",
    "period_start": "date_start",
    "period_end": "date_end",
    "amount_due": "amount",
    "net": "amount_untaxed",
    "tax": "amount_tax",
}
_PAYMENT_FIELDS = "payment_line", "iban", "bank_account", "payment_reference"
_TEXT_FIELDS = (
    "supplier_name",
    "account_number",
    "bill_number",
    "refers_to",
    "meter_number",
    "metering_point",
    "service_address",
    "currency",
    "usage_unit",
    *_PAYMENT_FIELDS,
)
# No sum needs these, and a template may well mean something else by them, such as a tax rate.
_EXTRAS = "supplier_name", "tax", "net", *_PAYMENT_FIELDS
_DIFFERENT = "the template matches different values"
_PATTERN_KEYS = {"regex", "rules", "start", "end", "line", "first_line", "last_line", "skip_line"}


class _Options(msgspec.Struct):
    decimal_separator: Literal[".", ","] = "."
    date_formats: list[str] | str | None = None
    languages: list[str] | None = None


class _TemplateSchema(msgspec.Struct):
    """The parts of a user's template whose mistakes the library would report late or not at all."""

    keywords: list[str | int] | str | int
    fields: dict[str, Any]
    exclude_keywords: list[str | int] | str | int = []
    required_fields: list[str] = []
    options: _Options = msgspec.field(default_factory=_Options)
    priority: int = 5


class _Number(Decimal):
    def __bool__(self) -> bool:
        return True  # the library's `group: first` skips false values, such as 0.00


class _StrictTemplate(InvoiceTemplate):
    """Gives NaN for an unreadable value, so that a sum which includes it is NaN too."""

    def parse_number(self, value: str) -> Any:
        number = read_number(value, self.options["decimal_separator"])
        return _Number("NaN" if number is None else number)

    def parse_date(self, value: str) -> Any:
        formats = self.options["date_formats"] or []
        languages = self.options["languages"]
        day_first = True if languages and "en" not in languages else None
        day = read_date(
            value, [formats] if isinstance(formats, str) else formats, day_first=day_first
        )
        return day or _Number("NaN")

    def coerce_type(self, value: str, target_type: str) -> Any:
        if target_type in ("int", "float"):
            return self.parse_number(value) if value else None
        return super().coerce_type(value, target_type)


def load_template(source: bytes, name: str, version: str) -> Parser:
    definition = _decode(source, name)
    try:
        shape = msgspec.convert(definition, _TemplateSchema)
    except msgspec.ValidationError as error:
        raise ParseFailure(str(error)) from None
    if not shape.keywords:
        raise ParseFailure("keywords is empty, so it would claim every document")
    if "camelot" in definition or any(map(_needs_pdf, shape.fields.values())):
        raise ParseFailure("area and camelot are not supported, since templates are given text")
    for field, rule in shape.fields.items():
        if not field.startswith("static_"):
            _check_patterns(field, rule)
    _check_names([field.removeprefix("static_") for field in shape.fields])

    code = read_supplier_code(definition.get("supplier_code")) or _code_from(PurePath(name).stem)
    # The library would assume euros, and refuse a bill with no invoice number.
    options = {"currency": None, **definition.get("options", {})}
    definition = {"required_fields": [], **definition, "options": options, "template_name": name}
    return _parser(prepare_template(definition) or {}, code, name, version)


@cache
def bundled_templates() -> list[Parser]:
    """The templates that come with invoice2data, as parsers."""
    version = installed_version("invoice2data")
    parsers = []
    for template in read_templates():
        fields = {name: rule for name, rule in template["fields"].items() if not _needs_pdf(rule)}
        definition = {**template, "fields": fields}
        definition.pop("camelot", None)
        name = f"invoice2data/{template['template_name']}"
        parsers.append(_parser(definition, _code_from(str(template["issuer"])), name, version))
    return sorted(parsers, key=lambda parser: parser.name)


def _decode(source: bytes, name: str) -> Any:
    try:
        text = plain_text(decode_text(source))  # normalised as pages are, so that it matches
        return msgspec.json.decode(text) if name.lower().endswith(".json") else yaml.safe_load(text)
    except (msgspec.DecodeError, yaml.YAMLError) as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            line = error.problem_mark.line + 1
            raise ParseFailure(f"not valid YAML at line {line}: {error.problem}") from None
        raise ParseFailure(str(error).splitlines()[0]) from None


def _needs_pdf(rule: object) -> bool:
    return isinstance(rule, dict) and "area" in rule


def _check_names(fields: list[str]) -> None:
    """A template may have fields that spejl has no use for, so only a likely typo is refused."""
    known = {*_TEXT_FIELDS, *DATE_FIELDS, *MONEY_FIELDS, *_LIBRARY_NAMES.values(), "usage", "lines"}
    for field in sorted(set(fields) - known - {"payment"}):  # invoice2data's payment method
        for meant in get_close_matches(
            field.lower(),
            known - {*fields, *_EXTRAS} - {"amount_tax", "amount_untaxed"},
            n=1,
            cutoff=0.9,
        ):
            raise ParseFailure(f"there is no field {field}; did you mean {meant}?")


def _check_patterns(field: str, rule: object, key: str = "regex") -> None:
    if isinstance(rule, dict):
        for inner in rule.keys() & _PATTERN_KEYS:
            _check_patterns(field, rule[inner], inner)
    elif isinstance(rule, list):
        for part in rule:
            _check_patterns(field, part, key)
    elif not isinstance(rule, str):
        raise ParseFailure(f"a pattern for {field} is empty or is not text")
    else:
        try:
            groups = re.compile(rule).groups
        except re.error as error:
            raise ParseFailure(f"the pattern for {field} is not valid: {error}") from None
        if key == "regex" and groups > 1:  # the library would find nothing, and not say why
            raise ParseFailure(
                f"the pattern for {field} has {groups} groups; "
                "keep one around the value, and write the others as (?:...)"
            )


def _code_from(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_").upper()[:40] or "TEMPLATE"


def _parser(definition: dict[str, Any], code: str, name: str, version: str) -> Parser:
    for key in ("keywords", "exclude_keywords"):
        definition[key] = [str(keyword) for keyword in definition[key]]
    # The library would take the first keyword for an issuer that is not given.
    issuer = definition.get("issuer")
    template = _StrictTemplate(definition | {"name_of_supplier": issuer and str(issuer)})

    def parse(document: Document) -> list[Bill]:
        bills = extract(document.text)
        if any(f"bill_number: {_DIFFERENT}" in bill.problems for bill in bills):
            with suppress(ParseFailure):
                return one_by_one(document.pages) or bills
        return titled(bills, document.text)

    def one_by_one(pages: list[str]) -> list[Bill]:
        """A page with the keywords, and another number than the last, starts a new bill."""
        texts: list[str] = []
        last = None
        for page in pages:
            number = None
            with suppress(ParseFailure, IndexError):
                number = extract(page)[0].bill_number if template.matches_input(page) else None
            if not texts or (number and last and number != last):
                texts.append("")
            texts[-1] += f"{page}\n"
            last = number or last
        bills = []
        for text in texts:
            with suppress(NoBill):  # such as the quote behind an invoice
                bills += titled(extract(text), text)
        return bills

    def extract(text: str) -> list[Bill]:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                found = template.extract(template.prepare_input(text), "", text_input)
        except RequiredFieldsMissingError as error:
            missing = ", ".join(sorted(error.fields))
            raise ParseFailure(f"{name} did not find its required fields: {missing}") from None
        except InvalidOperation:  # from a min or a max over NaN
            raise ParseFailure(f"{name}: a number does not fit its decimal_separator") from None
        except TemplateSyntaxError as error:
            raise ParseFailure(f"{name} is not a valid template: {error}") from None
        return _Extraction(template, found).bills()

    return Parser(code, name, version, template.matches_input, parse, template["priority"])


class _Extraction:
    """Turns the values that a template found in one document into a bill."""

    def __init__(self, template: _StrictTemplate, found: dict[str, Any]) -> None:
        self._template = template
        self._found = found
        self._problems: list[str] = []

    def bills(self) -> list[Bill]:
        fields: dict[str, Any] = {
            **{field: self._text(field) for field in _TEXT_FIELDS},
            **{field: self._date(field) for field in DATE_FIELDS},
            **{field: self._money(field, self._value(field)) for field in MONEY_FIELDS},
            "usage": self._number("usage", self._value("usage")),
        }
        fields["supplier_name"] = fields["supplier_name"] or self._template.get("name_of_supplier")
        self._problems = [p for p in self._problems if not p.startswith(_EXTRAS)]
        items = list(self._line_items())
        has_figures = any(fields[field] is not None for field in (*DATE_FIELDS, *MONEY_FIELDS))
        if not (has_figures or items or self._problems):
            return []
        if "lines" in self._template["fields"] and not items:
            self._problems.append("line_items: the template found none")
        return [Bill(**fields, line_items=items, problems=self._problems)]

    def _value(self, field: str) -> Any:
        value = self._found.get(field, self._found.get(_LIBRARY_NAMES.get(field, field)))
        if not isinstance(value, list):
            return value
        if len(set(map(str, value))) > 1:
            self._problems.append(f"{field}: {_DIFFERENT}")
            return None
        return next(iter(value), None)

    def _text(self, field: str) -> str | None:
        value = self._value(field)
        return None if value is None else " ".join(str(value).split()) or None

    def _date(self, field: str) -> date | None:
        value = self._value(field)
        if isinstance(value, str):
            value = self._template.parse_date(value)
        if value is None or isinstance(value, date):
            return value
        self._problems.append(f"{field}: unreadable or ambiguous; set the template's date_formats")
        return None

    def _number(self, field: str, value: Any) -> Decimal | None:
        if value is None or value == "":
            return None
        if isinstance(value, str):
            value = self._template.parse_number(value)
        if isinstance(value, Decimal | int | float) and (number := Decimal(str(value))).is_finite():
            return number
        self._problems.append(f"{field}: does not fit the template's decimal_separator")
        return None

    def _money(self, field: str, value: Any) -> Decimal | None:
        amount = self._number(field, value)
        # 1.200 read with the wrong separator would pass as whole cents.
        if amount is not None and amount.as_tuple().exponent == -3:
            self._problems.append(f"{field}: three decimals; check the decimal_separator")
            return None
        return amount

    def _line_items(self) -> Iterator[LineItem]:
        for row in self._found.get("lines") or []:
            printed = row.get("amount") or row.get("price_total") or row.get("price_subtotal")
            if (amount := self._money("line_items", printed)) is not None:
                quantity = self._number("line_items", row.get("quantity") or row.get("qty"))
                rate = self._number("line_items", row.get("rate") or row.get("price_unit"))
                description = " ".join(str(row.get("name") or row.get("product") or "").split())
                unit = row.get("unit") or row.get("uom") or None
                if quantity is not None and unit is None:
                    unit = self._found.get("line_unit")
                yield LineItem(description, amount, quantity, unit and str(unit), rate)
