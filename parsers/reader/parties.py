"""Who a bill is from, and the numbers and the address by which it knows its customer."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from parsers.languages import mention, words
from parsers.reader.sheet import Sheet, Value, has_words, says

_VAT_NUMBER = re.compile(
    r"(?<![\w-])(?:(?P<country>DK|NO|SE|DE|NL|FR|GB|FI|PL|ES|IT|AT|BE|IE|LU|PT|CZ|EE|CHE)[ -]?)?"
    r"(?P<number>(?:[A-Z]{1,2} ?)?\d(?:[ .-]?\d){6,13}(?: ?B ?\d\d|[A-Z]{1,2})??)"
    r"(?: ?MVA)?(?![\w-]|[.,]\d)"
)
_COUNTRIES = {"da": "DK", "no": "NO", "sv": "SE", "en": "GB"}
_REGISTERS = {"CVR": "DK", "NIP": "PL", "Y-TUNNUS": "FI", "CIF": "ES", "NIF": "ES", "P.IVA": "IT"}
_TOWN = re.compile(
    r"(?:^|, )(?:[A-Z]{1,2}-)?\d{3} ?\d\d?(?: ?[A-Z]{2})? [^\W\d]{2}"
    r"|[A-Z]{2},? \d{5}\b|\b[A-Z]{1,2}\d\w? \d[A-Z]{2}\b"
)
_DOMAIN = re.compile(
    r"(?<![\w-])([\w-]{4,40})\.(?:com|net|org|io|eu|dk|no|se|de|nl|fr|co|example)\b"
)
_CAPITAL = r"[A-ZÆØÅÄÖÜ][^\W\d]"
_INLINE_ADDRESS = re.compile(
    rf"(?<!\w)(?!(?i:{words('about')})\W)"
    rf"{_CAPITAL}[\w.-]{{1,30}}(?: {_CAPITAL}[\w.]{{1,30}}){{0,2}} \d{{1,3}} ?[A-Za-z]?"
    rf"(?:, [\w. ]{{1,10}})??"
    rf", \d{{3}} ?\d\d?(?: [A-Z]{{2}})? {_CAPITAL}{{1,30}}(?:-{_CAPITAL}+)*(?: [A-ZØ]{{1,2}}\b)?"
)
_PARTS = re.compile(r" [-\u2013\u2014·•●|] |, | (?=CVR|Tlf)")
_GSRN = re.compile(r"(?<!\d)(?:57|70|73|87|54|64)\d{16}(?!\d)")
_HEAD_ROWS = 25


class Supplier(NamedTuple):
    """Who a bill says that it is from."""

    name: str | None
    vat_number: str | None
    """As an e-invoice has it, such as DK12345674."""

    @property
    def code(self) -> str | None:
        """The supplier code that its e-invoices have too: the VAT number, or else the name."""
        return self.vat_number or re.sub(r"[\W_]", "", self.name or "").upper()[:40] or None


def supplier_of(sheet: Sheet) -> Supplier:
    """The supplier's name and VAT number. One that may be the customer's is left out."""
    customer = _customer_cells(sheet)
    scores: dict[str, float] = {}
    places: dict[str, Value[str]] = {}
    for number in _vat_numbers(sheet):
        score = _supplier_score(number, customer)
        if abs(score) > abs(scores.get(number.value, 0)) or number.value not in scores:
            scores[number.value], places[number.value] = score, number
    name = _name(sheet, customer, [places[n] for n, score in scores.items() if score >= 0])
    for code, place in places.items():  # a group's bill also names its other companies
        line = sheet.lines[place.row][: place.start]
        scores[code] += 2 * bool(name and scores[code] >= 0 and name.lower() in line.lower())
    ranked = sorted((n for n in scores if scores[n] >= 0), key=lambda n: -scores[n])
    is_tie = len(ranked) > 1 and scores[ranked[0]] == scores[ranked[1]]
    return Supplier(name, ranked[0] if ranked and not is_tie else None)


def _vat_numbers(sheet: Sheet) -> Iterator[Value[str]]:
    """Those that are labelled or have their country's letters, and whose check digits hold."""
    from stdnum.fr import siren  # slow to import
    from stdnum.util import get_cc_module

    for row, found in sheet.find(_VAT_NUMBER):
        place = Value("", sheet, row, *found.span())
        is_labelled = says(place.beside[-30:], "vat_number") or says(place.above, "vat_number")
        country = found["country"] or (is_labelled and _COUNTRIES.get(sheet.language or ""))
        number = re.sub(r"\W", "", found["number"])
        if found["country"] == "SE" and len(number) == 8:  # a Danish "SE number"
            country = "DK"
        elif not found["country"]:
            label = f"{place.beside[-30:]} {place.above}".upper()
            country = next((_REGISTERS[name] for name in _REGISTERS if name in label), country)
        if found[0].endswith("MVA"):
            country = "NO"
        elif not found["country"] and "SIRE" in place.beside[-20:] and siren.is_valid(number[:9]):
            country, number = "FR", siren.to_tva(number[:9]).replace(" ", "")
        number += {"NO": "MVA", "SE": "01" * (len(number) == 10)}.get(country or "", "")
        if country and (check := get_cc_module(country[:2].lower(), "vat")):
            # Sample bills have invented numbers, so its letters and its label are also enough.
            is_whole = found["country"] and is_labelled and not says(place.beside[-12:], "bank")
            if check.is_valid(number) or is_whole:
                place.value = country + number
                yield place


def _supplier_score(number: Value[str], customer: set[tuple[int, int]]) -> float:
    """Above 0 if a VAT number stands among the supplier's details, and below if the customer's."""
    sheet, is_alone = number.sheet, number.start == number.cell.start and not number.beside
    label = number.above if is_alone else number.beside[-35:]
    if says(label, "customer") or (number.row, number.cell.start) in customer:
        return -5
    near = sheet.lines[max(0, number.row - 2) : number.row + 3]
    has_contact = any(says(line, "contact", "bank") or _DOMAIN.search(line) for line in near)
    column = [cell.text for cell in _column(number, range(-3, 2))]
    is_among_references = any(_label("account_numbered").search(text) for text in column)
    is_footer = number.row > _HEAD_ROWS or number.row > len(sheet.lines) - 5
    return (
        3 * says(label, "supplier")
        + has_contact
        + is_footer
        + (number.row < 5)
        - is_among_references / 2
        + 0.5
    )


def _column(value: Value[str], rows: range) -> list[Value[str]]:
    """The cells that stand above and below a value, in these rows counted from its own."""
    sheet, own = value.sheet, value.cell
    return [
        Value(cell.text, sheet, row, cell.start, cell.end)
        for row in (value.row + step for step in rows)
        if 0 <= row < len(sheet.lines)
        for cell in sheet.cells[row]
        if abs(cell.start - own.start) <= 9
    ]


def _customer_cells(sheet: Sheet) -> set[tuple[int, int]]:
    """The rows and columns of the customer's name and address, and of what directly follows."""
    blocks = []
    for cell in (text for text in sheet.texts if text.row < _HEAD_ROWS):
        text = cell.cell.text
        if len(text) < 25 and _heading("customer").fullmatch(text):
            blocks.append(_column(cell, range(7)))
        elif re.match(r"(?i)attn?\b", text):
            blocks.append(_column(cell, range(-1, 4)))
    if not blocks:
        addresses = [t for t in sheet.texts if t.row < _HEAD_ROWS and _TOWN.search(t.value)]
        for town in (each for each in addresses if _TOWN.match(each.value)):
            block = _column(town, range(-3, 3))
            above = [cell for cell in block if cell.row < town.row]
            has_contact = any(says(c.value, "contact") or _DOMAIN.search(c.value) for c in block)
            # At the very top stands the supplier, unless another address is to the right of it.
            is_left = any(abs(t.row - town.row) < 2 and t.start > town.end for t in addresses)
            if len(above) > 1 and (above[-2].row > 0 or is_left) and not has_contact:
                has_third = (
                    len(above) > 2 and above[0].row > 0 and not re.search(r"\d", above[0].value)
                )
                blocks.append(block[len(above) - 2 - has_third :])
        # Of two addresses, the customer's is the one whose name the bill does not repeat.
        blocks.sort(key=lambda b: (sum(sheet.text.count(c.value) for c in b[:2]) > 3, -b[0].row))
    found = set()
    for block in blocks[: None if blocks and says(blocks[0][0].value, "customer") else 1]:
        has_town = False
        for cell in block:
            if has_town and not says(cell.value, "vat_number", "customer"):
                break
            has_town = has_town or bool(_TOWN.search(cell.value))
            found.add((cell.row, cell.start))
    return found


def _name(sheet: Sheet, customer: set[tuple[int, int]], numbers: list[Value[str]]) -> str | None:
    """The name that has a company's form, stands first, is by the VAT number or in the domain."""
    domains = {_squeezed(domain) for domain in _DOMAIN.findall(sheet.text)}
    theirs = {cell.value for cell in sheet.texts if (cell.row, cell.cell.start) in customer}
    # Labels in a language that spejl does not know are told by the date that follows them.
    labels = {text for day in sheet.dates if not sheet.language for text in (day.beside, day.above)}
    scores: dict[str, float] = {}
    for cell in sheet.texts:
        is_near = any(0 <= number.row - cell.row <= 3 for number in numbers)
        is_edge = cell.row < 12 or cell.row > len(sheet.lines) - 6
        if not (is_near or is_edge) or (cell.row, cell.cell.start) in customer:
            continue
        name = _PARTS.split(cell.value.replace(", Inc", " Inc").replace(", LLC", " LLC"))[0]
        form = mention("company").search(name, 2)
        name = re.sub(r"^\W+|[ ,:]+$", "", name[: form.end()] if form else name)
        is_label = _label("account_numbered").search(name) or (
            not (form or says(cell.above, "supplier"))
            and (says(name, *_NO_NAMES) or cell.value.endswith(":") or name in labels)
        )
        if (
            is_label
            or name in theirs
            or not has_words(name)
            or re.search(r"\d\d|\d$|[@:]|www", name)
        ):
            continue
        if len(name) < 60 and len(name.split()) < 7 and (name[0].isupper() or cell.row == 0):
            squeezed = _squeezed(name)
            score = 3 * bool(form) + 2 * is_near + 2 * any(d[:6] in squeezed for d in domains)
            score += max(0, 3 - cell.row) + any(
                squeezed[:6] in _squeezed(t) for t in sheet.lines[:2]
            )
            score += 3 * any(
                cell.row == n.row and cell.start <= n.start < cell.end for n in numbers
            )
            scores[name] = max(scores.get(name, 0), score)
    return max((name for name in scores if scores[name] > 0), key=scores.__getitem__, default=None)


_NO_NAMES = (
    "invoice",
    "credit",
    "reminder",
    "receipt",
    "other",
    "customer",
    "supplier",
    "date",
    "number",
    "total",
    "page",
    "service_address",
    "payment",
    "account_numbered",
)


def _squeezed(name: str) -> str:
    return re.sub(
        r"[\W_]", "", name.lower().replace("ø", "oe").replace("å", "aa").replace("æ", "ae")
    )


@cache
def _heading(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?i){words(key)}(?: (?:address|details))? ?:?")


@cache
def _label(key: str, *alone: str) -> re.Pattern[str]:
    """A label such as "Invoice no." or "N° de facture", at the end of a text."""
    number, thing = rf"(?:{words('number')}|#)", words(key)
    forms = [
        rf"{thing}(?:[ .(-]{{0,2}}| # | \(\d+\) ){number}",
        rf"{number}\.? (?:d[eu] |of )?{thing}",
    ]
    forms += [words(*alone)] if alone else []
    return re.compile(rf"(?i)(?<!\w)(?:{'|'.join(forms)})[ .:#]*$")


def _labelled(sheet: Sheet, key: str, *alone: str) -> Iterator[Value[str]]:
    """The codes with such a label, the surest first: with the word "number", and beside it."""
    for pattern in dict.fromkeys([_label(key), _label(key, *alone)]):
        for side in "beside", "above":
            for code in sheet.codes:
                label = getattr(code, side)[-40:]
                is_alone = side == "beside" or (code.start == code.cell.start and len(label) < 25)
                if is_alone and label and pattern.search(label) and not _is_amount(code):
                    yield code


def _is_amount(code: Value[str]) -> bool:
    return bool(re.match(r",\d|,-| ?%", code.sheet.lines[code.row][code.end :]))


def bill_number(sheet: Sheet, role: str | None = None) -> str | None:
    """The document's own number, and not that of an invoice which it refers to."""
    others = "refers", "replaces", "prepaid", "old_balance", "last_bill", "payment", "other_date"
    own = _labelled(sheet, role, *["credit"] * (role == "credit")) if role else ()
    for code in (
        *own,
        *_labelled(
            sheet, "bill_numbered", "invoice", "credit", "correction", "advance", "bill_reference"
        ),
    ):
        label = code.beside if has_words(code.beside) else code.above
        is_numbered = says(label, "number") or _label("bill_numbered").search(label)
        is_year = re.fullmatch(r"20\d\d", code.value) and not is_numbered
        if not (is_year or (says(label, *others) and len(label.split()) > 1)):
            return code.value
    # Under its title, the label may be only "No."
    bare = re.compile(rf"(?i)(?!id){words('number')}[ .:#]*")
    for code in (code for code in sheet.codes if code.row < _HEAD_ROWS):
        near = sheet.lines[max(0, code.row - 3) : code.row + 5]
        is_beside = code.lead == "#" or bare.fullmatch(code.beside)
        title = " ".join(sheet.lines[: code.row + 10] if is_beside else near)
        is_bare = is_beside or bare.fullmatch(code.above)
        if is_bare and mention("invoice", "credit", "receipt").search(title):
            return code.value
    return None


def account_number(sheet: Sheet) -> str | None:
    """The customer's number with the supplier, and not the supplier's with its bank."""
    for code in _labelled(sheet, "account_numbered", "account"):
        if not code.lead and len(code.tail.split()) > 3:  # a line of prose in the next column
            continue
        rows = sheet.lines[max(0, code.row - 1) : code.row + 2]
        near = [line[max(0, code.start - 60) : code.end + 60] for line in rows]
        is_account = re.search(r"(?i)konto|acc|compte", f"{code.beside} {code.above}")
        is_long = re.match(r"\d{6}", code.tail) or sheet.language == "no"
        if re.fullmatch(r"\d{4}-\d{7,10}", code.value):  # below the amounts, it is where to pay
            is_long = is_long or any(amount.row < code.row for amount in sheet.amounts)
        is_bank = is_account and (any(says(text, "bank", "slip") for text in near) or is_long)
        if not (is_bank or says(code.beside, "vat_number")):
            return code.value
    return None


def meter_number(sheet: Sheet) -> str | None:
    found = {c.value for c in _labelled(sheet, "meter", "meter") if 4 < len(c.value) < 18}
    found = {number for number in found if not re.fullmatch(r"\d{1,3}\.\d{3}", number)}
    return found.pop() if len(found) == 1 else None


def metering_point(sheet: Sheet) -> str | None:
    """The one labelled so, or the one number of 18 digits whose check digit holds."""
    from stdnum import ean

    points = {n for n in _GSRN.findall(sheet.text) if ean.calc_check_digit(n[:-1]) == n[-1]}
    labelled = (code.value for code in _labelled(sheet, "metering_point", "metering_point"))
    points = points or {number.replace(" ", "") for number in labelled if len(number) > 9}
    return points.pop() if len(points) == 1 else None


def service_address(sheet: Sheet) -> str | None:
    """The street and town beside or below a label such as "Service address"."""
    for row, found in sheet.find(mention("service_address")):
        label = Value("", sheet, row, *found.span())
        right = (
            Value(c.text, sheet, row, c.start, c.end)
            for c in sheet.cells[row]
            if c.start > label.end
        )
        rest = re.sub(r"^[: ]*(?:\d+ [·•|-] )?", "", label.tail)  # it may have a number first
        below = [cell.value for cell in _column(label, range(1, 5))]
        beside = [[cell.value for cell in _column(each, range(3))] for each in list(right)[:1]]
        starts = [below, *beside] if has_words(label.lead) else [*beside, below]
        starts = [[rest, *below[:2]]] if rest else starts
        for lines in starts:
            if address := _address(lines):
                return address
    return None


def mentioned_address(sheet: Sheet, supplier: Supplier) -> str | None:
    """The one address that is written in a line, and is not the supplier's own."""
    name = (supplier.name or "\0").lower()[:12]
    found, own = set[str](), set[str]()
    for row, address in sheet.find(_INLINE_ADDRESS):
        near = " ".join(sheet.lines[max(0, row - 1) : row + 1])
        is_own = row < 3 or name in near.lower() or says(sheet.lines[row], "vat_number", "contact")
        (own if is_own else found).add(address[0])
    return (found - own).pop() if len(found - own) == 1 else None


def _address(lines: list[str]) -> str | None:
    """From the first line that has a street and a number, up to the town."""
    street = re.compile(r"[^\W\d]{3}\.? \d{1,4}(?!\d)|^\d{1,5},? [^\W\d]{2}")
    first = next((n for n, line in enumerate(lines[:2]) if street.search(line)), None)
    if first is None or says(lines[first], "number") or re.search(r":|\d,\d\d", lines[first]):
        return None
    for last in range(first, len(lines)):
        if _TOWN.search(address := ", ".join(lines[first : last + 1]), 3):
            whole = _INLINE_ADDRESS.match(address)
            return (
                whole[0]
                if whole
                else re.split(r" [·•|] |\. (?=[A-Z]\w{3})", address)[0].rstrip(".")
            )
    return lines[first]
