"""Manners, limits and caching, against a made-up site on loopback."""

import gzip
import ssl
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from threading import Event

import pytest
import trustme

from pipelines.fetch import web

MORNING = datetime(2026, 1, 31, 8, tzinfo=UTC)


@pytest.fixture
def shop(folder, site):
    site.pages["/"] = "<h1>open"
    folder.define(urls=[site.url])
    return folder


@pytest.fixture
def pauses(monkeypatch):
    """The waits before requests, noted and skipped."""
    noted = []
    monkeypatch.setattr(web.Web, "_wait", lambda _, seconds: seconds and noted.append(seconds))
    return noted


def in_turn(*answers):
    remaining = iter(answers)
    return lambda request: next(remaining)


def test_the_user_agent_is_honest(shop, site):
    assert shop.lines() == ["t|open"]
    assert {headers["User-Agent"].split("/")[0] for _, headers in site.requests} == {"spejl"}


def test_cookies_last_for_one_run_and_stay_with_their_site_and_user(folder, site, start_site):
    other = start_site("127.0.0.2")
    site.pages = {"/1": (302, {"Location": "/2", "Set-Cookie": "a=b"}, ""), "/2": "<h1>2", "/3": ""}
    urls = [f"{site.url}/1", f"{site.url}/3", other.url, site.url.replace("//", "//eve:x@") + "/3"]
    folder.define(urls=urls)
    for _ in range(2):
        folder.run({"loader.obeyRobots": "false"})
    assert [headers["Cookie"] for _, headers in site.requests] == [None, "a=b", "a=b", None] * 2
    assert [headers["Cookie"] for _, headers in other.requests] == [None, None]


@pytest.mark.parametrize("live", [None, "P1D"])
def test_a_first_page_from_the_cache_still_gives_its_cookie(folder, site, live):
    def first(request):
        if "If-None-Match" in request.headers:
            return 304, {}, ""
        return 200, {"ETag": "1", "Set-Cookie": "currency=DKK"}, "<h1>shop</h1><a href=/2></a>"

    site.pages = {"/": first, "/2": lambda request: f"<h1>{request.headers['Cookie']}"}
    folder.define_crawl(site.url)
    folder.write(
        folder.job_file,
        folder.job_file.read_text().replace('"read"', f'"live": "{live or 0}", "read"'),
    )
    for _ in range(2):
        assert folder.lines() == ["t|shop", "t|currency=DKK"]
        for key in [key for key in folder.cache if '/2"' in key]:
            del folder.cache[key]
    assert "DKK" not in str(folder.cache)


@pytest.mark.parametrize(
    ("robots", "allowed"),
    [
        ("User-agent: sp\nDisallow: /", True),
        ("User-agent: spejlbot\nDisallow: /", True),
        ("User-agent: sp\nAllow: /\n\nUser-agent: *\nDisallow: /", False),
        ("User-agent: *\nDisallow: /\n\nuser-agent : Spejl # us\nAllow: /", True),
        ("User-agent: other\rUser-agent: spejl/0.1\rDisallow: /", False),
        ("User-agent: spejl*\nDisallow: /", False),
    ],
)
def test_robots_txt_means_us_only_by_our_whole_name(shop, site, robots, allowed):
    site.pages["/robots.txt"] = robots
    assert (shop.run().errors == []) == allowed


@pytest.mark.parametrize(
    ("meta", "heading"),
    [
        ('<meta http-equiv="refresh" content="0; url=/new">', "new"),
        ("<META CONTENT=\"3;URL='new'\" HTTP-EQUIV=Refresh>", "new"),
        ('<meta http-equiv="refresh" content="1800; url=/new">', "old"),
        ('<meta http-equiv="refresh" content="5">', "old"),
        ('<meta http-equiv="refresh" content="5; url=/">', "old"),
        ('<noscript><meta http-equiv="refresh" content="0; url=/new"></noscript>', "old"),
        ('<!-- <meta http-equiv="refresh" content="0; url=/new"> -->', "old"),
    ],
)
def test_a_prompt_meta_refresh_is_a_redirect(shop, site, meta, heading):
    site.pages = {"/": f"{meta}<h1>old", "/new": "<h1>new"}
    assert shop.lines() == [f"t|{heading}"]


@pytest.mark.parametrize(("target", "cause"), [("/2", "more than 10"), ("{file}", "refused")])
def test_a_meta_refresh_has_the_limits_of_a_redirect(shop, site, target, cause):
    refresh = '<meta http-equiv="refresh" content="0; url={}">'.format
    site.pages = {"/": refresh(target.format(file=shop.job_file.as_uri())), "/2": refresh("/")}
    assert cause in shop.error()


def test_a_password_in_the_url_is_sent_but_not_stored(folder, site):
    site.pages["/"] = (200, {"ETag": "1"}, "<h1>open")
    folder.define(urls=[site.url.replace("//", "//baker:made-up@") + path for path in ("/", "/x")])
    result = folder.run()
    assert site.requests[-1][1]["Authorization"].startswith("Basic ")
    assert "made-up" not in str([result.errors, list(result.table), folder.cache])


def test_a_password_is_in_no_value_but_goes_with_links_on_its_site(folder, site):
    site.pages["/"] = "<h1>first</h1><a href='/next'>on</a>"
    site.pages["/next"] = "<h1>second</h1>"
    url, link = site.url.replace("//", "//baker:made-up@") + "/", "a attribute: abs:href"
    items = [{"name": "page", "script": "document.getUrl()"}]
    folder.define({"query": {"block": "body", "selector": link}, "items": items}, urls=[url])
    assert folder.lines() == [f"{site.url}/|{site.url}/next"]
    folder.define_crawl(url, {"selector": link})
    folder.run()
    path, headers = site.requests[-1]
    assert (path, "Authorization" in headers) == ("/next", True)


@pytest.mark.parametrize("rest", ["?user=a@b.example", "#a@b", "/a@b", "/?to=http://a@b"])
def test_an_at_sign_after_the_host_is_no_password(folder, site, rest):
    site.pages["/" + rest.partition("#")[0].lstrip("/")] = "<h1>open"
    folder.define(urls=[site.url + rest])
    assert [row["url"] for row in folder.run().table] == [site.url + rest]


@pytest.mark.parametrize("agent", ["*", "spejl"])
def test_robots_txt_is_obeyed_after_a_redirect_too(shop, site, agent):
    site.pages["/robots.txt"] = f"\ufeffUser-agent: {agent}\r\nDisallow: /private\r\n"
    site.pages["/"] = (302, {"Location": "/private/1"}, "")
    assert "robots.txt forbids" in shop.error()
    assert site.paths == ["/"]


def test_a_failing_robots_txt_allows_nothing(shop, site, pauses):
    site.pages["/robots.txt"] = (500, {}, "")
    assert "HTTP 500" in shop.error()
    assert site.paths == []


@pytest.mark.parametrize(("robots", "delay"), [("", 1.0), ("User-agent: *\nCrawl-delay: 7", 7.0)])
def test_a_host_gets_its_delay_and_a_file_none(folder, site, monkeypatch, pauses, robots, delay):
    monkeypatch.setattr(web, "monotonic", lambda: 100.0)
    site.pages = {"/robots.txt": robots, "/": "<h1>open", "/2": "<h1>too"}
    folder.write("page.html", "<h1>local")
    folder.define(urls=[site.url, "page.html", f"{site.url}/2"])
    assert len(folder.lines({"loader.fetch.delay": "1000"})) == 3
    assert pauses == [delay, 2 * delay]


def test_retry_after_may_be_a_date(shop, site, pauses):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=200), usegmt=True)
    site.pages["/"] = in_turn(*[(503, {"Retry-After": t}, "") for t in (later, "soon")], "<h1>up")
    assert shop.lines() == ["t|up"]
    assert pauses == [pytest.approx(200, abs=60), 2]


def test_retries_obey_retry_after(shop, site, pauses):
    site.pages["/"] = in_turn((429, {"Retry-After": "17"}, ""), None, "<h1>at last")
    assert shop.lines() == ["t|at last"]
    assert pauses == [17, 2]


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (404, 1), (204, 1), (304, 1)])
def test_retries_are_bounded_and_only_for_passing_failures(shop, site, pauses, status, tries):
    site.pages["/"] = (status, {}, "")
    assert f"HTTP {status}" in shop.error()
    assert len(site.paths) == tries


def test_a_site_that_asks_for_a_long_rest_gets_no_more_requests(folder, site, pauses):
    site.pages["/1"] = (503, {"Retry-After": "3600"}, "")
    folder.define(urls=[f"{site.url}/1", f"{site.url}/2"])
    assert ["3,600 s" in error for error in folder.run().errors] == [True, True]
    assert (site.paths, pauses) == (["/1"], [])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, {"Location": "/"}, ""), "more than 10 redirects"),
        ("x" * 5001, "larger than 5,000 bytes"),
        ((302, {"Location": "/2"}, "x" * 5001), "larger than 5,000 bytes"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**6))), "larger than 5,000"),
        ((200, {"Content-Length": 99, "Connection": "close"}, "<h1>cut"), "the request failed"),
    ],
    ids=["loop", "large", "large redirect", "large unpacked", "cut short"],
)
def test_bad_answers(shop, site, pauses, answer, cause):
    site.pages["/"] = answer
    assert cause in shop.error({"loader.maxBytes": "5000"})


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n<h1>"])
def test_a_trickle_times_out(shop, site, start):
    def trickle(request):
        request.wfile.write(start)
        while not Event().wait(0.01):
            request.wfile.write(b"x")

    site.pages["/"] = trickle
    settings = {"webClient.timeout": "200", "webClient.retries": "0", "loader.obeyRobots": "false"}
    assert "timed out" in shop.error(settings)


def test_a_stop_interrupts_a_request(shop, site):
    stop = Event()

    def stop_and_hang(request):
        stop.set()
        request.rfile.read(1)

    site.pages["/"] = stop_and_hang
    assert "stopped" in shop.error({"webClient.timeout": "86400000"}, stop=stop)
    assert not shop.output.exists()


def test_certificates_are_verified(folder, start_site, tmp_path):
    authority, certificate = trustme.CA(), tmp_path / "authority.pem"
    authority.cert_pem.write_to_path(certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    site = start_site(tls=tls)
    site.pages["/"] = "<h1>safe"
    folder.define(urls=[site.url])
    assert "certificate verify failed" in folder.error()
    assert folder.lines({"webClient.caFile": str(certificate)}) == ["t|safe"]


@pytest.mark.parametrize(
    ("validator", "condition"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
)
def test_conditional_get(shop, site, validator, condition):
    site.pages["/"] = in_turn((200, {validator: "v1"}, "<h1>old"), (304, {}, ""), "<h1>new")
    assert [shop.lines() for _ in range(3)] == [["t|old"], ["t|old"], ["t|new"]]
    assert site.requests[-1][1][condition] == "v1"


@pytest.mark.parametrize(
    ("live", "lasts"),
    [
        ("PT30M", timedelta(minutes=30)),
        ("P1W", timedelta(weeks=1)),
        ("P1M", timedelta(days=28)),
        ("2026-01-31T12:00:00.000+0100", timedelta(hours=3)),
    ],
)
def test_a_page_is_used_again_while_it_lives(folder, site, live, lasts):
    site.pages["/"] = in_turn("<h1>old", "<h1>new")
    date = {"name": "date", "script": "document.getFromDate()"}
    data_def = {"query": {"block": "body", "selector": "h1"}, "items": [date]}
    folder.define(data_def, urls=[site.url], group={"live": live})
    first = folder.lines(now=MORNING)
    assert folder.lines(now=MORNING + lasts - timedelta(seconds=1)) == first
    assert folder.lines(now=MORNING + lasts)[0].endswith("|new")


@pytest.mark.parametrize(
    ("settings", "task", "dry_run", "entries"),
    [
        ({}, {}, False, 2),
        ({}, {"persist": {"data": False}}, False, 1),
        ({"persist.data": "false"}, {}, False, 1),
        ({"persist.locator": "false"}, {}, False, 0),
        ({"datastore.enable": "false"}, {}, False, 0),
        ({}, {}, True, 0),
    ],
)
def test_what_is_cached(shop, site, settings, task, dry_run, entries):
    shop.define(urls=[site.url], group={"live": "P1D"}, task=task)
    shop.lines(settings, dry_run=dry_run)
    assert len(shop.cache) == entries


def test_an_edited_data_def_reads_the_cached_page_afresh(shop, site):
    for label in ("before", "after"):
        items = [{"name": "title", "value": label}]
        data_def = {"query": {"block": "body", "selector": "h1"}, "items": items}
        shop.define(data_def, urls=[site.url], group={"live": "P1D"})
        assert shop.lines() == [f"{label}|open"]
    assert site.paths == ["/"]
