"""Makes a delimited line of a row.

A scraped row has Scoopi's layout: locator name, group, item, dims, fact, with `null` for a null.
A row from SQL or with named columns has only those, with nothing for a null. `header` adds a line
of names, and `includeTags` adds the page's number and two 1s after the group.
"""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Annotated

from msgspec import Meta

from pipelines.csv_cells import FORMULA_START, guard_formula
from pipelines.definitions.schema import Options
from pipelines.plugins.base import Encoder
from pipelines.records import Row, Value
from pipelines.runtime.context import Context

_ANY_FORMULA = re.compile(f"\0{FORMULA_START.pattern}")
_NEEDS_QUOTES = re.compile('["\r\n]')


class CsvEncoderOptions(Options):
    delimiter: Annotated[str, Meta(pattern=r'\A[^"\r\n]+\Z')] = ","
    include_tags: bool = False
    header: bool = False


class CsvEncoder(Encoder):
    options: CsvEncoderOptions

    def header(self, row: Row, context: Context) -> str | None:
        if not self.options.header:
            return None
        names = list(row.values)
        if row.axes and names[0] == row.axes[0].name:
            names[0] = "item"
        if context.page is None or context.task.columns:
            return self._join(names)
        tags = ["page", "item_tag", "index_tag"] if self.options.include_tags else []
        return self._join(["locator", "group", *tags, *names])

    def encode(self, row: Row, context: Context) -> str:
        return self.encode_all([row], context)[0]

    def encode_all(self, rows: Sequence[Row], context: Context) -> list[str]:
        if context.page is None or context.task.columns:
            # A line that is empty would be skipped by whatever reads the file.
            return [line or '""' for line in self._lines([], rows, "")]
        tags = (str(context.page_number), "1", "1") if self.options.include_tags else ()
        return self._lines([context.locator.name, context.locator.group, *tags], rows, "null")

    def _lines(self, start: list[str], rows: Sequence[Row], null: str) -> list[str]:
        widths = {len(row.values) for row in rows}
        if len(widths) != 1 or not (width := widths.pop()):
            return [self._join(start + _texts([*row.values.values()], null)) for row in rows]
        texts = _texts([*chain.from_iterable([row.values.values() for row in rows])], null)
        table = zip(*map(repeat, start), *[iter(texts)] * width, strict=False)
        return list(
            map(
                self.options.delimiter.join if self._are_plain(start + texts) else self._join, table
            )
        )

    def _join(self, texts: Sequence[str]) -> str:
        delimiter = self.options.delimiter
        return delimiter.join(
            texts if self._are_plain(texts) else [_escape(t, delimiter) for t in texts]
        )

    def _are_plain(self, texts: Sequence[str]) -> bool:
        """Most rows need no escaping, which one search of them all shows."""
        whole = "\0" + "\0".join(texts)
        has_sign = self.options.delimiter in whole or '"' in whole or "\n" in whole or "\r" in whole
        return not (has_sign or _ANY_FORMULA.search(whole))


def _escape(text: str, delimiter: str) -> str:
    text = guard_formula(text)
    if delimiter in text or _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _texts(values: list[Value], null: str) -> list[str]:
    return [
        v if type(v) is str else null if v is None else v.hex() if type(v) is bytes else str(v)
        for v in values
    ]
