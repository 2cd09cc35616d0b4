import signal
from queue import SimpleQueue

import click

from daemon.commands import current_config
from daemon.errors import ConfigError


@click.command()
@click.option("--once", is_flag=True, help="Do each job once, and exit with 1 if any failed.")
def run(once: bool) -> None:
    """Run the daemon until SIGTERM or Ctrl-C. SIGHUP reloads the configuration."""
    signals: SimpleQueue[int] = SimpleQueue()  # unlike an Event, it is safe in a signal handler
    for number in () if once else (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.put(received))
    config = current_config()
    if not config.file.exists():
        raise ConfigError(f"there is no {config.file}; `spejl init` writes one")

    # Imported only now, so that a signal during the imports is already caught.
    from daemon.service import Service
    from daemon.supervisor import supervise

    if not once:
        raise SystemExit(supervise(config, signals))
    with Service(config) as service:
        raise SystemExit(0 if service.run_once() else 1)
