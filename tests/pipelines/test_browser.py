"""DomLoader with the real Chromium. A start is slow, so each run reads several pages."""

import json
import os
import shutil
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from pipelines.fetch import browser as browser_module

ADD = """<ul></ul><script>
const add = name => document.querySelector('ul').insertAdjacentHTML('beforeend', `<li>${name}</li>`)
</script>"""
HTML = {"Content-Type": "text/html"}


def job(urls, browser, **more):
    columns = {"name": "."}
    return json.dumps({"url": urls, "browser": browser, "each": "li", "columns": columns, **more})


@pytest.fixture
def net_log(tmp_path, monkeypatch):
    """Gives the details of all that Chromium's network stack has done."""
    log, wrapper = tmp_path / "net-log.json", tmp_path / "chromium"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("chromium")} --log-net-log={log} "$@"')
    wrapper.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return lambda: [event.get("params", {}) for event in json.loads(log.read_text())["events"]]


def test_clicks_cookies_redirects_and_headers_and_no_other_host(folder, site, start_site, net_log):
    other = start_site()
    site.pages["/"] = 302, {"Location": "/shop/", "Set-Cookie": "a=1; HttpOnly"}, ""
    site.pages["/shop/"] = f"""{ADD}<script src=app.js></script><img src=/photo.jpg>
        <form><input name=email><input name=address><input name=city></form>
        <button onclick="more(this)">More</button>"""
    site.pages["/shop/app.js"] = f"""
        document.cookie = 'b=2; path=/'
        let page = 0
        const more = button => fetch('/api', {{method: 'POST', body: ++page}})
            .then(answer => answer.text()).then(text => {{ add(text); button.disabled = page > 1 }})
        fetch('{other.url}/').then(answer => answer.text()).then(add)"""
    site.pages["/api"] = lambda r: (
        f"{r.body} {sorted(r.headers['Cookie'].split('; '))} {r.headers['X-Key']}"
    )
    other.pages["/"] = lambda request: f"other {request.headers['X-Key']}"
    site.pages["/moved"] = "<script>location = '/old'</script>"
    site.pages["/old"] = 301, {"Location": "/new"}, ""
    site.pages["/new"] = (
        200,
        HTML,
        f"{ADD}<script>setTimeout(() => add(location.pathname), 900)</script>",
    )
    folder.write("local.html", f"{ADD}<script src=local.js></script>")
    folder.write("local.js", "add('from a file')")

    urls = [site.url, f"{site.url}/moved", "local.html"]
    written = job(urls, {"waitFor": "li", "click": "button"}, request={"headers": {"X-Key": "k"}})
    assert [name for (name,) in folder.rows(written)] == [
        *("other None", "1 ['a=1', 'b=2'] k", "2 ['a=1', 'b=2'] k"),
        *("/new", "from a file"),
    ]
    assert "/photo.jpg" not in site.paths
    hosts = {urlsplit(details["url"]).hostname for details in net_log() if "url" in details}
    assert hosts - {None, "files.invalid"} == {"127.0.0.1"}
    assert [details for details in net_log() if details.keys() & {"address", "address_list"}] == []


def test_the_pages_requests_obey_the_rules(folder, start_site):
    site, private, unnamed = (start_site(f"127.0.0.{n}") for n in (1, 2, 3))
    asks = {
        "/rules": ["/hidden", f"{private.url}/", f"{unnamed.url}/", "/to-private"],
        "/large": ["/large.json"],
        "/broken": ["/broken.json"],
    }
    for path, urls in asks.items():
        site.pages[path] = f"""{ADD}<script>add('{path}'); {urls}.forEach(url => fetch(url))
            new WebSocket('{unnamed.url.replace("http", "ws")}')</script>
            <link rel=preconnect href={unnamed.url}><link rel=prefetch href={unnamed.url}/next>"""
    site.pages |= {
        "/robots.txt": "User-agent: *\nDisallow: /hidden",
        "/to-private": (302, {"Location": private.url}, ""),
        "/large.json": "x" * 5001,
        "/broken.json": (500, {}, ""),
        "/never": "<p>",
        "/endless": "<li>a<script>onload = () => { while (true); }</script>",
    }
    urls = [site.url + path for path in (*asks, "/never", "/endless")]
    folder.write(folder.job_file, job(urls, {"waitFor": "li", "hosts": "127.0.0.2"}))
    settings = {"loader.maxBytes": "5000", "webClient.retries": "0", "webClient.timeout": "3000"}
    result = folder.run(settings, is_public=lambda address: address == "127.0.0.1")

    assert [row["name"] for row in result.table] == ["/rules"], result.errors
    causes = [
        "larger than 5,000 bytes",
        "HTTP 500",
        "`li` did not appear",
        "did not answer in time",
    ]
    assert [c for c, error in zip(causes, result.errors, strict=True) if c not in error] == []
    for cause in "robots.txt forbids", "private address", "127.0.0.3, which is not among":
        assert cause in "".join(result.warnings)
    assert (private.connections, unnamed.connections, "/hidden" in site.paths) == (0, 0, False)


SHOW = f"""{ADD}<script>const list = document.querySelector('ul')
const show = (from, count) => list.innerHTML = Array.from({{length: count}}, (_, n) =>
    `<li style="position: absolute; top: ${{(from + n) * 50}}px">Item ${{from + n}}</li>`).join('')
</script>"""
VIRTUAL = f"""{SHOW}<script>list.style = 'position: relative; height: 3000px'
onscroll = () => show(Math.min(Math.floor(scrollY / 50), 44), 16); onscroll()</script>"""
SHADOW = "<li>a</li><p id=p><script>p.attachShadow({mode: '%s'}).innerHTML = '%s'</script>"


def outcomes(folder, browser, pages, **more):
    """For each page, its error or warning, or else its rows."""
    for name, page in pages.items():
        folder.write(f"{name}.html", page)
    folder.write(folder.job_file, job([f"{name}.html" for name in pages], browser, **more))
    with patch.object(browser_module, "QUIET_SECONDS", 0.1):  # These pages change only at once.
        result = folder.run()
    told = result.errors + result.warnings
    return {
        name: "".join(text for text in told if text.startswith(f"{name}.html"))
        or [row["name"] for row in result.table if row["url"] == f"{name}.html"]
        for name in pages
    }


def items(count):
    return [f"Item {n}" for n in range(count)]


def test_a_click_that_takes_rows_away_is_reported_and_a_virtual_list_is_gathered(folder):
    start = f"{SHOW}<script>let page = 0; show(0, 2)</script>"
    reused = """<div id=box style="height: 300px; overflow: auto"><ul style="height: 2000px"></div>
        <script>const rows = Array.from({length: 10}, () => box.firstChild.appendChild(
            document.createElement('li')))
        box.onscroll = () => rows.forEach((_, n) => {
            const index = Math.min(Math.floor(box.scrollTop / 50), 30) + n
            rows[index % 10].textContent = `Item ${index}` }); box.onscroll()</script>"""
    found = outcomes(
        folder,
        {"click": "button", "scroll": True},
        {
            "next": f"{start}<button onclick='show(++page * 2, 2)'>Next",
            "last": f"{start}<button onclick='show(2, 3); this.disabled = true'>Next",
            "virtual": f"{VIRTUAL}<button></button>",
            "reused": f"{reused}<button></button>",
            "tab": f"{start}<button onclick='show(2, 2)'>Cakes",
            "more": f"{start}<li><button onclick='show(0, 3); this.parentNode.remove()'>More",
        },
    )
    for page in "next", "last":
        assert (
            'removed rows; if it turns the page, write `next: { click: "button" }`' in found[page]
        )
    assert found["virtual"] == items(60)
    assert sorted(found["reused"]) == sorted(items(40))
    assert found["tab"] == "tab.html: clicking `button` removed rows"
    assert found["more"] == items(3)


def test_a_button_turns_the_pages(folder):
    start = f"{SHOW}<script>let page = 0; show(0, 2)</script>"
    pages = {
        "disabled": "show(++page * 2, 2); this.disabled = page == 2",
        "circular": "show(++page % 3 * 2, 2)",
        "slow": "show(0, 0); setTimeout(() => show(++page * 2, 2), 400); this.hidden = page == 1",
        "growing": "show(0, ++page * 2 + 2); this.disabled = page == 2",
    }
    pages = {name: f"{start}<button onclick='{act}'>Next" for name, act in pages.items()}
    found = outcomes(folder, True, pages, next={"click": "button"})
    assert found == dict.fromkeys(pages, items(6))


def test_frames_and_shadow_roots_are_read(folder):
    folder.write("in/inner.html", "<li>a</li><iframe srcdoc='<li>b'></iframe>")
    found = outcomes(
        folder,
        True,
        {
            "virtual": VIRTUAL,
            "open": SHADOW % ("open", "<li>b"),
            "slot": SHADOW.replace("<li>a</li><p id=p>", "<p id=p>b") % ("open", "<li>a<slot>"),
            "widget": SHADOW % ("open", "<b>Cookies</b>"),
            "tall": "<ul>" + "<li style='height: 900px'>a" * 6,
            "stretched": "<style>ul { height: 5000px }</style><ul>" + "<li>a" * 6,
            "framed": "<p style='height: 9999px'></p><iframe loading=lazy src=in/inner.html>",
            "frameset": "<frameset><frame src=in/inner.html></frameset>",
        },
    )
    assert "as in a virtual list; gather them with `scroll: true`" in found.pop("virtual")
    assert found == {
        **{name: ["a", "b"] for name in ("open", "framed", "frameset")},
        **dict.fromkeys(["tall", "stretched"], ["a"] * 6),
        "slot": ["ab"],
        "widget": ["a"],
    }


def test_a_job_with_a_browser_is_not_told_to_add_one(folder):
    folder.write("empty.csv", "")
    assert folder.failure(job("empty.csv", True)).endswith("check its selectors")
