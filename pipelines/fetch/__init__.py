"""Fetches pages from disk, over HTTP and through a browser.

`web.Web` is the HTTP client, `browser.Browser` runs scripts, and `frontier.Frontier` is the queue
of pages. `urls` decides where a link may lead, and `secrets` and `variables` keep passwords from
leaking.
"""
