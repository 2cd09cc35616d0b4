"""`spejl web`, and a client that has opened the address that it printed."""

import requests
from selectolax.lexbor import LexborHTMLParser


class Web:
    def __init__(self, spejl, *arguments):
        self.process = spejl.start(*arguments or ["web"], "--listen", "0")
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.session = requests.Session()
        self.session.trust_env = False
        self.root = self.session.get(self.url).url

    def request(self, page, method="GET", **options):
        return self.session.request(method, self.root + page, **options)

    def get(self, page, status=200):
        reply = self.request(page)
        assert reply.status_code == status, reply.text
        return LexborHTMLParser(reply.text)

    def form(self, page):
        """What the page's first POST would send."""
        fields = self.get(page).css_first("form[method=post]").css("input[value]")
        return {each.attributes["name"]: each.attributes["value"] or "" for each in fields}
