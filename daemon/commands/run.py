import os
import signal
from queue import SimpleQueue

import click

from daemon.commands import current_config
from daemon.errors import ConfigError
from daemon.logs import log
from daemon.service import Service


@click.command()
@click.option("--once", is_flag=True, help="Do each job once, and exit with 1 if any failed.")
def run(once: bool) -> None:
    """Run the daemon until SIGTERM or Ctrl-C."""
    config = current_config()
    if not config.file.exists():
        raise ConfigError(f"there is no {config.file}; `spejl init` writes one")
    if once:
        with Service(config) as service:
            raise SystemExit(0 if service.run_once() else 1)

    signals: SimpleQueue[int] = SimpleQueue()  # unlike an Event, it is safe in a signal handler
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda received, _: signals.put(received))
    with Service(config) as service:
        service.start()
        log.info("stopping on %s", signal.Signals(signals.get()).name)
        if not service.stop():
            # A thread is stuck in a system call. What it left undone was never published.
            os._exit(0)
