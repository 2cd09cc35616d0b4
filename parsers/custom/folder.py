"""Loads the `suppliers` folder. A broken file is reported, and the others are loaded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from hashlib import sha256
from pathlib import Path
from traceback import walk_tb
from types import ModuleType

import msgspec

from parsers.checks.titles import titled
from parsers.document import Document, read_supplier_code
from parsers.errors import ParseFailure
from parsers.parser import Parser
from parsers.result import Bill

_SUFFIXES = (".py", ".yml", ".yaml", ".json")
_MAX_FILE_BYTES = 1_000_000


def load_folder(folder: Path) -> tuple[list[Parser], list[str]]:
    """The folder's parsers in order of their names, and a problem for each broken file."""
    parsers: list[Parser] = []
    problems = []
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "_", "~")) for part in relative.parts)
        if is_hidden or path.suffix.lower() not in _SUFFIXES or not path.is_file():
            continue
        name = relative.as_posix().encode(errors="replace").decode()
        try:
            parser = _load(path, name)
            _check_code_is_free(parser, parsers)
            parsers.append(parser)
        except ParseFailure as failure:
            problems.append(f"{name} could not be loaded: {failure}")
        except OSError as error:
            problems.append(f"{name} could not be loaded: {error.strerror}")
        except Exception as error:  # the template library has no one type for a bad template
            problems.append(f"{name} could not be loaded: {error!r}")
    return parsers, problems


def _load(path: Path, name: str) -> Parser:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ParseFailure(f"over the limit of {_MAX_FILE_BYTES:,} bytes")
    source = path.read_bytes()
    version = sha256(source).hexdigest()[:12]
    if path.suffix.lower() == ".py":
        return _load_python(source, name, version)
    from parsers.custom.templates import load_template  # invoice2data is slow to import

    return load_template(source, name, version)


def _check_code_is_free(parser: Parser, loaded: list[Parser]) -> None:
    """Templates may share a code, one for each design. Their keywords choose between them."""
    for other in loaded:
        if other.code == parser.code and not (other.is_template or parser.is_template):
            raise ParseFailure(f"{other.name} already has the code {parser.code}")


def _load_python(source: bytes, name: str, version: str) -> Parser:
    """The file defines CODE, parse(document) and, optionally, recognises(text)."""
    # Run from the bytes that were hashed: an import could pick up stale cached bytecode.
    module = ModuleType(f"spejl_supplier_{version}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    with _guarded(name, may_quote=True):
        exec(compile(source, name, "exec"), module.__dict__)

    code = read_supplier_code(getattr(module, "CODE", None))
    if code is None or not callable(getattr(module, "parse", None)):
        raise ParseFailure("it must define CODE and parse(document)")

    def recognises(text: str) -> bool:
        with _guarded(name):
            return hasattr(module, "recognises") and bool(module.recognises(text))

    def parse(document: Document) -> list[Bill]:
        with _guarded(name):
            bills = msgspec.to_builtins(list(module.parse(document) or []))
        try:
            return titled(msgspec.convert(bills, list[Bill]), document.text)
        except msgspec.ValidationError as error:
            place = str(error).rpartition(" - at ")[2] if " - at " in str(error) else "the top"
            raise ParseFailure(f"{name} returned a value of the wrong type at {place}") from None

    return Parser(code, name, version, recognises, parse)


@contextmanager
def _guarded(name: str, may_quote: bool = False) -> Iterator[None]:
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
