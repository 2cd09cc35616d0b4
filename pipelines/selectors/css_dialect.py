"""Translates jsoup's dialect of CSS to XPath.

jsoup takes arguments unquoted, as in `:contains(Net (Rs))` and `[href^=/a/]`. They are quoted
first, so that cssselect can parse the selector, and its translator is taught what they mean.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import regex
from cssselect import HTMLTranslator, SelectorError, parse
from cssselect.parser import CombinedSelector, Function, Negation, Pseudo, Tree
from cssselect.parser import Element as TypeSelector
from cssselect.xpath import XPathExpr
from lxml import etree

from pipelines.java.regexes import compile_regex, matches
from pipelines.selectors.text import data_text, full_text, own_text

MAX_LENGTH = 2000

_DIALECT = regex.compile(
    r"""
      :(?P<function>not|has|eq|lt|gt|contains(?:Own|Data)?|matches(?:Own)?)
       (?P<parentheses>\((?:\\.|[^\\()]|(?&parentheses))*+\))
    | (?P<brackets>\[(?:\\.|(?<==)"[^"]*"(?=\])|(?<==)'[^']*'(?=\])|[^\\\[\]]|(?&brackets))*+\])
    | \.(?P<class>[\w-]+)
    | (?P<start>^|,)\s*(?=[>+~])
    | (?P<namespace>\w)\|
    | (?P<unknown>:(?:is|where|scope)\b)
    """,
    regex.VERBOSE | regex.DOTALL,
)
_ATTRIBUTE = regex.compile(r"\s*(\^?[^\s=!^$*~]+)\s*(?:([!^$*~]?=)\s*(.*?))?\s*", regex.DOTALL)
_AXES = {
    " ": "descendant::",
    ">": "child::",
    "+": "following-sibling::*[1]/self::",
    "~": "following-sibling::",
}
_TEXTS: dict[str, Callable[[Any], str]] = {"": full_text, "own": own_text, "data": data_text}
_EXTENSIONS: dict[tuple[str | None, str], Callable[..., Any]] = {
    (None, "jsoup-text"): lambda context, kind: _TEXTS[kind](context.context_node),
    (None, "jsoup-contains"): lambda _, text, part: part in text.lower(),
    (None, "jsoup-matches"): lambda _, text, pattern: matches(pattern, text),
}
_literal = HTMLTranslator.xpath_literal


class Segment(NamedTuple):
    """Part of a selector: an XPath, then the `:nth-child` position that its hits must have.

    A dataDef asks for one position after another. With the position kept out of the XPath, the
    hits are found once for all of them, and a table takes time in proportion to its size.
    """

    xpath: etree.XPath
    position: int | None


@lru_cache(maxsize=8192)
def compile_css(selector: str, inside: bool = False) -> tuple[tuple[Segment, ...], ...]:
    """The segments of each alternative in a selector. Raises ValueError if it does not parse."""
    if len(selector) > MAX_LENGTH:
        raise ValueError(f"a selector is longer than {MAX_LENGTH:,} characters")
    try:
        return tuple(_segments(tree, inside) for tree in _parse(selector))
    except (SelectorError, ValueError, etree.XPathError, RecursionError) as error:
        # cssselect's positions count the added quotes, so they would mislead.
        cause = regex.sub(r" at \d+>", ">", str(error))
        raise ValueError(f"the selector `{selector}` does not parse: {cause}") from None


def _parse(selector: str) -> list[Tree]:
    parsed = parse(_DIALECT.sub(_to_standard, selector))
    if any(alternative.pseudo_element for alternative in parsed):
        raise ValueError("a selector picks elements; end it with ` attribute: NAME` to read one")
    return [alternative.parsed_tree for alternative in parsed]


def _to_standard(match: regex.Match[str]) -> str:
    if match["unknown"]:
        raise ValueError(f"jsoup has no {match['unknown']}")
    if match["start"] is not None:
        return f"{match['start']}:scope"
    if match["namespace"]:
        return match["namespace"] + "\\:"
    if match["class"]:
        name, argument = "class", match["class"]
    elif match["brackets"]:
        name, argument = "attribute", match["brackets"][1:-1]
    else:
        name, argument = match["function"].lower(), match["parentheses"][1:-1]
    # Hexadecimal, because a CSS string would have its backslashes and quotes interpreted.
    return f':jsoup("{name}:{argument.encode().hex()}")'


def _compounds(tree: Tree, first_axis: str) -> list[tuple[str, Tree]]:
    """`a > b c` as its three parts, each with the axis that leads to it."""
    parts: list[tuple[str, Tree]] = []
    combinator = None
    while isinstance(tree, CombinedSelector):
        parts.insert(0, (_AXES[tree.combinator], tree.subselector))
        combinator = tree.combinator
        tree = tree.selector
    if combinator and isinstance(tree, Pseudo) and tree.ident == "scope":
        return parts
    # The block itself may match, but its siblings are outside it.
    return [("descendant::" if combinator in ("+", "~") else first_axis, tree), *parts]


def _segments(tree: Tree, inside: bool) -> tuple[Segment, ...]:
    segments = []
    path: list[str] = []
    for axis, compound in _compounds(tree, "descendant::" if inside else "descendant-or-self::"):
        position = None
        if isinstance(compound, Function) and compound.name == "nth-child":
            written = "".join(str(token.value) for token in compound.arguments)
            if written.isdigit():
                compound, position = compound.selector, int(written)
        path.append(f"{axis}{_TRANSLATOR.xpath(compound)}")
        if position is not None:
            segments.append(Segment(_compile("/".join(path)), position))
            path = []
    return (*segments, Segment(_compile("/".join(path)), None)) if path else tuple(segments)


@lru_cache(maxsize=2048)
def _compile(path: str) -> etree.XPath:
    # lxml registers extensions anew at each call, so they are given only where needed.
    extensions = _EXTENSIONS if "jsoup-" in path else None
    return etree.XPath(path, extensions=extensions, regexp=False, smart_strings=False)


def _lowered(expression: str, sought: str) -> str:
    """`expression` with those letters lowered that matter when it is compared with `sought`."""
    letters = [c for c in sorted(set(sought)) if c != c.upper() and len(c.upper()) == 1]
    lower = "".join(letters)
    return f"translate({expression}, {_literal(lower.upper())}, {_literal(lower)})"


def _attribute_test(written: str) -> str:
    parts = _ATTRIBUTE.fullmatch(written)
    if not parts or parts[3] == "":
        raise ValueError(f"[{written}] is not an attribute test")
    name, operator, value = parts[1].lower(), parts[2], parts[3]
    if name.startswith("^"):
        return f"@*[starts-with(name(), {_literal(name[1:])})]"
    is_plain = regex.fullmatch(r"[a-z_][a-z0-9_-]*", name)
    attribute = f"@{name}" if is_plain else f"@*[name() = {_literal(name)}]"
    if operator is None:
        return attribute
    if operator == "~=":
        compile_regex(value)
        return f"{attribute}[jsoup-matches(string(.), {_literal(value)})]"

    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    value = value.lower()
    actual, sought = _lowered(".", value), _literal(value)
    equal = f". = {sought} or normalize-space({actual}) = normalize-space({sought})"
    return {
        "=": f"{attribute}[{equal}]",
        "!=": f"not({attribute}[{equal}])",
        "^=": f"{attribute}[starts-with({actual}, {sought})]",
        "*=": f"{attribute}[contains({actual}, {sought})]",
        "$=": f"{attribute}[substring({actual}, string-length() - {len(value) - 1}) = {sought}]",
    }[operator]


class _Translator(HTMLTranslator):
    def xpath_jsoup_function(self, xpath: XPathExpr, function: Function) -> XPathExpr:
        name, _, encoded = str(function.arguments[0].value).partition(":")
        return xpath.add_condition(self._condition(name, bytes.fromhex(encoded).decode()))

    def _condition(self, name: str, argument: str) -> str:
        if not argument:
            raise ValueError(f":{name}() is empty")
        match name:
            case "attribute":
                return _attribute_test(argument)
            case "class":
                word = argument.lower()
                classes = f"concat(' ', normalize-space({_lowered('.', word)}), ' ')"
                return (
                    f"@class[. = {_literal(word)} or contains({classes}, {_literal(f' {word} ')})]"
                )
            case "eq" | "lt" | "gt":
                operator = {"eq": "=", "lt": "<", "gt": ">"}[name]
                return f"count(preceding-sibling::*) {operator} {int(argument)}"
            case "has":
                paths = [_compounds(tree, "descendant::") for tree in _parse(argument)]
                return " or ".join(
                    "/".join(f"{axis}{self.xpath(part)}" for axis, part in path) for path in paths
                )
            case "not":
                negations = [Negation(TypeSelector(), tree) for tree in _parse(argument)]
                return " and ".join(f"({self.xpath(each).condition})" for each in negations)
            case "matches" | "matchesown":
                compile_regex(argument)
                kind = name.removeprefix("matches")
                return f"jsoup-matches(jsoup-text('{kind}'), {_literal(argument)})"
            case _:
                kind = name.removeprefix("contains")
                part = regex.sub(r"\\(.)", r"\1", argument).lower()
                return f"jsoup-contains(jsoup-text('{kind}'), {_literal(part)})"


_TRANSLATOR = _Translator()
