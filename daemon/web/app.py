"""The site's routes, and the server that runs it."""

from contextlib import suppress
from datetime import UTC, datetime

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from daemon import status
from daemon.common.errors import EXPECTED, describe
from daemon.common.logs import log
from daemon.web import addresses, bill, bills, documents, overview, pipelines
from daemon.web.access import STATIC, Guard, is_same
from daemon.web.formatting import TEMPLATES
from daemon.web.page_request import Notice, Page, PageRequest, Site
from store.addresses.rows import finish
from store.open import open_store

_LARGEST_FORM = 1_000_000

_PAGES: dict[str, Page] = {
    "GET /": overview.show,
    "GET /alive": lambda _: Response(status_code=204),
    "GET /bills": bills.show,
    "POST /bills": bills.approve,
    "GET /export": bills.export,
    "GET /bill": bill.show,
    "POST /bill": bill.decide,
    "GET /documents": documents.show_all,
    "GET /document": documents.show,
    "POST /document": documents.decide,
    "GET /spots": documents.spots,
    "GET /original": documents.original,
    "GET /picture": documents.picture,
    "GET /download": documents.download,
    "POST /upload": documents.upload,
    "POST /reparse": documents.reparse,
    "GET /pipelines": pipelines.show_all,
    "GET /pipeline": pipelines.show,
    "POST /pipeline": pipelines.run,
    "GET /row": pipelines.show_row,
    "GET /addresses": addresses.search,
    "GET /count": addresses.count,
    "GET /address": addresses.show,
}


def create_app(site: Site) -> ASGIApp:
    """The ASGI application that serves the pages."""

    async def refused(http: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        words = {
            404: ("There is no such page", "Choose one above."),
            413: ("That is too much", f"Upload at most {documents.LARGEST_UPLOAD // 10**6} MB."),
        }.get(error.status_code, ("That cannot be done", error.detail))
        return _tell(PageRequest(site, http, FormData()), Notice(error.status_code, *words))

    routes = [
        Mount(STATIC, StaticFiles(packages=[("daemon.web", "static")])),
        Mount(site.keys.root, routes=[_route(site, *each) for each in _PAGES.items()]),
    ]
    return Guard(Starlette(routes=routes, exception_handlers={HTTPException: refused}), site.keys)


def _route(site: Site, name: str, page: Page) -> Route:
    async def endpoint(http: Request) -> Response:
        try:
            async with http.form() as form:
                return await run_in_threadpool(_answer, page, PageRequest(site, http, form))
        except ClientDisconnect:
            return Response(status_code=400)

    method, path = name.split()
    largest = documents.LARGEST_UPLOAD if page is documents.upload else _LARGEST_FORM
    return Route(path, endpoint, methods=[method], max_body_size=largest)


def _answer(page: Page, request: PageRequest) -> Response:
    try:
        with request:
            if request.http.method == "POST":
                _check_change(request)
            return page(request)
    except Notice as notice:
        return _tell(request, notice)
    except Exception as error:
        is_expected = isinstance(error, EXPECTED)
        log.error("web: %s", describe(error), exc_info=not is_expected)
        return _tell(request, Notice(503 if is_expected else 500, "That failed", describe(error)))


def _check_change(request: PageRequest) -> None:
    if not is_same(request.posted("csrf"), request.site.keys.form):
        raise Notice(403, "Nothing was changed", "The form did not come from these pages.")
    if not request.site.may_write:
        raise Notice(403, "Nothing was changed", "These pages may only read the database.")


def _tell(request: PageRequest, notice: Notice) -> Response:
    is_live = notice.status == 200 and request.http.method == "GET"  # it waits for some data
    words = {"title": notice.title, "text": notice.text}
    return request.render("notice", notice.status, is_live=is_live, **words)


def warm_up(site: Site) -> None:
    """Do what is slow the first time, so that no page has to."""
    site.originals.warm_up()
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)
    list(finish([]))  # it loads the map projection
    with suppress(*EXPECTED):  # the pages tell of it
        status.report(site.config, datetime.now(UTC))
        with open_store(site.config.database) as store:
            site.report.suppliers(store)
