"""How a bill is to be paid: one spelling for each field, its check digits, and finding it in print.

A number whose check digits fail is left out, since money sent by it would go astray.
"""

import calendar
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache
from itertools import islice

from parsers.languages import mention, words
from parsers.result import Bill

_CARD_DIGITS = {"01": 0, "04": 16, "15": 16, "71": 15, "73": 0, "75": 16}
"""The length of the payment id on each type of Danish FI-kort or giro card."""
_CARD = rf"(?P<card>{'|'.join(_CARD_DIGITS)})"
_LINE = re.compile(
    rf"(?:\+ {{0,3}}|(?<![\w+])){_CARD} {{0,3}}< {{0,40}}(?P<id>(?:\d ?){{0,16}}) {{0,40}}"
    r"[+>] {0,3}(?P<creditor>\d{7,8}|\d{4} \d{4})(?!\d)"
)
# The same in words, or as a bank's form has it, which puts the three in this order.
_LINE_IN_PARTS = re.compile(
    r"(?i)(?:\+ ?|(?:kortart|betalingskode|\bfik?\b(?:-?ko(?:de|rt))?)[ :+]{1,9})"
    rf"{_CARD}(?!\d)\D{{1,80}}?"
    r"(?:(?P<id>\d(?: ?\d){2,15})(?!\d)\D{1,80}?)??(?P<creditor>8\d{7})(?!\d)"
)
_IBAN = re.compile(r"(?<![A-Z\d])[A-Z]{2} ?\d\d(?: ?[A-Z\d]){11,30}")
_CREDITOR_REFERENCE = re.compile(r"\bRF\d\d(?: ?[A-Z\d]{4}){0,5}(?: ?[A-Z\d]{1,4})\b")
_STRUCTURED_REFERENCE = re.compile(r"\+\+\+ ?\d{3} ?/ ?\d{4} ?/ ?\d{5} ?\+\+\+")
_WRAP = re.compile(r"(?<=[^\W\d]|,) *\n *(?=[a-zæøå])")
_PARTS = re.compile(r"(?<=\w{4})[.!] | {3,}| [·•|] ")
_LONGEST_TEXT = 60_000
_ACCOUNT_DIGITS = 10
_MOST_LABELS = 20
_SLACK = 12  # columns by which a value may stand beside the label above it


def payment_line(text: str) -> str:
    """An FI-kort's line as banks take it, such as `+71<000000000000117+12345674<`."""
    from stdnum import luhn
    from stdnum.dk import cvr

    if not (found := _LINE.search(text) or _LINE_IN_PARTS.search(text)):
        raise ValueError("not a line like +71<000000000000117+12345674<")
    card, creditor = found["card"], found["creditor"].replace(" ", "")
    id_ = (found["id"] or "").replace(" ", "")
    id_ = id_ and id_.lstrip("0").zfill(_CARD_DIGITS[card])
    if len(id_) != _CARD_DIGITS[card] or (id_ and not luhn.is_valid(id_)):
        raise ValueError("the payment id's check digit is wrong")
    if card.startswith("7") and (len(creditor) != 8 or cvr.checksum(creditor)):
        raise ValueError("the creditor number's check digit is wrong")
    return f"+{card}<{id_}+{creditor}<"


def iban(text: str) -> str:
    """An IBAN without spaces."""
    from stdnum import iban

    if not iban.is_valid(text, check_country=False):
        raise ValueError("not an IBAN, or its check digits are wrong")
    return str(iban.compact(text))


def payment_reference(text: str) -> str:
    """What to quote with a transfer. Of the kinds that show their check digits, those must hold."""
    from stdnum import iso11649
    from stdnum.be import ogm_vcs

    if _CREDITOR_REFERENCE.fullmatch(text):
        if iso11649.is_valid(text):
            return str(iso11649.compact(text))
    elif not _STRUCTURED_REFERENCE.fullmatch(text) or ogm_vcs.is_valid(re.sub(r"\D", "", text)):
        return text
    raise ValueError("its check digits are wrong")


CHECKED: dict[str, Callable[[str], str]] = {
    each.__name__: each for each in (payment_line, iban, payment_reference)
}
"""The fields with check digits. Each function gives the usual spelling, or raises ValueError."""


def check(bill: Bill) -> None:
    """Give the payment fields their usual spelling. One whose check fails goes to `lacks`."""
    for field, spelled in CHECKED.items():
        if text := getattr(bill, field):
            try:
                setattr(bill, field, spelled(text))
            except ValueError:
                setattr(bill, field, None)
                bill.lacks = [*bill.lacks, field]
    bill.direct_debit = True if bill.autopay_date else bill.direct_debit


def read_printed(bill: Bill, text: str) -> None:
    """Fill in the payment fields that a bill's text shows. One that asks for nothing has none."""
    due = bill.total if bill.amount_due is None else bill.amount_due
    if not due or due < 0:
        return
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}\n{text[-_LONGEST_TEXT // 2 :]}"
    candidates = {
        "payment_line": _lines(text),
        "iban": _ibans(text),
        "payment_reference": _references(text),
    }
    for field, texts in candidates.items():
        if not getattr(bill, field):
            setattr(bill, field, _first_sound(list(texts), CHECKED[field]))
    bill.bank_account = bill.bank_account or next(_accounts(text, bill.account_number), None)
    if bill.direct_debit is None and _is_debited(text):
        bill.direct_debit = True
    bill.due_date = bill.due_date or due_by_terms(bill, text)
    check(bill)


def due_by_terms(bill: Bill, text: str | None) -> date | None:
    """The day that terms such as "net 30 days" give. Shorter ones are for a cash discount."""
    if not (issued := bill.bill_date) or bill.role in ("credit", "reminder") or issued.year > 9000:
        return None
    month_end = issued.replace(day=calendar.monthrange(issued.year, issued.month)[1])
    days = (
        (month_end if mention("month_end").search(found[0]) else issued) + timedelta(int(found[1]))
        for line in (text or "").split("\n")
        if mention("days").search(line)
        for found in _terms_pattern().finditer(line)
    )
    return max(days, default=None)


@cache
def _terms_pattern() -> re.Pattern[str]:
    """A number of days with a word for the terms before it, or "net" after it."""
    lead = rf"{words('within', 'month_end')}[\s.:,+]{{1,60}}"
    net = rf"(?=\d+ ?{words('days')},? net)"
    days = rf"(\d{{1,3}}) ?{words('days')}\b(?! {words('not_from_issue')})"
    return re.compile(rf"(?i)(?<!\w)(?:(?:{lead}){{1,3}}|{net}){days}")


def _first_sound(texts: list[str], spelled: Callable[[str], str]) -> str | None:
    """The first whose check holds, or else the first, which `check` will note as lacking."""
    for text in texts:
        try:
            return spelled(text)
        except ValueError:
            continue
    return next(iter(texts), None)


def _lead(text: str, found: re.Match[str]) -> str:
    """What stands before a match in its sentence, which may have begun on the line above."""
    before = _WRAP.sub(" ", text[max(found.start() - 250, 0) : found.start() + 1])[:-1]
    return _PARTS.split(before.rpartition("\n")[2].rstrip())[-1].strip()


def _lines(text: str) -> Iterator[str]:
    """Payment lines that are printed whole, in parts, or as labelled numbers in any order."""
    yield from (found[0] for found in [*_LINE.finditer(text)] or _LINE_IN_PARTS.finditer(text))
    for creditor in _labelled(text, "creditor", r"8\d{7}", or_above=True):
        for id_ in _labelled(text, "payment_id", r"\d{15,16}", or_above=True):
            yield f"+{71 if len(id_) == _CARD_DIGITS['71'] else 75}<{id_}+{creditor}<"


def _is_suppliers(text: str, found: re.Match[str]) -> bool:
    """Whether an account is neither closed, nor the customer's as in a direct debit."""
    return not mention("not_payee").search(_lead(text, found))


def _ibans(text: str) -> Iterator[str]:
    """Each may have taken in what follows it, so it is cut to its country's length."""
    from stdnum import numdb

    for found in _IBAN.finditer(text):
        number = found[0].replace(" ", "")
        shape = numdb.get("iban").info(number)[0][1].get("bban", "")
        length = 4 + sum(map(int, re.findall(r"\d+", shape)))
        if shape and len(number) >= length and _is_suppliers(text, found):
            yield number[:length]


def _references(text: str) -> Iterator[str]:
    from stdnum import luhn

    for pattern in _CREDITOR_REFERENCE, _STRUCTURED_REFERENCE:
        yield from pattern.findall(text)
    for number in _labelled(text, "checked_reference", r"\d{4,25}", or_above=True):
        digits = [int(digit) for digit in reversed(number)]  # a Norwegian KID may use modulus 11
        weighted = digits[0] + sum(n * (2 + place % 6) for place, n in enumerate(digits[1:]))
        if luhn.is_valid(number) or weighted % 11 == 0:
            yield number
    plain = r"[\w/.-]{0,20}\d(?:[\w/.-]| (?=\d{3})){0,30}"
    yield from (each.rstrip(".") for each in _labelled(text, "payment_reference", plain))


def _accounts(text: str, customer: str | None) -> Iterator[str]:
    """A branch's code and a number, or a Norwegian or Swedish number that is checked by itself."""
    from stdnum import luhn
    from stdnum.no import kontonr

    for found in _account_pattern().finditer(text):
        branch, number = found[1].replace("-", ""), _account_number(found[2])
        is_customers = re.sub(r"\D", "", customer or "") == branch + number
        if _is_suppliers(text, found) and len(number) > 4 and not is_customers:
            yield f"{branch} {number}"
    branches = {*_labelled(text, "branch", r"\d{4}", or_above=True)}
    numbers = {*_labelled(text, "bank_account", r"\d{6,10}", or_above=True)} - {customer}
    if len(branches) == len(numbers) == 1 and not _account_pattern().search(text):
        yield f"{branches.pop()} {numbers.pop()}"
    for giro in _labelled(text, "giro", r"\d{1,7}(?:[ -]\d{1,4}){1,3}", or_above=True):
        if luhn.is_valid(number := re.sub(r"\D", "", giro)):
            yield number
    for found in re.finditer(r"(?<![\d.])\d{4}\.\d\d\.\d{5}(?![\d])", text):
        if kontonr.is_valid(found[0]) and _is_suppliers(text, found):
            yield found[0].replace(".", "")


def _labelled(text: str, key: str, value: str, *, or_above: bool = False) -> Iterator[str]:
    """The values with such a label before them or, as on a slip, above them."""
    for label in islice(_label(key).finditer(text), _MOST_LABELS):
        rest, below, *_ = f"{text[label.end() : label.end() + 800]}\n".split("\n")
        if found := re.match(rf"[.:)]{{0,2}} {{0,30}}({value})(?!\w)", rest):
            yield found[1]
        elif or_above:
            column = label.start() - text.rfind("\n", 0, label.start()) - 1
            for found in re.finditer(rf"(?<!\S){value}(?!\S)", below):
                if found.start() - _SLACK < column < found.end() + _SLACK:
                    yield found[0]


@cache
def _label(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<!\w){words(key)}(?:[ .-]{{0,2}}{words('number')})?(?![^\W\d])")


@cache
def _account_pattern() -> re.Pattern[str]:
    """As in "Reg.nr. 1234, kontonr. 1234567890", "Bank: 1234-1234567" or a British sort code."""
    number = rf"(?:[ .-]{{0,2}}{words('number')})?"
    account = rf"{words('bank_account')}{number}"
    label = rf"(?:{words('branch')}{number}(?:\W{{1,5}}(?:\w{{2,3}} )?{account})?|{words('payee')})"
    return re.compile(
        rf"(?i)(?<!\w){label}[.: ]{{1,30}}(\d\d-\d\d-\d\d|\d{{9}}|\d{{4}})"
        rf"(?:[\s,./·|-]{{1,80}}(?:\w{{2,3}} )?{account}[.: ]{{0,30}}| ?[ /-] ?)"
        r"(\d{1,12}(?:[ -]\d{1,8}){0,4})(?!\d|,\d)"
    )


def _account_number(printed: str) -> str:
    """Its groups of digits joined, without a postcode or another number that follows them."""
    number, *groups = re.split("[ -]", printed)
    for group in groups if len(number) < 6 else ():
        if len(number + group) > _ACCOUNT_DIGITS:
            break
        number += group
    return number


def _is_debited(text: str) -> bool:
    """Whether it says that it is paid by direct debit, and does not only offer that."""
    for found in mention("debited").finditer(text):
        rest = _PARTS.split(text[found.start() : found.end() + 100].partition("\n")[0])[0]
        if not mention("not_debited").search(f"{_lead(text, found)} {rest}"):
            return True
    return False
