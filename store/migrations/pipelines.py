"""Format 1 stored the URLs of a job's pages with their passwords and tokens."""

import re
import secrets
from hashlib import blake2b
from urllib.parse import unquote

from store.log import cursor, streams
from store.projection.derived import Store
from store.projection.projector import live_rows
from store.write.batch import open_batch

_SECRET = re.compile(
    r"(?<=://)[^/?#]*@|(?P<name>(?:key|token|secret|passw(?:or)?d|pwd|sig|signature|auth|session"
    r"|sid)s?=)(?!hidden-)(?P<value>[^&;#]+)",
    re.IGNORECASE,
)


def hide_url_secrets(store: Store) -> None:
    """Replace the secrets in the column `url` of each job's table, and empty the page cache.

    Each becomes the hash that a run would give it, so that a row with `url` in its key stays.
    """

    def hide(secret: re.Match[str]) -> str:
        digest = blake2b(unquote(secret["value"] or "").encode(), key=salt, digest_size=6)
        return f"{secret['name']}hidden-{digest.hexdigest()}" if secret["name"] else ""

    for stream in streams(store).values():
        table, job = stream.table, stream.owner
        summary = "SELECT count(*) FROM spejl_pages WHERE key = ?"
        if not (job.startswith("pipeline:") and {"locator", "url"} <= table.columns.keys()):
            continue
        if store.value(summary, [f"summary:{job} {table.name}"]):  # format 2 has run the job
            continue
        with store.write():
            store.execute("DELETE FROM spejl_pages WHERE key NOT GLOB 'summary:*'")
        if any(_SECRET.search(row["url"]) for row in list(live_rows(store, table.name, ["url"]))):
            salt, rows = _salt(store), live_rows(store, table.name)
            with open_batch(store, job) as batch:
                batch.stream(table).replace({**r, "url": _SECRET.sub(hide, r["url"])} for r in rows)
                batch.publish()


def _salt(store: Store) -> bytes:
    """The salt of the jobs' hashes, which is made if no run has made it."""
    position = {"salt": secrets.token_hex(16), **(cursor(store, "pipelines") or {})}
    with open_batch(store, "pipelines") as batch:
        batch.publish(position)
    return bytes.fromhex(position["salt"])
