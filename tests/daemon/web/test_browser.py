"""The jobs that people do, in Chromium and against a running daemon."""

import csv
import io

import pytest
from playwright.sync_api import expect

from daemon.demo import months, town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from tests.parsers.made_up import as_pdf
from tests.support.bills import drop, hess_text, install_scripted_parser, mail, scripted
from tests.support.command import Spejl, wait_for
from tests.support.web import Web

MARKUP = "<img src=x onerror=alert(1)>"
BILLS = "table.stacks:has(.state) tbody tr"
HOUSE = town.address(0, 13)["id"]
JOB = "url: prices.csv\nschedule: 300ms\nkey: name\ncolumns: {name: name, price: price}\n"


def write_prices(spejl, rye):
    (spejl.folder / "draft").write_text(f"name,price\nRye,{rye}\n{MARKUP},1\n")
    (spejl.folder / "draft").replace(spejl.folder / "prices.csv")


@pytest.fixture(scope="module")
def spejl(tmp_path_factory):
    register = town.founded()
    with Spejl(tmp_path_factory.mktemp("web")) as spejl, Loopback(DawaServer(register)) as server:
        spejl.configure(dawa={"url": f"{server.url}/replikering", "schedule": "500ms"})
        install_scripted_parser(spejl)
        (spejl.folder / "pipelines").mkdir()
        (spejl.folder / "pipelines" / "prices.yml").write_text(JOB)
        (spejl.folder / "pipelines" / "broken.yml").write_text("url: [")
        write_prices(spejl, "38.00")
        spejl.daemon()
        wait_for(lambda: spejl.count("addresses"))
        for changes in town.later_changes().values():
            register.commit(changes)
        wait_for(lambda: spejl.count("addresses", "street = 'Spejlets Allé'"))
        drop(spejl, "months.zip", months.zipped())
        for n in "123":
            fields = {"supplier_name": MARKUP}
            drop(spejl, f"{n}.json", scripted(number=n, problems=[MARKUP], fields=fields))
        drop(spejl, f"{MARKUP}.html", b"<script>alert(1)</script>")
        wait_for(lambda: spejl.count("bills") == 74 and spejl.count("documents", "status='failed'"))
        yield spejl


@pytest.fixture(scope="module")
def web(spejl):
    return Web(spejl, "web", "--by", "Bookkeeping")


@pytest.fixture(scope="module")
def tab(browser, web):
    """One for all tests, since opening another takes longer than most of them."""
    faults = []
    with browser.new_context(base_url=web.root) as context:
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        origin = web.url.partition("?")[0]
        context.on("request", lambda r: r.url.startswith(origin) or faults.append(r.url))
        yield context.new_page(), faults


@pytest.fixture
def page(tab, web):
    """No test may run a document's script, break the policy, or load from elsewhere."""
    page, faults = tab
    faults.clear()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.emulate_media(color_scheme="light")
    page.goto(web.url)
    yield page
    assert faults == []


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def decide(page, key):
    page.keyboard.press(key)
    press(page, "Enter")


def bill(spejl, id_):
    return spejl.sql(
        "SELECT status, decided_by, current_charges_cents FROM bills WHERE id = ?", id_
    )


def test_the_overview_says_what_needs_attention(page):
    expect(page.get_by_text("The daemon is running")).to_be_visible()
    needs = page.locator(".needs strong").all_inner_texts()
    assert needs[:2] == ["pipeline broken is failing", "1 document failed"]
    assert needs[-1] == "1 gap, 2 spikes"
    expect(page.get_by_role("row", name="dawa register")).to_contain_text("At version 4")
    expect(page.get_by_role("row", name="Spejlby Vand")).to_contain_text("To review")
    for colour in "123":
        assert page.locator(f".plot rect.c{colour}").count()
    page.get_by_role("link", name="See why").click()
    expect(page.locator("tbody tr")).to_contain_text([f"{MARKUP}.html"])
    expect(page.locator("tbody .problem")).to_contain_text("unknown supplier")


def test_bills_are_filtered_plotted_and_exported(page, spejl):
    page.goto("bills")
    page.get_by_label("Supplier").select_option(label="Spejlby Vand")
    page.get_by_label("From").fill("2025")
    page.get_by_label("To", exact=True).fill("2025-10")
    press(page, "Enter")
    assert page.locator(BILLS).count() == 10
    query = "SELECT cost_cents FROM spending WHERE bill_id = 'DK99999933/V-2509'"
    cost = spejl.sql(query)[0][0] / 100
    tip = page.locator(".plot a:has(.spike) title").first.text_content()
    assert tip == f"Sep 2025\nSpejlby Vand: {cost:,.2f} DKK\n1 spike"
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    text = download.value.path().read_text("utf-8-sig")
    rows, total = list(csv.DictReader(io.StringIO(text), delimiter=";")), f"{cost:.2f}"
    assert (len(rows), rows[-2]["number"], rows[-2]["total"]) == (
        10,
        "V-2509",
        total.replace(".", ","),
    )

    page.goto("bills?account=312207")
    assert page.locator(".plot a:has(.gap) title").first.text_content() == "May 2025\n1 gap"
    for words, count in ("SKINKØBING 2507", 1), (f"{cost:,.2f}", 1), ("%", 0):
        page.goto("bills")
        page.keyboard.type(f"/{words}")
        press(page, "Enter")
        assert page.locator(BILLS).count() == count, words


def test_bills_are_reviewed_by_keyboard(page, spejl):
    page.goto("bill?id=TEST/1")
    expect(page.locator(".problems li")).to_have_text(MARKUP)
    decide(page, "a")
    assert bill(spejl, "TEST/1") == [("parsed", "Bookkeeping", 100)]
    press(page, "n")
    assert page.title().startswith("TEST/2")
    page.keyboard.type("c12 dollars and a bit")
    page.get_by_label("Bill number").fill("typed too")
    press(page, "Enter")
    expect(page.get_by_label("Current charges")).to_have_value("12 dollars and a bit")
    expect(page.get_by_label("Current charges")).to_be_focused()
    expect(page.locator("#current_charges ~ .problem")).to_have_text("Not a number like 1234.50")
    expect(page.get_by_label("Bill number")).to_have_value("typed too")
    assert bill(spejl, "TEST/2") == [("review", None, 100)]
    page.get_by_label("Current charges").fill("1.234,50")
    press(page, "Enter")
    assert spejl.sql("SELECT corrections FROM bill_decisions WHERE bill_id = 'TEST/2'") == [
        ('{"bill_number":"typed too","current_charges_cents":123450}',)
    ]
    decide(page, "d")
    assert bill(spejl, "TEST/2") == []
    page.goto("bills?status=dismissed")
    with page.expect_navigation():
        page.locator("tbody a").click()
    decide(page, "u")
    assert bill(spejl, "TEST/2") == [("parsed", "Bookkeeping", 123450)]


def test_words_typed_on_a_bill_decide_nothing(page, spejl):
    for typed, delay in ("/vand", 0), ("vand\n", 0), ("a", 0), ("a bill\n", 0), ("dag\n", 400):
        page.goto("bill?id=TEST/3")
        page.keyboard.type(typed, delay=delay)
        page.evaluate("fetch('alive').then(() => {})")  # a form that was sent would come first
        assert page.url.endswith("bill?id=TEST/3"), typed
    page.keyboard.type("/vand")
    press(page, "Enter")
    assert page.url.endswith("bills?q=vand")
    assert bill(spejl, "TEST/3") == [("review", None, 100)]


def test_typed_corrections_are_not_lost_without_a_warning(page, tab, spejl):
    warnings = tab[1]
    page.goto("bill?id=TEST/3")
    page.get_by_label("Current charges").fill("no number")
    press(page, "Enter")  # it is refused, and so still unsaved
    for role, name in ("link", "Documents"), ("button", "Dismiss"):
        page.get_by_role(role, name=name).click(no_wait_after=True)
        wait_for(lambda: page.wait_for_timeout(20) or warnings)
        warnings.clear()
    expect(page.get_by_label("Current charges")).to_have_value("no number")
    assert bill(spejl, "TEST/3") == [("review", None, 100)]
    page.get_by_label("Current charges").fill("1.00")
    page.get_by_role("link", name="Documents").click()
    page.wait_for_url("**/documents")


def test_two_people_cannot_overwrite_each_other_unseen(page, spejl):
    page.goto("bill?id=TEST/3")
    page.get_by_label("Amount due").fill("7.00")
    spejl("bill", "correct", "TEST/3", "current_charges=5.00", "--by", "Accounts")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("by Accounts")
    expect(page.get_by_label("Amount due")).to_have_value("7.00")
    expect(page.get_by_label("Current charges")).to_have_value("5.00")
    assert bill(spejl, "TEST/3") == [("parsed", "Accounts", 500)]
    with page.expect_navigation():
        page.get_by_role("button", name="Save and approve").click()
    assert bill(spejl, "TEST/3") == [("parsed", "Bookkeeping", 500)]
    assert spejl.count("bills", "id = 'TEST/3' AND amount_due_cents = 700")


def test_an_uploaded_mail_becomes_a_bill_beside_its_pages(page):
    page.goto("bills")
    content = bytes(mail({"gas.pdf": as_pdf(hess_text(7))}))
    page.get_by_label("Upload bills").set_input_files(
        {"name": "März.eml", "mimeType": "message/rfc822", "buffer": content}
    )
    page.get_by_role("link", name="HES/H00000007").click()  # it appears with no reload
    expect(page.locator(".original h2")).to_contain_text("in März.eml")
    expect(page.get_by_alt_text("Page 1")).to_have_js_property("complete", True)
    assert page.get_by_alt_text("Page 1").evaluate("image => image.naturalWidth") > 1000


def test_a_failed_document_is_parsed_again(page, spejl):
    drop(spejl, "water.txt", b"Made-up Water\nNumber 9\nUntil 2026-02-28\nSigma 84.25\n")
    page.goto("documents?status=failed")
    page.get_by_role("link", name="water.txt").click()
    expect(page.locator(".sheet")).to_contain_text("Sigma 84.25")
    fields = r"{bill_number: 'Number (\S+)', period_end: 'Until (\S+)', amount_due: 'Sigma (\S+)'}"
    template = f"keywords: [Made-up Water]\nfields: {fields}"
    (spejl.folder / "suppliers" / "water.yml").write_text(template)
    page.get_by_role("button", name="Parse again").click()
    page.get_by_role("link", name="WATER/9").click()
    expect(page.get_by_label("Amount due")).to_have_value("84.25")


def spot(page, value):
    return page.locator(f"polygon.pickable:has(title:text-is('{value}'))")


def test_a_failed_pdf_is_typed_in_by_pointing_and_that_is_undone(page, spejl):
    text = "Vesi Oy\nNumero 77-1\nPäivä 5. marts 2026\nVero 246,90\nYhteensä 1.234,50 kr."
    drop(spejl, "vesi.pdf", as_pdf(text))
    page.goto("documents?status=failed")
    page.get_by_role("link", name="vesi.pdf").click()
    page.get_by_label("Current charges").focus()
    spot(page, "1234.50").click()
    press(page, "Enter")
    expect(page.locator("#bill_date ~ .problem")).to_contain_text("needs this or period_end")
    spot(page, "2026-03-05").click()  # the wrong field has the focus
    page.get_by_label("Current charges").hover()
    expect(page.locator("polygon.marked")).to_have_text(["1234.50"])
    page.get_by_label("Tax").focus()
    for key, value in ("Down", "246.90"), ("Down", "1234.50"), ("Up", "246.90"):
        page.keyboard.press(f"Alt+Arrow{key}")
        expect(page.get_by_label("Tax")).to_have_value(value)
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_label("Bill number").click()
    spot(page, "77-1").click()
    expect(page.get_by_label("Bill number")).to_be_in_viewport()
    expect(spot(page, "77-1")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    press(page, "Enter")
    query = "SELECT bill_date, current_charges_cents, tax_cents FROM bills WHERE bill_number = ?"
    assert spejl.sql(query, "77-1") == [("2026-03-05", 123450, 24690)]
    decide(page, "u")
    assert spejl.sql(query, "77-1") == []
    for button, status in ("It is no bill", "No bill"), ("Undo", "Failed"):
        page.get_by_role("button", name=button).click()
        expect(page.locator("h1 .badge")).to_have_text(status)


def test_several_bills_are_approved_at_once_unless_they_have_changed(page, spejl):
    for n in "456":
        fields = {"supplier_name": "Several"}
        drop(spejl, f"{n}.json", scripted(number=n, problems=["usage: odd"], fields=fields))
    wait_for(lambda: spejl.count("bills", "supplier_name = 'Several'") == 3)
    page.goto("bill?id=TEST/4")
    expect(page.locator(".doubted label")).to_have_text(["Usage check"])
    page.goto("bills?q=Several")
    expect(page.locator(".doubt")).to_have_text(["usage: odd"] * 3)
    page.keyboard.press("x")
    page.get_by_label("Choose TEST/6").uncheck()
    spejl("bill", "dismiss", "TEST/5")
    decide(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("Approved 1 bill, but not this one")
    expect(page.get_by_role("alert").locator("li")).to_contain_text(["TEST/5: it has changed"])
    assert [bill(spejl, f"TEST/{n}") for n in "456"] == [
        [("parsed", "Bookkeeping", 100)],
        [],
        [("review", None, 100)],
    ]
    page.get_by_label("Choose TEST/6").check()
    decide(page, "a")
    expect(page.get_by_role("status")).to_have_text("Approved 1 bill.")
    expect(page.locator("tbody .badge")).to_have_text(["Approved"] * 2)


def test_a_new_payment_account_is_not_approved_along_with_others(page, spejl):
    for n, iban in enumerate(["DK5000400440116243", "DE89370400440532013000"], 1):
        fields = {"supplier_name": "Moved", "iban": iban}
        drop(spejl, f"moved{n}.json", scripted(number=f"7{n}", fields=fields))
        wait_for(lambda n=n: spejl.count("bills", "supplier_name = 'Moved'") == n)
    page.goto("bills?q=Moved")
    page.keyboard.press("x")
    decide(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("TEST/72: its payment account is new")
    assert spejl.count("bills", "supplier_name = 'Moved' AND status = 'review'") == 1


def test_a_pipeline_shows_old_and_new_and_plots_a_row(page, spejl):
    write_prices(spejl, "41.50")
    wait_for(lambda: spejl.count("prices", "price = '41.50'"))
    page.goto("pipeline?name=prices")
    expect(page.locator(".scrolls tbody a")).to_have_text([MARKUP, "Rye"])
    expect(page.locator("del, ins")).to_have_text(["38.00", "41.50"])
    expect(page.locator("section:has(h2:text('Runs')) tbody tr").first).to_contain_text("OK")
    page.get_by_role("link", name="Rye").first.click()
    expect(page.locator("circle title")).to_contain_text(["38.0", "41.5"])


def test_an_address_is_found_as_one_types(page):
    page.goto("addresses")
    page.get_by_label("Address").press_sequentially("spejlets 13")
    expect(page.locator(".results a")).to_have_text(["Spejlets Allé 13, 9997 Spejlby"])
    page.wait_for_url("**/addresses?q=spejlets+13")
    page.keyboard.press("ArrowDown")
    press(page, "Enter")
    expect(page.locator(".timeline del")).to_have_text(["Spejlvej", "provisional"])
    assert page.locator(BILLS).count() == 50
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(21)


def test_every_page_fits_a_phone_follows_dark_and_keeps_text_as_text(page, spejl):
    [(document,)] = spejl.sql("SELECT id FROM documents WHERE file_name LIKE '%.html'")
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in (
        *("./", "bills", "bill?id=TEST/1", "documents", f"document?id={document}", "pipelines"),
        *("pipeline?name=prices", "pipeline?name=broken", f"row?name=prices&key={MARKUP}"),
        *(f'addresses?q=">{MARKUP}', f"address?id={HOUSE}", f'bills?q=">{MARKUP}'),
    ):
        assert page.goto(path).ok, path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.locator("main img, main script").count() == 0, path
        expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 21)")
