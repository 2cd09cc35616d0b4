"""Parses feeds, sitemaps and other XML into the same kind of tree as an HTML page.

The document's root is put inside `html` and `body`, names are in lower case, and a default
namespace is dropped. A selector then means the same on both kinds of page.
"""

import re
from html.entities import html5

from lxml import etree

from pipelines.errors import RunFailed
from pipelines.selectors.html import MAX_ATTRIBUTES

_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<![^>\[]*(?:\[.*?\])?\s*>)*+<([\w:.-]+)", re.DOTALL)
_KNOWN_ROOTS = ("rss", "feed", "rdf:rdf", "urlset", "sitemapindex")
_CDATA_OR_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#)(\w+;)?", re.DOTALL)


def is_xml(text: str, media_type: str) -> bool:
    """Whether a page is XML and not XHTML.

    Its root decides first, since servers call feeds HTML.
    """
    root = _ROOT.match(text, endpos=10_000)
    if not root or root[1].lower() == "html":
        return False
    if root[1].lower() in _KNOWN_ROOTS:
        return True
    is_declared = media_type.endswith("xml") or text[:100].lstrip().startswith("<?xml")
    return is_declared and "html" not in media_type


def parse_xml(text: str) -> etree._Element:
    """Parses XML. Raises RunFailed unless it is well formed, which a cut-off feed is not."""
    if "&" in text and "<!ENTITY" not in text:
        text = _CDATA_OR_AMPERSAND.sub(_as_xml_entity, text)
    parser = etree.XMLParser(encoding="utf-8", resolve_entities="internal", remove_pis=True)
    try:
        root = etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise RunFailed(f"the page is not well-formed XML: {error.msg}") from None
    for element in root.iter(etree.Element):
        tag = str(element.tag)
        if not tag.islower() or tag[0] == "{":
            namespace, brace, name = tag.rpartition("}")
            element.tag = (namespace + brace if element.prefix else "") + name.lower()
        attributes = element.keys()
        if len(attributes) > MAX_ATTRIBUTES:
            raise RunFailed(f"an element has more than {MAX_ATTRIBUTES} attributes")
        for attribute in attributes:
            if not attribute.islower() and not attribute.startswith("{"):
                element.set(attribute.lower(), element.attrib.pop(attribute))
    html = etree.Element("html")
    etree.SubElement(html, "body").append(root)
    return html


def _as_xml_entity(found: re.Match[str]) -> str:
    """Mends a bare `&`, or one of HTML's entities such as `&nbsp;`, which feeds often have."""
    if found[0].startswith("<"):
        return found[0]
    if found[1] in html5:
        return "".join(f"&#{ord(character)};" for character in html5[found[1]])
    return f"&amp;{found[1] or ''}"
