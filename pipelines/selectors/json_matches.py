"""Matches in JSON, by JSONPath as RFC 9535 has it, and in the JSON that a web page carries."""

import html
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from pipelines.errors import RunFailed
from pipelines.selectors.base import Matches, Pick
from pipelines.selectors.scripts import literals

EMBEDDED_JSON = 'script[type^="application/ld+json"], script[type^="application/json"]'

_NAMES = re.compile(r"[^.\[\]*]+(?:\.[^.\[\]*]+)*")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+\.[0-9]+")
_ENTITY = re.compile(r"&#?\w+;")
_FIRST_TYPE = re.compile(r"@type(?:&quot;|\W)+(\w+)")
# These types describe nothing themselves. All their values are under one key.
_LISTS_OF_NAMES = {"BreadcrumbList": "itemListElement", "FAQPage": "mainEntity"}
_WRAPPING = re.compile(
    r"""\A\s*(?: <!-- | (?://|/\*) [ ]? <!\[CDATA\[ (?:[ ]?\*/)? )
    | (?: --> | (?://|/\*) [ ]? \]\]> (?:[ ]?\*/)? | ; ) \s*\Z""",
    re.VERBOSE,
)


class PlainNumber(str):
    """A number in the spelling that schema.org prescribes: with a decimal point, in any locale."""


def as_plain_number(value: Any) -> Any:
    """Marks a text such as `129.950` as a PlainNumber, and leaves any other value as it is."""
    return PlainNumber(value) if type(value) is str and _PLAIN_NUMBER.fullmatch(value) else value


class Embedded(list[Any]):
    """The JSON-LD and other JSON blocks of a page. A path starts at the list, or at each block.

    `scripts` are the type and the text of each. A block that is not valid JSON fails any search
    that it might have answered. With `first_only`, that excludes blocks after the first hit.
    """

    def __init__(self, scripts: Iterable[tuple[str, str]], *, first_only: bool = False) -> None:
        super().__init__()
        self._first_only = first_only
        self._variables: dict[str, Any] | None = None
        self._broken: list[tuple[int, str, Exception]] = []  # Each after that many good blocks.
        for kind, script in scripts:
            hook = _in_json_ld if "ld+json" in kind.lower() else None
            try:
                # Sites often leave line breaks in the strings.
                text = _WRAPPING.sub("", script).strip() or "[]"
                if text.lstrip("[{ \t\r\n").startswith("&"):  # Even its quotes are entities.
                    text = html.unescape(text)
                block = json.loads(text, strict=False, object_hook=hook)
            except (ValueError, RecursionError) as error:
                self._broken.append((len(self), script, error))
            else:
                self.extend(block if isinstance(block, list) else [block])

    @classmethod
    def of_script(cls, script: str) -> "Embedded":
        """A script's objects and lists. A path may start at each, or with its variable's name."""
        blocks, found = cls(()), list(literals(script))
        blocks.extend(value for _, value in found)
        blocks._variables = {name: value for name, value in found if name}
        return blocks

    def roots_for(self, path: str) -> list[Any]:
        """Where the path must start to find anything."""
        graphs = [block["@graph"] for block in self if type(block) is dict and "@graph" in block]
        members = [member for graph in graphs if type(graph) is list for member in graph]
        starts: list[list[Any]] = [[list(self)], self, [members], members]
        if self._variables is not None:
            starts[0], starts[1] = self, [self._variables]
        for roots in starts:
            if fitting := [root for root in roots if _find(path, root)]:
                break
        for position, script, error in self._broken:
            if self._first_only and roots is self and fitting[0] in self[:position]:
                break
            if not fitting or _might_answer(script, path, fitting):
                raise RunFailed(f"the JSON in one of the page's scripts is not valid: {error}")
        return fitting


def _as_json_ld(value: Any) -> Any:
    """Marks plain numbers, and decodes entities, which templates put in a script's texts too."""
    if type(value) is str:
        return as_plain_number(_ENTITY.sub(lambda entity: html.unescape(entity[0]), value))
    return list(map(_as_json_ld, value)) if type(value) is list else value


def _in_json_ld(block: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_json_ld(value) for name, value in block.items()}


def _might_answer(broken: str, path: str, found: list[Any]) -> bool:
    """Whether a broken block has the name that a path ends in, or the type of a block that has."""
    kind = declared[1] if (declared := _FIRST_TYPE.search(broken)) else None
    if kind and any(kind in str(block.get("@type")) for block in found if type(block) is dict):
        return True
    if kind in _LISTS_OF_NAMES:
        return kind in path or _LISTS_OF_NAMES[kind] in path
    return all(name in broken for name in re.findall(r"[^\W\d]\w*", path)[-1:])


def parse_json(text: str) -> Any:
    """Parses JSON, or JSON Lines as a list. Raises RunFailed."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        with suppress(msgspec.DecodeError, RecursionError):
            if values := msgspec.json.Decoder().decode_lines(text):
                return values
        raise RunFailed(f"the page is not valid JSON: {error}") from None


class JsonMatches(Matches):
    """The values that a JSONPath finds, as matches."""

    def __init__(self, hits: list[tuple[Any, Any]], root: Any = None, each: str = "") -> None:
        """Each hit is a value after its name or index. `each` has found them in `root`."""
        self._hits, self._root, self._each = hits, root, each

    @classmethod
    def of(cls, root: Any, each: str | None) -> "JsonMatches":
        """The matches of `each`. A path that leads to one list means the entries of that list."""
        if each is None:
            return cls([(None, root)])
        hits = _find(each, root)
        if len(hits) == 1 and type(hits[0][1]) is list and _compile(each).singular_query():
            hits = list(enumerate(hits[0][1]))
        return cls(hits, root, each)

    def __len__(self) -> int:
        return len(self._hits)

    def every(self, pick: Pick) -> list[list[Any]]:
        if pick.attribute == "key" and not pick.select:
            return [[key] for key, _ in self._hits]
        if pick.attribute or pick.across:
            raise ValueError("a value in JSON is found by `select` alone")
        levels, path, is_beside = _parts(pick.select or pick.name)
        starts = [match for _, match in self._hits]
        if levels:
            starts = [
                around[levels - 1] if levels <= len(around) else {} for around in self._around
            ]
        found = [[value for _, value in _find(path, start)] for start in starts]
        if is_beside:
            pairs = zip(self._hits, found, strict=True)
            return [[_entry(value, key) for value in values] for (key, _), values in pairs]
        return found

    @cached_property
    def _around(self) -> list[list[Any]]:
        """For each match, the objects that it is in, from the nearest outward."""
        root, each = self._root, self._each
        roots = root.roots_for(each) if isinstance(root, Embedded) else [root]
        containers = (start for start in roots if isinstance(start, dict | list))
        found: list[list[Any]] = []
        for hit in (hit for start in containers for hit in _compile(each).finditer(start)):
            found.append([])
            while (hit := hit.parent) is not None:
                found[-1] += [hit.obj] * (type(hit.obj) is dict)
        # The entries of one list have the same objects around them.
        return found if len(found) == len(self) else (found or [[]])[:1] * len(self)


def _parts(selector: str) -> tuple[int, str, bool]:
    """How many objects it goes up by `../`, its JSONPath, and whether it ends in `[#]`."""
    levels = 0
    while selector.startswith("../"):
        levels, selector = levels + 1, selector.removeprefix("../")
    return levels, selector.removesuffix("[#]") or "$", selector.endswith("[#]")


def _entry(values: Any, key: Any) -> Any:
    if type(values) is list:
        return values[key] if type(key) is int and key < len(values) else None
    return values.get(key) if type(values) is dict else None


def check_path(selector: str) -> None:
    """Raises ValueError if the JSONPath does not parse."""
    _, path, _ = _parts(selector)
    if _plain_names(path) is None:
        _compile(path)


def _find(path: str, root: Any) -> list[tuple[Any, Any]]:
    if isinstance(root, Embedded):
        return [hit for start in root.roots_for(path) for hit in _find(path, start)]
    if type(root) is dict and path in root:
        return [(path, root[path])]
    if names := _plain_names(path):
        for name in names:
            if type(root) is not dict or name not in root:
                return []
            root = root[name]
        return [(names[-1], root)]
    compiled = _compile(path)
    if not isinstance(root, dict | list):  # The library would take text for a JSON document.
        return [(None, root)] if compiled.empty() else []
    return [(hit.parts[-1] if hit.parts else None, hit.obj) for hit in compiled.finditer(root)]


@lru_cache(maxsize=1024)
def _plain_names(path: str) -> list[str] | None:
    """The names in a path such as `$.price.net`, which needs no search; or else None."""
    names = path[2:] if path.startswith(("$.", "@.")) else path
    return names.split(".") if path not in ("$", "@") and _NAMES.fullmatch(names) else None


@lru_cache(maxsize=1024)
def _compile(path: str) -> Any:
    import jsonpath  # It is slow to import, and most jobs have no use for it.

    if path in (".", "@") or path.startswith(("@.", "@[")):
        whole = "$" + path[1:]
    else:
        whole = path if path.startswith("$") else ("$" if path[:1] in "[." else "$.") + path
    try:
        return jsonpath.JSONPathEnvironment(strict=True).compile(whole)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"the JSONPath `{path}` does not parse: {error.args[0]}") from None
