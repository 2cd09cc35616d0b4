"""Reads YAML into dicts that remember their lines, within limits of size, depth and aliases.

Every scalar but null stays text, so `no` and `010` mean what they say. The schema makes numbers
and booleans where it expects them. Only in a request's `json`, which has no schema, do unquoted
numbers, `true` and `false` mean what they do in JSON.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pipelines.errors import DefinitionError

MAX_BYTES = 2 * 2**20
MAX_DEPTH = 40
MAX_VALUES = 200_000
_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+)?")
_NO_BREAK_SPACE = "this line has a no-break space, as pasted from a web page; type a plain one"


class Section(dict[str, Any]):
    """A mapping that knows the "file:line" of itself and of each key."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self._places: dict[str, str] = {}

    def where(self, key: str) -> str:
        return self._places.get(key, self.place)

    def put(self, key: str, value: Any, place: str) -> None:
        self[key] = value
        self._places[key] = place

    def update_from(self, other: "Section") -> None:
        for key, value in other.items():
            self.put(key, value, other.where(key))

    def without(self, *keys: str) -> "Section":
        rest = Section(self.place)
        for key, value in self.items():
            if key not in keys:
                rest.put(key, value, self.where(key))
        return rest

    def section(self, key: str) -> "Section":
        """The mapping under `key`; an empty one if the key is absent or has nothing under it."""
        value = self.get(key)
        if value is None:
            return Section(self.where(key))
        if not isinstance(value, Section):
            raise self.error(key, f"`{key}` must hold keys and values")
        return value

    def error(self, key: str, cause: str) -> DefinitionError:
        return DefinitionError(f"{self.where(key)}: {cause}")


def read_bytes(path: Path) -> bytes:
    """Reads one of a job's files, or raises DefinitionError if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DefinitionError(f"{path}:1: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise DefinitionError(f"{path}:1: the file is larger than {MAX_BYTES // 2**20} MiB")
    return content


def read_yaml(path: Path) -> Section:
    """Reads a YAML file into a Section, or raises DefinitionError with the line and cause."""
    content = read_bytes(path)
    try:
        return _Builder(path, yaml.parse(content, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        raise DefinitionError(_syntax_problem(path, content, error)) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise DefinitionError(f"{path}:{line}: {error.reason}; save the file as UTF-8") from None


def _syntax_problem(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    cause = f"{path}:{line}: not valid YAML: {error.problem}"
    written = b"".join(content.splitlines()[line - 1 : line])
    if b"\t" in written:
        return f"{cause}; indent with spaces, not tabs"
    if "\xa0".encode() in written:
        return f"{cause}; {_NO_BREAK_SPACE}"
    if written.startswith(b"schedule:"):
        return f"{cause}; put the schedule in quotes"
    if re.search(rb"[{\[].*(?:\$\{|: [^\s\"']*\w\[)|: [@*>]|: .*: ", written[:300]):
        return f"{cause}; put a selector or a ${{...}} in quotes"
    if written.startswith(b"```"):
        return f"{cause}; remove the ``` lines around the job"
    if error.context_mark and error.context_mark.line + 1 != line:
        return f"{cause} ({error.context} from line {error.context_mark.line + 1})"
    return cause


class _Builder:
    """Builds sections from the parser's events, so that a limit stops it early."""

    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        self._values = 0
        self._keys: list[str] = []  # Those that lead to the value that is being read.

    def document(self) -> Section:
        document = Section(f"{self._path}:1")
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if document:
                    raise self._error(event, "a second YAML document starts here; use two files")
                if not isinstance(value, Section):
                    raise self._error(event, "a job file holds keys such as `url` or `taskGroups`")
                document = value
        return document

    def _value(self, event: yaml.Event, depth: int) -> Any:
        assert isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias *{event.anchor} refers to nothing")
            value, size = self._anchors[event.anchor]
            self._count(event, size)
            return value

        before = self._values
        self._count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and (event.value.startswith("\xa0") or ":\xa0" in event.value):
                raise self._error(event, _NO_BREAK_SPACE)
            is_null = not event.style and event.value in ("", "~", "null")
            value = None if is_null else event.value
            if not event.style and self._is_in_json() and _JSON_SCALAR.fullmatch(event.value):
                value = json.loads(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(entry, depth + 1) for entry in self._entries()]
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, start: yaml.Event, depth: int) -> Section:
        section = Section(self._place(start))
        for event in self._entries():
            key = self._value(event, depth)
            if isinstance(event, yaml.ScalarEvent) and key is not None:
                key = event.value
            if not isinstance(key, str):
                raise self._error(event, "a key must be text")
            if key in section:
                raise self._error(event, f"`{key}` is already set at {section.where(key)}")
            self._keys.append(key)
            section.put(key, self._value(next(self._events), depth), self._place(event))
            self._keys.pop()

        merged = section.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, Section):
                raise section.error("<<", "only mappings can be merged")
            section.update_from(defaults.without(*section))
        return section

    def _is_in_json(self) -> bool:
        keys = self._keys
        return "json" in keys[1:] and keys[keys.index("json", 1) - 1] in ("request", "login")

    def _entries(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, event: yaml.Event, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise self._error(event, f"more than {MAX_VALUES:,} values, with aliases expanded")

    def _place(self, event: yaml.Event) -> str:
        return f"{self._path}:{event.start_mark.line + 1 if event.start_mark else 1}"

    def _error(self, event: yaml.Event, cause: str) -> DefinitionError:
        return DefinitionError(f"{self._place(event)}: {cause}")
