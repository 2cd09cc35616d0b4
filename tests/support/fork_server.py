"""Runs `spejl` in forks of a process that has done the imports, which take most of a launch."""

import atexit
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache
from tempfile import TemporaryFile

_LATE_IMPORTS = "daemon.service.supervisor", "daemon.demo.tour", "sqlite_utils", "pyproj", "ftfy"


def _without_settings(environment):
    ignored = "SPEJL_", "PYTEST_", "no_proxy", "ORT_"
    return {name: value for name, value in environment.items() if not name.startswith(ignored)}


_ENVIRONMENT = _without_settings(os.environ)


def can_run(environment):
    """Other variables than spejl's own, such as LD_PRELOAD, may be read as Python starts."""
    return _without_settings(environment) == _ENVIRONMENT


def run(command, folder, environment, timeout):
    """Like `subprocess.run`, with the output captured as text."""
    ours, theirs = socket.socketpair()
    text = {"mode": "w+", "encoding": "utf-8"}
    with ours, TemporaryFile(**text) as stdout, TemporaryFile(**text) as stderr:
        with theirs:
            socket.send_fds(_server(), [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        ours.settimeout(timeout)
        ours.sendall(json.dumps([command, str(folder), environment]).encode() + b"\n")
        with ours.makefile() as replies:
            pid = int(replies.readline())
            try:
                status = json.loads(replies.readline() or "null")  # null if a signal ended it
                replies.read()  # it has ended, and let go of its locks
            except BaseException:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                raise
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


@cache
def _server():
    """The socket of this process's server, which ends when that closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=_ENVIRONMENT)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _serve():
    from daemon.cli import COMMANDS

    for module in (*(f"daemon.cli.{module}" for module, _ in COMMANDS.values()), *_LATE_IMPORTS):
        importlib.import_module(module)
    gc.freeze()
    requests = socket.socket(fileno=0)
    while files := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            _be_the_command(*files)
        for file in files:
            os.close(file)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _be_the_command(caller, stdout, stderr):
    from daemon.cli import main

    for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), stdout, stderr]):
        os.dup2(file, number)
        os.close(file)
    with open(caller, closefd=False) as request:
        sys.argv, folder, environment = json.loads(request.readline())
    os.write(caller, b"%d\n" % os.getpid())
    os.chdir(folder)
    os.environ.update(environment)
    status = 1
    try:
        main(prog_name="spejl")
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    # What Python does as it exits, but for freeing every module.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os.write(caller, b"%d\n" % status)
    os._exit(status)


if __name__ == "__main__":
    _serve()
