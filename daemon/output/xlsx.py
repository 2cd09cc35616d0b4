"""Rows as a workbook for Excel.

The XML is written here, a column of a page at a time, since libraries make an object of each cell,
and so take several times as long.
"""

import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from html import escape
from itertools import chain, islice
from typing import IO, Any

from daemon.common.errors import Failure
from store.tables import Rows

_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_CELL_CHARACTERS = 32_767
_EXACT_BELOW = 10**15  # Excel rounds a longer number
_PAGE_ROWS = 200
_DAY_ZERO, _DAY = datetime(1899, 12, 30), timedelta(days=1)  # noqa: DTZ001
_TIME = re.compile(r"(?:19|2\d)\d\d-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")
_NEVER_A_DATE = re.compile(r"(?i)(?:^|_)(?:id|number|key|name|description|refers_to)$")
# What XML cannot hold is written as _x0007_, so a text that looks like that is escaped too.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_TEXT = '<c t="inlineStr"{}><is><t xml:space="preserve">{}</t></is></c>'

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_BOLD, _DATE, _DATE_AND_TIME, _MONEY = (f' s="{n}"' for n in range(1, 5))
_STYLES = f"""<styleSheet {_MAIN}><numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
<numFmt numFmtId="165" formatCode="yyyy-mm-dd h:mm:ss"/></numFmts>
<fonts><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/>
</fill></fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>
<cellXfs><xf/><xf fontId="1" applyFont="1"/><xf numFmtId="164" applyNumberFormat="1"/>
<xf numFmtId="165" applyNumberFormat="1"/><xf numFmtId="4" applyNumberFormat="1"/></cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""


def workbook(rows: Rows, file: IO[bytes]) -> None:
    """Write the rows. Numbers and ISO dates become real ones, and no text becomes a formula.

    A Decimal is money, and is shown with two decimals.
    """
    values, sheets = iter(rows.values), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        while (first := list(islice(values, 1))) or not sheets:
            sheets += 1
            with book.open(f"xl/worksheets/sheet{sheets}.xml", "w") as sheet:
                for part in _sheet(rows.columns, islice(chain(first, values), _SHEET_ROWS)):
                    sheet.write(part.encode(errors="replace"))
        for name, xml in _other_parts(range(1, sheets + 1)).items():
            book.writestr(name, xml)


def _sheet(names: Sequence[str], values: Iterator[Sequence[Any]]) -> Iterator[str]:
    """A sheet's XML. Its header stays in view, and its first rows decide the columns' widths."""
    page = list(islice(values, _PAGE_ROWS))
    yield f'<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0"><pane ySplit="1"'
    yield ' topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
    widths = (
        min(max(len(str(v)) for v in each) + 3, 60) for each in zip(names, *page, strict=True)
    )
    sizes = (
        f'<col min="{n}" max="{n}" width="{w}" customWidth="1"/>' for n, w in enumerate(widths, 1)
    )
    yield f"<cols>{''.join(sizes)}</cols>" if names else ""
    yield f'<sheetData><row r="1">{"".join(_text(name, _BOLD) for name in names)}</row>'
    may_be_dates, number = [not _NEVER_A_DATE.search(name) for name in names], 2
    while page:
        starts = [f'<row r="{n}">' for n in range(number, number + len(page))]
        columns = map(_cells, zip(*page, strict=True), may_be_dates)
        yield "</row>".join(map("".join, zip(starts, *columns, strict=True))) + "</row>"
        number, page = number + len(page), list(islice(values, _PAGE_ROWS))
    yield "</sheetData></worksheet>"


def _cells(column: Sequence[Any], may_be_date: bool) -> list[str]:
    """A column's cells. Most have only plain text, which one look at all of it shows."""
    if set(map(type, column)) <= {str, type(None)}:
        text = "|".join(filter(None, column))
        is_plain = text.isprintable() and not any(mark in text for mark in ("&", "<", ">", "_x"))
        if is_plain and len(text) < _CELL_CHARACTERS and not (may_be_date and _TIME.search(text)):
            start, end = _TEXT.format("", "|").split("|")
            return ["<c/>" if value is None else f"{start}{value}{end}" for value in column]
    return [_cell(value, may_be_date) for value in column]


def _cell(value: Any, may_be_date: bool) -> str:
    if value is None:
        return "<c/>"
    if isinstance(value, float):
        return f"<c><v>{value}</v></c>" if math.isfinite(value) else _text(str(value))
    if isinstance(value, int):
        return f"<c><v>{value:d}</v></c>" if abs(value) < _EXACT_BELOW else _text(str(value))
    if isinstance(value, Decimal):
        return f"<c{_MONEY}><v>{value}</v></c>"
    if isinstance(value, bytes):
        return _text(value.hex())
    if may_be_date and (time := _TIME.fullmatch(value)):
        with suppress(ValueError):
            days = (datetime.fromisoformat(value.removesuffix("Z")) - _DAY_ZERO) / _DAY
            days -= days < 61  # Excel takes 1900 for a leap year
            return f"<c{_DATE_AND_TIME if time[1] else _DATE}><v>{days}</v></c>"
    return _text(value)


def _text(value: str, style: str = "") -> str:
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(text) > _CELL_CHARACTERS:
        raise Failure(f"a value is longer than the {_CELL_CHARACTERS:,} characters of Excel's cell")
    return _TEXT.format(style, escape(text, quote=False))


def _other_parts(sheets: range) -> dict[str, str]:
    """The files that say what the workbook holds, by their names."""

    def relations(targets: dict[str, str]) -> str:
        each = (
            f'<Relationship Id="r{n}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
            for n, (target, kind) in enumerate(targets.items(), 1)
        )
        start = f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        return f"{start}{''.join(each)}</Relationships>"

    parts = {f"worksheets/sheet{n}.xml": "worksheet" for n in sheets} | {"styles.xml": "styles"}
    types = "".join(
        f'<Override PartName="/xl/{name}" ContentType="{_TYPE}.{kind}+xml"/>'
        for name, kind in (parts | {"workbook.xml": "sheet.main"}).items()
    )
    listed = "".join(f'<sheet name="Sheet{n}" sheetId="{n}" r:id="r{n}"/>' for n in sheets)
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
        "_rels/.rels": relations({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": relations(parts),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView/>'
        f"</bookViews><sheets>{listed}</sheets></workbook>",
        "xl/styles.xml": _STYLES,
    }
