"""Lessons: where the values that a person has confirmed stood, so that a layout is read right.

A lesson holds words from its document, so it is kept outside the log and erased with the document.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from parsers.reader.parties import Supplier, supplier_of
from parsers.reader.sheet import Sheet, Value
from parsers.result import DATE_FIELDS, Bill

AMOUNT_FIELDS = "amount_due", "current_charges", "net", "tax", "prepaid", "balance_forward"
_CODE_FIELDS = "bill_number", "account_number", "meter_number", "metering_point"
_FIELDS = *AMOUNT_FIELDS, *DATE_FIELDS, *_CODE_FIELDS, "usage", "service_address"
_SIDES: tuple["_Side", ...] = "row_label", "above", "tail", "row"
_Side = Literal["row_label", "above", "tail", "row"]
_HEAD_ROWS = 20
_LEAST_LIKENESS = 0.6


class Anchor(Struct, frozen=True, array_like=True):
    """A place: the nth value of its type that has this label on this side."""

    side: _Side
    label: str
    nth: int


class Lesson(Struct):
    """What one decision has taught about one supplier's layout."""

    source: str
    """What it was learnt from, in the words of whoever keeps the lessons."""
    supplier: Supplier
    """As the reader finds it in the document. It must find the same in another."""
    name: str | None
    """The supplier's name as the person has it."""
    is_named: bool
    """Whether that name is printed."""
    supplier_code: str | None
    words: list[str]
    """Those in the document's head, by which its layout is known again."""
    anchors: dict[str, list[Anchor]]
    currency: str | None
    usage_unit: str | None
    day_first: bool | None
    is_credit: bool
    title: list[str]
    """The short texts at its top, one of which says what kind of document it is."""

    def fits(self, sheet: Sheet, supplier: Supplier) -> float:
        """How like its own document a sheet is, from 0 to 1. Another supplier's gets 0."""
        if self.supplier.vat_number or supplier.vat_number:
            is_same = self.supplier.vat_number == supplier.vat_number
        else:
            is_same = self.supplier.name == supplier.name and (
                not self.is_named or _letters(self.name or "") in _letters(sheet.text)
            )
        shared = (
            len(_words(sheet).intersection(self.words)) / max(len(self.words), 1) if is_same else 0
        )
        return shared if shared >= _LEAST_LIKENESS else 0

    def has_title_of(self, sheet: Sheet) -> bool:
        """Whether a sheet has the same title, and so is not, say, a credit note in this layout."""
        return set(self.title) <= set(_title(sheet, _HEAD_ROWS))

    def find(self, field: str, sheet: Sheet) -> list[Value[Any]]:
        """The places of a field's value on a sheet. Where they disagree, the most have it."""
        values = _values(field, sheet)
        found = []
        for anchor in self.anchors.get(field, ()):
            if same := [value for value in values if _label(value, anchor.side) == anchor.label]:
                found.append(same[min(anchor.nth, len(same) - 1)])
        votes = Counter(value.value for value in found).most_common(1)
        return [value for value in found if value.value == votes[0][0]]


def read_lessons(file: Path) -> list[Lesson]:
    """The lessons in a file. One that is missing or damaged has none, and is made anew."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=list[Lesson])
    except (OSError, msgspec.DecodeError):
        return []


def learn(pages: list[str], bill: Bill, source: str) -> Lesson:
    """Note where on its pages each of a confirmed bill's values stands."""
    dates = {getattr(bill, field) for field in DATE_FIELDS}
    sheets = Sheet(pages), Sheet(pages, day_first=True), Sheet(pages, day_first=False)
    sheet = max(sheets, key=lambda each: len(dates & {day.value for day in each.dates}))
    anchors = {field: list(_anchors(field, sheet, bill)) for field in _FIELDS}
    is_named = bool(bill.supplier_name and _letters(bill.supplier_name) in _letters(sheet.text))
    supplier = supplier_of(sheet)
    return Lesson(
        source=source,
        supplier=supplier,
        name=bill.supplier_name if is_named or supplier.code else None,
        is_named=is_named,
        supplier_code=bill.supplier_code if is_named or supplier.code else None,
        words=sorted(_words(sheet)),
        anchors={field: found for field, found in anchors.items() if found},
        currency=bill.currency,
        usage_unit=bill.usage_unit,
        day_first=sheet.day_first,
        is_credit=(bill.total or 0) < 0 and all(amount.value >= 0 for amount in sheet.amounts),
        title=[text for text in _title(sheet, 4) if text != _letters(bill.service_address or "")],
    )


def best_lesson(lessons: Sequence[Lesson], sheet: Sheet, supplier: Supplier) -> Lesson | None:
    """The lesson that fits a sheet best, and of equally good ones the last."""
    fitting = [each for each in reversed(lessons) if each.fits(sheet, supplier)]
    return max(
        fitting,
        key=lambda e: (e.has_title_of(sheet), round(e.fits(sheet, supplier), 1)),
        default=None,
    )


def _anchors(field: str, sheet: Sheet, bill: Bill) -> Iterator[Anchor]:
    if not (wanted := getattr(bill, field)):
        return
    values = _values(field, sheet)
    places = [value for value in values if _is_same(value.value, wanted)]
    if field in AMOUNT_FIELDS and len(places) > 1:  # a bill's only line is not where its total is
        places = places[-2:] if len(places) > 2 else places[-1:]
    for place in places[:4]:
        side = next(side for side in _SIDES if _label(place, side))
        label = _label(place, side)
        yield Anchor(side, label, [v for v in values if _label(v, side) == label].index(place))


def _values(field: str, sheet: Sheet) -> Sequence[Value[Any]]:
    if field in AMOUNT_FIELDS:
        return sheet.amounts
    if field in DATE_FIELDS:
        return sheet.dates
    return (
        sheet.figures if field == "usage" else sheet.codes if field in _CODE_FIELDS else sheet.texts
    )


def _is_same(printed: object, wanted: object) -> bool:
    if isinstance(printed, Decimal) and isinstance(wanted, Decimal):
        return abs(printed) == abs(wanted)
    if isinstance(printed, str) and isinstance(wanted, str):
        return re.sub(r"\W", "", printed).lower() == re.sub(r"\W", "", wanted).lower()
    return printed == wanted


def _label(value: Value[Any], side: _Side) -> str:
    """A label's last few words, without the figures that change from bill to bill."""
    if side == "row":
        return str(value.row)
    found = re.findall(r"(?<!\w)[^\W\d]{2,}(?!\w)", getattr(value, side).lower())
    return " ".join(found[:2] if side == "tail" else found[-3:])


def _words(sheet: Sheet) -> set[str]:
    return set(re.findall(r"[^\W\d]{4,}", " ".join(sheet.lines[:_HEAD_ROWS]).lower()))


def _title(sheet: Sheet, rows: int) -> list[str]:
    cells = (cell.text for cells in sheet.cells[:rows] for cell in cells)
    return [_letters(text) for text in cells if len(re.findall(r"[^\W\d]{3,}", text)) == 1]


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", text.lower())
