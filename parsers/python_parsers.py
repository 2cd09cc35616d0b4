"""A user's parser: a Python file with CODE, parse(document) and, if it likes, recognises(text)."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from traceback import walk_tb
from types import ModuleType

import msgspec

from parsers.document import Document, read_supplier_code
from parsers.errors import ParseFailure
from parsers.parser import Parser
from parsers.result import Bill


def load_python_parser(source: bytes, name: str, version: str) -> Parser:
    # Run from the bytes that were hashed: an import could pick up stale cached bytecode.
    module = ModuleType(f"spejl_supplier_{version}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    with _users_code(name, may_quote=True):
        exec(compile(source, name, "exec"), module.__dict__)

    code = read_supplier_code(getattr(module, "CODE", None))
    if code is None or not callable(getattr(module, "parse", None)):
        raise ParseFailure("it must define CODE and parse(document)")

    def recognises(text: str) -> bool:
        with _users_code(name):
            return hasattr(module, "recognises") and bool(module.recognises(text))

    def parse(document: Document) -> list[Bill]:
        with _users_code(name):
            bills = msgspec.to_builtins(list(module.parse(document) or []))
        try:
            return msgspec.convert(bills, list[Bill])
        except msgspec.ValidationError as error:
            place = str(error).rpartition(" - at ")[2] if " - at " in str(error) else "the top"
            raise ParseFailure(f"{name} returned a value of the wrong type at {place}") from None

    return Parser(code, name, version, recognises, parse)


@contextmanager
def _users_code(name: str, may_quote: bool = False) -> Iterator[None]:
    """Keep its prints out of spejl's output, and turn what it raises into a one-line cause.

    Once it has seen a document, an exception's own message may hold page text and is left out.
    """
    try:
        with redirect_stdout(sys.stderr):
            yield
    except ParseFailure:
        raise
    except (Exception, SystemExit) as error:
        frames = walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == name]
        place = f" at line {lines[-1]}" if lines else ""
        detail = f": {error}".splitlines()[0] if may_quote else ""
        raise ParseFailure(f"{name} raised {type(error).__name__}{place}{detail}") from None
