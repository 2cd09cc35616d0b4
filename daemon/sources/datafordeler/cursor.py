"""How far each register has been loaded. Every batch publishes it."""

from datetime import datetime

import msgspec

from daemon.sources.datafordeler.model import DAR, Entity, Register
from store import log
from store.sqlite.connection import Database

NAME = "datafordeler"


class Position(msgspec.Struct, frozen=True):
    """A generation of one model version. Each version can have its own counter."""

    model: str
    generation: int
    time: datetime | None


class Loaded(msgspec.Struct, frozen=True):
    """How far one entity of another register than DAR has come."""

    position: Position
    total: int
    """The generation of the last total that it was compared with."""
    reconciled_at: datetime
    gaps: tuple[int, ...] = ()
    municipalities: tuple[str, ...] = ()


class Cursor(msgspec.Struct, frozen=True):
    """DAR's position and the settings that it was loaded with, and those of the other registers."""

    version: int = 0
    """DAR's generation, under the name that `status` reads from every source."""
    advanced_at: datetime | None = None
    reconciled_at: datetime | None = None
    clock: datetime | None = None
    """The latest time by which periods were judged to be over, since the last total."""
    dar: Position | None = None
    gaps: tuple[int, ...] = ()
    """Generations of which a delta never came, and that no total has made up for yet."""
    municipalities: tuple[str, ...] = ()
    """The codes of those that are kept, or none for the whole country."""
    incomplete: int | None = None
    """The generation in which something moved into those, with rows that only a total has."""
    backfilling: bool = False
    """A total has been published, and not yet all of its earlier periods."""
    registers: dict[str, dict[str, Loaded]] = {}
    """The other registers by name, and then their entities."""

    def area_of(self, register: Register) -> tuple[str, ...]:
        """The codes of the municipalities that a register was loaded for."""
        if register is DAR:
            return self.municipalities
        loaded = self.registers.get(register.name, {}).values()
        return max(loaded, key=lambda each: each.reconciled_at).municipalities if loaded else ()

    def generation_of(self, register: Register, entity: Entity) -> int:
        loaded = self.registers.get(register.name, {}).get(entity.name)
        return loaded.position.generation if loaded else self.version if register is DAR else 0


def read_cursor(store: Database) -> Cursor:
    return msgspec.convert(log.cursor(store, NAME) or {}, Cursor)


def hold_kind(register: str, entity: str) -> str:
    """The kind under which a hold on one entity's file is recorded."""
    return f"{register} {entity}"


def job_of(register: str) -> str:
    """The name under which `status` shows a register."""
    return f"{NAME}:{register}"
