"""Choosing files: which totals and deltas lead from where we are to the newest generation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec

from daemon.sources.base import BadVersion, SourceError
from daemon.sources.datafordeler.model import Register
from daemon.sources.datafordeler.rows import instant
from daemon.sources.datafordeler.service import File

_DELTA_KINDS = ("Bitemporal", "Temporal", "Current")
# A retired model version's files stay listed for a while. It shows by falling this far behind.
_RETIRED_AFTER = timedelta(days=3)
_SAME_NIGHT = timedelta(hours=12)


class Position(msgspec.Struct, frozen=True):
    """Each model version can have its own counter, so a generation means nothing alone."""

    model: str
    generation: int
    time: datetime | None


@dataclass(frozen=True)
class Generation:
    position: Position
    files: Mapping[str, File]
    """By entity."""


@dataclass(frozen=True)
class Step:
    """What one batch applies: a delta, or a total with any deltas laid over it."""

    total: Generation | None
    deltas: tuple[Generation, ...] = ()

    @property
    def generations(self) -> tuple[Generation, ...]:
        return (self.total, *self.deltas) if self.total else self.deltas

    @property
    def files(self) -> list[File]:
        return [file for generation in self.generations for file in generation.files.values()]

    @property
    def position(self) -> Position:
        return self.generations[-1].position


@dataclass
class _Model:
    """One model version's generations that are published for every entity."""

    totals: dict[int, Generation] = field(default_factory=dict)
    deltas: dict[int, Generation] = field(default_factory=dict)
    newest_begun: int = 0

    def deltas_after(self, generation: int, until: int | None) -> Iterator[Generation]:
        while generation != until and (generation := generation + 1) in self.deltas:
            yield self.deltas[generation]

    def newest_total(self, until: int | None) -> Generation | None:
        numbers = [number for number in self.totals if until is None or number <= until]
        return self.totals[max(numbers)] if numbers else None

    def from_newest_total(self, until: int | None) -> Step | None:
        if not (total := self.newest_total(until)):
            return None
        return Step(total, tuple(self.deltas_after(total.position.generation, until)))

    @property
    def time(self) -> datetime | None:
        generations = *self.totals.values(), *self.deltas.values()
        return max(filter(None, (g.position.time for g in generations)), default=None)


class Catalogue:
    def __init__(self, register: Register, files: Collection[File]) -> None:
        self._name = register.name
        self._models: dict[str, _Model] = defaultdict(_Model)
        entities = {entity.name.lower(): entity.name for entity in register.entities}
        found: dict[tuple[str, bool, int], dict[str, File]] = defaultdict(dict)
        for total, kinds in (True, register.total_kinds), (False, _DELTA_KINDS):
            download = "totaldownload" if total else "deltadownload"
            for kind in kinds:
                for file in files:
                    entity = entities.get(file.entity_name.lower())
                    is_kind = file.type_of_data.lower() == kind.lower()
                    if entity and is_kind and file.type_of_download.lower() == download:
                        where = str(file.version), total, file.generation_number
                        found[where].setdefault(entity, file)
        for (version, total, number), by_entity in found.items():
            model = self._models[version]
            model.newest_begun = max(model.newest_begun, number)
            if len(by_entity) == len(entities):
                position = Position(version, number, _time(by_entity.values()))
                (model.totals if total else model.deltas)[number] = Generation(position, by_entity)

    def latest(self, position: Position | None = None) -> int:
        """The newest generation that is published in full, or 0."""
        model = self._models[self._model_for(position)]
        return max((*model.totals, *model.deltas), default=0)

    def next_step(self, position: Position | None, until: int | None) -> Step | None:
        """None when there is nothing to do until more is published."""
        version = self._model_for(position)
        model = self._models[version]
        if position is None:
            if total := model.newest_total(until):
                return Step(total)
            if model.totals:
                raise BadVersion(f"no {self._name} total up to generation {until} is listed")
            raise SourceError(f"no {self._name} total is listed for all entities yet")
        if version != position.model or model.newest_begun < position.generation:
            return self._start_afresh(model, position, until)
        if position.generation == until:
            return None
        wanted = position.generation + 1
        if wanted in model.deltas:
            return Step(None, (model.deltas[wanted],))
        total = model.newest_total(until)
        if total and total.position.generation >= wanted:
            return Step(total)
        if any(number > wanted for number in model.deltas):
            raise SourceError(
                f"the {self._name} delta of generation {wanted} is missing; "
                "spejl will catch up from the next total"
            )
        return None

    def reconciliation(self, position: Position) -> Step | None:
        """A total and the deltas that bring it to `position`, so that nothing is undone."""
        step = self._models[position.model].from_newest_total(position.generation)
        return step if step and step.position.generation == position.generation else None

    def _model_for(self, position: Position | None) -> str:
        """Ours while it lives, else the highest that has a total and is not itself retired."""
        loadable = {version: model for version, model in self._models.items() if model.totals}
        newest = max(filter(None, (model.time for model in loadable.values())), default=None)

        def lives(model: _Model) -> bool:
            lags = newest and model.time and model.time < newest - _RETIRED_AFTER
            return bool(model.totals or model.deltas) and not lags

        if position and lives(self._models[position.model]):
            return position.model
        living = [version for version, model in loadable.items() if lives(model)]
        return max(living, key=lambda v: (len(v), v), default=position.model if position else "")

    def _start_afresh(self, model: _Model, position: Position, until: int | None) -> Step:
        """Another model version, or a counter that restarted: only time can place its files."""
        if step := model.from_newest_total(until):
            theirs, ours = step.position.time, position.time
            if step.position.model != position.model:
                if not (theirs and ours) or theirs > ours - _SAME_NIGHT:
                    return step
            elif theirs and ours and theirs > ours:
                return step
        raise SourceError(
            f"nothing listed for {self._name} follows on from generation {position.generation} "
            f"of model V{position.model}; spejl will catch up from the next total"
        )


def _time(files: Iterable[File]) -> datetime | None:
    times = []
    for file in files:
        with suppress(ValueError):
            times.append(instant(file.point_in_time or file.generation_time or ""))
    return min(times, default=None)
