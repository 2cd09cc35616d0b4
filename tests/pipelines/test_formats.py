"""Feeds, sitemaps and gzipped pages, and the limits of parsing."""

import gzip

import pytest

FEED = """<?xml version="1.0" encoding="ISO-8859-1"?>
<?xml-stylesheet href="feed.css"?>
<rss xmlns:dc="urn:dc" xmlns:x="urn:x"><channel>
<item><guid isPermaLink="no">a</guid><link>/a?x=1&y=2</link><title/></item>
<item><guid>b</guid><link>/b</link><title>Tea &amp;&nbsp;cake</title><pubDate>Mon</pubDate></item>
<item x:id="7"><guid>c</guid><title><![CDATA[Rug &amp; ø]]></title>
<dc:creator>Bo</dc:creator></item>
</channel></rss>""".encode("latin-1")


def read(folder, block, selector, url="feed.rss", **host):
    steps = "htmlUnitDefault" if "/" in block else "jsoupDefault"
    items = [{"name": "i", "value": "i"}]
    query = {"block": block, "selector": selector}
    folder.define({"query": query, "items": items}, urls=[url], task={"steps": steps})
    result = folder.run(**host)
    return result.errors[0] if result.errors else next(iter(result.table))["fact"]


@pytest.mark.parametrize(
    ("block", "selector", "expected"),
    [
        ("item", "guid", "a b c"),
        ("html", "link", "/a?x=1&y=2 /b"),
        ("body > rss", "title", "Tea & cake Rug &amp; ø"),
        ("item", "pubDate", "Mon"),
        ("item", "dc|creator", "Bo"),
        ("item", "guid attribute: isPermaLink", "no"),
        ("channel", "item attribute: x:id", "7"),
        ("/rss/channel/item[2]", "pubDate", "Mon"),
        ("rss/channel", "item[pubDate='Mon']/link", "/b"),
        ("//item[2]", "pubdate", "Mon"),
        ("//item[2]", "*[local-name() = 'pubDate']", "Mon"),
        ("//item[3]", "dc:creator", "Bo"),
        ("//item[3]", "@x:id", "7"),
        ("//item[1]", "child::guid/@isPermaLink", "no"),
    ],
)
def test_a_feed_is_read_as_xml(folder, block, selector, expected):
    folder.write("feed.rss", FEED)
    assert read(folder, block, selector) == expected


@pytest.mark.parametrize(
    ("content_type", "page"),
    [
        ("text/html", "\n<feed xmlns='urn:atom'><link>x</link></feed>"),
        ("application/xml", "<!-- a list --><things><link>x</link></things>"),
        ("", "<?xml version='1.0' encoding='utf-16'?><a><link>x</link></a>".encode("utf-16")),
        ("application/x-gzip", gzip.compress(b"<urlset xmlns='urn:s'><link>x</link></urlset>")),
        ("application/xhtml+xml", "<?xml version='1.0'?><html><p class=x>x<br></html>"),
    ],
    ids=["mislabelled", "by type", "utf-16", "gzipped", "xhtml"],
)
def test_how_xml_is_recognised(folder, site, content_type, page):
    site.pages["/"] = (200, {"Content-Type": content_type}, page)
    assert read(folder, "body", "link, p", site.url) == "x"


def test_an_external_entity_is_not_read(folder):
    folder.write("private.txt", "not for the feed")
    entity = f'<!ENTITY e SYSTEM "{(folder.path / "private.txt").as_uri()}">'
    folder.write("feed.rss", f"<!DOCTYPE rss [{entity}]><rss><title>&e;</title></rss>")
    assert "not well-formed" in read(folder, "rss", "title")


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (FEED[:-30], "not well-formed XML"),
        (gzip.compress(FEED)[:-30], "damaged"),
        (gzip.compress(bytes(21 * 2**20)), "larger than 20,971,520 bytes"),
        ("<title " + " ".join(f"a{n}=1" for n in range(40_000)) + ">", "256 attributes"),
        ("".join(f"<body a{n}=1>" for n in range(20_000)), "10,000 names"),
        ("<rss " + " ".join(f"A{n}='1'" for n in range(40_000)) + "/>", "256 attributes"),
    ],
    ids=["cut short", "cut gzip", "large gzip", "attributes", "names", "xml attributes"],
)
def test_a_page_that_is_broken_or_past_a_limit_fails(folder, page, cause):
    folder.write("feed.rss", page)
    assert cause in read(folder, "html", "title")
