"""A webhook's receiver and a mail server, on loopback."""

import email
import email.policy
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Hook:
    """Keeps every request. It answers with `status` and `headers`, once `open` is set."""

    def __init__(self):
        self.requests, self.status, self.headers = [], 200, {}
        self.open = threading.Event()
        self.open.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["Content-Length"])), hook.status
                request = {"path": self.path, "headers": self.headers, "body": body}
                hook.requests.append(SimpleNamespace(status=status, **request))
                hook.open.wait()
                with suppress(ConnectionError):
                    self.send_response(status, self.path)  # as a server that echoes the token
                    for name, value in hook.headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(self.path.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def taken(self):
        return [json.loads(request.body) for request in self.requests if request.status == 200]

    def events(self, rule=None):
        return [e for body in self.taken if rule in (None, body["rule"]) for e in body["events"]]


class MailServer:
    def __init__(self):
        self.mails, self.reply = [], "250 OK"
        self._server = Controller(self, hostname="127.0.0.1", port=free_port())
        self.url = f"mailto://127.0.0.1:{self._server.port}?from=s@example.org&to=me@example.org"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.reply.startswith("2"):
            self.mails.append(
                email.message_from_bytes(envelope.content, policy=email.policy.default)
            )
        return self.reply

    @property
    def texts(self):
        bodies = (mail.get_body(["plain"]).get_content() for mail in self.mails)
        return [body.strip().replace("\r\n", "\n") for body in bodies]
