"""Who may come in. Loopback is open to every account on the machine, and to every web page."""

import secrets
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from daemon.web.formatting import TEMPLATES

STATIC = "/static"

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Keys:
    """The secrets of the login link and the forms. They last as long as the process."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self.form = secrets.token_urlsafe(24)
        # A browser sends a host's cookies to all its ports, where another account may listen.
        # So the pages are under a path that cannot be guessed, and the cookie is only for that.
        self.root = f"/{secrets.token_hex(8)}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_same(given: object, secret: str) -> bool:
    return secrets.compare_digest(ascii(given), ascii(secret))


class Guard:
    """Middleware that refuses strangers and other sites, and adds the security headers."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys
        self._cookie = f"spejl-{keys.root[1:]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        answer = self._intercept(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        # Any port will do, since a tunnel may have its own. Another name is a rebinding attack.
        name, _, port = host.rpartition(":")
        if not is_loopback((name if port.isdecimal() else host).strip("[]")):
            return _refusal("These pages answer only at 127.0.0.1 and localhost.")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return _refusal("The request came from another site.")
        if request.method == "GET" and path.startswith(f"{STATIC}/"):
            return None
        if request.method == "GET" and is_same(request.query_params.get("token"), self._keys.token):
            welcome = RedirectResponse(f"{self._keys.root}/", 303)
            welcome.set_cookie(self._cookie, self._keys.token, path=self._keys.root, httponly=True)
            return welcome
        if not is_same(request.cookies.get(self._cookie), self._keys.token):
            return _refusal(
                "Open the address that `spejl web` printed, with its token. "
                "Each start prints a new one."
            )
        return None


def _refusal(cause: str) -> Response:
    page = TEMPLATES.get_template("notice.html").render(title="These pages are private", text=cause)
    return Response(page, 403, media_type="text/html")
