"""The options of the loaders: what to send, how to log in, and what a browser is to do."""

import re
from typing import Any

from pipelines.definitions.schema import Options, Text

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
Fields = dict[str, str | list[str] | None]


class RequestOptions(Options):
    """A job's `request`: the method, headers and body for its own URLs."""

    method: Text | None = None
    headers: dict[str, str] = {}  # noqa: RUF012
    form: Fields | None = None
    json: Any = None
    origins: tuple[Text, ...] = ()

    def __post_init__(self) -> None:
        if self.form is not None and self.json is not None:
            raise ValueError("a request has `form` or `json`, not both")
        if self.verb not in ("GET", "POST", "PUT"):
            raise ValueError(f"`method` is GET, POST or PUT, not `{self.method}`")
        if self.verb == "GET" and self.json is not None:
            raise ValueError("`json` cannot be sent with GET")
        for name in self.headers:
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"`{name}` is not a header's name")

    @property
    def verb(self) -> str:
        has_body = self.form is not None or self.json is not None
        return (self.method or ("POST" if has_body else "GET")).upper()


class LoginOptions(Options):
    """A job's `login`: where to send which fields, and how to tell that it worked."""

    url: Text
    form: Fields | None = None
    json: Any = None
    expect: Text | None = None
    token: Text | None = None

    def __post_init__(self) -> None:
        if (self.form is None) == (self.json is None):
            raise ValueError("a login has either `form` or `json`")


class LoaderOptions(Options):
    """The options of PageLoader."""

    request: RequestOptions | None = None
    login: LoginOptions | None = None


class BrowserOptions(LoaderOptions):
    """The options of DomLoader, which are those of a job's `browser` too."""

    wait_for: Text | None = None
    scroll: bool = False
    click: Text | tuple[Text, ...] = ()
    next_button: Text | None = None
    hosts: Text | tuple[Text, ...] = ()
