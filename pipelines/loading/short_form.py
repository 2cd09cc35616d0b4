"""Rewrites a job in the short form as the locators, task and steps that it stands for.

Each key keeps its own file and line, so a mistake is reported where it was written.
"""

from typing import Any

from pipelines.definitions.schema import Options, keys_of
from pipelines.definitions.source import Section

NAME = "pages"
"""The name of the job's one locator, group and task."""
_PARSER_KEYS = "columns", "each", "format", "where"


class ShortForm(Options):
    """The top-level keys that only the short form has."""

    url: Any = None
    request: Any = None
    login: Any = None
    browser: Any = None
    format: Any = None
    each: Any = None
    columns: Any = None
    where: Any = None
    next: Any = None
    download: Any = None
    locale: Any = None
    live: Any = None


def expand(document: Section) -> Section | None:
    """Changes a document in the short form, and returns the steps that its task is based on."""
    written = [key for key in document if key in keys_of(ShortForm)]
    if not written:
        return None
    for key in "locatorGroups", "taskGroups", "dataDefs":
        if document[key]:
            raise document.error(
                written[0], f"`{written[0]}` is of the short form, and cannot stand beside `{key}`"
            )
    if "url" not in document:
        raise document.error(written[0], "the job needs a `url`")
    if not document.keys() & {"columns", "download"}:
        raise document.error("url", "the job needs `columns` or `download`")
    for key in written:
        if document[key] is None and key != "browser":
            raise document.error(
                key, f"`{key}` is empty; indent what belongs to it, and quote a selector with #"
            )

    if isinstance(document.get("next"), Section) and "click" in document["next"]:
        _move_next_button(document)
        written = [key for key in document if key in keys_of(ShortForm)]
    place = document.where("url")
    if "locale" in document:
        document["settings"].put("locale", document["locale"], document.where("locale"))
    group = _only(document, "live")
    group.put(NAME, _section(place, steps=_task_steps(document)), place)
    document["taskGroups"].put(NAME, group, place)
    document["locatorGroups"].put(NAME, _section(place, locators=_locators(document)), place)
    steps = _steps(document)
    for key in written:
        del document[key]
    return steps


def _move_next_button(document: Section) -> None:
    """Pages are turned by a button in the browser, which `next: {click: ...}` so implies."""
    written = document.pop("next")
    if len(written) > 1 or not written["click"]:
        raise written.error("click", "`click` takes a selector, and no other key beside it")
    if not isinstance(document.get("browser"), Section):
        document.put("browser", Section(written.place), written.place)
    document["browser"].put("nextButton", written["click"], written.where("click"))


def _locators(document: Section) -> list[Section]:
    urls = document["url"] if isinstance(document["url"], list) else [document["url"]]
    if not urls or not all(isinstance(url, str) for url in urls):
        raise document.error("url", "`url` is an address or a list of them")
    return [_section(document.where("url"), name=NAME, url=url) for url in dict.fromkeys(urls)]


def _task_steps(document: Section) -> Section | str | None:
    """`steps` holds changes to the chain, with or without the name of a list above them."""
    steps: Section = document["steps"]
    if not steps:
        return "jsoupDefault"
    if all(isinstance(step, Section) and "class" in step for step in steps.values()):
        steps = _section(steps.place, jsoupDefault=steps)
    elif list(steps) != ["jsoupDefault"]:
        return next(iter(steps)) if len(steps) == 1 else None
    changes = steps.section("jsoupDefault")
    for step in map(changes.section, changes):
        # A step may drop rows, and must not end the list by that.
        if step.get("previous") == "parser" and "next" in document and "pager" not in changes:
            step["previous"] = "pager"
        if step.get("next") == "parser" and document.keys() >= {"download", "columns"}:
            step["next"] = "parser" if "download" in changes else "download"
    document["steps"] = Section(steps.place)
    return steps


def _steps(document: Section) -> Section:
    place = document.where("url")
    chain = {"seeder": _step("LocatorSeeder", Section(place)), "loader": _loader(document)}
    if "download" in document:
        download = _with_selector(document, "download")
        download.update_from(_only(document, "each"))
        if "columns" in document:
            chain["download"] = _step("Downloader", download)
        else:
            chain["parser"] = _step("DownloadParser", download)
    if "columns" in document:
        chain["parser"] = _step("ColumnParser", _only(document, *_PARSER_KEYS))
    elif "where" in document:
        raise document.error("where", "`where` needs `columns` to test")
    if "next" in document:
        chain["pager"] = _step("Pager", _with_selector(document, "next"))
    chain["filter"] = _step("DataFilter", Section(place))

    steps, names = Section(place), ["start", *chain, "appender"]
    for previous, name, following in zip(names, chain, names[2:], strict=False):
        chain[name].update(previous=previous, next=following)
        steps.put(name, chain[name], chain[name].place)
    return steps


def _loader(document: Section) -> Section:
    options = _only(document, "request", "login")
    browser = document.get("browser", "false")
    if isinstance(browser, Section):
        options.update_from(browser)
    elif str(browser).lower() in ("false", "no"):
        return _step("PageLoader", options)
    elif str(browser).lower() not in ("true", "yes", "none"):
        raise document.error("browser", "`browser` is true, or holds keys such as `waitFor`")
    options.place = document.where("browser")
    return _step("DomLoader", options)


def _with_selector(document: Section, key: str) -> Section:
    if isinstance(document[key], str):
        return _section(document.where(key), select=document[key])
    return document.section(key).without()


def _only(document: Section, *keys: str) -> Section:
    section = document.without(*document.keys() - keys)
    section.place = document.where(next((key for key in keys if key in document), "url"))
    return section


def _step(cls: str, options: Section) -> Section:
    if wrong := options.keys() & {"class", "previous", "next"}:
        raise options.error(min(wrong), f"unknown key `{min(wrong)}`")
    options["class"] = cls
    return options


def _section(place: str, **values: Any) -> Section:
    section = Section(place)
    section.update(values)
    return section
