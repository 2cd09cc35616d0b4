"""The data in a script: its objects and lists, as JSON or as JavaScript writes them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import chompjs

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`"""
_COMMENT = r"(?<![:\\])//[^\n]*+|/\*.*?(?:\*/|\Z)"
# A literal is assigned to a name, is an argument, or starts a line.
_LITERAL = re.compile(
    rf"""(?: (?<![\w$]) (?P<name>[\w$]++) (?:["']\])? \s*+ = | [=(,:] | ^ ) [ \t\r\n]{{0,200}}+
    (?: (?P<bracket>[\[{{]) | JSON\.parse\(\s*(?P<text>{_STRING}) ) | {_STRING} | {_COMMENT}""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_BRACKET = re.compile(rf"([\[{{])|([\]}}])|{_STRING}|{_COMMENT}", re.DOTALL)
_HEX_ESCAPE = re.compile(r"\\x([0-9a-fA-F]{2})|\\.", re.DOTALL)
_WORDS = {"undefined": None, "void 0": None, "!0": True, "!1": False}


def literals(script: str) -> Iterator[tuple[str | None, Any]]:
    """Each outermost object or list, after the name that it is assigned to. Nothing is run."""
    position = 0
    while found := _LITERAL.search(script, position):
        position, value = found.end(), None
        if found["bracket"]:
            start, position = position - 1, _end_of_brackets(script, position - 1)
            value = _parse(script[start:position]) if position <= len(script) else None
        elif found["text"] and (texts := _parse(f"[{found['text']}]")):
            value = _parse(str(texts[0]))
        if value:
            yield found["name"], value


def _end_of_brackets(script: str, start: int) -> int:
    """Where the bracket at `start` has been closed, or beyond the script's end if it never is."""
    depth = 0
    for token in _BRACKET.finditer(script, start):
        depth += bool(token[1]) - bool(token[2])
        if not depth:
            return token.end()
    return len(script) + 1


def _parse(literal: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(literal, strict=False)
    literal = _HEX_ESCAPE.sub(
        lambda escape: rf"\u00{escape[1]}" if escape[1] else escape[0], literal
    )
    with suppress(ValueError, RecursionError):
        options = {"strict": False, "object_hook": _with_json_words}
        return chompjs.parse_js_object(literal, loader_kwargs=options)
    return None


def _with_json_words(block: dict[str, Any]) -> dict[str, Any]:
    """chompjs gives as text what JSON has no word for, such as `undefined`."""
    return {name: _WORDS.get(v, v) if type(v) is str else v for name, v in block.items()}
