"""From a step list to a chain of classes with their options, each fitting the one before it."""

from typing import get_type_hints

import msgspec

from pipelines.definitions.schema import Options, Problems, blame, entries, keys_of, read
from pipelines.definitions.source import Section
from pipelines.errors import DefinitionError, suggest
from pipelines.loading.chains import Link, Links, walk
from pipelines.loading.classes import find_class
from pipelines.loading.user_modules import UserModules
from pipelines.runtime.component import Component
from pipelines.runtime.job import Blueprint, Flow
from pipelines.steps.base import Step
from pipelines.steps.seeders import LocatorSeeder


class ChainReader:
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

    def _step(self, link: Link) -> Blueprint:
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
        return Blueprint(name, cls, read(options, schema), tuple(plugins), section.where("class"))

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
