"""`spejl sync --check`: trying the service with its smallest files, before a load costs hours."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from daemon.common.logs import counted
from daemon.sources.base import Finding, SourceError
from daemon.sources.datafordeler.downloads import Downloads, Empty, rows_in, size_of, working_space
from daemon.sources.datafordeler.entity_files import EntityFiles
from daemon.sources.datafordeler.model import DAR, OF_THE_OLD_DAGI, PERIOD, Entity, Register
from daemon.sources.datafordeler.plan import Catalogue, Step
from daemon.sources.datafordeler.rows import folded, not_compared
from daemon.sources.datafordeler.service import File, FileService
from store.extracts.chunks import SortedChunk, no_progress

_STUB_BYTES = 1000
"""A total this small may be the empty one of a model version that is not filled yet."""
_LARGE_BYTES = 50 * 10**6
_USUALLY_SMALL = "Postnummer", "Postnummerinddeling", "Ejerlav", "Bebyggelse", "Opgang"


def check(
    service: FileService, registers: Sequence[Register], pinned: str | None, database: Path
) -> Iterator[Finding]:
    """What a first load of these registers would take, and what stands in its way."""
    listings = {DAR: service.listing(DAR)}
    yield Finding("The API key was accepted.")
    download = disk = 0
    for register in registers:
        with tempfile.TemporaryDirectory(prefix="spejl-check-") as folder:
            try:
                files = listings.get(register) or service.listing(register)
                trial = _Trial(register, files, Downloads(Path(folder), service), pinned)
                yield from trial.findings()
            except SourceError as error:
                yield Finding(f"{register.name}: {error}", is_fault=True)
            else:
                download += size_of(trial.planned)
                disk += size_of(trial.planned) + working_space(trial.planned, first_load=True)
    existing = next(folder for folder in database.parents if folder.exists())
    free = shutil.disk_usage(existing).free
    yield Finding(
        f"A first load of the whole country downloads {_amount(download)}, and needs at least "
        f"{_amount(disk)} of disk. {_amount(free)} is free."
    )


class _Trial:
    """Plans one register's first load, and reads the smallest of its files."""

    def __init__(
        self, register: Register, files: list[File], downloads: Downloads, pinned: str | None
    ) -> None:
        self._register = register
        self._files = files
        self._downloads = downloads
        self._pinned = pinned if register is DAR else None
        self._empty: set[File] = set()
        self.planned: list[File] = []

    def findings(self) -> Iterator[Finding]:
        name, sample = self._register.name, self._choose_sample()
        totals = [file for file in self.planned if file.is_total]
        kinds = {
            f"V{f.version} {f.type_of_data} of generation {f.generation_number}" for f in totals
        }
        deltas = counted(len(self.planned) - len(totals), "delta")
        yield Finding(
            f"{name}: {counted(len(totals), 'total')} ({', '.join(sorted(kinds))}) and "
            f"{deltas}, {_amount(size_of(self.planned))} in all"
        )
        if unsized := sum(not file.file_size_in_bytes for file in self.planned):
            yield Finding(f"{name}: the listing gives no size for {unsized} of those files")
        listed = {file.entity_name.lower() for file in totals}
        empty = {file.entity_name.lower() for file in self._empty}
        if lacking := [
            entity.name
            for entity in self._register.entities
            if entity.name.lower() not in (listed | empty if entity.may_be_empty else listed)
        ]:
            yield Finding(f"{name}: no total with rows is listed for {', '.join(lacking)}")
        entity = next(e for e in self._register.entities if _is_of(sample, e))
        yield from (Finding(f"{name}: {line}") for line in self._read(entity, sample))

    def _choose_sample(self) -> File:
        """Plan the load around empty totals, and download the file that is to be read."""
        while True:
            self.planned = [file for step in self._steps() for file in step.files]
            totals = sorted((file for file in self.planned if file.is_total), key=_smallness)
            # A delta has the same fields, and spares the download of a large total.
            deltas = [f for f in self.planned if _STUB_BYTES < size_of([f]) < _LARGE_BYTES]
            is_large = size_of(totals[:1]) > _LARGE_BYTES
            sample = min(deltas, key=_smallness) if is_large and deltas else totals[0]
            stubs = [file for file in totals if 0 < size_of([file]) < _STUB_BYTES]
            try:
                self._downloads.fetch(list({*stubs, sample}), first_load=False)
            except Empty as error:
                self._empty.add(error.file)
            else:
                return sample

    def _steps(self) -> list[Step]:
        register = self._register
        parts = [register] if register is DAR else map(register.only, register.entities)
        steps = []
        for part in parts:
            files = [f for f in self._files if any(_is_of(f, entity) for entity in part.entities)]
            models = [] if part is DAR else Catalogue(part, files, self._empty).filled_models()
            model = next(iter(models), self._pinned)
            if step := Catalogue(part, files, self._empty, model).first_step():
                steps.append(step)
        if not steps:
            fault = Catalogue(register, self._files, self._empty, self._pinned).nothing_to_load()
            empty = ", ".join(sorted(file.file_name for file in self._empty))
            raise SourceError(f"{fault}. Empty: {empty}" if empty else str(fault))
        return steps

    def _read(self, entity: Entity, file: File) -> Iterator[str]:
        path, known = self._downloads.path(file), tuple(entity.table.columns)
        reader = EntityFiles(entity, known, {file: path}, datetime.now(UTC), path.parent)
        fields = _fields(path)
        try:
            if file.is_total:
                chunks = reader.as_total(no_progress)
                rows = sum(len(chunk.keys) for chunk in chunks if isinstance(chunk, SortedChunk))
            else:
                rows = sum(1 for _ in reader.as_delta(no_progress))
        except SourceError as error:
            raise SourceError(f"{error}. Its fields are: {', '.join(fields) or 'none'}") from None
        if not rows:
            raise SourceError(f"{file.file_name} has no row that is in force, at full scale")
        yield f"read {counted(rows, 'row')} from {file.file_name}"
        expected = {*known} - {"earlier", "type", *PERIOD, *OF_THE_OLD_DAGI}
        if absent := sorted(n for n in expected if folded(n) not in map(folded, fields)):
            yield f"{entity.name} lacks the fields {', '.join(absent)}"
        usual = {*map(folded, (*known, *not_compared(fields), "id_namespace"))}
        if others := [field for field in fields if folded(field) not in usual]:
            fate = "kept as they come" if entity.keeps_unknown_fields else "not stored"
            yield f"{entity.name} has further fields, which are {fate}: {', '.join(others)}"


def _fields(path: Path) -> tuple[str, ...]:
    """The names in a file's first rows, if those can be read."""
    try:
        return next((chunk.names for chunk in rows_in(path)), ())
    except SourceError:
        return ()


def _is_of(file: File, entity: Entity) -> bool:
    return file.entity_name.lower() == entity.name.lower()


def _smallness(file: File) -> tuple[float, bool]:
    return file.file_size_in_bytes or float("inf"), file.entity_name not in _USUALLY_SMALL


def _amount(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
