"""Prices as shops mark them up: each is read rightly, or fails with the cause."""

import json

import pytest

NUMBER = {"type": "number"}
PLACES = {
    "css": ("<p>{}</p>", {"columns": {"n": {"select": "p", **NUMBER}}}),
    "xpath": ("<p>{}</p>", {"columns": {"n": {"select": "(//p)[1]", **NUMBER}}}),
    "match": (
        "<p>{}</p>",
        {"columns": {"n": {"select": "p", "match": "-?[0-9][0-9 .,]*", **NUMBER}}},
    ),
    "table": ("<table><tr><th>n<tr><td>{}", {"format": "table", "columns": {"n": NUMBER}}),
}
JOINED = [
    "<s>599</s> <b>449</b> kr.",
    "<del>599</del>&nbsp;<ins>449</ins>",
    "<span>49</span><span>95</span>",
    "<strong>49</strong>95",
    "1.299<sup>00</sup>",
    "1<sup>234</sup>",
    "120<br>450",
    "<span class=key>1</span>299,00",
    "<b>599</b><b>449,00</b>",
    "<b>2</b> 149,00",
    "<i><span>599</span></i>\n<span> </span>\n<span>449</span>",
]
WHOLE = {
    "<em>1</em>49,00": 149.0,
    "49<small>,95</small> <abbr>kr.</abbr>": 49.95,
    "<span>1.299</span><span>,</span><sup>95</sup>": 1299.95,
    "1<span>&nbsp;</span>299": 1299.0,
    "<b>1 299</b> kr.": 1299.0,
    "1<!-- -->299<script>1</script>": 1299.0,
    "<span>-</span><span>5</span>": -5.0,
    "85 m<sup>2</sup>": 85.0,
}


def job(**keys):
    return json.dumps(
        {"url": "page.html", "locale": "da_DK", **{k: v for k, v in keys.items() if v}}
    )


@pytest.mark.parametrize("place", PLACES)
def test_digits_of_separate_elements_are_not_one_number(folder, place):
    page, keys = PLACES[place]
    for price in JOINED:
        folder.write("page.html", page.format(price))
        assert "parts of several elements" in folder.failure(job(**keys)), price
    for price, number in WHOLE.items():
        folder.write("page.html", page.format(price))
        assert folder.rows(job(**keys)) == [(number,)], price


def test_joined_digits_can_be_read_as_text_or_taken_apart(folder):
    folder.write("page.html", "<p><s>599</s> <b>449</b>")
    columns = {"text": "p", "new": {"select": "p", "match": r"^\d+ (\d+)", **NUMBER}}
    assert folder.rows(job(columns=columns)) == [("599 449", 449.0)]
    folder.write("page.html", "<rss><p><old>599</old><new>449</new></p></rss>")
    assert "several elements" in folder.failure(job(**PLACES["css"][1]))


@pytest.mark.parametrize(
    ("steps", "selector"), [("jsoupDefault", "h1 *"), ("htmlUnitDefault", "//h1")]
)
def test_a_scoopi_job_joins_no_numbers_and_names_nulls(folder, steps, selector):
    plugin = {"name": "n", "class": "TypeConverter", "item": "fact", "missing": "Sold", **NUMBER}
    step = {"class": "DataConverter", "previous": "filter", "next": "appender"}
    block = "//body" if selector.startswith("/") else "body"
    folder.define(
        {"query": {"block": block, "selector": selector}, "items": [{"name": "a", "value": "a"}]},
        task={"steps": {steps: {"c": step | {"plugins": [{"plugin": plugin}]}}}},
    )
    folder.write("page.html", "<h1><s>599</s> <b>449</b></h1>")
    assert "`599 449`, which is parts of several elements" in folder.error()
    folder.write("page.html", "<h1><b>1 449</b></h1>")
    baseline = folder.run().baseline
    folder.write("page.html", "<h1><b>Sold</b></h1>")
    assert folder.lines(baseline=baseline) == ["a|null"]


def block(value, kind="application/ld+json"):
    return f'<script type="{kind}">{value if type(value) is str else json.dumps(value)}</script>'


def product(name, price):
    return {"@type": "Product", "name": name, "offers": {"price": price}}


@pytest.mark.parametrize(
    ("price", "options", "number"),
    [
        ("129.950", {}, 129.95),
        ("129.95", {}, 129.95),
        ("129.95", {"locale": "da"}, 129.95),
        ("1.299", {"locale": "da"}, 1299.0),
        ("1.299,50", {}, 1299.5),
        ("1299", {}, 1299.0),
    ],
)
def test_schema_org_prices_have_a_decimal_point_in_any_locale(folder, price, options, number):
    meta = f"<meta itemprop=price content={price}><p>1.299"
    folder.write("page.html", block(product("Stool", price)) + meta)
    columns = {
        "linked": {"select": "$.offers.price", **NUMBER, **options},
        "meta": {"select": "meta", "attribute": "content", **NUMBER, **options},
        "shown": {"select": "p", **NUMBER},
        "text": "$.offers.price",
    }
    assert folder.rows(job(columns=columns)) == [(number, number, 1299.0, price)]
    in_each = job(each="$.offers", columns={"price": NUMBER | options})
    assert folder.rows(in_each) == [(number,)]


LAMP, BULB = block(product("Lamp", 500)), block(product("Bulb", 20))
BROKEN_LAMP = LAMP.replace("Lamp", 'Lamp, 12" tall')
CRUMBS = block('{"@type": "BreadcrumbList", "itemListElement": [{"name": "Home"},]}')


@pytest.mark.parametrize(
    ("page", "each", "is_read"),
    [
        (BROKEN_LAMP + BULB, None, False),
        (block('{"@type": "Product", "sku": "1') + BULB, None, False),
        (block(LAMP[35:-9].replace('"', "&quot;")) + BULB, None, True),
        (BROKEN_LAMP + block({"@graph": [product("Bulb", 20)]}), None, False),
        (BULB + BROKEN_LAMP, "$..[?@['@type']=='Product']", False),
        (BULB + BROKEN_LAMP, "$[*]", False),
        (LAMP + BULB.replace("Bulb", '"'), None, True),
        (CRUMBS + LAMP, None, True),
        (CRUMBS + LAMP, "$..[?@['@type']=='Product']", True),
        (block("{{ settings }}", "application/json") + LAMP, None, True),
    ],
    ids=range(10),
)
def test_no_product_takes_the_place_of_one_whose_json_is_broken(folder, page, each, is_read):
    folder.write("page.html", page)
    written = job(columns={"name": "$.name", "price": "$.offers.price"}, each=each)
    if is_read:
        assert folder.rows(written) == [("Lamp", 500)]
    else:
        assert "the JSON in one of the page's scripts is not valid" in folder.failure(written)


@pytest.mark.parametrize(
    "keys",
    [
        {"columns": {"price": {"select": "i"}}},
        {"columns": {"name": "b", "price": {"select": "i", "match": "[0-9]+"}}, "each": "li"},
        {"columns": {"name": "b", "price": {"select": "i", "all": True}}, "each": "li"},
        {"columns": {"name": "b", "price": {"select": "i", "follow": "a"}}, "each": "li"},
    ],
    ids=["page", "match", "all", "follow"],
)
def test_a_sell_out_is_stored_and_a_broken_selector_is_still_held(folder, keys):
    keys["columns"]["price"] |= {"missing": "Udsolgt", **NUMBER}
    folder.write(folder.job_file, job(**keys))

    def run(price, baseline):
        folder.write(
            "page.html", "".join(f"<li><b>{n}</b>{price}<a href=page.html></a>" for n in "abc")
        )
        return folder.run(baseline=baseline)

    sold_out = run("<i>udsolgt</i>", run("<i>100</i>", {}).baseline)
    assert (sold_out.errors, sold_out.warnings) == ([], [])
    assert {row["price"] for row in sold_out.table} == {None}
    assert run("<i>100</i>", sold_out.baseline).errors == []
    assert "the run was held" in run("<u>100</u>", sold_out.baseline).errors[0]


def test_rows_in_a_declared_shadow_root_are_not_left_out_unseen(folder):
    written = job(each="li", columns={"name": "."})
    page = "<li>a</li><template><li>b</template><p><template shadowrootmode=open>{}</template>"
    folder.write("page.html", page.format("<template><li>c</template>"))
    assert folder.rows(written) == [("a",)]
    folder.write("page.html", page.format("<li>c"))
    assert "in shadow roots" in folder.failure(written)
    assert "in shadow roots" in folder.run({"run.acceptLosses": "true"}).warnings[0]
