"""The short form on files: one row for each match in HTML, XML, JSON and CSV, and its mistakes."""

import json
import random
from functools import cache, partial

import pytest

from pipelines.selectors.base import Pick
from pipelines.selectors.html import parse_document, parse_html
from pipelines.selectors.markup_matches import ElementMatches, HtmlMatches

SHOP = """<h1>Bread</h1><div class=row>
<div class=p id=1><div><a href="rye.html">Rye<br>loaf</a></div><div><em>1</em>49,00</div></div>
<div class=p id=2><div><a href="https://b.example/x">Bun</a><script>track()</script></div></div>
</div><div class=row>
<div class=p id=3><div>Oat &amp;
  <b>seed</b></div><div><span>30</span></div><i>new</i><i>vegan</i></div></div>"""


def job(url, each, /, **columns):
    return json.dumps({"url": url, "columns": columns} | ({"each": each} if each else {}))


@pytest.mark.parametrize(
    ("each", "name", "price"),
    [
        (".p", "div", "div:nth-child(2)"),
        ("div.p", "> div:first-child", "div + div"),
        (".p", "div:eq(0)", "div:eq(1)"),
        (".p", "div::text", ":scope > div:nth-of-type(2)"),
        ("//div[@class='p']", "div[1]", "./div[2]"),
        ("//div[@id]", "//div", "(//div)[2]"),
        (
            ".p",
            "normalize-space(concat(.//a/text()[1], ' ', .//a/text()[2], div[not(a)][1][b]))",
            "*[2]/self::div",
        ),
    ],
)
def test_a_missing_value_is_null_and_shifts_nothing(folder, each, name, price):
    folder.write("page.html", SHOP)
    assert folder.rows(job("page.html", each, name=name, price=price)) == [
        ("Rye loaf", "149,00"),
        ("Bun", None),
        ("Oat & seed", "30"),
    ]


def test_attributes_lists_parts_and_values_of_the_page(folder):
    folder.write("page.html", f"<base href='https://a.example/shop/'>{SHOP}")
    columns = {
        "id": {"attribute": "id", "type": "integer"},
        "link": "a::attr(href)",
        "same": ".//a/@href",
        "tags": {"select": "i", "all": True},
        "word": {"select": "div", "match": r"^(\w)\w+ "},
        "kind": {"select": "h1", "from": "page"},
    }
    rye, bun = "https://a.example/shop/rye.html", "https://b.example/x"
    assert folder.rows(job("page.html", ".p", **columns)) == [
        (1, rye, rye, None, "R", "Bread"),
        (2, bun, bun, None, None, "Bread"),
        (3, None, None, '["new", "vegan"]', "O", "Bread"),
    ]


def test_a_selector_may_name_the_match_itself_or_its_siblings(folder):
    folder.write("page.html", "<dl><dt>Rye<dd>38<dt>Bun<dt>Oat<dd>30</dl>")
    rows = [("Rye", "38"), ("Bun", None), ("Oat", "30")]
    assert folder.rows(job("page.html", "dt", name="dt", price="+ dd")) == rows
    assert folder.rows(job("page.html", "dt", name="dl dt", same=".")) == [(n, n) for n, _ in rows]


def test_both_engines_give_the_same_values():
    rng = random.Random(1)

    def element(depth):
        tag = rng.choice(["div", "span", "b", "section", "sup"])
        parts = [
            element(depth - 1) if depth and rng.random() < 0.6 else rng.choice(texts)
            for _ in range(rng.randrange(4))
        ]
        return f"<{tag} class={rng.choice('xy')}>{''.join(parts)}</{tag}>"

    texts = ["1", " a ", "æ\xa0", "<br>", "<!-- c -->", "<script>s</script>", "\n"]
    selectors = [".", "b", ".x", "div > span", "b, .y", "> div", "span:nth-child(2)", "div + b"]
    selectors += ["div[2]", ".//b", "div/span[1]", "//span[@class='x']", "b/@class", "@class"]
    selectors += ["[class=y]", "b:not(.x)", "div:has(b)", "span ~ *", ":first-child", "sup b"]
    for _ in range(150):
        page = "".join(f"<article class=a>{element(3)}{element(2)}</article>" for _ in range(3))
        each = rng.choice(["article", "article > *", ".x", "//div", "//*[b]", "div:contains(a)"])
        quick = HtmlMatches(
            cache(partial(parse_document, page)), cache(partial(parse_html, page)), each
        )
        elements = ElementMatches(parse_html(page), each, False)
        for pick in map(Pick.of, selectors):
            assert described(quick.first(pick)) == described(elements.first(pick)), (pick, page)
            assert quick.every(pick) == elements.every(pick), (pick, each, page)


def described(texts):
    return [(text, getattr(text, "joints", ())) for text in texts]


@pytest.mark.parametrize("each", ["li", "//li", "li:contains(Note)", "(//li)[last()]", "ul, li"])
@pytest.mark.parametrize("other", ["b", "b:contains(Note)", "normalize-space(.//b)", "$.name"])
def test_no_column_changes_the_value_of_another(folder, each, other):
    item = "<li><i class=Price>1</i><i class=price>2</i><u title='a bc'>3</u><u title='a b'>4</u>"
    folder.write("page.html", f"<!doctype html><template><li></template><ul>{item}<b>Note</b>")
    columns = {"price": ".price", "word": "[title~=b]", "last": ":is(i, u):nth-child(2 of u)"}
    rows = folder.rows(job("page.html", each, **columns, other=other))
    assert set(rows) == {("2", "4", "4", None if other == "$.name" else "Note")}


ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:media="http://search.yahoo.com/mrss/">
<title>All</title><entry><title><![CDATA[Tea & cake]]></title><link href="https://a.example/1"/>
<media:thumbnail url="t.jpg"/><updatedAt>2026-03-04T10:00:00+01:00</updatedAt></entry>
<entry><title/><link href="https://a.example/2"/></entry></feed>"""


@pytest.mark.parametrize("each", ["entry", "//entry", "/feed/entry"])
@pytest.mark.parametrize("image", ["media:thumbnail", "media|thumbnail", "./media:thumbnail"])
def test_a_feed_with_namespaces(folder, each, image):
    folder.write("feed", ATOM)
    columns = {
        "title": "title",
        "link": {"select": "link", "attribute": "href"},
        "image": {"select": image, "attribute": "url"},
        "at": {"select": "updatedAt", "type": "datetime"},
    }
    assert folder.rows(job("feed", each, **columns)) == [
        ("Tea & cake", "https://a.example/1", "t.jpg", "2026-03-04T09:00:00Z"),
        (None, "https://a.example/2", None, None),
    ]


def test_names_that_look_like_other_syntax(folder):
    folder.write("feed", '<rss xmlns:g="g"><item><g:link>/a</g:link><id>1</id></item></rss>')
    assert folder.rows(job("feed", "item:first-child", link="g:link")) == [("/a",)]
    folder.write("page.html", "<p class=w-1/2>a")
    assert folder.rows(job("page.html", None, half=r"p.w-1\/2")) == [("a",)]


def test_a_column_that_finds_nothing_is_a_warning(folder):
    folder.write("page.html", SHOP)
    folder.write(folder.job_file, job("page.html", ".p", name="div", tag="i", price=".prise"))
    [warning] = folder.run().warnings
    assert warning.startswith("the column `price` is null in every row; the selector `.prise` (")


def test_a_sitemap_leads_to_pages_with_json_ld(folder):
    folder.write(
        "map.xml", "<urlset><url><loc>a.html</loc></url><url><loc>b.html</loc></url></urlset>"
    )
    product = {"@type": "Product", "name": "Rye", "offers": {"price": "38.50"}}
    for name, block in {"a": product, "b": {"@graph": [{"@type": "Shop"}, product]}}.items():
        folder.write(
            f"{name}.html", f"<script type=application/ld+json>{json.dumps(block)}</script>"
        )
    price = {"follow": "loc", "select": "$.offers.price", "type": "number"}
    assert folder.rows(job("map.xml", "url", price=price)) == [(38.5,), (38.5,)]
    for page in "a.html", "b.html":
        assert folder.rows(job(page, "$..[?@['@type']=='Product']", name="name")) == [("Rye",)]


@pytest.mark.parametrize("each", ["$.data[*]", "$.data", "$..[?@.id]"])
def test_json(folder, each):
    first = {"id": 1, "a b": True, "price": {"net": 1.234}, "tags": ["x", "ø"], "big": 2**70}
    folder.write("api", json.dumps({"unit": "DKK", "data": [first, {"id": 2, "price": None}]}))
    columns = {
        "id": {"type": "text"},
        "on": "a b",
        "net": {"select": "$.price.net", "type": "number", "locale": "da_DK"},
        "tag": "tags[-1]",
        "tags": "@.tags",
        "big": "big",
        "unit": {"from": "page"},
    }
    assert folder.rows(job("api", each, **columns)) == [
        ("1", 1, 1.234, "ø", '["x","ø"]', str(2**70), "DKK"),
        ("2", None, None, None, None, None, "DKK"),
    ]


def test_json_without_each_and_by_its_keys(folder):
    folder.write("list.json", '[{"id": 0}, {"id": 1}]')
    assert folder.rows("url: list.json\ncolumns: [id]") == [(0,), (1,)]
    folder.write("rates.json", '{"rates": {"EUR": 7.46}}')
    rates = job("rates.json", "$.rates.*", code={"attribute": "key"}, rate="$")
    assert folder.rows(rates) == [("EUR", 7.46)]


@pytest.mark.parametrize(
    "content",
    [
        'Navn,Pris pr. år\nRugbrød,"1.234,50"\nBolle,\n'.encode(),
        "Navn;Pris pr. år\r\nRugbrød;1.234,50\r\n;\r\nBolle\r\n".encode("cp1252"),
        "Priser, 2026\n\n NAVN \tNr\tpris pr. år\nRugbrød\t1\t1234,5\nBolle\t2\t-\n".encode(
            "utf-16"
        ),
        "sep=;\nNavn;Pris pr. år;\nRugbrød; 1.234,50 kr.;\nBolle;;\n".encode("utf-8-sig"),
    ],
)
def test_csv_as_people_save_it(folder, content):
    folder.write("export", content)
    price = {"select": "Pris pr. år", "type": "number", "locale": "da"}
    rows = folder.rows(job("export", None, name="Navn", price=price))
    assert rows == [("Rugbrød", 1234.5), ("Bolle", None)]


def test_a_table_is_read_by_its_headings(folder):
    folder.write(
        "page.html",
        """<table><tr><td>Menu</table><table><tr><th colspan=4>Prices
        <tr><th>Kind<th>Name<th>Size<th>Price<tr><td rowspan=2>Bread<td>Rye<td>L<td>38
        <tr><td colspan=2>Bun<td>9<tr><th>Kind<th>Name<th>Size<th>Price</table>""",
    )
    for each in "", "each: body", "each: table:contains(Prices)", "each: (//table)[2]":
        rows = folder.rows(f"url: page.html\nformat: table\ncolumns: [Price, Kind, '3']\n{each}")
        assert rows == [("38", "Bread", "L"), ("9", "Bread", None)]


@pytest.mark.parametrize("two", ["2;", " 2px", "+2", "2.0", "0002"])
def test_spans_are_read_as_a_browser_reads_them(folder, two):
    folder.write(
        "page.html",
        f"""<table><thead><tr><th rowspan=2>Plan<th>Fee<th colspan=x>Users<tbody>
        <tr><td rowspan="{two}">Gold<td>50<td>1<tr><td>60<td>2<tr><td colspan="{two}">Ask<td>9
        <tbody><tr><td rowspan=0>Tin<td colspan=0>1<td rowspan=9999>3<tr><td>2
        <tbody><tr><td>Lead<td>0<td rowspan=-2>4</table>""",
    )
    rows = folder.rows("url: page.html\nformat: table\ncolumns: [Plan, Fee, Users]")
    assert [" ".join(map(str, row)) for row in rows] == [
        *("Gold 50 1", "Gold 60 2", "Ask None 9", "Tin 1 3", "Tin 2 3", "Lead 0 4")
    ]


GROUPED = """<table><thead><tr><th rowspan=2>Loan<th colspan=2>2025<th colspan=2>2026
<tr><th>Rate<th>Fee<th>Rate<th>Price<tbody><tr><th colspan=5>Fixed
<tr><th><a href=long.html>Long</a><td><i style="DISPLAY: none">0<b hidden>4</b></i>4<td>5<td>3
<td data-value=98><span hidden>99</span><tr><th>Short<td>2<td colspan=3>6</table>"""


def test_a_table_with_headings_in_groups_and_hidden_sort_keys(folder):
    folder.write("page.html", GROUPED)
    start = "url: page.html\nformat: table\ncolumns: "
    assert folder.rows(f"{start}[2025 Rate, Fee, 2026 Rate, Price]") == [
        ("4", "5", "3", "99"),
        ("2", "6", None, None),
    ]
    assert folder.rows(f"{start}['2026']") == [("3",)]
    cells = folder.rows(f"{start}{{loan: Loan, what: {{across: heading}}, n: {{across: cell}}}}")
    assert cells[4:6] == [("Long", "2025 Rate", "4"), ("Long", "Fee", "5")]


def test_the_links_and_attributes_of_a_tables_cells(folder):
    folder.write("page.html", GROUPED)
    folder.write("long.html", "<h1>Thirty years")
    columns = {
        "link": "Loan::attr(href)",
        "term": {"follow": "Loan", "select": "h1"},
        "price": {"select": "Price", "attribute": "data-value"},
        "fee": "Fee",
    }
    assert folder.rows(json.dumps({"url": "page.html", "format": "table", "columns": columns})) == [
        ((folder.path / "long.html").as_uri(), "Thirty years", "98", "5"),
        (None, None, None, "6"),
    ]


def test_json_rows_with_values_from_around_and_beside_them(folder):
    orders = [{"id": 1, "skus": ["a", "b"], "counts": [5]}, {"id": 2, "skus": ["a"], "counts": [7]}]
    text = json.dumps({"shop": "s", "orders": orders})
    folder.write("a.json", text)
    folder.write("a.html", f"<script type=application/json>{text}</script>")
    folder.write("a.jsonl", "\r\n".join(map(json.dumps, orders)) + "\n")
    columns = {"sku": "$", "id": "../id", "count": "../counts[#]", "shop": "../../shop"}
    rows = [("a", 1, 5, "s"), ("b", 1, None, "s"), ("a", 2, 7, "s")]
    for page in "a.json", "a.html":
        assert folder.rows(job(page, "$.orders[*].skus[*]", **columns)) == rows
        assert folder.rows(job(page, "$.orders[0].skus", **columns)) == rows[:2]
    assert folder.rows(job("a.jsonl", "$[*].skus[*]", **columns)) == [(*r[:3], None) for r in rows]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", "PK\x03\x04Name", "the zip or workbook cannot be read"),
        ("a.jsonl", '{"Name": 1}\n{"Name": 2', "not valid JSON"),
        ("a.csv", "Nom,Price\n1,2", "no column has the heading `Name`; there are Nom, Price"),
        ("a.csv", "Name,Price\nRye,38,50", "row 1 has 3 cells, under 2 headings"),
        ("a.csv", 'Name,Price\n"Rye,38', "not valid CSV, in line 2"),
        ("a.csv", "Name,name ,Name\n1,2,3", "2 columns have the heading `Name`"),
        ("a.json", '[{"Name": 1}', "not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.html", "<p>Closed", "the job found nothing"),
    ],
    ids=range(9),
)
def test_a_damaged_page_fails_with_its_cause(folder, name, content, cause):
    folder.write(name, content)
    assert cause in folder.failure(job(name, None, name="Name"))


def test_a_value_that_cannot_be_read_fails_with_its_place(folder):
    folder.write("page.html", "<p>38<p>49<sup>95</sup>")
    error = folder.failure("url: page.html\neach: p\ncolumns:\n  price: { type: number }")
    assert (
        "page.html, task pages: row 2, column `price` (job.yml:4): `49 95` is not a number" in error
    )


def test_column_names_are_the_jobs_own(folder):
    folder.write("page.html", "<p>Rye<p>Rye")
    names = ["url", "item", "fact", "task", "Pris pr. år", "run_id"]
    folder.write(folder.job_file, job("page.html", "p", **dict.fromkeys(names, ".")))
    table = folder.run().table
    assert table.columns == (
        *("url", "item", "fact", "task", "pris_pr_aar", "run_id_value"),
        *("page_url", "digest", "occurrence"),
    )
    assert [(row["url"], row["occurrence"]) for row in table] == [("Rye", 1), ("Rye", 2)]


@pytest.mark.parametrize(
    "steps",
    [
        "{ double: { class: own.Double, previous: parser, next: appender } }",
        "{ jsoupDefault: { double: { class: own.Double, previous: filter, next: appender } } }",
        "{ my: { jsoupDefault: { d: { class: own.Double, previous: filter, next: appender } } } }",
    ],
)
def test_steps_of_your_own(folder, steps):
    folder.write("1.html", "<p>1</p><a href=2.html></a>")
    folder.write("2.html", "<p>2</p>")
    folder.write(
        "shop/own.py",
        """
        from pipelines.steps.base import RowStep
        class Double(RowStep):
            def run(self, rows, context):
                for row in rows:
                    row.values["n"] *= 2
                    yield row
        """,
    )
    written = (
        f"url: 1.html\neach: p\ncolumns: {{ n: {{ type: integer }} }}\nnext: a\nsteps: {steps}"
    )
    assert folder.rows(written) == [(2,), (4,)]


GOOD = """\
url: https://shop.example/
each: article
columns:
  name: h3
  price: { select: .price, type: number }
next: a.next
key: name
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("columns", "colums", 3, "unknown key `colums`; did you mean `columns`?"),
        ("url: https://shop.example/\n", "", 1, "the job needs a `url`"),
        ("example/", "example/${today}", 1, "`${today}` is unknown"),
        ("example/", "example/${date:%Y}", 1, "as in yyyy-MM-dd"),
        ("article", "article[", 2, "does not parse"),
        ("article", "$.items[", 2, "the JSONPath `$.items[` does not parse"),
        ("article", "//article[", 2, "the XPath `//article[` does not parse"),
        ("article", "#main article", 2, "quote a selector with #"),
        ("h3", "#name", 4, "quote one that starts with #"),
        ("h3", "h3:frist-child", 4, "does not parse"),
        ("h3", "@id", 4, "in quotes"),
        ("select:", "selector:", 5, "did you mean `select`?"),
        ("number", "float", 5, "expected text, number, integer, boolean, date or datetime"),
        ("number", "number, locale: danish", 5, "not a locale"),
        ("number", "number, pattern: x", 5, "`match` takes a part"),
        ("number", "date, pattern: dd/MM", 5, "needs a year"),
        ("number", "number, match: (", 5, "not a regular expression"),
        (".price", "td[2]", 5, "in quotes"),
        ("a.next", "{ parameter: page }", 6, "unknown key `parameter`"),
        ("a.next", "{ step: 2 }", 6, "needs `select` for a link, or `param`"),
        ("a.next", "a..next", 6, "does not parse"),
        ("key: name", "key: nmae", 7, "did you mean `name`?"),
        ("key: name", "keep: yes", 7, "expected all or current"),
        ("key: name", "request:\n  method: GET\n  header: {}", 9, "did you mean `headers`?"),
        ("key: name", "request: { headers: { A: ${secret:a} } }", 7, "in quotes"),
        ("key: name", "request: { headers: { A: '${env:a}' } }", 7, "`${env:a}` is unknown"),
        ("key: name", "login: { url: /in }", 7, "either `form` or `json`"),
        ("key: name", "browser:\n  wait_for: p", 8, "did you mean `waitFor`?"),
        ("key: name", "taskGroups: { a: {} }", 1, "cannot stand beside `taskGroups`"),
    ],
)
def test_check_gives_the_line_and_cause(folder, old, new, line, cause):
    folder.write(folder.job_file, GOOD.replace(old, new))
    [problem] = folder.problems()
    assert problem.startswith(f"job.yml:{line}: ") and cause in problem
