"""Finds how a page leads to the next one, as a job's `next`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pipelines.errors import RunFailed
from pipelines.proposing import css
from pipelines.proposing.tree import Node, Tree
from pipelines.records import Page
from pipelines.selectors.archives import is_zip
from pipelines.steps.matching import format_of

Next = str | dict[str, Any]

_WORDS = (
    "next|(?<![fh])older|næste|neste|nästa|weiter|nächste|suivante?|siguiente|volgende|successiv[ao]|avanti"
    "|próxim[ao]|następna|seuraava|далее|дальше|следующая|впер[её]д|下一页|次へ"
)
_NEXT_TEXT = re.compile(
    rf"(?i)\W*(?:{_WORDS})(?: (?:\d+|page|side|sida|seite|posts|entries|results))*\W*"
)
_ARROW = re.compile(r"[>\u203a»→]|>>")
_NEXT_NAME = re.compile(
    r"(?i)(?<![a-z])(?:pager?|pagination|btn|link)?(?:next(?:page|link|posts?)?(?![a-z])|older)"
)
_PAGER = re.compile(r"(?i)pag(?:er|in|es|e-?n|e-?link)")
_NOT_PAGER = re.compile(r"(?i)carousel|slide|slick|swiper|gallery|calendar|owl-|disabled")
_PAGE_PARAMETER = re.compile(r"(?i)p|pg|side|page_?(?:no|nr|num(?:ber)?)?|page\[number\]")
_OFFSET_PARAMETER = re.compile(r"(?i)\$?(?:offset|skip|start(?:_?(?:at|index))?)")


def find_next(page: Page, url: str, rows: int) -> tuple[Next | None, str | None]:
    """The job's `next`, and any doubt about it. `rows` is how many the page has."""
    if page.next_link:
        return {"header": "Link"}, None
    kind = "csv" if is_zip(page.unpacked) else format_of(page)
    if kind == "html":
        return _in_html(Tree(page.document))
    if kind == "xml":
        return "link[rel=next]" if page.html.xpath("//link[@rel='next']") else None, None
    with suppress(RunFailed):
        if kind == "json":
            return _in_json(page.json, url, rows)
    return None, None


def _in_html(tree: Tree) -> tuple[Next | None, str | None]:
    links = tree.find("a[href], link[rel~=next][href]")
    links = [a for a in links if not re.match(r"\s*(?:#|javascript:|\Z)", a.get("href"))]
    best = max(links, key=_evidence, default=None)
    if best is not None and _evidence(best) and (selector := _selector(tree, best)):
        return selector, None if _evidence(best) > 1 else f"`{selector}` may not be the next page"
    for link in links:  # With only numbers to click on, the link to page 2 shows the way.
        if link.text == "2" and (pager := _pager_around(link)) is not None:
            for name, value in parse_qsl(urlsplit(link.get("href")).query):
                if value == "2" and _PAGE_PARAMETER.fullmatch(name):
                    return {"param": name, "start": 1}, None
            return f"{css.steps(pager, is_single=True)[0][1]} a", None
    buttons = (b for b in tree.find("button") if _NEXT_TEXT.fullmatch(b.text))
    if (button := next(buttons, None)) is not None and not _NOT_PAGER.search(_names(button, 3)):
        selector = css.steps(button, is_single=True)[0][1]
        return None, f"if a button turns the page, add `next: {{ click: '{selector}' }}`"
    return None, None


def _evidence(link: Node) -> float:
    """How surely a link leads to the next page."""
    if _NOT_PAGER.search(_names(link, 3)):
        return 0
    text, labels = link.text, (link.get(name) for name in ("aria-label", "title"))
    is_in_pager = _pager_around(link) is not None
    is_marked = "next" in link.get("rel").split()
    is_worded = any(map(_NEXT_TEXT.fullmatch, (text, *labels)))
    is_named = bool(_NEXT_NAME.search(_names(link, 1))) and len(text) < 30
    is_arrow = bool(_ARROW.fullmatch(text)) and (
        is_in_pager or bool(re.search(r"(?i)page|p=", link.get("href")))
    )
    signs = (
        3 * is_marked + 1.5 * is_worded + is_named + is_arrow * (1.1 if text in ">\u203a" else 1)
    )
    return signs and signs + is_in_pager / 2


def _names(node: Node, levels: int) -> str:
    return " ".join(part.names for part in [node, *node.ancestors()[:levels]])


def _pager_around(link: Node) -> Node | None:
    return next((node for node in link.ancestors()[:4] if _PAGER.search(node.names)), None)


def _selector(tree: Tree, link: Node) -> str | None:
    """A selector that names the link as the next one, and so finds no other on later pages."""
    options = [s for _, s in css.selectors(link, is_single=True) if ":nth" not in s]
    options = [s for s in options if re.search(f"(?i){_WORDS}", s)]
    for name in "aria-label", "title":
        if _NEXT_TEXT.fullmatch(label := link.get(name)) and not re.search(r'[\d"]', label):
            options.append(f'a[{name}="{label}"]')
    for selector in options:
        if {hit.get("href") for hit in tree.find(selector)} == {link.get("href")}:
            return selector
    text = re.sub(r"\d+", r"\\d+", re.sub(r"[.^$*+?()\[\]{}|\\/]", ".", link.text))
    return f"a:matches(^{text}$)" if text and not link.text.isdecimal() else None


def _in_json(root: Any, url: str, rows: int) -> tuple[Next | None, str | None]:
    fields = dict(_fields(root, "$"))
    onward = {
        p: v
        for p, v in fields.items()
        if re.search(r"(?i)next|after|cursor|continu", p) and "prev" not in p.lower()
    }
    for path, value in onward.items():
        if isinstance(value, str) and value.startswith(("http", "/", "?")):
            return path, None
    asked = dict(parse_qsl(urlsplit(url).query))
    for path, value in onward.items():
        if value and type(value) in (str, int) and "start" not in path.lower():
            word = re.sub(r"(?i)\A(?:next|end)_?", "", re.findall(r"\w+", path)[-1]) or "cursor"
            name = word[0].lower() + word[1:]
            name = "page" if word == "cursor" and type(value) is int else name
            doubt = (
                None if name in asked else f"the next page's parameter may not be named `{name}`"
            )
            return {"param": name, "select": path}, doubt
    replied = {re.findall(r"\w+", path)[-1]: v for path, v in fields.items() if type(v) is int}
    for name, value in (replied | asked).items():
        doubt = None if name in asked else f"the next page's parameter may not be named `{name}`"
        if _PAGE_PARAMETER.fullmatch(name):
            return {"param": name} | ({} if name in asked else {"start": value}), doubt
        if _OFFSET_PARAMETER.fullmatch(name):
            return {"param": name, "step": rows}, doubt
    return None, None


def _fields(value: Any, path: str, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """The plain values around a reply's list, by their paths."""
    if type(value) is dict and depth:
        for name, entry in value.items():
            if re.fullmatch(r"[\w@.:-]+", name):
                step = f".{name}" if name.isidentifier() else f"['{name}']"
                yield from _fields(entry, path + step, depth - 1)
    elif type(value) is list:
        if any(type(link) is dict and link.get("rel") == "next" for link in value[:9]):
            yield f"{path}[?@.rel=='next'].href", "/"
    elif path != "$":
        yield path, value
