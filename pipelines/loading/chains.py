"""Step lists: deriving one from another, and following one from `start` to `end`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pipelines.definitions.schema import Options, Text, read
from pipelines.definitions.source import Section, read_yaml
from pipelines.errors import DefinitionError, suggest

MAX_BASES = 20


class _Neighbours(Options):
    previous: Text
    next: Text


@dataclass(frozen=True)
class Link:
    """A step's place in its list, and the rest of its definition."""

    name: str
    previous: str
    next: str
    source: Section


Links = dict[str, Link]


class StepLists:
    """The built-in lists and the job's own."""

    def __init__(self, own: Section, default_file: str | None) -> None:
        self._built_in = read_yaml(Path(__file__).with_name("default_steps.yml"))
        if default_file:
            appender = self._built_in["jsoupDefault"]["appender"]
            appender["plugins"][0]["plugin"]["file"] = default_file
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


def walk(links: Links, place: str) -> Iterator[Link]:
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


def _successor(links: Links, link: Link) -> Link:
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


def _link(name: str, steps: Section) -> Link:
    source = steps.section(name)
    if name in ("start", "end"):
        raise steps.error(name, f"a step cannot be named `{name}`")
    neighbours = read(source.without(*source.keys() - {"previous", "next"}), _Neighbours)
    return Link(name, neighbours.previous, neighbours.next, source)


def _insert(links: Links, new: Link) -> None:
    if new.previous not in links:
        hint = suggest(new.previous, links)
        raise new.source.error(
            "previous", f"there is no step `{new.previous}` to insert `{new.name}` after{hint}"
        )
    links[new.previous] = replace(links[new.previous], next=new.name)
    if new.next in links and links[new.next].previous != "start":
        links[new.next] = replace(links[new.next], previous=new.name)
