"""Logs in as a browser would: the form is fetched, filled in, and sent with its hidden fields."""

from dataclasses import replace
from urllib.parse import urljoin

from pipelines.definitions.requests import Fields, LoginOptions
from pipelines.errors import RunFailed
from pipelines.fetch.site import FORM, SiteRequests, encode_form, with_json
from pipelines.fetch.urls import is_within, origin
from pipelines.fetch.web import Request, Response
from pipelines.records import Page
from pipelines.runtime.context import Context
from pipelines.selectors.base import Pick
from pipelines.selectors.html import Element
from pipelines.steps.matching import find_matches, values_on


class Login:
    """Logs in once in a run, since a site may lock an account after a few wrong passwords."""

    def __init__(self, options: LoginOptions) -> None:
        self._options = options
        self._is_tried = False
        self._failure: RunFailed | None = None
        self._token: str | None = None
        self._advice = ""

    def ensure(self, site: SiteRequests, context: Context) -> None:
        if not self._is_tried:
            self._is_tried = True
            try:
                self._log_in(site, context)
            except RunFailed as error:
                self._failure = RunFailed(f"the login failed: {error}{self._advice}")
        if self._failure:
            raise self._failure
        if self._token:
            site.add_header("Authorization", f"Bearer {self._token}")

    def check_page(self, page: Page) -> None:
        """Fails if the page is the login form, as when the site has ended the session."""
        if self._asks_for_login(page):
            raise RunFailed(f"the login failed: this page asks for it again{self._advice}")

    def _log_in(self, site: SiteRequests, context: Context) -> None:
        options, url = self._options, site.resolve(self._options.url)
        origins = [origin(url)]
        post = replace(site.plain, method="POST")
        if options.form is None:
            post = with_json(post, site.filled(options.json, origins))
        else:
            url, post = self._form_request(url, post, site, context)
        answer, page = _send(url, post, context)
        if answer.status >= 400:
            raise RunFailed(f"HTTP {answer.status} {answer.reason}".strip())
        if self._asks_for_login(page):
            raise RunFailed("the site shows the form again")
        if options.expect:
            found = find_matches(page, options.expect, [], None, context.settings.max_rows)
            if not len(found):
                raise RunFailed(f"the answer has no `{options.expect}`")
        if options.token:
            tokens = [t for t in values_on(page, Pick.of(options.token), context) if t]
            if not tokens:
                raise RunFailed(f"the answer has no `{options.token}`")
            self._token = str(tokens[0])
            context.run.variables.add_secret("token", self._token, site.origins)

    def _form_request(
        self, url: str, post: Request, site: SiteRequests, context: Context
    ) -> tuple[str, Request]:
        """The URL and request that send the form. If there is no form, the fields go to `url`."""
        trusted = {origin(url), *site.origins}
        _, page = _send(url, site.plain, context)
        fields: Fields = {}
        if (form := self._form(page)) is not None:
            fields, names = _preset_fields(form), _field_names(form)
            action = form.get("action", "").strip()
            url = urljoin(page.base_url, action) if action else page.url
            if not is_within(url, trusted):
                raise RunFailed(
                    f"its form is sent to {origin(url)}; if that is right, "
                    "name it under `request.origins`"
                )
            if unknown := (self._options.form or {}).keys() - names:
                self._advice = f"; the form has no `{min(unknown)}`, but {', '.join(sorted(names))}"
            source = {"Referer": page.url, "Origin": origin(page.url)}
            post = replace(post, public_headers=source)
        fields |= site.filled(self._options.form, [origin(url)])
        body = encode_form(fields, "utf-8" if form is None else page.encoding).encode()
        return url, replace(post, body=body, content_type=FORM)

    def _form(self, page: Page) -> Element | None:
        """The form with most of the job's fields, since a page may have a search form too."""

        def fit(form: Element) -> tuple[int, bool]:
            shared = _field_names(form) & (self._options.form or {}).keys()
            return len(shared), len(_passwords(form)) == 1

        best = max(page.html.iter("form"), key=fit, default=None) if page.is_html else None
        return best if best is not None and any(fit(best)) else None

    def _asks_for_login(self, page: Page) -> bool:
        """Whether the page has the login form, and not one that changes the password."""
        if b"password" not in page.content.lower() or (form := self._form(page)) is None:
            return False
        has_all = _field_names(form) >= (self._options.form or {}).keys()
        return len(_passwords(form)) == 1 and (has_all or bool(self._advice))


def _send(url: str, request: Request, context: Context) -> tuple[Response, Page]:
    answer = context.run.web.get(url, {}, public_only=False, request=request)
    return answer, answer.page(context.run.time, context.settings.max_bytes)


def _field_names(form: Element) -> set[str]:
    fields = form.iter("input", "select", "textarea", "button")
    return {name for field in fields if (name := field.get("name"))}


def _passwords(form: Element) -> list[Element]:
    return [field for field in form.iter("input") if field.get("type", "").lower() == "password"]


def _preset_fields(form: Element) -> Fields:
    """What a browser sends if nothing is typed, and the first button is pressed."""
    fields: Fields = {}
    is_pressed = False
    for field in form.iter("input", "select", "textarea", "button"):
        kind = field.get("type", "submit" if field.tag == "button" else "").lower()
        value = field.get("value", "")
        if field.get("disabled") is not None or kind in ("button", "reset", "file", "image"):
            continue
        if kind == "submit":
            if is_pressed:
                continue
            is_pressed = True
        elif kind in ("checkbox", "radio"):
            if field.get("checked") is None:
                continue
            value = field.get("value", "on")
        elif field.tag == "select":
            chosen = field.findall(".//option[@selected]") or field.findall(".//option")
            value = chosen[0].get("value", chosen[0].text or "") if chosen else ""
        elif field.tag == "textarea":
            value = field.text or ""
        if name := field.get("name"):
            fields[name] = value
    return fields
