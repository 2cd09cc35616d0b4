"""What a loader sends to the job's own site: its headers, and its form or JSON."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode, urljoin

from pipelines.definitions.requests import Fields, LoaderOptions, RequestOptions
from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web, origin, parameter, with_parameter
from pipelines.fetch.variables import Variables
from pipelines.fetch.web import Request

FORM = "application/x-www-form-urlencoded"


class SiteRequests:
    """Makes the requests for a job's site.

    Only the origins of the job's own `urls` get its headers.
    """

    def __init__(self, options: LoaderOptions, urls: Iterable[str], variables: Variables) -> None:
        self._options = request = options.request or RequestOptions()
        self._variables = variables
        self.urls = [url for url in (*urls, *request.origins) if is_web(url)]
        self.origins = frozenset(map(origin, self.urls))
        headers = {
            name: variables.fill(text, self.origins) for name, text in request.headers.items()
        }
        self.plain = Request(headers=headers, origins=self.origins)
        """The request for a page that a link leads to: a GET with the job's headers."""

    def resolve(self, url: str) -> str:
        """Fills in one of the job's own addresses, which may be relative to its first."""
        if self.urls and not url.startswith("${"):
            url = urljoin(self.urls[0], url)
        return self._variables.fill_url(url)

    def add_header(self, name: str, value: str) -> None:
        self.plain = replace(self.plain, headers={**self.plain.headers, name: value})

    def request(self, url: str) -> tuple[str, Request]:
        """The URL and request for one of the job's own pages, or a next page.

        A parameter that is named like a field moves into that field, which is how a POST is paged.
        """
        options = self._options
        if options.verb == "GET" and options.form is None:
            return url, self.plain
        if not self.plain.is_for(url):
            raise RunFailed(f"refused: the job's `request` is not for {origin(url)}")
        fields = self.filled(options.json if options.form is None else options.form, self.origins)
        for name, holder, key in list(_fields(fields)):
            if (value := parameter(url, name)) is not None:
                is_number = type(holder[key]) is int and value.isdecimal()
                holder[key] = int(value) if is_number else value
                url = with_parameter(url, name, None)
        if options.verb == "GET":
            return f"{url}{'&' if '?' in url else '?'}{encode_form(fields)}", self.plain
        if options.json is not None:
            return url, with_json(replace(self.plain, method=options.verb), fields)
        body = encode_form(fields or {}).encode()
        return url, replace(self.plain, method=options.verb, body=body, content_type=FORM)

    def filled(self, value: Any, origins: Iterable[str]) -> Any:
        return map_texts(value, lambda text: self._variables.fill(text, origins))


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of nested dicts and lists, with each text changed."""
    if isinstance(value, dict):
        return {key: map_texts(entry, change) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(entry, change) for entry in value]
    return change(value) if isinstance(value, str) else value


def with_json(request: Request, value: Any) -> Request:
    """The request with a JSON body."""
    text = value if isinstance(value, str) else json.dumps(value)
    return replace(request, body=text.encode(), content_type="application/json")


def encode_form(fields: Fields, encoding: str = "utf-8") -> str:
    """The fields as a browser sends a form in that encoding."""
    filled = {name: "" if value is None else value for name, value in fields.items()}
    return urlencode(filled, doseq=True, encoding=encoding, errors="xmlcharrefreplace")


def _fields(value: Any, prefix: str = "") -> Iterable[tuple[str, dict[str, Any], str]]:
    """Each field's dotted name, and where it is held."""
    for key, entry in value.items() if isinstance(value, dict) else ():
        yield prefix + key, value, key
        yield from _fields(entry, f"{prefix}{key}.")
