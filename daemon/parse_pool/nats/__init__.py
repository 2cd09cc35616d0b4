"""Remote parser workers, on NATS request and reply. It needs the extra `spejl[workers]`."""

from importlib.util import find_spec

from daemon.common.errors import ConfigError

if find_spec("nats") is None:
    raise ConfigError("remote workers need an optional package: install spejl with [workers]")
