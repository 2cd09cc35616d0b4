"""Chooses the parser for each document, runs it and checks what it gives."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from parsers.checks import check_result
from parsers.custom.folder import load_folder
from parsers.document import Document
from parsers.errors import NoBill, ParseFailure
from parsers.parser import Parser
from parsers.result import Result
from parsers.suppliers import eversource, hess, national_grid, national_grid_gas

_AMOUNT = re.compile(r"\d[.,]\d\d\b")
_BUILT_IN = [
    hess.PARSER,
    eversource.PARSER,
    national_grid.ELECTRIC_PARSER,
    national_grid_gas.PARSER,
]


class Registry:
    """The user's parsers, then the built-in ones, then invoice2data's bundled templates."""

    def __init__(self, suppliers_folder: Path | None = None) -> None:
        own, problems = load_folder(suppliers_folder) if suppliers_folder else ([], [])
        self.problems: list[str] = problems
        self._own = _by_priority(own)
        replaced = {parser.code for parser in own if not parser.is_template}
        self._built_in = [parser for parser in _BUILT_IN if parser.code not in replaced]

    @property
    def supplier_codes(self) -> list[str]:
        return sorted({parser.code for parser in self._own + self._built_in})

    def parse_document(self, document: Document | Result, code: str | None = None) -> Result:
        """An e-invoice is a result already, and is only checked."""
        if isinstance(document, Result):
            return check_result(document, Document(code))
        if code:
            document = replace(document, supplier_code=code)
        if document.pictures and not document.text.strip():
            return Result(code, "failed", document.problems)
        result = self._parse_pages(document)
        if result.bills and 0 < len(document.pictures) < len(document.pages):
            result = self._with_scanned_bills(document, result)
        return result.with_problems(document.problems)

    def _with_scanned_bills(self, document: Document, result: Result) -> Result:
        """The scanned pages may be another supplier's bill, which one parser would miss."""
        scanned = [document.pages[n] for n in document.pictures]
        if not any(map(_AMOUNT.search, scanned)):
            return result
        typed = [page for n, page in enumerate(document.pages) if n not in document.pictures]
        without = self._parse_pages(replace(document, pages=typed, pictures=[]))
        alone = self._parse_pages(Document(pages=scanned, pictures=list(range(len(scanned)))))
        if without.bills and alone.bills and without.parser != alone.parser:
            return Result.combined([without, alone])
        if without.bills == result.bills and not alone.bills:
            return result.with_problems(["a scanned page has amounts, but no bill that is known"])
        return result

    def _parse_pages(self, document: Document) -> Result:
        problems = list(self.problems)
        text = document.text
        own = [parser for parser in self._own if _recognises(parser, text, problems)]
        if parser := self._choose(document, text, own):
            result = _run(parser, document)
        elif not document.supplier_code and (parts := self._split_by_supplier(document, text)):
            result = Result.combined([_run(parser, part) for parser, part in parts])
        else:
            result = self._try_bundled(document, text)
        if result.status == "failed":  # its parser may be one of the files that did not load
            result.problems += problems
        return result

    def recognise(self, document: Document) -> str | None:
        """The code of the first parser, the user's or built in, that recognises the text."""
        text = document.text
        return next((p.code for p in self._own + self._built_in if _recognises(p, text, [])), None)

    def _choose(self, document: Document, text: str, recognising: list[Parser]) -> Parser | None:
        code = document.supplier_code
        if code is None:
            return next(iter(recognising), None)
        own = [parser for parser in self._own if parser.code == code]
        for parser in own:
            if parser in recognising:
                return parser
        for parser in own:
            if not parser.is_template:
                return parser
        for parser in self._built_in:
            if parser.code == code:
                # The printed bill wins over a wrong code, which the checks then report.
                by_text = (other for other in (parser, *self._built_in) if other.recognises(text))
                return next(by_text, parser)
        templates = (parser for parser in recognising if parser.is_template)
        return next(iter(own), None) or next(templates, None)

    def _split_by_supplier(self, document: Document, text: str) -> list[tuple[Parser, Document]]:
        """A scan can hold several suppliers' bills. A page naming none joins the one before."""
        candidates = [parser for parser in self._built_in if parser.recognises(text)]
        parts: list[tuple[Parser, Document]] = []
        if len(candidates) > 1:
            for index, page in enumerate(document.pages):
                owner = next((parser for parser in candidates if parser.recognises(page)), None)
                if owner and (not parts or owner is not parts[-1][0]):
                    parts.append((owner, Document()))
                if parts:
                    part = parts[-1][1]
                    part.pictures += [len(part.pages)] * (index in document.pictures)
                    part.pages.append(page)
        return parts if len(parts) > 1 else [(parser, document) for parser in candidates[:1]]

    def _try_bundled(self, document: Document, text: str) -> Result:
        code = document.supplier_code
        causes = []
        if text.strip():
            from parsers.custom.templates import bundled_templates  # invoice2data is slow to import

            for parser in _by_priority(bundled_templates()):
                if parser.recognises(text):
                    result = _run(parser, document)
                    if result.status != "failed":
                        return result
                    causes += result.problems

        if code:
            cause = f"unknown supplier {code}; there are parsers for "
            cause += ", ".join(self.supplier_codes)
        elif text.strip():
            cause = "unknown supplier: no parser recognises a bill in the text"
        else:
            cause = "the document has neither a supplierCode nor text in textPages"
        return Result(code, "failed", [cause, *causes, *filter(None, [document.hint])])


def _by_priority(parsers: Iterable[Parser]) -> list[Parser]:
    return sorted(parsers, key=lambda parser: (parser.is_template, -(parser.priority or 0)))


def _recognises(parser: Parser, text: str, problems: list[str]) -> bool:
    try:
        return parser.recognises(text)
    except ParseFailure as failure:
        problems.append(str(failure))
        return False


def _run(parser: Parser, document: Document) -> Result:
    # A template's code often comes from its file name, so the document's code wins.
    code = (parser.is_template and document.supplier_code) or parser.code
    result = Result(code, "parsed", parser=parser.name, parser_version=parser.version)
    try:
        result.bills = parser.parse(document)
    except NoBill as what:
        result.status, result.problems = "other", [str(what)]
    except ParseFailure as failure:
        result.problems = [" ".join(str(failure).split())]
    except Exception as error:  # its message could quote the page
        result.problems = [f"{parser.name} raised {type(error).__name__}"]
    return check_result(result, document)
