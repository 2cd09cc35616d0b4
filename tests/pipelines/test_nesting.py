"""Workbooks, zips, JSON-stat, one format within another, and the options that spare Python."""

import io
import json
import zipfile

import openpyxl
import pytest

from store.sqlite.conditions import evaluate


def job(url, **keys):
    return json.dumps({"url": url} | {name: value for name, value in keys.items() if value})


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


ITEMS = '[{"name": "Rye  //", "price": 38}]'
CSV = "Name;Price\nRye  //;38\n"
NESTED = [
    (
        "a.html",
        f"<script>// it's {{\nx.STATE = {{items: {ITEMS},}}; f()</script>",
        "script >> $.items[*]",
    ),
    ("a.html", f"<script>var old = [{{name: 'a'}}], now = {ITEMS}</script>", "script >> $.now"),
    ("a.html", f"<script>s = JSON.parse({json.dumps(ITEMS)})</script>", "script >> $.s[*]"),
    ("a.html", f"<div id=app data-page='{ITEMS}'></div>", "#app::attr(data-page) >> $[*]"),
    ("a.html", f"<div id=app data-page='{ITEMS}'></div>", "//@data-page >> $"),
    ("a.js", f"callback({{'hits': {ITEMS}}});", "$.hits"),
    ("a.json", json.dumps({"d": ITEMS}), "$.d >> $[*]"),
    ("a.json", json.dumps({"html": f"<script>a = {ITEMS}</script>"}), "$.html >> script >> $.a"),
    ("a.zip", zipped({"a.json": ITEMS}), None),
    ("a.zip", zipped({"a.json": ITEMS}), "$[*]"),
    ("a.zip", zipped({"notes.csv": "Note\na", "__MACOSX/._a.csv": "\0", "in/a.csv": CSV}), None),
    ("a.zip", zipped({"2026.csv": CSV, "old.csv": "Name;Price\na;1"}), "20*.CSV"),
    ("a.zip", zipped({"a.json": ITEMS, "b.json": "{}"}), "a.json >> $[*]"),
    (
        "download",
        workbook(Notes=[["a"]], Now=[["Title"], ["Name", "Price"], ["Rye  //", 38]]),
        None,
    ),
    (
        "a.xlsx",
        workbook(A=[["Name", "Price"], ["a", 1]], B=[["Name", "Price"], ["Rye  //", 38]]),
        "b",
    ),
]


@pytest.mark.parametrize(("name", "content", "each"), NESTED, ids=range(len(NESTED)))
def test_rows_come_from_a_document_within_another(folder, name, content, each):
    folder.write(name, content)
    columns = {"name": "name", "price": {"select": "price", "type": "integer"}}
    assert folder.rows(job(name, each=each, columns=columns)) == [("Rye  //", 38)]


def test_html_in_json_and_a_column_that_goes_into_a_document(folder):
    html = "<li data-p='{\"price\": 5}'><a href=b>Brød</a><li data-p='{}'><a href=o>Ost</a>"
    folder.write("a.json", json.dumps({"html": html, "items": [{"body": f"Try {html}"}]}))
    columns = {"name": "a", "price": "@data-p >> $.price"}
    assert folder.rows(job("a.json", each="$.html >> li", columns=columns)) == [
        ("Brød", 5),
        ("Ost", None),
    ]
    columns = {"link": {"select": "body >> a", "attribute": "href"}}
    [(link,)] = folder.rows(job("a.json", each="$.items", columns=columns))
    assert link == (folder.path / "b").as_uri()
    folder.write("a.html", "<p><!-- <table><tr><th>A<th>B<tr><td>1<td>2</table> -->")
    written = job("a.html", each="//comment() >> table", format="table", columns=["B"])
    assert folder.rows(written) == [("2",)]


def test_a_workbooks_numbers_mean_the_same_in_every_locale(folder):
    folder.write("a.xlsx", workbook(A=[["a", "b"], [1.234, "1.234"]]))
    columns = {name: {"type": "number", "locale": "da_DK"} for name in "ab"}
    assert folder.rows(job("a.xlsx", columns=columns)) == [(1.234, 1234)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.csv": "a\n" * 10**6}), "unpacked, the page is larger than 100,000 bytes"),
        (zipped({"a.zip": zipped({"a.csv": "a"})}), "a zip within a zip"),
        (zipped({"a.json": "{}", "b.json": "{}"}), "name one in `each`: a.json, b.json"),
        (zipped({"a.csv": CSV})[:-30], "cannot be read"),
        (workbook(A=[{16000: 1}] * 3), "too many cells"),
    ],
    ids=range(5),
)
def test_an_archive_that_cannot_be_read_says_why(folder, content, cause):
    folder.write("a.zip", content)
    assert cause in folder.failure(job("a.zip", columns=["a"]), {"loader.maxBytes": "100000"})


AREA = {"category": {"index": {"101": 1, "000": 0}, "label": {"000": "Landet", "101": "Byen"}}}
DIMENSIONS = {"OMRÅDE": AREA, "Unit": {"category": {"label": {"n": "Antal"}}}}
DIMENSIONS |= {"Tid": {"category": {"index": ["2025", "2026"]}}}
SHAPE = {"id": list(DIMENSIONS), "size": [2, 1, 2]}


@pytest.mark.parametrize(
    "page",
    [
        {"class": "dataset", **SHAPE, "dimension": DIMENSIONS, "value": [1.234, 2, None, 4]},
        {"dataset": {"dimension": DIMENSIONS | SHAPE, "value": {"0": 1.234, "1": 2, "3": 4}}},
    ],
)
def test_json_stat_has_its_labels(folder, page):
    folder.write("a.json", json.dumps(page))
    columns = {"a": "område", "b": "OMRÅDE code", "c": "Tid", "value": {"type": "number"}}
    assert folder.rows(job("a.json", columns=columns, locale="da_DK")) == [
        ("Landet", "000", "2025", 1.234),
        ("Landet", "000", "2026", 2),
        ("Byen", "101", "2025", None),
        ("Byen", "101", "2026", 4),
    ]


def test_entities_in_json_ld_are_decoded(folder):
    block = '{"name": "Salt &amp; pepper", "at": "?a&copy=1"}'
    folder.write("a.html", f'<script type="application/ld+json">{block}</script>')
    written = job("a.html", columns={"name": "$.name", "at": "$.at"})
    assert folder.rows(written) == [("Salt & pepper", "?a&copy=1")]


def listed(folder, *prices):
    folder.write("a.html", "".join(f"<li><b>{n}</b>{price}" for n, price in enumerate(prices)))


def prices(where=None, **options):
    columns = {"name": "b", "price": {"select": "i", "type": "number", **options}}
    return job("a.html", each="li", columns=columns, where=where)


def test_fallbacks_and_constants(folder):
    listed(folder, "<u>1</u><i>2</i>", "<u></u><i>3</i>", "")
    columns = {
        "price": ["u", "i"],
        "shop": {"value": "Bager"},
        "vat": {"value": "25", "type": "integer"},
    }
    assert folder.rows(job("a.html", each="li", columns=columns)) == [
        ("1", "Bager", 25),
        ("3", "Bager", 25),
    ]
    folder.write("a.csv", CSV)
    assert folder.rows(job("a.csv", columns={"price": ["Pris", "Price"]})) == [("38",)]


def test_scales_and_footnotes(folder):
    marked = "1.200[1]", "1.200<sup>2</sup>", "1.200 kr.<sup><a>3</a></sup>", "1.200*", "1,2 tusind"
    listed(folder, *(f"<i>{text}</i>" for text in (*marked, "0,0012 mio. kr.[note 2]")))
    assert {price for _, price in folder.rows(prices(locale="da_DK", scale="words"))} == {1200}
    listed(folder, "<i>1.1</i>", "<i>7</i>")
    assert folder.rows(prices(scale="1000")) == [("0", 1100), ("1", 7000)]
    listed(folder, "<i>49<sup>95</sup></i>", "<i>1.79<sup>9</sup></i>", "<i>10<sup>3</sup></i>")
    assert folder.failure(prices()).count("parts of several elements") == 3


def test_every_unreadable_value_is_named_or_stored_as_null(folder):
    listed(folder, "<i>5</i>", "<i>Ask</i>", "<i>Free</i>", "<i>Ask</i>")
    error = folder.failure(prices())
    assert (error.count("`Ask`"), error.count("row 3, column `price` (job.yml:1): `Free`")) == (
        1,
        1,
    )
    assert [price for _, price in folder.rows(prices(unreadable="warn"))] == [5, None, None, None]
    assert ["stored as null" in warning for warning in folder.run().warnings] == [True, True]


def test_where_leaves_rows_out_but_hides_no_unreadable_value(folder):
    listed(folder, "<i>5</i>", "<i>50</i>", "<i>Total</i>")
    assert folder.rows(prices("price < 10 AND name != '2'"), evaluate=evaluate) == [("0", 5)]
    assert folder.rows(prices("name = 'none'"), evaluate=evaluate) == []
    assert "`Total`" in folder.failure(prices("price < 10"), evaluate=evaluate)
    assert "compares the text `name`" in folder.failure(prices("name < 1"), evaluate=evaluate)


def test_a_page_that_where_empties_does_not_end_its_list(folder, site):
    site.pages["/?*"] = lambda r: f"<li>{n}" if (n := int(r.query.get("p", 1))) < 4 else "<p>"
    columns = {"n": {"type": "integer"}}
    written = job(
        f"{site.url}/?p=1", each="li", columns=columns, where="n > 2", next={"param": "p"}
    )
    assert folder.rows(written, evaluate=evaluate) == [(3,)]


def test_a_proxy_gets_every_request_and_the_rule_on_private_addresses_holds(folder, start_site):
    proxy, site, private = (start_site(f"127.0.0.{n}") for n in (1, 2, 3))
    proxy.pages[f"{site.url}/"] = f"<li>a<a href={private.url}/></a>"
    written = job(f"{site.url}/", each="li", columns={"a": "."}, next="a")
    settings = {"webClient.proxy": proxy.url.replace("//", "//me:${secret:proxy}@")}
    assert folder.failure(written, settings) == "the secret `proxy` is missing"
    host = {"is_public": "127.0.0.2".__eq__, "secrets": {"proxy": "word"}}
    assert "private address" in folder.failure(written, settings, **host)
    assert proxy.paths == [f"{site.url}/robots.txt", f"{site.url}/"]
    assert proxy.requests[1][1]["Proxy-Authorization"] == "Basic bWU6d29yZA=="
    assert site.connections == private.connections == 0
