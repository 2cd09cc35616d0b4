"""What the server says of itself: its front page, its health and its routes."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

from daemon.api import wire
from daemon.api.parameters import integer
from daemon.api.routing import Call, One, Raw, Reply, Route, Routes
from daemon.common.timing import roughly
from daemon.status import LONGEST_SILENCE
from store import log

_ALWAYS: dict[str, Any] = {"needs_addresses": False, "needs_file": False}
_PAGE = Path(__file__).with_name("index.html").read_text(encoding="utf-8")


def _allowed(element: str) -> str:
    (text,) = re.findall(f"<{element}>(.*)</{element}>", _PAGE, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_POLICY = (
    f"default-src 'none'; connect-src 'self'; script-src {_allowed('script')}; "
    f"style-src {_allowed('style')}"
)


def routes_about(others: Sequence[Route]) -> Routes:
    """The routes that describe the server and its `others`."""
    routes = Routes()

    @routes.get("/", **_ALWAYS, cache="no-cache")
    def front_page(call: Call) -> Reply:
        """A page with an address field."""
        age = "No addresses have been loaded yet."
        if since := _updated_at(call):
            age = f"The addresses were last updated {roughly(datetime.now(UTC) - since)} ago."
        page = _PAGE.replace("{age}", age).encode()
        return Raw(page, wire.HTML, headers={"content-security-policy": _POLICY})

    oldest = integer("The age in hours at which the data is stale.", most=10**6)

    @routes.get("/health", {"max_age": oldest}, **_ALWAYS, cache="no-store")
    def health(call: Call) -> Reply:
        """200 if there are addresses and they are fresh, and 503 if not."""
        since, origin, hours = _updated_at(call), call.register.origin, call.values.get("max_age")
        age = datetime.now(UTC) - since if since else None
        limit = LONGEST_SILENCE if hours is None else timedelta(hours=hours)
        report = {
            "status": "loading" if age is None else "stale" if age > limit else "ok",
            "source": origin and origin.source,
            "updated_at": since,
            "age_seconds": None if age is None else round(age.total_seconds()),
        }
        return Raw(wire.indented(report), wire.JSON, 200 if report["status"] == "ok" else 503)

    @routes.get("/openapi.json", **_ALWAYS, cache="no-cache")
    def openapi(call: Call) -> Reply:
        """This description."""
        paths = {r.path.replace(":path", ""): {"get": _operation(r)} for r in [*others, *routes]}
        about = {"title": "spejl: DAWA's API", "version": version("spejl")}
        servers = [{"url": call.base}]
        return One({"openapi": "3.1.0", "info": about, "servers": servers, "paths": paths})

    return routes


def _updated_at(call: Call) -> datetime | None:
    """When the source last had something new."""
    if not (origin := call.register.origin):
        return None
    cursor = log.cursor(call.register.store, origin.source) or {}
    return datetime.fromisoformat(cursor.get("advanced_at") or call.register.revision.recorded_at)


def _operation(route: Route) -> dict[str, Any]:
    described = []
    for name, parameter in {**route.query, **route.parameters}.items():
        schema = dict(parameter.schema)
        if name == "format":
            schema["enum"] = route.formats
        if parameter.default is not None:
            schema["default"] = parameter.default
        described.append(
            {
                "name": name,
                "in": "path" if name in route.keys else "query",
                "description": parameter.about,
                "required": name in route.keys or parameter.required,
                "schema": {"type": "array", "items": schema} if parameter.many else schema,
                **({"style": "pipeDelimited", "explode": False} if parameter.many else {}),
            }
        )
    responses = {
        "200": {"description": "The answer."},
        "default": {"description": "An error, as JSON with `type`, `title` and `details`."},
    }
    return {"summary": route.about, "parameters": described, "responses": responses}
