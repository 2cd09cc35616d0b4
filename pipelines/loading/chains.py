"""Step lists: deriving one from another, and from a list to a chain of classes that fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_type_hints

import msgspec

from pipelines.definitions.schema import Options, Problems, Text, blame, entries, keys_of, read
from pipelines.definitions.source import Section, read_yaml
from pipelines.errors import DefinitionError, suggest
from pipelines.loading.classes import find_class
from pipelines.loading.user_modules import UserModules
from pipelines.runtime.component import Component
from pipelines.runtime.job import Blueprint, Flow
from pipelines.steps.base import Step
from pipelines.steps.seeders import LocatorSeeder

MAX_BASES = 20


class _Neighbours(Options):
    previous: Text
    next: Text


@dataclass(frozen=True)
class ChainLink:
    """A step's name and neighbours in its list, and the rest of its definition."""

    name: str
    previous: str
    next: str
    source: Section


Links = dict[str, ChainLink]


class StepLists:
    """The built-in lists and the job's own. A short form's steps take the default's place."""

    def __init__(self, own: Section, default_file: str | None, short_form: Section | None) -> None:
        self._built_in = read_yaml(Path(__file__).with_name("default_steps.yml"))
        appender = self._built_in["jsoupDefault"]["appender"]
        file = appender["plugins"][0]["plugin"]
        if default_file:
            file["file"] = default_file
        if short_form:
            file["plugins"][0]["plugin"]["header"] = "true"
            self._built_in["jsoupDefault"] = short_form
            short_form["appender"] = appender
        self._own = own

    def is_built_in(self, name: str) -> bool:
        return name in self._built_in

    def named(self, name: str, place: str, derived: tuple[str, ...] = ()) -> Links:
        lists = self._built_in if self.is_built_in(name) else self._own
        if name not in lists:
            hint = suggest(name, [*self._built_in, *self._own])
            raise DefinitionError(f"{place}: there is no step list `{name}`{hint}")
        if name in derived:
            circle = " > ".join([*derived, name])
            raise DefinitionError(f"{place}: the step lists are circular: {circle}")
        if len(derived) > MAX_BASES:
            raise DefinitionError(f"{place}: step lists are derived more than {MAX_BASES} deep")
        return self.written(lists.section(name), (*derived, name))

    def written(self, section: Section, derived: tuple[str, ...] = ()) -> Links:
        """A full list, or one key that names a base list and holds the changes to it."""
        if len(section) != 1 or _is_step(section.section(base := next(iter(section)))):
            return {name: _link(name, section) for name in section}
        links = self.named(base, section.where(base), derived)
        changes = section.section(base)
        for name in changes:
            link = _link(name, changes)
            if name not in links:
                _insert(links, link)
            links[name] = link
        return links


def walk(links: Links, place: str) -> Iterator[ChainLink]:
    """The steps in running order. As in Scoopi, X is followed by the step whose `previous` is X."""
    firsts = [link for link in links.values() if link.previous == "start"]
    if len(firsts) != 1:
        raise DefinitionError(f"{place}: exactly one step must have `previous: start`")
    link = firsts[0]
    passed = []
    while True:
        yield link
        passed.append(link.name)
        if link.next == "end":
            return
        if link.next in passed:
            circle = " > ".join([*passed, link.next])
            raise link.source.error("next", f"the chain is circular: {circle}")
        link = _successor(links, link)


def _successor(links: Links, link: ChainLink) -> ChainLink:
    if link.next not in links:
        hint = suggest(link.next, [*links, "end"])
        raise link.source.error("next", f"the chain breaks: there is no step `{link.next}`{hint}")
    named = links[link.next]
    followers = [other for other in links.values() if other.previous == link.name]
    if named in followers:
        return named
    if len(followers) == 1:
        return followers[0]
    cause = f"`{link.name}` leads to `{named.name}`, whose `previous` is `{named.previous}`"
    if named.previous != named.source["previous"]:  # An inserted step took its place.
        raise links[named.previous].source.error(
            "next", f"the chain is circular or broken: {cause}"
        )
    raise named.source.error("previous", f"the chain breaks: {cause}")


def _is_step(section: Section) -> bool:
    return any(isinstance(section.get(key), str) for key in ("class", "previous", "next"))


def _link(name: str, steps: Section) -> ChainLink:
    source = steps.section(name)
    if name in ("start", "end"):
        raise steps.error(name, f"a step cannot be named `{name}`")
    neighbours = read(source.without(*source.keys() - {"previous", "next"}), _Neighbours)
    return ChainLink(name, neighbours.previous, neighbours.next, source)


def _insert(links: Links, new: ChainLink) -> None:
    if new.previous not in links:
        hint = suggest(new.previous, links)
        raise new.source.error(
            "previous", f"there is no step `{new.previous}` to insert `{new.name}` after{hint}"
        )
    links[new.previous] = replace(links[new.previous], next=new.name)
    if new.next in links and links[new.next].previous != "start":
        links[new.next] = replace(links[new.next], previous=new.name)


class ChainReader:
    """Makes the blueprints of a step list, and checks that the steps fit together."""

    def __init__(self, modules: UserModules, seeder_class: str | None, problems: Problems) -> None:
        self._modules = modules
        self._seeder_class = seeder_class
        self._problems = problems

    def chain(self, links: Links, place: str) -> tuple[Blueprint, ...]:
        chain = []
        flow = Flow.NOTHING
        for link in walk(links, place):
            chain.append(self._step(link))
            step = chain[-1].cls
            if step.takes is not flow:
                raise link.source.error(
                    "class",
                    f"`{link.name}` takes {step.takes.value}, "
                    f"but gets {flow.value} from `{link.previous}`"
                    + ("; base the task on sqlDefault" if step.takes is Flow.NOTHING else ""),
                )
            flow = step.gives
            if flow is Flow.NOTHING:
                break
        if flow not in (Flow.ROWS, Flow.NOTHING):
            raise DefinitionError(f"{chain[-1].place}: the chain ends before it has made any rows")
        return tuple(chain)

    def _step(self, link: ChainLink) -> Blueprint:
        return self._blueprint(link.name, link.source.without("previous", "next"), Step)

    def _plugin(self, section: Section, kind: type[Component]) -> Blueprint:
        name = section.get("name")
        if not isinstance(name, str):
            raise section.error("name", "a plugin needs a `name`")
        return self._blueprint(name, section.without("name"), kind)

    def _blueprint(self, name: str, section: Section, kind: type[Component]) -> Blueprint:
        cls = self._class(section, kind)
        with blame(section.where("class")):
            schema = _options_class(cls)
        options = section.without("class", "plugins")
        if kind is not Step:
            # Scoopi lets a plugin have any key, so only a likely typing error is refused.
            known = keys_of(schema)
            for key in options.without(*known):
                if not suggest(key, known):
                    self._problems.warnings.append(
                        f"{options.where(key)}: {cls.__name__} has no use for `{key}`"
                    )
                    del options[key]

        plugins = []
        for entry in entries(section, "plugins", "plugin"):
            if cls.plugin_kind is None:
                raise section.error("plugins", f"{cls.__name__} takes no plugins")
            plugins.append(self._plugin(entry, cls.plugin_kind))
        return Blueprint(name, cls, read(options, schema), tuple(plugins), section)

    def _class(self, section: Section, kind: type[Component]) -> type[Component]:
        name = section.get("class")
        if not isinstance(name, str):
            raise section.error("class", "`class` is missing")
        with blame(section.where("class")):
            cls = find_class(name, self._modules)
            if cls is LocatorSeeder and self._seeder_class:
                cls = find_class(self._seeder_class, self._modules)
        if not issubclass(cls, kind):
            raise section.error(
                "class", f"`{name}` is not of the kind needed here: {kind.__name__}"
            )
        return cls


def _options_class(cls: type[Component]) -> type[Options]:
    try:
        schema: type[Options] = get_type_hints(cls)["options"]
        if not issubclass(schema, Options):
            raise TypeError("they must be a subclass of Options")
        msgspec.inspect.type_info(schema)
    except (NameError, TypeError) as error:
        raise ValueError(f"the `options` of {cls.__name__} cannot be used: {error}") from None
    return schema
