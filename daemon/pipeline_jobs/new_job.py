"""Fetches one page, proposes a job for it, and tries that job on the page."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from daemon.common.config import Config
from daemon.common.errors import Failure
from daemon.common.secrets import read_secrets
from daemon.pipeline_jobs.runner import explain_missing_secret
from pipelines.definitions.settings import MAX_PAGE_BYTES
from pipelines.errors import RunFailed
from pipelines.fetch.urls import is_web
from pipelines.loading.load import load_job
from pipelines.proposing.draft import Draft, draft_job
from pipelines.run import RunResult, run_job
from pipelines.runtime.context import Host
from pipelines.runtime.recording import Playback
from store.sqlite.conditions import evaluate

# For the one page, there is no need to wait after robots.txt.
_FETCHING = {"loader.fetch.delay": "0", "pages.keepPrivate": "true", "pages.keepDays": "1"}


def propose(
    source: str, examples: Mapping[str, str], extra: Mapping[str, Any], config: Config
) -> tuple[Draft, RunResult]:
    """A job for a URL or a file, with `extra` keys, and its result on that one page."""
    url, contents = _url(source, config.folder), list[bytes]()

    def keep(content: bytes) -> bytes:
        contents.append(content)
        return b"%d" % (len(contents) - 1)

    def run(text: str, **services: Any) -> RunResult:
        with TemporaryDirectory() as folder:
            (file := Path(folder, "new.yml")).write_text(text, encoding="utf-8")
            job = load_job(file, config.folder, _FETCHING)
        services |= {"secrets": read_secrets(job.secrets), "timezone": config.timezone}
        services["evaluate"] = evaluate
        host = Host(dry_run=True, explain_missing_secret=explain_missing_secret, **services)
        return run_job(job, host)

    fetched = run(
        json.dumps({"url": url, "columns": {"a": {"value": "a"}}, **extra}, ensure_ascii=False),
        keep_content=keep,
    )
    if not (fetched.manifest and contents):
        raise Failure("; ".join(fetched.errors))
    playback = Playback(fetched.manifest, lambda number: contents[int(number)])
    max_bytes = int(extra.get("settings", {}).get("loader.maxBytes", MAX_PAGE_BYTES))
    page = playback.page(next(iter(fetched.manifest.pages)), datetime.now(UTC), max_bytes)
    try:
        draft = draft_job(page, url, examples, extra)
    except RunFailed as error:
        raise Failure(f"{source}: {error}") from None
    first_page = "".join(
        line for line in draft.text.splitlines(True) if not line.startswith("next:")
    )
    return draft, run(first_page, playback=playback)


def _url(source: str, base: Path) -> str:
    """A file as a job names it: from the configuration's folder, if it is in that."""
    if is_web(source) or source.startswith(("file:", "${")):
        return source
    path, base = Path(source).resolve(), base.resolve()
    if not path.is_file():
        raise Failure(f"there is no file {source}; an address starts with https://")
    if not path.is_relative_to(base):
        return path.as_uri()
    return "".join(quote(c) if c in "%?#:" else c for c in str(path.relative_to(base)))
