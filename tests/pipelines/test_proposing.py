"""Jobs that are proposed for made-up pages, and the rows that they then give."""

import io
import json
import random
import re
import zipfile

import openpyxl
import pytest
import yaml

from daemon.common import config
from daemon.pipeline_jobs.new_job import propose

LOAVES = [("Rye bread", 38), ("Spelt loaf", 45.5), ("Wedding cake", 1299), ("Bun", 8), ("Tart", 38)]
MENU = "<nav><ul>" + "".join(f"<li><a href=/{n}>Kind {n}</a>" for n in range(30)) + "</ul></nav>"
ITEMS = [{"id": n, "name": name, "price": price} for n, (name, price) in enumerate(LOAVES)]


def danish(price):
    return f"{price:,.2f}".translate(str.maketrans(",.", ".,"))


def each(template, start="", end=""):
    parts = (
        template.format(n=n, name=a, en=f"{b:,.2f}", da=danish(b))
        for n, (a, b) in enumerate(LOAVES)
    )
    return f"{start}{''.join(parts)}{end}"


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["About these prices"])
    sheet = book.create_sheet("Prices")
    for row in [("Our prices",), (), ("Loaf", "Price"), *LOAVES]:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


CARD = "<div class=card><h2><a href=/p/{n}>{name}</a></h2><span class=price>{da} kr.</span></div>"
CSV = each("{name};{da}\n", "Prices of today\n\nLoaf;Price\n")
LISTS = {
    "cards.html": each(CARD, f"<html lang=da>{MENU}<main>", f"</main><aside>{CARD}</aside>"),
    "grid.html": "".join(
        f"<div class=row>{part}</div>"
        for part in each(CARD + "|").replace("|", "", 1).replace("|", "", 1).split("|")
    ),
    "utility.html": each(
        "<div class='flex p-4'><p class='text-lg font-bold'>{name}</p>"
        "<p class='text-sm mt-2'>${en}</p></div>",
        f"{MENU}<div class='grid gap-4'>",
    ),
    "modules.html": each(
        "<li class=Card_root__a1B2c><b class=Card_name__x9Yz1>{name}</b>"
        "<i class=Card_price__Qq3w8>€{en}</i>",
        "<ul>",
    ),
    "sale.html": each(CARD).replace(
        "<span class=price>8,", "<s class=was>9,00 kr.</s><span class='price sale'>8,"
    ),
    "struck.html": each(CARD)
    .replace("8,00 kr.<", "<s>9,00 kr.</s> 8,00 kr.<")
    .replace("3<s>9,00 kr.</s> ", "3"),
    "special.html": each(CARD).replace("price>8,", "old>9,00 kr.</span><span class=special>8,"),
    "boxes.html": each(
        "<li class=item><h3>{name}</h3><p class=regular><b class=price>${en}</b>"
    ).replace(
        "regular><b class=price>$8",
        "old-price><b class=price>$9.00</b><p class=special><b class=price>$8",
    ),
    "table.html": each(
        "<tr><td>{n}<td><a href=/{n}>{name}</a><td>{en}",
        f"{MENU}<table><tr><th>No<th>Loaf<th>Price",
    ),
    "plain.html": each("<tr><td>{name}<td>{en}", "<table><tr><td>Loaf<td>Price"),
    "row-headings.html": each("<tr><th>{name}<td>{en}", "<table>"),
    "headless.html": each("<tr><td>{name}<td>${en}", "<table>"),
    "embedded.html": f"<script>a = [1]; window.STATE = {json.dumps({'items': ITEMS})};</script>",
    "attribute.html": f"<div data-page='{json.dumps({'props': {'items': ITEMS}})}'></div>",
    "next.html": f"<script type=application/json>{json.dumps({'page': {'hits': ITEMS}})}</script>",
    "list.json": json.dumps(ITEMS),
    "nested.json": json.dumps(
        {"facets": ["a", "b"], "data": {"edges": [{"node": i} for i in ITEMS]}}
    ),
    "columns.json": json.dumps(
        {"day": {"name": [a for a, _ in LOAVES], "price": [b for _, b in LOAVES]}}
    ),
    "keyed.json": json.dumps({"base": "DKK", "prices": dict(LOAVES)}),
    "arrays.json": json.dumps({"rows": LOAVES}),
    "fragment.json": json.dumps({"ok": True, "html": each(CARD)}),
    "feed.xml": each(
        "<item><title>{name}</title><g:price>{en} DKK</g:price></item>",
        "<rss xmlns:g='urn:g'><channel><title>Bakery</title>",
        "</channel></rss>",
    ),
    "attributes.xml": each(
        "<Loaf Name='{name}' Price='{da}'/>", "<?xml version='1.0'?><Day>", "</Day>"
    ),
    "alike.xml": each("<C n='{name}' p='{en}'/>", "<?xml version='1.0'?><C><C t='x'>", "</C></C>"),
    "headed.json": json.dumps([{"page": 1, "total": 5}, ITEMS]),
    "prices.csv": CSV,
    "prices.xlsx": workbook(),
    "prices.zip": zipped(readme_txt="About", prices_csv=CSV),
}
ONLY_BY_EXAMPLE = {
    "two-rows.html": each(
        "<tr class=title><td><a href=/{n}>{name}</a>"
        "<tr><td class=sub><span class=score>{en} points</span> by me",
        "<table>",
    ),
    "terms.html": each("<dt>{name}<dd>{da} kr.", "<dl>"),
    "sentence.html": each("<li><b>{name}</b> <span>2 pieces for {en} kr.</span>", "<ul>"),
    "badge.html": each("<li><h3>{name} <small>New</small></h3><p><s>9</s> {en}</p>", "<ul>"),
}


@pytest.fixture
def new(tmp_path):
    (tmp_path / "spejl.toml").touch()

    def new(name, content, /, **examples):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        draft, result = propose(str(file), examples, {}, config.load(tmp_path / "spejl.toml"))
        assert result.errors == [], draft.text
        return draft, list(result.table)

    return new


@pytest.mark.parametrize("name", LISTS | ONLY_BY_EXAMPLE)
def test_one_rows_values_give_all_the_rows(new, name):
    draft, rows = new(name, (LISTS | ONLY_BY_EXAMPLE)[name], loaf="Spelt loaf", cost="45.50")
    assert [(row["loaf"], row["cost"]) for row in rows] == LOAVES, draft.text
    job = yaml.safe_load(draft.text)
    assert (job["url"], job["key"], "table" in job) == (name, "loaf", False)


@pytest.mark.parametrize("name", LISTS)
def test_without_examples_the_main_list_is_proposed(new, name):
    draft, rows = new(name, LISTS[name])
    columns = [[row[column] for row in rows] for column in rows[0]]
    assert [list(wanted) in columns for wanted in zip(*LOAVES, strict=True)] == [True] * 2, (
        draft.text
    )


def test_selectors_go_by_meaning(new):
    for name, selectors in {
        "cards.html": ["main .card", "h2", ".price"],
        "modules.html": ["[class*=Card_root_]", "[class*=Card_name_]", "[class*=Card_price_]"],
    }.items():
        job = yaml.safe_load(new(name, LISTS[name], a="Bun", b="8")[0].text)
        assert [job["each"], job["columns"]["a"], job["columns"]["b"]["select"]] == selectors


PRODUCT = """{}<h1>Kettle</h1><p class=price>1.299,00 kr.</p><button>Add to basket</button>
<dl><dt>Colour<dd>Red<dt>Volume<dd>1,7 l</dl><div class=related>{}</div>"""
JSON_LD = {"@type": "Product", "name": "Kettle", "offers": {"price": "1299.00"}}


@pytest.mark.parametrize(
    "data", ["", f"<script type=application/ld+json>{json.dumps(JSON_LD)}</script>"]
)
def test_a_products_page_is_one_row(new, data):
    page = PRODUCT.format(data, each(CARD))
    for examples in {}, {"name": "Kettle", "price": "1299"}, {"name": "Kettle"}:
        draft, [row] = new("kettle.html", page, **examples)
        assert {"Kettle", 1299 if len(examples) != 1 else "Kettle"} <= set(row.values()), draft.text
    draft, [row] = new("kettle.html", page, name="Kettle", volume="1.7")
    assert (row["volume"], "dt:contains(Volume) + dd" in draft.text) == (1.7, True)


def test_types_and_odd_values(new):
    rows = [
        ("0800", "4. marts 2026", "1,2 mio.", "Udsolgt"),
        ("8000", "14. maj 2026", "850.000", "12"),
        ("9000", "1. juni 2026", "3 mia.", "7"),
    ]
    cells = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
    page = f"<html lang=da><table><tr><th>Zip<th>Day<th>Sum<th>Stock{cells}"
    _, found = new("a.html", page, zip="8000", day="2026-05-14", sum="850000", stock="12")
    assert [list(row.values())[:4] for row in found] == [
        ["0800", "2026-03-04", 1.2e6, None],
        ["8000", "2026-05-14", 850_000, 12],
        ["9000", "2026-06-01", 3e9, 7],
    ]


def test_it_says_when_it_is_unsure(new):
    twins = json.dumps(
        [{"name": a, "net": b, "gross": b * (1 + n)} for n, (a, b) in enumerate(LOAVES)]
    )
    for name, page, examples, doubt in [
        ("a.json", twins, {"name": "Rye bread", "price": "38"}, "`price` could also be `gross`"),
        ("a.html", each(CARD), {"name": "Bun", "colour": "Red"}, "`colour` is left out"),
        ("a.csv", "a;b\nx;1.200\ny;3.400", {}, "`b` is read as da_DK, but en_US"),
    ]:
        assert f"# Unsure: {doubt}" in new(name, page, **examples)[0].text
    assert new("a.html", LISTS["cards.html"], name="Bun", price="8")[0].doubts == []


@pytest.mark.parametrize(
    ("link", "written"),
    [
        ("<link rel=next href=?p=2>", "[rel=next]"),
        ("<ul class=pager><li><a href=?p=1>1</a><li class=next><a href=?p=2>»</a></ul>", ".next a"),
        ("<a href=/sale>Next day delivery</a><a href=/2>Næste side</a>", "a:matches(^Næste side$)"),
        ("<p class=pagination><b>1</b><a href=?page=2>2</a></p>", {"param": "page", "start": 1}),
        ("<div class=carousel><a class=next href=/slide>Next</a></div>", None),
        ("<div class=avatar-holder><a href=/me>Me</a></div>", None),
    ],
)
def test_for_a_file_the_next_page_is_a_comment(new, link, written):
    text = new("a.html", each(CARD, end=link))[0].text
    assert "next" not in yaml.safe_load(text)
    assert yaml.safe_load(text.replace("# next", "next")).get("next") == written


@pytest.mark.parametrize("paging", ["link", "header", "cursor", "offset"])
def test_the_command_prints_a_job_that_reads_every_page(spejl, site, paging):
    def reply(request):
        start = int(request.query.get("offset") or request.query.get("cursor") or 0)
        more = f"/api?offset={start + 2}" if start < 3 else None
        extra = {
            "link": {"links": {"next": more}},
            "cursor": {"next_cursor": more and str(start + 2)},
        }
        headers = {"Link": f'<{more}>; rel="next"'} if paging == "header" and more else {}
        return (
            200,
            headers,
            json.dumps({"items": ITEMS[start : start + 2], **extra.get(paging, {})}),
        )

    site.pages["/api?*"] = reply
    url = f"{site.url}/api" + "?offset=0" * (paging == "offset")
    made = spejl("pipeline", "new", url, "--example", "name=Rye bread", "--example", "price=38")
    assert "name|price\nRye bread|38.0\nSpelt loaf|45.5\n" in made.stderr
    assert len(site.paths) == 1 and not spejl.database.exists()
    (spejl.folder / "job.yml").write_text(made.stdout)
    lines = spejl("pipeline", "run", "job.yml", "--dry-run", "--set", "loader.fetch.delay=0").stdout
    assert len(lines.splitlines()) == 1 + len(LOAVES)


def test_any_order_of_parts_and_any_row_gives_the_same_rows(new):
    rng = random.Random(1)
    parts = ["<h3>{name}</h3>", "<b class=cost>{en}</b>", "<i>In stock</i>", "<img alt='{name}'>"]
    for _ in range(20):
        tag, (name, price) = rng.choice(["li", "article", "div"]), rng.choice(LOAVES)
        inner = "".join(
            rng.choice(["{}", "<div>{}</div>"]).replace("{}", p) for p in rng.sample(parts, 4)
        )
        page = each(f"<{tag} {rng.choice(['', 'class=hit'])}>{inner}</{tag}>", f"{MENU}<section>")
        draft, rows = new("a.html", page, name=name, price=str(price))
        assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


def test_a_list_in_a_slider_is_not_one_row_by_position(new):
    frames = "<div class=column><h2>News</h2><p>None</p></div><div class=column>" * 4
    slide = "<div class=slide><h2><a href=/{n}>{name}</a></h2><p class=text>{name} is good</div>"
    page = each(slide, f"{frames}<div class=slider>")
    draft, rows = new("a.html", page, name="Wedding cake", text="Wedding cake is good")
    assert [row["name"] for row in rows] == [name for name, _ in LOAVES], draft.text


def test_a_table_that_is_only_a_grid_gives_its_cells(new):
    cell = "<td class=loaf><div><a href=/{n}>{name}</a><span class=price>{en}</span></div>|"
    page = "<table><tr>{}{}<tr>{}{}<tr>{}".format(*each(cell).split("|"))
    draft, rows = new("a.html", page, name="Tart", price="38")
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


@pytest.mark.parametrize("examples", [{}, {"name": "Spelt loaf", "price": "45,50"}])
def test_raised_digits_are_decimals(new, examples):
    page = re.sub(r",(\d\d) kr.", r"<sup>\1</sup>", each(CARD, "<html lang=da>"))
    draft, rows = new("a.html", page, **examples)
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text
    assert ("takes raised digits as decimals" in draft.text) == (not examples)


@pytest.mark.parametrize("total", ["<td><td>Total", "<th colspan=2>Total"])
@pytest.mark.parametrize("examples", [{}, {"loaf": "Tart", "price": "38"}])
def test_footnote_marks_and_a_total_are_left_out(new, total, examples):
    page = LISTS["table.html"].replace("Bun</a>", "Bun</a><sup>[b]</sup>")
    draft, rows = new("a.html", f"{page}<sup>[1]</sup><tr>{total}<td>1,428.50", **examples)
    assert [(row["loaf"], row["price"]) for row in rows] == LOAVES, draft.text
    assert draft.doubts == []


def test_a_time_is_read_from_its_attribute(new):
    story = "<article><h2>{name}</h2><time datetime=2026-03-1{n}>{n} days ago</time></article>"
    _, rows = new("a.html", each(story))
    assert [row["datetime"] for row in rows] == [f"2026-03-1{n}" for n in range(5)]


def test_it_is_unsure_of_an_example_that_is_in_two_lists(new):
    others = "".join(f"<li class=tip><b>{name}</b>" for name in ("Bun", "Jam", "Tea", "Milk"))
    draft, _ = new("a.html", each(CARD, end=f"<ul>{others}</ul>"), name="Bun")
    assert "# Unsure: the rows could also be `.tip`, with 4" in draft.text


@pytest.mark.parametrize(
    "around", ["<ul id=topnav>", "<ul class=menu-item-has-children>", "<footer><ul class=main>"]
)
def test_a_rich_menu_is_not_the_main_list(new, around):
    entry = "<li><h3><a href=/{0}>Kind {0}</a></h3><p>All about kind {0}</p><b>From ${0}</b>"
    menu = around + "".join(map(entry.format, range(30)))
    _, rows = new("a.html", each(CARD, "<html lang=da>", menu))
    assert [(row["name"], row["price"]) for row in rows] == LOAVES


def test_a_title_is_a_better_key_than_a_date_that_happens_to_differ(new):
    story = "<article><h2>{name}</h2><p class=date>2026-03-1{n}</p></article>"
    draft, _ = new("a.html", each(story), title="Bun", date="2026-03-13")
    assert yaml.safe_load(draft.text)["key"] == "title"


def test_a_time_that_is_named_as_utc_is_read_as_utc(new):
    hours = [{"HourUTC": f"2026-07-01T0{n}:00:00", "Price": n + 0.5} for n in range(5)]
    draft, _ = new("a.json", json.dumps({"records": hours}))
    assert yaml.safe_load(draft.text)["columns"]["hour_utc"]["timezone"] == "UTC"


def test_a_point_keeps_both_its_coordinates(new):
    points = [{"id": f"p{n}", "geometry": {"coordinates": [n + 0.5, n + 50.5]}} for n in range(5)]
    _, rows = new("a.json", json.dumps({"features": points}))
    assert list(rows[1].values())[:3] == ["p1", 1.5, 51.5]


@pytest.mark.parametrize("examples", [{}, {"name": "Spelt loaf", "price": "45.50"}])
def test_an_old_price_is_known_by_any_element_that_wraps_it(new, examples):
    box = "<span class=box><small>Price</small><i class=wrap><b class=price>${}</b></i></span>"
    page = each(f"<li class=item><h3>{{name}}</h3><div>{box.format('{en}')}</div>", "<ul>")
    now = box.format("8.00")
    sale = f"<p class=old-price>{box.format('9.00')}</p><p class=special>{now}</p>"
    draft, rows = new("a.html", page.replace(now, sale), **examples)
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


@pytest.mark.parametrize("examples", [{}, {"name": "Wedding cake", "price": "1.299,00"}])
@pytest.mark.parametrize("gap", ["", "\n "])
def test_decimals_in_an_element_of_their_own_belong_to_the_price(new, examples, gap):
    parts = rf"<p class=Price_root__a1B2c><b>\1</b>{gap}<b class=Price_decimals__x9Yz1>\2</b></p>"
    page = re.sub(r"<span class=price>([\d.]+),(\d\d) kr.</span>", parts, each(CARD))
    draft, rows = new("a.html", page, **examples)
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


@pytest.mark.parametrize("examples", [{}, {"name": "Kettle", "price": "999"}])
def test_a_products_job_outlasts_its_sale(new, spejl, examples):
    usual, sale = "1.299,00 kr.", "<del>1.299,00 kr.</del> <ins>999,00 kr.</ins>"
    draft, [row] = new("a.html", PRODUCT.format("", each(CARD)).replace(usual, sale, 1), **examples)
    assert row["price"] == 999
    others = each(CARD).replace("45,50 kr.", "<del>45,50 kr.</del> <ins>40,00 kr.</ins>")
    (spejl.folder / "a.html").write_text(PRODUCT.format("", others))
    (spejl.folder / "job.yml").write_text(draft.text)
    assert "Kettle|1299.0" in spejl("pipeline", "run", "job.yml", "--dry-run").stdout, draft.text


def test_a_product_has_the_price_that_its_offer_specifies(new):
    offers = [{"priceSpecification": [{"price": "1299.00"}]}]
    product = JSON_LD | {"offers": offers, "review": [{"reviewBody": "Good"}]}
    script = f"<script type=application/ld+json>{json.dumps(product)}</script>"
    _, [row] = new("a.html", PRODUCT.format(script, ""))
    assert 1299 in row.values() and "Good" not in row.values()


def test_a_list_within_each_row_does_not_repeat_it(new):
    items = [item | {"tags": [{"id": n} for n in range(9)]} for item in ITEMS]
    draft, rows = new("a.json", json.dumps(items), name="Bun", price="8")
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


def test_a_price_in_hundredths_is_scaled(new):
    items = [{"name": name, "amount": round(price * 100)} for name, price in LOAVES]
    draft, rows = new("a.json", json.dumps(items), name="Spelt loaf", price="45,50")
    assert [(row["name"], row["price"]) for row in rows] == LOAVES
    assert draft.doubts == ["`price` is taken to be in hundredths, since the page has `4550`"]


def test_a_fact_in_a_list_is_found_by_its_unit(new):
    flat = "<div class=flat><h2>{name}</h2><ul><li>8{n} m²<li>{n} rooms</ul></div>"
    page = each(flat).replace("82 m²", "82 m²<li>500 m² plot").replace("1 rooms", "1 room")
    draft, rows = new("a.html", page, name="Bun", rooms="3")
    assert ([row["rooms"] for row in rows], draft.doubts) == ([0, 1, 2, 3, 4], [])


def test_a_name_that_looks_like_a_number_stays_text(new):
    releases = [{"name": f"1.{n}", "image": f"{n}.png"} for n in range(8, 12)]
    _, rows = new("a.json", json.dumps(releases))
    assert (rows[2]["name"], rows[2]["image"]) == ("1.10", "10.png")


def test_a_time_in_utc_completes_the_key(new):
    hours = [{"HourUTC": f"2026-07-01T0{n}:00:00", "Area": "DK1", "Price": n} for n in range(5)]
    draft, _ = new("a.json", json.dumps(hours), area="DK1", price="3")
    job = yaml.safe_load(draft.text)
    assert job["key"] == "hour_utc"


@pytest.mark.parametrize("examples", [{}, {"name": "Spelt loaf", "price": "45,50"}])
@pytest.mark.parametrize(
    "sale",
    [
        "<span class=price style='text-decoration: line-through'>9,00 kr.</span><span class=price>",
        "<span class='price price--previous'>9,00 kr.</span><span class=price>",
        "<span class=price>Før 9,00 kr.</span><span class=price>",
        "<span class=price>9,00 kr.</span><span class=sale-price>",
    ],
)
def test_the_price_on_sale_is_taken_where_the_usual_selector_finds_the_old_one(new, sale, examples):
    draft, rows = new("a.html", each(CARD).replace("<span class=price>8,", f"{sale}8,"), **examples)
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


def test_it_is_unsure_of_a_lower_price_that_only_some_rows_have(new):
    page = each(CARD).replace(">8,00 kr.</span>", ">8,00 kr.</span><b>6,00 kr.</b>")
    draft, _ = new("a.html", page, name="Tart", price="38")
    assert draft.doubts == ["some rows also show a price below `price`, such as `6,00 kr.`"]
    page = each(CARD).replace("</span>", "</span><b>Delivery 5,00 kr.</b>")
    assert new("a.html", page, name="Tart", price="38")[0].doubts == []


def test_a_products_price_is_not_its_cost_of_delivery_and_need_not_be_in_its_json_ld(new):
    script = '<script type=application/ld+json>{"@type": "Product", "name": "Kettle"}</script>'
    page = PRODUCT.format(script, "").replace("</h1>", "</h1><p>Delivery 39 kr.</p>")
    draft, [row] = new("a.html", page)
    assert row["price"] == 1299, draft.text


def test_a_restaurants_menu_is_a_list(new):
    dish = (
        "<div class=menu-item><h4>{name}</h4><p>{name}, baked here today</p><b>{da} kr.</b></div>"
    )
    draft, rows = new("a.html", each(dish, f"{MENU}<h1>Lunch</h1><div class=food-menu>"))
    assert [(row["name"], row["price"]) for row in rows] == LOAVES, draft.text


@pytest.mark.parametrize(("link", "key"), [("/p/{n}?visit=81f3", "name"), ("/p?id={n}", "link")])
def test_a_link_with_a_query_that_it_does_not_need_is_no_key(new, link, key):
    draft, _ = new("a.html", each(CARD.replace("/p/{n}", f"'{link}'"), "<html lang=da>"))
    assert yaml.safe_load(draft.text)["key"] == key
