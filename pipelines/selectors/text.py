"""An element's text: as jsoup sees it, and whole, as a reader does."""

import re
from collections.abc import Iterable, Sequence

from lxml import etree
from selectolax.lexbor import LexborNode

from pipelines.selectors.html import Element

_SPACES = re.compile("[ \t\r\n\f\xa0]+")
_INVISIBLE = re.compile("[\u200b\xad]")
_DATA_TAGS = ("script", "style")
_BLOCK_TAGS = frozenset(
    """address article aside audio blockquote body br canvas caption center col colgroup dd del
    details div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup
    hr html ins li link listing main math menu meta nav noframes noscript ol p plaintext pre script
    section style svg table tbody td template tfoot th thead title tr ul video""".split()  # noqa: SIM905
)
_UNSEEN_TAGS = (*_DATA_TAGS, "template", "-comment")
# While a text is gathered, these marks show where its elements start and end.
_START, _END, _RAISED, _END_OF_EMPHASIS = "\0", "\1", "\2", "\3"
_EDGES = (
    dict.fromkeys(_BLOCK_TAGS, (f" {_START}", f"{_END} "))
    | dict.fromkeys(("b", "em", "i", "mark", "strong", "u"), (_START, _END_OF_EMPHASIS))
    | {"sup": (_RAISED, _END)}
)
_INLINE_EDGES = _START, _END
_MARKS = re.compile("[\0-\3]+")
# Raised digits are øre or a footnote, and no part of the number before them.
_RAISED_DIGIT = re.compile(r"(?<=\d)[\0\1\3]*+\x02[\0-\3]*+(?=\d)")
_DIGIT_AT_EDGE = re.compile(r"\d[\s\u200b\0-\3]++\d")
# Digits on both sides of an edge. `1<span> </span>299` and `<em>1</em>49,00` are one number each.
_JOINT = re.compile(
    r"(?<!\d)(?=(\d++(?!\x00\s\x01\d|\x03\d+[.,]\d)[\s\u200b]*+[\0-\3][\s\u200b\0-\3]*+\d+))"
)
# One raised digit is a footnote, but for a power of ten and the last digit of a fuel price.
_FOOTNOTE = re.compile(r"(?<!\b10)(?!(?<=[.,]\d\d)\x029)\x02[\0\1]*+(?:\(?\d\d?\)|\d)\x01")
_NUMBER_GOES_ON = re.compile(r"\d[.,]?\0\d|\d\0[.,]\d")


class JoinedText(str):
    """Text in which digits from different elements meet, as in `<s>599</s> <b>449</b>`.

    `joints` holds each such place, here `599 449`, so that it is not taken for one number. If
    the text has a footnote's raised digit, `plain` is the text without it.
    """

    joints: Sequence[str] = ()
    plain: str | None = None

    def strip(self, chars: str | None = None) -> str:
        return self


def own_text(element: Element) -> str:
    """The text that is directly inside the element, without that of its children."""
    if element.tag in _DATA_TAGS:
        return ""
    text = element.text or ""
    for child in element if len(element) else ():
        text += (" " if child.tag == "br" else "") + (child.tail or "")
    tidied = tidy(text)
    if tidied != text and (element.tag == "pre" or any(True for _ in element.iterancestors("pre"))):
        return text.strip()
    return tidied


def full_text(element: Element) -> str:
    """The text of the element and its descendants, with a space where a block starts or ends."""
    pieces = []
    for event, node in etree.iterwalk(element, events=("start", "end", "comment")):
        if node.tag in _BLOCK_TAGS:
            pieces.append(" ")
        if event == "start":
            if node.tag not in _DATA_TAGS:
                pieces.append(node.text or "")
        elif node is not element:
            pieces.append(node.tail or "")
    return tidy("".join(pieces))


def whole_text(element: Element, is_xml: bool = False) -> str:
    """Like `full_text`, but a script that is asked for by itself gives its content."""
    if not len(element):
        return tidy(element.text or "")
    if is_xml:
        return join_texts(map(str, element.itertext()))
    pieces = []
    walk = etree.iterwalk(element, events=("start", "end", "comment"))
    for event, node in walk:
        is_shown = event != "comment" and node.tag not in _UNSEEN_TAGS
        start, end = _EDGES.get(str(node.tag), _INLINE_EDGES) if is_shown else ("", "")
        if event != "start":
            pieces.append("" if node is element else end + (node.tail or ""))
        elif is_shown:
            pieces.append(start + (node.text or ""))
        else:
            walk.skip_subtree()
    return _joined(pieces)


def node_text(element: LexborNode) -> str:
    """`whole_text` on selectolax's tree."""
    node = element.first_child
    if node is None:
        return ""
    if node.next is None and (text := node.text_content) is not None:
        return text if text.isalnum() else tidy(text)
    pieces: list[str] = []
    parents: list[tuple[LexborNode, str]] = []
    while node is not None or parents:
        if node is None:
            node, end = parents.pop()
            pieces.append(end)
        elif (text := node.text_content) is not None:
            pieces.append(text)
        elif (tag := node.tag or "") not in _UNSEEN_TAGS:
            start, end = _EDGES.get(tag, _INLINE_EDGES)
            pieces.append(start)
            parents.append((node, end))
            node = node.first_child
            continue
        node = node.next
    return _joined(pieces)


def join_texts(texts: Iterable[str]) -> str:
    """The texts of several elements as one, which is a JoinedText if digits meet."""
    return _joined([_START.join(texts)])


def _joined(pieces: list[str]) -> str:
    marked = "".join(pieces)
    has_footnote = _RAISED in marked and _FOOTNOTE.search(marked)
    if not (has_footnote or _DIGIT_AT_EDGE.search(marked)):
        return tidy(_MARKS.sub("", marked))
    text = JoinedText(_unmarked(marked))
    text.joints = list(map(_unmarked, _JOINT.findall(marked)))
    if has_footnote:
        text.plain = _joined([_FOOTNOTE.sub("", marked).replace(_RAISED, _START)])
    return text if text.joints or has_footnote else str(text)


def _unmarked(marked: str) -> str:
    return tidy(_MARKS.sub("", _RAISED_DIGIT.sub(" ", marked))).strip()


def split_number(element: Element) -> str | None:
    """The element's whole text, if its own text has only a part of a number that a child shares."""
    before = element.text or ""
    for child in element:
        after = child.tail or ""
        is_apart = child.tag in _BLOCK_TAGS or child.tag in ("s", "strike", *_UNSEEN_TAGS)
        if isinstance(child.tag, str) and not is_apart and (before or after):
            inner = "".join(map(str, child.itertext()))
            is_footnote = child.tag in ("sup", "sub") and len(inner) == 1
            edges = f"{before[-2:]}\0{inner[:2]} {inner[-2:]}\0{after[:2]}"
            if not is_footnote and _NUMBER_GOES_ON.search(edges):
                return full_text(element)
        before = after
    return None


def data_text(element: Element) -> str:
    """The content of scripts, styles and comments."""
    return "".join(node.text or "" for node in element.iter(*_DATA_TAGS, etree.Comment))


def tidy(text: str) -> str:
    """Collapses white space, and removes zero-width spaces and soft hyphens."""
    if text.isprintable() and "  " not in text:  # Most text needs no pattern.
        return text.strip(" ")
    if text.isascii():
        return " ".join(text.split())
    return _SPACES.sub(" ", _INVISIBLE.sub("", text)).strip(" ")
