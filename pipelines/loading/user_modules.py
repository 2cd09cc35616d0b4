"""The Python files in a job's folder.

They are read afresh each time the job is loaded and never join sys.path, so an edit takes effect
and two jobs can each have a `steps.py`.
"""

import builtins
import sys
import traceback
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from pipelines.errors import DefinitionError, RunFailed


class UserModules:
    """Imports a job's own Python. Without `may_import`, it only notes that some is needed."""

    def __init__(self, folder: Path, *, may_import: bool) -> None:
        self.is_needed = False
        self.may_import = may_import
        self._folder = folder.resolve()
        self._package = f"spejl_job_{sha256(bytes(self._folder)).hexdigest()[:12]}"
        self._loaded = {"": ModuleType(self._package)}
        self._files: set[str] = set()

    def find(self, name: str) -> ModuleType:
        """The module of that name in the job's folder, or else in an installed package."""
        self.is_needed = True
        if not self.may_import:
            raise DefinitionError  # It has no problem to report, and only leaves the task out.
        return self.load(name) if self.has(name) else import_module(name)

    def has(self, name: str) -> bool:
        return self._file(name).is_file()

    def load(self, name: str) -> ModuleType:
        if name in self._loaded:
            return self._loaded[name]
        parent_name, _, own_name = name.rpartition(".")
        parent = self.load(parent_name)
        if name in self._loaded:  # The parent's __init__.py imported it.
            return self._loaded[name]

        file = self._file(name)
        self._files.add(str(file))
        is_package = file.name == "__init__.py"
        module = self._loaded[name] = ModuleType(f"{self._package}.{name}")
        vars(module).update(
            __file__=str(file),
            __package__=module.__name__ if is_package else parent.__name__,
            __builtins__={**vars(builtins), "__import__": self._import},
        )
        # dataclasses and typing look a class's module up by name.
        sys.modules[module.__name__] = module
        try:
            if file.is_file() or not is_package:
                exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except BaseException:
            del self._loaded[name]
            raise
        setattr(parent, own_name, module)
        return module

    def explain(self, error: BaseException) -> str:
        """An exception in one line, with the last place in the job's own code that it passed."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename in self._files]
        if isinstance(error, RunFailed) or (isinstance(error, ValueError) and not own):
            return str(error)
        place = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
        return f"{type(error).__name__}: {error}{place}"

    def _file(self, name: str) -> Path:
        path = self._folder.joinpath(*name.split("."))
        module_file = path.with_name(f"{path.name}.py")
        return path / "__init__.py" if path.is_dir() and not module_file.exists() else module_file

    def _import(
        self,
        name: str,
        importer: Mapping[str, Any] | None = None,
        scope: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """The `import` statement inside those files, which looks in the job's folder first."""
        if level and importer:
            name = resolve_name("." * level + name, importer["__package__"]).partition(".")[2]
        members = [f"{name}.{member}".lstrip(".") for member in fromlist or ()]
        own_members = [member for member in members if self.has(member)]
        if not (level or own_members or self.has(name)):
            return __import__(name, importer, scope, fromlist or (), level)
        module = self.load(name)
        for member in own_members:
            self.load(member)
        return module if fromlist else self.load(name.partition(".")[0])
