"""DomLoader with the real Chromium. A start is slow, so each run reads several pages."""

import json

ADD = """<ul></ul><script>
const add = name => document.querySelector('ul').insertAdjacentHTML('beforeend', `<li>${name}</li>`)
</script>"""
HTML = {"Content-Type": "text/html"}


def job(urls, browser, **more):
    columns = {"name": "."}
    return json.dumps({"url": urls, "browser": browser, "each": "li", "columns": columns, **more})


def test_clicks_cookies_redirects_and_headers(folder, site, start_site):
    other = start_site()
    site.pages["/"] = 302, {"Location": "/shop/", "Set-Cookie": "a=1; HttpOnly"}, ""
    site.pages["/shop/"] = f"""{ADD}<script src=app.js></script><img src=/photo.jpg>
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
        "/endless": "<li>a<script>setTimeout(() => { while (true); }, 100)</script>",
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
