"""Syncing DAGI, MAT, DS or BBR, in which each entity has a model version and a position of its own.

So an entity that is not listed, or whose file is unusable, keeps none of the others back. A batch
takes every entity that has news one step forward.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from daemon.common.errors import ConfigError, describe
from daemon.common.logs import log
from daemon.sources.base import Held, SourceError
from daemon.sources.datafordeler import guard
from daemon.sources.datafordeler.cursor import NAME, Loaded, hold_kind, job_of, read_cursor
from daemon.sources.datafordeler.downloads import Empty, Unusable
from daemon.sources.datafordeler.loader import Objects, apply
from daemon.sources.datafordeler.model import MUNICIPALITY_LIST, ByReference, Entity, Register
from daemon.sources.datafordeler.plan import Catalogue, Step, rank
from daemon.sources.datafordeler.run import Run, area_of
from daemon.sources.datafordeler.service import File
from store.errors import TooMuchLost
from store.state import health, holds
from store.write.batch import open_batch

[_MUNICIPALITIES] = MUNICIPALITY_LIST.entities


class EntitySync:
    """One sync of one register. Trouble gives a warning and shows in `status`; a hold is raised."""

    def __init__(self, run: Run, register: Register) -> None:
        self._run = run
        self._register = register
        self._downloads = run.downloads(register)
        self._files: dict[str, list[File]] = {}
        self._unusable: set[File] = set()
        self._troubles: dict[str, str] = {}
        """By entity, why it is not as far as the listing goes."""
        self._compared: set[str] = set()
        """The entities that this sync has compared with a total."""
        self._events = 0
        self._has_moved = False

    def catch_up(self) -> int:
        name, store, held = self._register.name, self._run.store, None
        try:
            for entity in self._register.entities:
                self._files[entity.name] = self._run.service.listing(self._register.only(entity))
            self._take_steps()
            self._warn_of_unlisted()
            self._downloads.remove()
        except ConfigError:
            raise
        except Held as error:
            held = error
        except Exception as error:  # whatever it is, the other registers go on
            self._troubles[name] = describe(error)
        trouble = "; ".join(self._troubles.values())
        if trouble:
            if self._troubles.keys() & {"DAGI", _MUNICIPALITIES.name}:
                log.warning("%s; municipality codes may be missing or old", trouble)
            else:
                log.warning("%s; %s may be out of date", trouble, name)
        health.record(store, job_of(name), trouble or None)
        if held:
            raise held
        return self._events

    def _take_steps(self) -> None:
        """Take the entities together. If that loses too much, take them singly to see which."""
        held: set[str] = set()
        is_single = False
        while steps := self._next_steps():
            suspects = [name for name in steps if is_single or self._is_held(name)]
            if len(steps) == 1 or suspects:
                name = (suspects or [*steps])[0]
                steps = {name: steps[name]}
            try:
                (self._apply if len(steps) > 1 else self._apply_or_hold)(steps)
            except Unusable as error:
                self._avoid(error)
            except TooMuchLost:
                is_single = True
            except Held:
                [(name, step)] = steps.items()
                held.add(name)
                # A later total may make up for a delta, but nothing gets round a total.
                self._unusable.update(self._files[name] if step.total else step.files)
            else:
                held -= steps.keys()
        if held:
            raise Held

    def _is_held(self, entity: str) -> bool:
        return hold_kind(self._register.name, entity) in holds.read(self._run.store, NAME)

    def _loaded(self) -> dict[str, Loaded]:
        return read_cursor(self._run.store).registers.get(self._register.name, {})

    def _next_steps(self) -> dict[str, Step]:
        loaded = self._loaded()
        steps: dict[str, Step] = {}
        for entity in self._register.entities:
            step = self._next_step(entity, loaded.get(entity.name))
            if step and not self._must_wait(entity, step, loaded, steps):
                steps[entity.name] = step
                if entity is _MUNICIPALITIES and self._run.settings.municipalities:
                    break  # it tells which codes the settings mean, and where those are
        return steps

    def _next_step(self, entity: Entity, loaded: Loaded | None) -> Step | None:
        register, files = self._register.only(entity), self._files[entity.name]
        models = Catalogue(register, files, self._unusable).filled_models()
        if not loaded:
            return Catalogue(register, files, self._unusable, next(iter(models), None)).first_step()
        position = loaded.position
        is_listed = any(str(file.version) == position.model for file in files)
        if models and (rank(models[0]) > rank(position.model) or not is_listed):
            with suppress(SourceError):  # its files are older than what we have
                other = Catalogue(register, files, self._unusable, models[0])
                return other.next_step(position, None)
        if not is_listed:
            if files or not any(self._files.values()):
                self._troubles.setdefault(register.name, f"{register.name} lists nothing to follow")
            return None
        catalogue = Catalogue(register, files, self._unusable, position.model)
        try:
            step = catalogue.next_step(position, None)
        except SourceError as error:
            self._troubles.setdefault(entity.name, str(error))
            return None
        if step or entity.name in self._compared:
            return step
        step = catalogue.reconciliation(position, loaded.gaps)
        return step if step and self._is_due(entity, loaded, step) else None

    def _must_wait(
        self, entity: Entity, step: Step, loaded: Mapping[str, Loaded], steps: Mapping[str, Step]
    ) -> bool:
        """Whether the entity that decides which of its rows are in the area has yet to catch up."""
        rule = entity.area_rule
        if not (isinstance(rule, ByReference) and (codes := self._codes(entity))):
            return False
        leader = loaded.get(rule.entity)
        if not leader or rule.entity in steps or leader.municipalities != codes:
            return True
        theirs, ours = leader.position, step.position
        return not step.total and theirs.model == ours.model and theirs.generation < ours.generation

    def _is_due(self, entity: Entity, loaded: Loaded, step: Step) -> bool:
        """Whether to compare with a total, which brings no generation that we lack."""
        run, total = self._run, step.generations[0].position.generation
        is_wanted = self._register.takes_every_total or step.gaps_after(()) != loaded.gaps
        return (
            run.options.reconcile
            or run.settings.reconcile.after(loaded.reconciled_at, run.zone) <= datetime.now(UTC)
            or (is_wanted and total > loaded.total)
            or loaded.municipalities != self._codes(entity)
            or self._is_held(entity.name)
        )

    def _codes(self, entity: Entity) -> tuple[str, ...]:
        return self._run.area_codes() if entity.area_rule else ()

    def _apply_or_hold(self, steps: Mapping[str, Step]) -> None:
        """Like `_apply`, for one entity, and record a hold if it loses too much."""
        [(entity, step)], register = steps.items(), self._register.name
        first = step.generations[0]
        what = f"{register}'s {entity} of generation {first.position.generation}"
        with self._run.holding(hold_kind(register, entity), what, first.files.values()) as forced:
            self._apply(steps, is_forced=forced)

    def _apply(self, steps: Mapping[str, Step], *, is_forced: bool = False) -> None:
        """Download the steps' files, and publish them as one batch."""
        run, register, before = self._run, self._register, self._loaded()
        entities = [entity for entity in register.entities if entity.name in steps]
        codes = max(map(self._codes, entities))
        files = [file for step in steps.values() for file in step.files]
        run.fetch(register, steps, first_load=not (before or codes))
        now, after, reloaded = datetime.now(UTC), dict(before), set()
        for entity in entities:
            old, step = before.get(entity.name), steps[entity.name]
            new = after[entity.name] = _moved(old, step, self._codes(entity), now)
            if not old or old.municipalities != new.municipalities:
                reloaded.add(entity.table.name)
        with open_batch(run.store, NAME, run.progress) as batch:
            objects = Objects(run.store, batch, register, now, area_of(register, codes, batch))
            apply(steps, objects, self._downloads, run.store, run.progress)
            cursor = read_cursor(run.store)
            moved = replace(cursor, registers=cursor.registers | {register.name: after})
            judge = None if is_forced else guard.of_entities(reloaded)
            self._events += batch.publish(msgspec.to_builtins(moved), judge)
        for file in files:
            self._downloads.path(file).unlink(missing_ok=True)
        self._has_moved = True
        for name, step in steps.items():
            if step.total:
                self._compared.add(name)
                if name not in before or step.position != before[name].position:
                    self._troubles.pop(name, None)  # a way round it was found

    def _avoid(self, error: Unusable) -> None:
        """Leave an unusable file out of the next plans."""
        file = error.file
        entity = next(e for e in self._register.entities if file in self._files[e.name])
        loaded = self._loaded().get(entity.name)
        # A model version that is not filled yet is no trouble, nor is a kind of place with none.
        is_ours = loaded and loaded.position.model == str(file.version)
        if not isinstance(error, Empty):
            log.warning("%s", error)
        if is_ours or not isinstance(error, Empty):
            self._troubles[entity.name] = str(error)
        # Passing over a total that may mend could leave us with older data, or an older model.
        self._unusable.update(self._files[entity.name] if error.may_mend and file.is_total else ())
        self._unusable.add(file)

    def _warn_of_unlisted(self) -> None:
        """Not at every poll, but whenever the register has news, or has nothing at all."""
        loaded = self._loaded()
        lacking = [
            entity.name
            for entity in self._register.entities
            if not self._files[entity.name]
            or not (entity.may_be_empty or entity.name in (*loaded, *self._troubles))
        ]
        if lacking and (self._has_moved or not loaded):
            log.warning(
                "%s lists no total with rows for %s", self._register.name, ", ".join(lacking)
            )


def _moved(old: Loaded | None, step: Step, codes: tuple[str, ...], now: datetime) -> Loaded:
    if old and not step.total:
        return replace(old, position=step.position, gaps=step.gaps_after(old.gaps))
    total = step.generations[0].position.generation
    return Loaded(step.position, total, now, step.gaps_after(()), codes)
