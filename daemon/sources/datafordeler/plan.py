"""Choosing files: which totals and deltas lead from where we are to the newest generation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from daemon.sources.base import BadVersion, SourceError
from daemon.sources.datafordeler.cursor import Position
from daemon.sources.datafordeler.model import Register
from daemon.sources.datafordeler.rows import instant
from daemon.sources.datafordeler.service import File

_DELTA_KINDS = ("Bitemporal", "Temporal", "Current")
# A retired model version's files stay listed for a while. It shows by falling this far behind.
_RETIRED_AFTER = timedelta(days=3)
_SAME_NIGHT = timedelta(hours=12)
_KINDS_TOLD = 8


@dataclass(frozen=True)
class Generation:
    """The files, one for each entity, of one total or one delta."""

    position: Position
    files: Mapping[str, File]
    """By entity."""
    gap: int | None = None
    """The last generation, up to this one, of which a delta never came."""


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

    def gaps_after(self, gaps: Iterable[int]) -> tuple[int, ...]:
        """What is still missing afterwards. A total makes up for all that came before it."""
        return (*(() if self.total else gaps), *filter(None, (delta.gap for delta in self.deltas)))


@dataclass
class _Model:
    """One model version's files. Its totals are those that are published for every entity."""

    entities: int
    totals: dict[int, Generation] = field(default_factory=dict)
    deltas: dict[int, Generation] = field(default_factory=dict)
    blocked: set[int] = field(default_factory=set)
    """Generations with a delta that is listed but unusable. No later one may go before it."""
    newest_begun: int = 0

    def delta_after(self, generation: int) -> Generation | None:
        """The next delta. What it lacks is given up once a later generation has begun."""
        number = min((n for n in (*self.deltas, *self.blocked) if n > generation), default=0)
        if not number or number in self.blocked:
            return None
        delta = self.deltas[number]
        if len(delta.files) < self.entities:
            return replace(delta, gap=number) if number < self.newest_begun else None
        return replace(delta, gap=number - 1 if number > generation + 1 else None)

    def newest_total(self, until: int | None) -> Generation | None:
        numbers = [number for number in self.totals if until is None or number <= until]
        return self.totals[max(numbers)] if numbers else None

    def from_newest_total(self, until: int | None, gaps: Collection[int] = ()) -> Step | None:
        """With the deltas that follow it, across no other gaps than these."""
        if not (total := self.newest_total(until)):
            return None
        step = Step(total)
        while delta := self.delta_after(step.position.generation):
            if delta.gap not in (None, *gaps) or (until and delta.position.generation > until):
                break
            step = Step(total, (*step.deltas, delta))
        return step

    @property
    def time(self) -> datetime | None:
        generations = *self.totals.values(), *self.deltas.values()
        return max(filter(None, (g.position.time for g in generations)), default=None)


class Catalogue:
    """A register's listed files, and the steps that can be made from them."""

    def __init__(
        self,
        register: Register,
        files: Collection[File],
        unusable: Collection[File] = (),
        pinned: str | None = None,
    ) -> None:
        self._register = register
        self._files = files
        self._pinned = pinned
        self._models: dict[str, _Model] = defaultdict(lambda: _Model(len(register.entities)))
        entities = {entity.name.lower(): entity.name for entity in register.entities}
        found: dict[tuple[str, bool, int], dict[str, File]] = defaultdict(dict)
        for file in self._by_preference(files):
            model, number = self._models[str(file.version)], file.generation_number
            model.newest_begun = max(model.newest_begun, number)
            if file not in unusable:
                where = str(file.version), file.is_total, number
                found[where].setdefault(entities[file.entity_name.lower()], file)
            elif not file.is_total:
                model.blocked.add(number)
        for (version, total, number), by_entity in found.items():
            model = self._models[version]
            generation = Generation(Position(version, number, _time(by_entity.values())), by_entity)
            if not total:
                model.deltas[number] = generation
            elif len(by_entity) == len(entities):
                model.totals[number] = generation

    def latest(self, position: Position | None = None) -> int:
        """The newest generation that can be reached, or 0."""
        model = self._models[self._model_for(position)]
        deltas = (number for number in model.deltas if model.delta_after(number - 1))
        return max((*model.totals, *deltas), default=0)

    def filled_models(self) -> list[str]:
        """The model versions that have a usable total, the highest first."""
        versions = (version for version, model in self._models.items() if model.totals)
        return sorted(versions, key=rank, reverse=True)

    def first_step(self) -> Step | None:
        """The newest total, with the deltas that follow it."""
        return self._models[self._model_for(None)].from_newest_total(None)

    def next_step(
        self, position: Position | None, until: int | None, now: datetime | None = None
    ) -> Step | None:
        """The step that follows `position`, or None until more is published.

        Given the time, it waits for a delta that is likely to follow its total the same night.
        """
        version = self._model_for(position)
        model = self._models[version]
        total = model.newest_total(until)
        if position is None:
            if total:
                return Step(total)
            if model.totals:
                raise BadVersion(
                    f"no {self._register.name} total up to generation {until} is listed"
                )
            raise self.nothing_to_load()
        if version != position.model or model.newest_begun < position.generation:
            return self._start_afresh(model, position, until)
        delta = model.delta_after(position.generation)
        if delta and until and delta.position.generation > until:
            delta = None
        if delta and not delta.gap:
            return Step(None, (delta,))
        if total and total.position.generation > position.generation:
            is_next = total.position.generation == position.generation + 1 == model.newest_begun
            made = _time(total.files.values(), made=True)
            if is_next and not model.blocked and now and made and abs(now - made) < _SAME_NIGHT:
                return None
            return Step(total)
        return Step(None, (delta,)) if delta else None

    def reconciliation(self, position: Position, gaps: Collection[int] = ()) -> Step | None:
        """A total and the deltas that bring it to `position`, so that nothing is undone."""
        step = self._models[position.model].from_newest_total(position.generation, gaps)
        return step if step and step.position.generation == position.generation else None

    def nothing_to_load(self) -> SourceError:
        listed: dict[str, set[str]] = defaultdict(set)
        for file in sorted(self._files, key=lambda f: (not f.is_total, -f.generation_number)):
            kind = file.type_of_data, file.contained_file_format, file.type_of_download
            listed[f"V{file.version} {' '.join(kind)}"].add(file.entity_name.lower())
        told = []
        for kind_of_file, names in list(listed.items())[:_KINDS_TOLD]:
            lacking = [e.name for e in self._register.entities if e.name.lower() not in names]
            told.append(kind_of_file + (f" without {', '.join(lacking)}" if lacking else ""))
        model = f" of model V{self._pinned}" if self._pinned else ""
        return SourceError(
            f"no {self._register.name} total{model} is listed for all entities yet, in one "
            f"generation of {' or '.join(self._register.total_kinds)} JSON. "
            f"Listed: {'; '.join(told) or 'nothing'}"
        )

    def _by_preference(self, files: Collection[File]) -> Iterator[File]:
        wanted = [
            *(("totaldownload", kind.lower()) for kind in self._register.total_kinds),
            *(("deltadownload", kind.lower()) for kind in _DELTA_KINDS),
        ]
        for kind in wanted:
            for file in files:
                is_kind = (file.type_of_download.lower(), file.type_of_data.lower()) == kind
                if is_kind and file.contained_file_format.lower() == "json":
                    yield file

    def _model_for(self, position: Position | None) -> str:
        """Ours while it lives, else the highest that has a total and is not itself retired."""
        if self._pinned:
            return self._pinned
        loadable = {version: model for version, model in self._models.items() if model.totals}
        newest = max(filter(None, (model.time for model in loadable.values())), default=None)

        def lives(model: _Model) -> bool:
            lags = newest and model.time and model.time < newest - _RETIRED_AFTER
            return bool(model.totals or model.deltas) and not lags

        if position and lives(self._models[position.model]):
            return position.model
        living = [version for version, model in loadable.items() if lives(model)]
        return max(living, key=rank, default=position.model if position else "")

    def _start_afresh(self, model: _Model, position: Position, until: int | None) -> Step:
        """The step into another model version or a restarted counter, placed by its time."""
        if not (step := model.from_newest_total(until)):
            if self._pinned or not model.newest_begun:
                raise self.nothing_to_load()
        elif step.position.model != position.model:
            theirs, ours = step.position.time, position.time
            if not (theirs and ours) or theirs > ours - _SAME_NIGHT:
                return step
        elif step.position.time and position.time and step.position.time > position.time:
            return step
        raise SourceError(
            f"nothing listed for {self._register.name} follows on from generation "
            f"{position.generation} of model V{position.model}; spejl will catch up from the "
            "next total"
        )


def rank(model: str) -> tuple[int, str]:
    """A key by which model versions sort as numbers do."""
    return len(model), model


def _time(files: Iterable[File], *, made: bool = False) -> datetime | None:
    """The moment that the files show, or that at which they were made."""
    times = []
    for file in files:
        known = file.point_in_time, file.generation_time
        with suppress(ValueError):
            times.append(instant(next(filter(None, known[::-1] if made else known), "")))
    return min(times, default=None)
