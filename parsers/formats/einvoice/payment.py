"""An e-invoice's means of payment, which UBL and CII give with the same codes."""

import re
from typing import NamedTuple

from parsers.result import Bill

_DIRECT_DEBITS = "49", "59"
_AT_PURCHASE = "10", "48", "54", "55"  # cash, and cards
_SLIPS = "50", "93"  # a Danish giro card and FI-kort
_WITH_MESSAGE = "01", "73"  # the slips that have no payment id
_LONGEST_ACCOUNT = 10
_IBAN = re.compile(r"[A-Za-z]{2} ?\d\d[\w ]{11,}")


class Means(NamedTuple):
    """One way to pay. OIOUBL has a slip's type as its `reference`, and its id as `instruction`."""

    code: str | None
    account: str | None
    branch: str | None
    reference: str | None
    instruction: str | None = None


def fill_in(bill: Bill, ways: list[Means]) -> None:
    """Give a bill one account of each kind. The checks then test their digits."""
    # Beside an account to pay to, a card is only an offer.
    if ways and all(way.code in _AT_PURCHASE and not way.account for way in ways):
        bill.direct_debit = True
    for code, account, branch, reference, instruction in ways:
        bill.direct_debit = bill.direct_debit or code in _DIRECT_DEBITS
        if code in _SLIPS and (card := re.fullmatch(r"\+?(\d\d)(?:[#<](.*))?", reference or "")):
            id_ = card[2] or instruction or ""
            if card[1] in _WITH_MESSAGE:
                id_, bill.payment_reference = "", bill.payment_reference or id_ or None
            bill.payment_line = bill.payment_line or f"+{card[1]}<{id_}+{account or ''}<"
            continue
        bill.payment_reference = bill.payment_reference or reference or instruction
        if account and _IBAN.fullmatch(account):
            bill.iban = min(bill.iban or account, account)  # whatever their order
        elif account:
            if branch and re.fullmatch(r"[\d -]+", branch):  # and not a bank's BIC
                if len(account) > _LONGEST_ACCOUNT:  # the branch may be given in it too
                    account = account.removeprefix(branch).lstrip(" -")
                account = f"{branch} {account}"
            bill.bank_account = min(bill.bank_account or account, account)
