"""Starts `spejl` as a fork of a process that has done the imports, which take most of a launch.

The server forks twice, so the command is an orphan, and the tests' process adopts it. From then on
it is a child like any other, with its own signals and exit status.
"""

import atexit
import ctypes
import gc
import importlib
import json
import os
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache

_PR_SET_CHILD_SUBREAPER = 36
_LATE_IMPORTS = (
    *("daemon.service.supervisor", "daemon.demo.tour", "daemon.parse_pool.nats.worker"),
    *(
        "sqlite_utils",
        "pyproj",
        "ftfy",
        "rich.table",
        "rich.console",
        "openpyxl",
        "uvloop",
        "netrc",
    ),
)
_lock = threading.Lock()


def _without_settings(environment):
    ignored = "SPEJL_", "PYTEST_", "no_proxy", "ORT_"
    return {name: value for name, value in environment.items() if not name.startswith(ignored)}


_ENVIRONMENT = _without_settings(os.environ)


def can_fork(environment, options):
    """Only in tests, as a benchmark must pay for its launch, and with no variable changed.

    Others than spejl's own, such as LD_PRELOAD, may be read as Python starts.
    """
    is_plain = "PYTEST_VERSION" in os.environ and options.keys() <= {"stdout", "stderr", "encoding"}
    return is_plain and _without_settings(environment) == _ENVIRONMENT


class Forked(subprocess.Popen):
    def _execute_child(self, args, executable, preexec_fn, close_fds, pass_fds, cwd, env, *rest):
        pipes = rest[3:9]  # both ends of stdin, stdout and stderr, or -1
        outputs = [file if file >= 0 else own for own, file in [(1, pipes[3]), (2, pipes[5])]]
        with _lock:
            socket.send_fds(_server(), [json.dumps([args, str(cwd), env]).encode()], outputs)
            self.pid = int(_server().recv(20))
        self._child_created = True
        self._close_pipe_fds(*pipes)


@cache
def _server():
    """The socket of this process's server, which ends when that closes."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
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
    tests, (pids, new_pid) = socket.socket(fileno=0), os.pipe()
    while (request := socket.recv_fds(tests, 1 << 17, 2))[0]:
        if not (between := os.fork()):
            if command := os.fork():
                os.write(new_pid, b"%d" % command)
                os._exit(0)
            _be_the_command(*json.loads(request[0]), request[1])
        os.waitpid(between, 0)
        for file in request[1]:
            os.close(file)
        tests.send(os.read(pids, 20))


def _be_the_command(arguments, folder, environment, outputs):
    from daemon.cli import main

    for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(file, number)
        os.close(file)
    for name, buffering in ("stdout", -1), ("stderr", 1):
        old = getattr(sys, name)
        setattr(sys, name, open(old.fileno(), "w", buffering, errors=old.errors, closefd=False))  # noqa: SIM115
    sys.argv = arguments
    os.chdir(folder)
    os.environ.update(environment)
    status = 1
    try:
        main(prog_name="spejl")
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:  # what Python does as it exits, but for freeing every module
        threading._shutdown()
        atexit._run_exitfuncs()
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError):
                stream.flush()
        os._exit(status)


if __name__ == "__main__":
    _serve()
