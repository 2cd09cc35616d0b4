"""Following links, and where they may not lead.

The tests of the guard call 127.0.0.2 public, so that nothing leaves this machine.
"""

import socket

import pytest

from pipelines.http.transport import is_public

PUBLIC = "127.0.0.2"


def linking(heading, link):
    return f"<h1>{heading}</h1><a href='{link}'>next</a>"


def test_local_links_are_relative_to_the_page_and_each_page_is_read_once(folder):
    folder.write("pages/1.html", linking(1, "more/side%20to.html#top"))
    folder.write("pages/more/side to.html", linking(2, "/3.html"))
    folder.write("3.html", linking(3, "pages/../pages/1.html"))
    folder.define_crawl("pages/1.html")
    urls = [row["url"] for row in folder.run().table]
    assert urls == ["pages/1.html", "/pages/more/side%20to.html", "/3.html"]


@pytest.mark.parametrize("link", ["", " ", "last.html"])
def test_blank_links_and_link_break_on_end_the_pagination(folder, link):
    folder.write("pages/1.html", linking(1, "2.html"))
    folder.write("pages/2.html", linking(2, link))
    folder.define_crawl("pages/1.html", {"prefix": ["pages/"], "linkBreakOn": ["pages/last.html"]})
    assert folder.lines() == ["t|1", "t|2"]


@pytest.mark.parametrize("link", ["../secret.html", "/../secret.html", "alias.html", "{uri}"])
def test_a_local_link_stays_in_the_folder(folder, link):
    secret = folder.path.parent / "secret.html"
    folder.write(secret, "<h1>secret")
    folder.write("page.html", linking(1, link.format(uri=secret.as_uri())))
    (folder.path / "alias.html").symlink_to(secret)
    folder.define_crawl("page.html")
    assert "a link cannot lead to a file outside" in folder.error()


def test_the_job_itself_may_name_any_file(folder):
    folder.write("../outside.html", "<h1>outside")
    folder.define(urls=[(folder.path.parent / "outside.html").as_uri()])
    assert folder.lines() == ["t|outside"]


def test_web_links_start_at_the_final_url_or_the_base_element(folder, site):
    site.pages = {
        "/": (302, {"Location": "/a/1"}, ""),
        "/a/1": linking(1, "blå bær"),
        "/a/bl%C3%A5%20b%C3%A6r": "<base href=/b/>" + linking(2, "3"),
        "/b/3": linking(3, "/again"),
        "/again": (302, {"Location": "/a/1"}, ""),
    }
    folder.define_crawl(site.url)
    assert folder.lines() == ["t|1", "t|2", "t|3"]


def test_a_links_query_is_sent_in_the_encoding_of_its_page(folder, site):
    first = "<meta charset=iso-8859-1>" + linking(1, "/søg?by=Køge&amp;tegn=&#321;&amp;a=%20")
    site.pages["/"] = first.encode("latin-1")
    site.pages["/s%C3%B8g?by=K%F8ge&tegn=%26%23321%3B&a=%20"] = "<h1>2"
    folder.define_crawl(site.url)
    assert folder.lines() == ["t|1", "t|2"]


@pytest.mark.parametrize("link", ["mailto:post@example.org", "javascript:void(0)", "#"])
def test_links_to_no_page_are_skipped(folder, site, link):
    site.pages["/"] = linking(1, link)
    folder.define_crawl(site.url)
    assert folder.lines() == ["t|1"]
    assert site.paths == ["/"]


def test_the_page_limit_makes_a_run_partial(folder, site):
    site.pages = {f"/{n}": linking(n, n + 1) for n in range(9)}
    folder.define_crawl(f"{site.url}/0")
    result = folder.run({"loader.maxPages": "3"})
    assert result.errors == ["the job has more than 3 pages (loader.maxPages)"]
    assert len(result.table) == len(site.paths) == 3


@pytest.mark.parametrize("way", ["link", "base", "redirect"])
def test_the_web_never_leads_to_a_file(folder, site, way):
    folder.write("secret.html", "<h1>secret")
    uri = (folder.path / "secret.html").as_uri()
    site.pages["/"] = {
        "link": linking(1, uri),
        "base": f"<base href={uri}>" + linking(1, "/secret.html"),
        "redirect": (302, {"Location": uri}, ""),
    }[way]
    folder.define_crawl(site.url)
    result = folder.run()
    assert "refused" in result.errors[0]
    assert "n|g|t|secret" not in result.lines()


@pytest.mark.parametrize("way", ["link", "name", "redirect", "robots"])
def test_a_public_site_never_leads_to_a_private_address(folder, start_site, way):
    public, private = start_site(PUBLIC), start_site()
    public.pages = {
        "link": {"/": linking(1, private.url)},
        "name": {"/": linking(1, f"http://localhost:{private.server_port}")},
        "redirect": {"/": (302, {"Location": private.url}, "")},
        "robots": {"/robots.txt": (302, {"Location": private.url}, "")},
    }[way]
    folder.define_crawl(public.url)
    assert "cannot lead to the private address" in folder.error(is_public=PUBLIC.__eq__)
    assert private.connections == 0


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_address_really_connected_to_is_checked(folder, start_site, monkeypatch, scheme):
    public, private = start_site(PUBLIC), start_site()
    answers = iter([PUBLIC, "127.0.0.1"])
    resolve = socket.getaddrinfo

    def rebinding(host, *arguments):
        return resolve(next(answers) if host == "localhost" else host, *arguments)

    monkeypatch.setattr(socket, "getaddrinfo", rebinding)
    public.pages["/"] = linking(1, f"{scheme}://localhost:{private.server_port}")
    folder.define_crawl(public.url)
    assert "private address 127.0.0.1" in folder.error(is_public=PUBLIC.__eq__)
    assert private.requests == []


def test_a_private_site_may_lead_out_but_an_open_connection_is_no_way_back(folder, start_site):
    public, private = start_site(PUBLIC), start_site()
    private.pages["/"] = linking(1, public.url)
    public.pages["/"] = linking(2, f"{private.url}/admin")
    folder.define_crawl(private.url)
    assert "private address" in folder.error(is_public=PUBLIC.__eq__)
    assert (private.paths, public.paths) == (["/"], ["/"])


def test_a_cached_public_page_is_still_public(folder, start_site):
    public, private = start_site(PUBLIC), start_site()
    public.pages["/"] = lambda request: (
        304 if "If-None-Match" in request.headers else 200,
        {"ETag": '"1"'},
        "" if "If-None-Match" in request.headers else linking(1, private.url),
    )
    folder.define_crawl(public.url)
    for _ in range(2):
        assert "private address" in folder.error(is_public=PUBLIC.__eq__)
    assert private.connections == 0


def test_which_addresses_are_public():
    private = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1
    :: ::1 fe80::1%eth0 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["11.0.0.1", "::ffff:11.0.0.1", "2a00::1"]))
