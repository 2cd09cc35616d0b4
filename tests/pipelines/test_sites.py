"""The short form on loopback sites: paging, linked pages, requests, logins and secrets."""

import json
from urllib.parse import parse_qsl, quote

import pytest

from daemon.pipeline_jobs.runner import explain_missing_secret

SECRET = "made-up/secret +1"
SECRETS = {"secrets": {"key": SECRET}}
NAMES = "each: li\ncolumns: { name: b }\n"
ALL = [(name,) for name in "abcde"]


def listing(names):
    return "".join(f"<li><b>{name}</b><a href=/item/{name}></a>" for name in names) + "<hr>"


def redirect(to, status=302, **headers):
    return status, {"Location": to, **headers}, ""


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("end", ["empty", "gone", "repeats", "redirects"])
def test_counting_finds_every_page_however_the_list_starts_and_ends(folder, site, first, end):
    def page(request):
        number = int(request.query.get("page", first)) - first
        ends = {"empty": "<p>", "gone": (404, {}, ""), "repeats": listing("e")}
        return (
            listing("abcde"[number * 2 :][:2]) if number < 3 else ends.get(end, redirect("/?q=1"))
        )

    site.pages["/?*"] = page
    assert folder.rows(f"url: {site.url}/?q=1\n{NAMES}next: {{ param: page }}") == ALL
    assert folder.run().warnings == []


def test_a_parameter_that_the_site_ignores_is_a_warning(folder, site):
    site.pages["/?*"] = listing("ab")
    assert len(folder.rows(f"url: {site.url}/\n{NAMES}next: {{ param: ofset, step: 2 }}")) == 2
    assert "is `ofset` the name" in folder.run().warnings[0]


@pytest.mark.parametrize(
    "following", ["$.next", "next", "{ header: Link }", "{ param: after, select: $.cursor }"]
)
def test_an_api_is_paged_by_link_header_or_cursor(folder, site, following):
    def page(request):
        start = int(request.query.get("after", "0+").removesuffix("+"))
        cursor = f"{start + 2}+" if start < 4 else None
        link = cursor and f"/?after={quote(cursor)}"
        body = {"items": [{"name": n} for n in "abcde"[start:][:2]], "cursor": cursor, "next": link}
        headers = {"ETag": "1"} | (
            {"Link": f'</>; rel="first", <{link}>; rel="next"'} if link else {}
        )
        is_known = "If-None-Match" in request.headers
        return (304, {}, "") if is_known else (200, headers, json.dumps(body))

    site.pages["/?*"] = page
    for _ in range(2):
        job = f"url: {site.url}/\neach: $.items\ncolumns: [name]\nnext: {following}"
        assert folder.rows(job) == ALL


def test_a_post_is_paged_in_its_body_which_has_the_types_of_json(folder, site):
    bodies = []

    def search(request):
        bodies.append(json.loads(request.body))
        return json.dumps([{"name": n} for n in "abcde"[bodies[-1]["page"]["from"] :][:3]])

    site.pages["/"] = search
    job = f"""
        url: {site.url}/
        request:
          json: {{ page: {{ from: 0 }}, zip: "5000", code: 0461, new: true, day: "${{date-1m}}" }}
        columns: [name]
        next: {{ param: page.from, step: 3 }}"""
    assert folder.rows(job) == ALL
    sent = {"zip": "5000", "code": "0461", "new": True, "day": "2026-02-04"}
    assert bodies == [{"page": {"from": n}, **sent} for n in (0, 3, 6)]


def test_the_runs_date_in_a_url(folder, site):
    site.pages["/2026/03-05?from=25.02.2026&at=03"] = listing("a")
    url = "${date:yyyy}/${date+1:MM-dd}?from=${date-1w:dd.MM.yyyy}&at=${date-2h:HH}"
    assert folder.rows(f"url: {site.url}/{url}\n{NAMES}") == [("a",)]


def test_linked_pages_are_fetched_once_and_a_dead_one_is_a_warning(folder, site):
    site.pages |= {"/": listing("aab") + "<li><b>c</b>", "/item/a": "<h1>A</h1><p>5"}
    job = f"""
        url: {site.url}/
        each: li
        columns:
          title: {{ follow: a, select: h1 }}
          name: b
          stock: {{ follow: a, select: p }}"""
    assert folder.rows(job) == [*[("A", "a", "5")] * 2, (None, "b", None), (None, "c", None)]
    assert site.paths == ["/", "/item/a", "/item/b"]
    assert "/item/b is gone" in folder.run().warnings[0]
    assert "more than 2 pages" in folder.error({"loader.maxPages": "2"})

    site.pages["/item/b"] = 403, {}, ""
    result = folder.run()
    assert result.errors == [f"{site.url}/item/b: HTTP 403 Forbidden"]
    assert [row["name"] for row in result.table] == ["a", "a", "c"]


def test_a_linked_page_cannot_be_a_local_file(folder, site):
    folder.write("own.html", "<p>private")
    site.pages["/"] = f"<a href='{(folder.path / 'own.html').as_uri()}'></a>"
    job = f"url: {site.url}/\ncolumns: {{ text: {{ follow: a, select: p }} }}"
    assert "cannot lead to a local file" in folder.failure(job)


def test_a_secret_is_in_no_row_line_error_or_cache(folder, site):
    def page(request):
        assert request.query["q"] == request.headers["X-Key"] == SECRET
        body = f"<li><b>{SECRET}</b><a href='{request.path}'></a><i>{'x' * 70}{SECRET}</i>"
        return 200, {"ETag": "1"}, body

    site.pages["/?*"] = page
    job = f"""
        url: {site.url}/?q=${{secret:key}}
        live: PT1H
        request: {{ headers: {{ X-Key: "${{secret:key}}" }} }}
        each: li
        columns: {{ name: b, link: a/@href, n: {{ select: i, type: text }} }}"""
    [(name, link, _)] = folder.rows(job, **SECRETS)
    assert (name, link) == ("(secret:key)", f"{site.url}/?q=(secret:key)")
    result = folder.run(**SECRETS)
    error = folder.failure(job.replace("text", "date"), **SECRETS)
    assert "made-up" not in repr([*result.table, *result.lines(), result.baseline, error])
    assert folder.cache == {}


def test_a_missing_secret_is_named_before_anything_is_fetched(folder, site):
    error = folder.failure(f"url: {site.url}/${{secret:my-shop}}\n{NAMES}")
    assert "`my-shop` is missing" in error
    assert "set SPEJL_SECRET_MY_SHOP" in folder.error(explain_missing_secret=explain_missing_secret)
    assert site.requests == []


def test_headers_go_to_no_other_origin_and_a_page_cannot_ask_for_a_secret(folder, site, start_site):
    other = start_site()
    site.pages["/"] = redirect(f"{other.url}/")
    other.pages |= {"/": "<li><a href='/item?k=${secret:key}'></a>", "/item?*": "<b>a</b>"}
    job = f"""
        url: {site.url}/
        request: {{ headers: {{ X-Key: "${{secret:key}}", Accept-Language: da }} }}
        columns: {{ name: {{ follow: a, select: b }} }}"""
    assert folder.rows(job, **SECRETS) == [("a",)]
    assert site.requests[-1][1]["X-Key"] == SECRET
    assert other.requests[-1][1]["Accept-Language"] == "da"
    assert "made-up" not in "".join(f"{path}{headers}" for path, headers in other.requests)


@pytest.mark.parametrize(
    "sent", ["?q=${secret:key}", "\nrequest: { form: { q: '${secret:key}' } }"]
)
def test_a_redirect_cannot_carry_a_secret_elsewhere(folder, site, start_site, sent):
    other = start_site()
    site.pages["/?*"] = lambda request: redirect(other.url + request.path, 307)
    error = folder.failure(f"{NAMES}url: {site.url}/{sent}", **SECRETS)
    assert "refused" in error and "made-up" not in error
    assert other.requests == []


FORM = """<form action=/search><input name=q></form><form method=post action=/session>
<input type=hidden name=csrf value=c1><input name=user><input type=password name=password>
<input type=checkbox name=stay><select name=lang><option>en<option selected>da</select>
<button name=do value=in></button><button name=do value=reset></button></form>"""


@pytest.fixture
def portal(site):
    def session(request):
        sent = {"csrf": "c1", "user": "me", "password": SECRET, "lang": "da", "do": "in"}
        if dict(parse_qsl(request.body)) == sent and request.headers["Cookie"] == "s=new":
            return redirect("/", 303, **{"Set-Cookie": "s=in"})
        return site.refusal

    def home(request):
        return listing("a") if request.headers["Cookie"] == "s=in" else redirect("/login")

    site.pages |= {"/login": (200, {"Set-Cookie": "s=new"}, FORM), "/session": session, "/?*": home}
    site.job = f"""
url: [{site.url}/, "{site.url}/?again"]
login: {{ url: /login, form: {{ user: me, password: "${{secret:key}}" }} }}
{NAMES}"""
    return site


def test_a_login_sends_the_forms_own_fields_once(folder, portal):
    assert folder.rows(portal.job, **SECRETS) == [("a",), ("a",)]
    assert portal.paths.count("/session") == 1


@pytest.mark.parametrize(
    "refusal", [FORM, (401, {}, ""), redirect("/login"), "<p>Wrong"], ids=range(4)
)
def test_a_failed_login_fails_the_run_and_is_not_tried_again(folder, portal, refusal):
    portal.refusal = refusal
    folder.write(folder.job_file, portal.job)
    errors = folder.run(secrets={"key": "wrong"}).errors
    assert errors and all("the login failed" in error for error in errors)
    assert portal.paths.count("/session") == 1


def test_a_mistyped_field_is_named(folder, portal):
    portal.refusal = FORM
    folder.write(folder.job_file, portal.job.replace("user:", "email:"))
    assert "the form has no `email`, but csrf," in folder.run(**SECRETS).errors[0]


def test_a_login_form_cannot_send_the_password_elsewhere(folder, portal, start_site):
    other = start_site()
    portal.pages["/login"] = FORM.replace("/session", other.url)
    folder.write(folder.job_file, portal.job)
    assert "`request.origins`" in folder.run(**SECRETS).errors[0]
    assert other.requests == []


def test_a_login_by_json_gives_a_token(folder, site):
    site.pages["/token"] = lambda request: json.dumps(
        {"token": json.loads(request.body)["k"][:7] * 2}
    )
    site.pages["/"] = lambda request: json.dumps([{"name": request.headers["Authorization"]}])
    login = "{ url: /token, json: { k: '${secret:key}' }, token: $.token }"
    rows = folder.rows(f"url: {site.url}/\ncolumns: [name]\nlogin: {login}", **SECRETS)
    assert rows == [("Bearer (secret:token)",)]


@pytest.mark.parametrize("more", ["", NAMES])
@pytest.mark.parametrize("download", ["a.pdf", "{ follow: 'li a', select: a }"])
def test_downloads_go_to_the_inbox_once(folder, site, download, more):
    link = "<a class=pdf href=/a.pdf></a>"
    site.pages |= {
        "/": f"{link * 2}<a class=pdf href=/gone.pdf></a>{listing('a')}",
        "/item/a": link,
    }
    site.pages["/a.pdf"] = "%PDF-1"
    dropped = []
    job = f"url: {site.url}/\ndownload: {download}\n{more}"
    [row] = folder.rows(job, drop=lambda *document: dropped.append(document))
    assert row[0] == ("a" if more else "a.pdf")
    assert dropped == [("a.pdf", b"%PDF-1")]
    site.pages["/a.pdf"] = FORM
    assert "a login form, not a document" in folder.failure(job)
