"""CSS in jsoup's dialect and XPath in HtmlUnit's, on made-up pages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from pipelines.errors import RunFailed
from pipelines.records import Page
from pipelines.selectors.css import CssQueries
from pipelines.selectors.html import parse_html
from pipelines.selectors.xpath import XPathQueries

PAGE = """
<div id=Top class="Menu Æble 2col">top
  <ul><li>one</li><!-- note --><li class=on>two <b>Net (Rs)</b></li><li>three</li><li></li></ul>
  <a href=/a/b.PDF data-id=" 7 " title="it's [so], so">link</a>
</div>
<div id=next>next</div>
<table><tr><td>Net</td><td>worth</td></tr></table>
<script>var price = 12;</script><o:p>office</o:p>
"""
URL = "http://127.0.0.1/x/y"


@pytest.mark.parametrize(
    ("block", "selector", "expected"),
    [
        ("body", "li", "one two three"),
        ("body", "LI.ON", "two"),
        ("body", ".menu.æble.2col", "top"),
        ("body", "#top", None),
        ("body", "li:last-child", ""),
        ("body", "li:nth-child(2)", "two"),
        ("body", "li:nth-child(2):contains(two) + li", "three"),
        ("body", "li:nth-child(odd)", "one three"),
        ("body", "li:nth-child(-n+2)", "one two"),
        ("body", "div:nth-of-type(2)", "next"),
        ("body", "li:eq(1)", "two"),
        ("body", "li:lt(1), li:gt(1)", "one three"),
        ("body", "b, li:nth-child(1), b", "one Net (Rs)"),
        ("body", "li:contains(NET (rs))", "two"),
        ("body", r"li:contains(\(Rs)", "two"),
        ("body", "li:contains('two')", None),
        ("body", "li:containsOwn(Net)", None),
        ("body", "table:contains(net worth) td:eq(1)", "worth"),
        ("body", "li:matches(^two Net)", "two"),
        ("body", "li:matchesOwn(^T)", None),
        ("body", r"li:matchesOwn((?i)^T\w{2,3}$)", "two"),
        ("body", r"b:matchesOwn(\Q(Rs)\E)", "Net (Rs)"),
        ("html", "body:contains(price)", None),
        ("body", "script:containsData(PRICE)", ""),
        ("body", "li:has(b)", "two"),
        ("body", "div:has(> b)", None),
        ("body", "div:has(> ul b:contains(net))", "top"),
        ("body", "li:not(.on, :contains(one))", "three"),
        ("body", "li:not(:not(:has(b)))", "two"),
        ("body", "[href^=/A/]", "link"),
        ("body", "[href$=.pdf]", "link"),
        ("body", "[href*='a/B']", "link"),
        ("body", "[data-id=7]", "link"),
        ("body", '[title="it\'s [so], so"]', "link"),
        ("body", r"[href~=(?i)\.[p]df$]", "link"),
        ("body", "li[class!=on]", "one three"),
        ("body", "[^data-]", "link"),
        ("body", "o|p", "office"),
        ("body", "a attribute: HREF", "/a/b.PDF"),
        ("body", "a attribute: abs:href", "http://127.0.0.1/a/b.PDF"),
        ("body", "a attribute: absent", ""),
        ("body", "table > tbody > tr > td:nth-child(1)", "Net"),
        ("ul", "ul > li:eq(0)", "one"),
        ("ul", "div li", None),
        ("#Top", "> a", "link"),
        ("#Top", "> li", None),
        ("#Top", "div + div", None),
        ("div, ul", "li:nth-child(1)", "one"),
        ("nothing", "li", None),
    ],
)
def test_css(block, selector, expected):
    assert CssQueries(parse_html(PAGE), URL).value(block, selector) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p id=x>a<b>B</b>c<br>d</p>", "ac d"),
        ("<p id=x> a&nbsp;\n\tb&#x200b;c&shy;d </p>", "a bcd"),
        ("<pre id=x> a  b\nc </pre>", "a  b\nc"),
        ("<p id=x>long<wbr>word</p>", "longword"),
    ],
)
def test_own_text(html, expected):
    assert CssQueries(parse_html(html), URL).value("body", "#x") == expected


@pytest.mark.parametrize(
    "selector",
    ["li:first", ":is(a)", "li:contains(", "a[", "a[href=]", "a >", "li:eq(x)", "a::text", ""],
)
def test_css_that_does_not_parse(selector):
    with pytest.raises(ValueError, match="does not parse"):
        CssQueries.check(selector)


@given(st.lists(st.sampled_from([*"ab1 .#>+~,*[]()='\"\\|:\0", ":not(", ":has(", ":nth-child("])))
def test_a_selector_is_answered_or_refused(pieces):
    selector = "".join(pieces)
    try:
        CssQueries.check(selector)
    except ValueError as error:
        assert "does not parse" in str(error)
    else:
        assert isinstance(CssQueries(parse_html(PAGE), URL).value("body", selector), str | None)


@pytest.mark.parametrize(
    ("block", "selector", "expected"),
    [
        ("//ul", "li[2]", "two Net (Rs)"),
        ("//ul", "li[position() < 4]", "three"),
        ("//div", "ul", None),
        ("//div[1]", "text()[1]", "top\n  "),
        ("//div[1]", "a/@href", "/a/b.PDF"),
        ("//div[1]", "a attribute: href", "link"),
        ("//div[1]", "normalize-space(a/@data-id)", "7"),
        ("//ul", "count(li)", None),
        ("html/body/table/tbody", "tr/td[1]", "Net"),
        ("/", "//td", "worth"),
        ("id('next')", ".", "next"),
    ],
)
def test_xpath(block, selector, expected):
    assert XPathQueries(parse_html(PAGE), URL).value(block, selector) == expected


@pytest.mark.parametrize("selector", ["//a[", "lower-case(.)", "div#top"])
def test_xpath_that_does_not_parse(selector):
    with pytest.raises(ValueError, match="does not parse"):
        XPathQueries.check(selector)


TAGS = """a address area b bgsound big blockquote body br button caption center col colgroup dd dir
div dl dt em embed fieldset font form h1 h2 h6 head hr i img input keygen label legend li link
listing menu meta noscript object ol optgroup option p param pre s script select small source span
strike style table tbody td textarea th thead title tr track tt u ul wbr xmp"""


def of_browser(node):
    return node.tag, [of_browser(child) for child in node.iter() if child.is_element_node]


def of_ours(element):
    return element.tag, [of_ours(child) for child in element]


@given(st.lists(st.tuples(st.sampled_from(["<{}>", "</{}>"]), st.sampled_from(TAGS.split()))))
def test_tag_soup_nests_as_in_a_browser(tags):
    html = "<body>" + "x".join(form.format(name) for form, name in tags)
    assert of_ours(parse_html(html)) == of_browser(LexborHTMLParser(html).root)


def test_every_pair_of_tags_nests_as_in_a_browser():
    for outer in TAGS.split():
        for inner in TAGS.split():
            html = f"<body><{outer}><{inner}><q></q></{inner}><q></q></{outer}>"
            assert of_ours(parse_html(html)) == of_browser(LexborHTMLParser(html).root)


@pytest.mark.parametrize(
    ("content", "content_type"),
    [
        ("<p>blåbær".encode(), ""),
        ("<p>blåbær".encode("utf-16"), ""),
        ("<meta charset=iso-8859-1><p>blåbær".encode("latin-1"), "text/html"),
        ("<p>blåbær".encode("latin-1"), "text/html; charset=ISO-8859-1"),
    ],
)
def test_charsets(content, content_type):
    assert Page("", content, None, content_type).html.findtext("body/p") == "blåbær"


@pytest.mark.parametrize("depth", [3000, 1_000_000])
def test_a_page_nested_too_deep_is_refused_rather_than_cut_short(depth):
    with pytest.raises(RunFailed, match="nested more than"):
        parse_html("<div>" * depth)


def test_an_xpath_job_that_is_checked_as_css_is_told_the_setting(folder):
    folder.define({"query": {"block": "//ul", "selector": "li"}, "items": [{"name": "a"}]})
    assert "set `defs.defaultSteps` to `htmlUnitDefault`" in folder.problems()[0]


@pytest.mark.parametrize(
    ("price", "expected"),
    [
        ("<em>1</em>49,00", None),
        ("149<small>,00</small>", None),
        ("<del>45</del>38", "38"),
        ("38<sup>1</sup>", "38"),
        ("<b>2</b> 38", "38"),
    ],
)
def test_own_text_never_gives_a_part_of_a_number(folder, price, expected):
    folder.write("page.html", f"<h1>{price}</h1>")
    folder.define()
    if expected:
        assert folder.lines() == [f"t|{expected}"]
    else:
        assert "of `149,00`" in folder.error()
        assert len(folder.lines({"parser.allowSplitNumbers": "true"})) == 1


def test_a_scoopi_job_can_give_its_facts_a_type(folder):
    folder.write("page.html", "<h1>1.234,56 kr.</h1>")
    plugin = {
        "name": "n",
        "class": "TypeConverter",
        "item": "fact",
        "type": "number",
        "locale": "da",
    }
    step = {"class": "DataConverter", "previous": "filter", "next": "appender"}
    folder.define(task={"steps": {"jsoupDefault": {"c": step | {"plugins": [{"plugin": plugin}]}}}})
    assert [row["fact"] for row in folder.run().table] == [1234.56]
