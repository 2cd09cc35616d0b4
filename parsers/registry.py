"""Chooses the parser for each document, runs it and checks what it gives."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from parsers import payments, reader
from parsers.checks import check_result, proof
from parsers.custom.folder import load_folder
from parsers.document import Document
from parsers.errors import NoBill, ParseFailure
from parsers.languages import mention
from parsers.parser import Parser
from parsers.reader.lessons import Lesson
from parsers.result import Bill, Result
from parsers.suppliers import eversource, hess, national_grid, national_grid_gas

_AMOUNT = re.compile(r"\d[.,]\d\d\b")
NO_BILL_FOUND = "unknown supplier: no bill was found in the text"
BUNDLED = "invoice2data/"
"""How the names of the bundled templates begin."""
_BUILT_IN = [
    hess.PARSER,
    eversource.PARSER,
    national_grid.ELECTRIC_PARSER,
    national_grid_gas.PARSER,
]


class Registry:
    """Parses documents: by the user's parsers, the built-in ones, or else the fallbacks.

    Those are invoice2data's bundled templates, and then the reader that needs no template.
    """

    def __init__(self, suppliers_folder: Path | None = None) -> None:
        self.lessons: Sequence[Lesson] = ()
        """What people's decisions have taught the reader."""
        own, problems = load_folder(suppliers_folder) if suppliers_folder else ([], [])
        self.problems: list[str] = problems
        self._own = _by_priority(own)
        replaced = {parser.code for parser in own if not parser.is_template}
        self._built_in = [parser for parser in _BUILT_IN if parser.code not in replaced]

    @property
    def supplier_codes(self) -> list[str]:
        return sorted({parser.code for parser in self._own + self._built_in})

    def parse_document(self, document: Document | Result, code: str | None = None) -> Result:
        """Find and check a document's bills. An e-invoice is a result already, to be checked."""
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
        """Parse the scanned pages apart too, since they may be another supplier's bill."""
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
        code = document.supplier_code
        if parser := self._choose(document, text, own):
            result = self._run(parser, document)
            if result.status == "failed" and not self._is_users_python(parser):
                code = code or (parser.code if parser.is_template else None)
                result = self._fall_back(replace(document, supplier_code=code), result)
        elif not code and (parts := self._split_by_supplier(document, text)):
            result = Result.combined([self._run(parser, part) for parser, part in parts])
            result = self._fall_back(document, result) if result.status == "failed" else result
        else:
            result = self._try_bundled(document, text)
            # An unknown code on a bill that a parser knows is a slip, which the failure names.
            if result.status in ("failed", "review") and not (code and self.recognise(document)):
                result = self._fall_back(document, result)
        if result.status == "failed":  # its parser may be one of the files that did not load
            result.problems += problems
        return result

    def _is_users_python(self, parser: Parser) -> bool:
        """Whether its author decides what fails and what needs a review."""
        return not parser.is_template and parser in self._own

    def _run(self, parser: Parser, document: Document) -> Result:
        """Run a parser. A bill whose cost is proven then counts, even if it lacks other fields."""
        result = _run(parser, document)
        if len(result.bills) == 1 and parser not in _BUILT_IN:
            _fill_in_payee(result.bills[0], document)
        if self._is_users_python(parser):
            return result
        is_bundled = parser.name.startswith(BUNDLED)
        for bill in result.bills:
            is_proven = proof.has_own_proof(bill)
            if parser.is_template and len(result.bills) == 1:
                is_proven = self._consult_reader(bill, document, is_proven, fill_in=is_bundled)
            if is_proven:
                proof.excuse(bill)
            elif is_bundled:
                bill.problems.append(proof.UNPROVEN)
        return proof.restated(result)

    def _consult_reader(
        self, bill: Bill, document: Document, is_proven: bool, *, fill_in: bool
    ) -> bool:
        """Have the reader supply a template's missing proof or prepaid amount. True if proven."""
        may_deduct = bill.prepaid is None and mention("prepaid").search(document.text)
        if (is_proven and not may_deduct) or len(read := self._read(document).bills) != 1:
            return is_proven
        is_proven = is_proven or proof.compare(bill, read[0], fill_in=fill_in)
        if may_deduct:
            proof.take_prepaid(bill, read[0])
        return is_proven

    def _fall_back(self, document: Document, result: Result) -> Result:
        """What the reader that needs no template makes of a document, or else this result."""
        read = self._read(document)
        return result if read.status == "failed" else read

    def _read(self, document: Document) -> Result:
        """Run the reader. A bill whose cost it cannot prove has a problem that says so."""
        read = partial(reader.read_bills, lessons=self.lessons)
        result = _run(Parser("", reader.NAME, reader.VERSION, bool, read), document)
        for bill in result.bills:
            proof.excuse(bill)
        codes = {bill.supplier_code for bill in result.bills}
        return replace(
            proof.restated(result), supplier_code=codes.pop() if len(codes) == 1 else None
        )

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
        """Part a scan of several suppliers' bills. A page that names none joins the one before."""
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
                    result = self._run(parser, document)
                    if result.status != "failed":
                        return result
                    causes += result.problems

        if code:
            cause = f"unknown supplier {code}; there are parsers for "
            cause += ", ".join(self.supplier_codes)
        elif text.strip():
            cause = NO_BILL_FOUND
        else:
            cause = "the document has neither a supplierCode nor text in textPages"
        return Result(code, "failed", [cause, *causes, *filter(None, [document.hint])])


def _fill_in_payee(bill: Bill, document: Document) -> None:
    """Add whom to pay and how, which few templates or users' parsers read."""
    payments.read_printed(bill, text := document.text)
    if not bill.vat_number and "cvr" in text.lower():
        bill.vat_number = reader.supplier_in(document.pages).vat_number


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
    code = (parser.is_template and document.supplier_code) or parser.code or None
    result = Result(code, "parsed", parser=parser.name, parser_version=parser.version)
    try:
        result.bills = parser.parse(document)
        for bill in result.bills:
            bill.supplier_name = bill.supplier_name or parser.supplier_name
    except NoBill as what:
        result.status, result.problems = "other", [str(what)]
    except ParseFailure as failure:
        result.problems = [" ".join(str(failure).split())]
    except Exception as error:  # its message could quote the page
        result.problems = [f"{parser.name} raised {type(error).__name__}"]
    return check_result(result, document)
