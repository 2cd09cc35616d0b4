"""Loads the `suppliers` folder. A broken file is reported, and the others are loaded."""

from hashlib import sha256
from pathlib import Path

from parsers.errors import ParseFailure
from parsers.parser import Parser
from parsers.python_parsers import load_python_parser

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
        return load_python_parser(source, name, version)
    from parsers.templates import load_template  # invoice2data is slow to import

    return load_template(source, name, version)


def _check_code_is_free(parser: Parser, loaded: list[Parser]) -> None:
    """Templates may share a code, one for each design. Their keywords choose between them."""
    for other in loaded:
        if other.code == parser.code and not (other.is_template or parser.is_template):
            raise ParseFailure(f"{other.name} already has the code {parser.code}")
