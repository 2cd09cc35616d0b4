"""Short CSS selectors that are likely to last: by what an element means, not by how it looks."""

import re
from collections.abc import Iterator

from pipelines.proposing.tree import Node

Option = tuple[float, str]
"""A selector after its cost, which is higher the more easily a redesign would break it."""

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_LAYOUT = re.compile(
    r"""(?:col|span|grid|[mp][trblxy]?|[wh]|d|bg|font|fs|fw|gap|flex|items|justify|align|border
    | rounded|shadow|pull|float|leading|tracking|space|overflow|visible|hidden|min|max|btn|u|js
    | small|medium|large|xs|sm|md|lg|line|clamp|object|z|text|fa|icon)-.*
    | row|col|columns?|clear(?:fix)?|cf|flex|grid|block|inline|left|right|center|relative|absolute
    | container|wrap(?:per)?|inner|bold|small|large|group|truncate|border|shadow|rounded|span\d+|.
    """,
    re.VERBOSE,
)
_MODULE = re.compile(r"([A-Za-z][\w-]*?[A-Za-z])(?:_{2,3}|--|-sc-)(?=[\w-]*[\dA-Z])[\w-]{5,}")
_GENERATED = re.compile(r"\d\d|\d[A-Za-z]|\A(?:css|sc|jsx|svelte)-|\A_|(?:[A-Z][a-z]?){3}[a-z]?\Z")
_MARKING = ("itemprop", "data-testid", "data-test", "data-qa", "data-cy", "data-label", "property")
_MEANINGFUL = {"article", "time", "address", "main", "img", "cite", *(f"h{n}" for n in range(1, 7))}
_ANCESTORS = 5


def label_of(node: Node) -> str:
    """The best name that an element's markup has for it, or nothing."""
    named = (re.search(r"([A-Za-z][\w-]*)\W*\Z", css) for cost, css in steps(node) if cost < 1.3)
    name = next((found[1] for found in named if found and found[1] != node.tag), "")
    return re.split("__|--", name)[-1]


def steps(node: Node, *, is_single: bool = False) -> list[Option]:
    """The ways to name an element by itself, best first. An id serves only for a single one."""
    tag = node.tag
    if not _NAME.fullmatch(tag):
        return [(4, "*")]
    options = [(1.1 if tag in _MEANINGFUL else 2 if tag in ("div", "span") else 1.6, tag)]
    for name in _MARKING + ("name",) * (tag == "meta"):
        if re.fullmatch(r"[\w :.-]+", value := node.get(name)):
            written = value if _NAME.fullmatch(value) else f'"{value}"'
            options.append((0.9 + 3 * bool(re.search(r"\d", value)), f"[{name}={written}]"))
    if roles := {"next", "author"}.intersection(node.get("rel").split()):
        options.append((0.9, f"[rel{'~' * (' ' in node.get('rel'))}={min(roles)}]"))
    if is_single and _NAME.fullmatch(id_ := node.get("id")):
        options.append((4 if _GENERATED.search(id_) else 0.95, f"#{id_}"))
    for number, name in enumerate(filter(_NAME.fullmatch, node.classes[:8])):
        if module := _MODULE.fullmatch(name):
            options.append(
                (1.25, f"[class*={module[1]}_]" if "_" in name else f"[class*={module[1]}]")
            )
        else:
            cost = 4.5 if _GENERATED.search(name) else 2.4 if _LAYOUT.fullmatch(name) else 1
            options += [(cost + number / 50, f".{name}"), (cost + 0.4, f"{tag}.{name}")]
    return sorted(options)[:7]


def selectors(node: Node, top: Node | None = None, *, is_single: bool = False) -> list[Option]:
    """Selectors that find an element within `top`, and perhaps others too. The best come first."""
    own = steps(node, is_single=is_single)
    options = [*own, *_by_position(node)]
    for distance, above in enumerate(node.ancestors(top)[: _ANCESTORS if top else 12]):
        for outer_cost, outer in steps(above, is_single=is_single or not top)[:2] + (
            _by_position(above) if distance < 3 else []
        ):
            if distance < 3 or outer_cost < 1.3:
                cost = outer_cost + distance / 20
                options += [(cost + c, f"{outer} {css}") for c, css in own[:3]]
            if not distance:
                inner = [*own[:2], *_by_position(node)]
                options += [(outer_cost + c + 0.1, f"{outer} > {css}") for c, css in inner]
    return [*sorted(set(options))[:60], *_paths(node, top, is_single)]


def _by_position(node: Node) -> list[Option]:
    return [(3, f"{node.tag}:nth-of-type({node.position})")] if _NAME.fullmatch(node.tag) else []


def _paths(node: Node, top: Node | None, is_single: bool) -> Iterator[Option]:
    """The last resorts: paths from child to child, by names and then by positions."""
    named, numbered = [steps(node)[0][1]], [css for _, css in _by_position(node)]
    if not (top or is_single):
        numbered = named[:]
    for above in node.ancestors(top):
        cost, best = steps(above, is_single=not top)[0]
        named.insert(0, best)
        if cost < 1.3:
            yield 2 + len(named) / 2, " > ".join(named)
            yield 5 + len(named) / 2, " > ".join([best, *numbered])
        numbered[:0] = [css for _, css in _by_position(above)] or ["*"]
    yield 3 + len(named) / 2, "> " * bool(top) + " > ".join(named)
    yield 6 + len(named) / 2, "> " * bool(top) + " > ".join(numbered)
