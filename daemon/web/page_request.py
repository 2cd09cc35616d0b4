"""The request that a page function is given, and the state that all requests share."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from daemon.common.config import Config, load
from daemon.common.errors import ConfigError
from daemon.common.fingerprint import Fingerprint, fingerprint
from daemon.status import DAEMON_LOCK
from daemon.web.access import Keys
from daemon.web.formatting import TEMPLATES, link
from daemon.web.originals import Originals
from store.bills.reports.summaries import SummaryCache
from store.migrations import format_version
from store.open import open_store
from store.projection.derived import Store


class Notice(Exception):
    """A message that is shown in place of the page that was asked for."""

    def __init__(self, status: int, title: str, text: str) -> None:
        super().__init__(text)
        self.status, self.title, self.text = status, title, text


@dataclass
class Site:
    """What all requests share: the settings, the secrets, the caches and the drawing processes."""

    config: Config
    who: str
    """The name that decisions are made in."""
    read_only: bool = False
    keys: Keys = field(default_factory=Keys)
    report: SummaryCache = field(default_factory=SummaryCache)
    originals: Originals = field(default_factory=Originals)
    config_error: str | None = None
    """Why the configuration file cannot be used as it is now."""
    _seen: Fingerprint | None = None

    def current_config(self) -> Config:
        """The settings, which are read again when their file has changed. A broken one is not."""
        if (now := fingerprint(self.config.file)) and now != self._seen:
            try:
                fresh = load(self.config.file)
                if fresh.database != self.config.database:
                    raise ConfigError("a change of database takes a restart of `spejl web`")
                self.config, self.config_error = fresh, None
            except ConfigError as error:
                self.config_error = str(error)
            self._seen = now
        return self.config

    @property
    def may_write(self) -> bool:
        """Whether the pages may change the database."""
        database = self.config.database
        needed = (path for path in (database, database.parent) if path.exists())
        return not self.read_only and all(os.access(path, os.W_OK) for path in needed)


class PageRequest(ExitStack):
    """One request for a page, with its database connection. Use it from one thread only."""

    def __init__(self, site: Site, http: Request, form: FormData) -> None:
        super().__init__()
        self.site, self.config, self.http, self.form = site, site.current_config(), http, form

    @cached_property
    def has_database(self) -> bool:
        return bool(format_version(self.config.database))

    @cached_property
    def store(self) -> Store:
        """The database, opened on first use. It is writable only in a POST."""
        if not self.has_database:
            text = f"`spejl run` makes {self.config.database}, and these pages fill as it works."
            raise Notice(200, "There is no database yet", text)
        writable = self.http.method == "POST"
        return self.enter_context(open_store(self.config.database, writable=writable, create=False))

    @property
    def has_daemon(self) -> bool:
        return self.has_database and self.store.locks.is_held(DAEMON_LOCK)

    def get(self, name: str) -> str:
        """A parameter of the URL, or an empty text."""
        return self.http.query_params.get(name, "")

    def posted(self, name: str) -> str:
        """A text field of the form, or an empty text."""
        return value if isinstance(value := self.form.get(name), str) else ""

    def count(self, name: str) -> int:
        """A parameter that is a whole number, or else 0."""
        text = self.get(name)
        return int(text) if text.isdecimal() and len(text) < 10 else 0

    @property
    def page_number(self) -> int:
        return self.count("page") or 1

    @property
    def page_name(self) -> str:
        return str(self.http.scope["path"]).rpartition("/")[2]

    def with_parameters(self, target: str | None = None, **changed: object) -> str:
        """A link that keeps the filters, and goes to the first page unless it is told another."""
        kept = {k: v for k, v in self.http.query_params.items() if k.isalpha() and k != "page"}
        return link(target or self.page_name, **kept | changed)

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """Fill in a template, and answer with it."""
        page = TEMPLATES.get_template(f"{template}.html").render(request=self, **values)
        return HTMLResponse(page.encode(errors="replace"), status)

    def go_to(self, page: str, /, **parameters: object) -> Response:
        """Redirect to another page, as a form does once it is saved."""
        return RedirectResponse(f"{self.site.keys.root}/{link(page, **parameters)}", 303)


Page = Callable[[PageRequest], Response]
