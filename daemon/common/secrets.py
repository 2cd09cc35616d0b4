"""Reading passwords and keys from the environment, a file, or systemd's credentials."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from daemon.common.errors import ConfigError


def read_secret(name: str, variable: str | None = None) -> str:
    """The secret in the environment variable, else in the systemd credential `name`, else "".

    The variable is SPEJL_SECRET_ and the name, unless another is given.
    """
    value = os.environ.get(variable or variable_of(name), "").strip()
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if not value and folder and Path(folder, name).exists():
        return read_secret_file(Path(folder, name), f"the credential `{name}`")
    return value


def read_secrets(names: Iterable[str]) -> dict[str, str]:
    """Those of the named secrets that are set."""
    return {name: value for name in names if (value := read_secret(name))}


def read_secret_file(file: Path, setting: str) -> str:
    """The secret in a file. An error names the `setting`, since the path may be a pasted secret."""
    try:
        return file.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ConfigError(f"{setting} is not UTF-8; save it in that encoding") from None
    except OSError as error:
        raise ConfigError(f"{setting} cannot be read: {error.strerror}") from None


def variable_of(name: str) -> str:
    """The environment variable that holds a secret."""
    return "SPEJL_SECRET_" + re.sub(r"\W", "_", name).upper()
