"""What the server says of itself."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from daemon.api.routing import Call, One, Reply, Route, Routes


def routes_about(others: Sequence[Route]) -> Routes:
    routes = Routes()

    @routes.get("/openapi.json", needs_addresses=False, cache="no-cache")
    def openapi(call: Call) -> Reply:
        """This description."""
        paths = {r.path.replace(":path", ""): {"get": _operation(r)} for r in [*others, *routes]}
        about = {"title": "spejl: DAWA's API", "version": version("spejl")}
        servers = [{"url": call.base}]
        return One({"openapi": "3.1.0", "info": about, "servers": servers, "paths": paths})

    return routes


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
