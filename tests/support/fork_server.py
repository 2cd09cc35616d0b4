"""Starts `spejl` as a fork of a process that has done the imports, which take most of a launch.

The server forks twice, so the command is an orphan, and the tests' process adopts it. From then on
it is a child like any other, with its own signals and exit status. A command that soon ends has a
server of its own, from which its parsers and readers are forked in the same way.
"""

import atexit
import ctypes
import fcntl
import gc
import importlib
import json
import os
import runpy
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

_PR_SET_CHILD_SUBREAPER = 36
_LATE_IMPORTS = (
    *("daemon.service.supervisor", "daemon.demo.tour", "daemon.parse_pool.nats.worker"),
    *("daemon.parse_pool.child", "parsers.custom.templates", "parsers.formats.pdf_pages"),
    *("parsers.formats.einvoice.ubl", "sqlite_utils", "pyproj", "ftfy", "rich.table"),
    *("rich.console", "openpyxl", "uvloop", "netrc"),
)
_WITH_CHILDREN = {"--once", "sync", "reparse", "parse", "bill", "upgrade"}
_lock = threading.Lock()
_own_server = None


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
        files = {own: file if file >= 0 else own for own, file in [(1, pipes[3]), (2, pipes[5])]}
        files |= {file: file for file in pass_fds}
        request = json.dumps([args, str(cwd or "."), env, list(files)]).encode()
        with _lock:
            server = _own_server or _server()
            socket.send_fds(server, [request], list(files.values()))
            self.pid = int(server.recv(20))
        self._child_created = True
        self._close_pipe_fds(*pipes)


def _adopt_orphans():
    """A pair of sockets for a server, whose forks this process is then the parent of."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


@cache
def _server():
    """The socket of this process's server, which ends when that closes."""
    ours, theirs = _adopt_orphans()
    with theirs:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=_ENVIRONMENT)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _warm_up():
    from daemon.cli import COMMANDS
    from parsers.document import Document
    from parsers.registry import Registry

    for module in (*(f"daemon.cli.{module}" for module, _ in COMMANDS.values()), *_LATE_IMPORTS):
        importlib.import_module(module)
    Registry().parse_document(Document.from_text("Invoice 1\nDate 1.1.2026\nTotal 1.00"))
    gc.freeze()


def _serve(client, run):
    """Fork for each request, and have the fork call `run` with the request's arguments."""
    (pids, new_pid) = os.pipe()
    while (request := socket.recv_fds(client, 1 << 17, 200))[0]:
        orphaned, is_orphaned = os.pipe()
        if not (between := os.fork()):
            if fork := os.fork():
                os.write(new_pid, b"%d" % fork)
                os._exit(0)
            for file in client.detach(), pids, new_pid, is_orphaned:
                os.close(file)
            os.read(orphaned, 1)  # or it could ask to die with the process in between
            os.close(orphaned)
            _become(run, *json.loads(request[0]), request[1])
        os.waitpid(between, 0)
        for file in *request[1], orphaned, is_orphaned:
            os.close(file)
        client.send(os.read(pids, 20))


def _become(run, arguments, folder, environment, numbers, files):
    received = [os.open(os.devnull, os.O_RDONLY), *files]
    clear = [fcntl.fcntl(file, fcntl.F_DUPFD, max(numbers) + 1) for file in received]
    for file in received:
        os.close(file)
    for number, file in zip([0, *numbers], clear, strict=True):
        os.dup2(file, number)
        os.close(file)
    for name, buffering in ("stdout", -1), ("stderr", 1):
        old = getattr(sys, name)
        setattr(sys, name, open(old.fileno(), "w", buffering, errors=old.errors, closefd=False))  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    status = 0
    try:
        run(arguments)
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:  # what Python does as it exits, but for freeing every module
        threading._shutdown()
        atexit._run_exitfuncs()
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError):
                stream.flush()
        os._exit(status)


def _run_command(arguments):
    global _own_server
    from daemon.cli import main
    from daemon.processes import child

    if _WITH_CHILDREN.intersection(arguments):
        _own_server, theirs = _adopt_orphans()
        if not (server := os.fork()):
            _own_server.close()
            with suppress(OSError):
                _serve(theirs, _run_module)
            os._exit(0)
        theirs.close()
        atexit.register(os.waitpid, server, 0)
        atexit.register(_own_server.close)
        child.subprocess = SimpleNamespace(Popen=Forked, DEVNULL=None)
    sys.argv = arguments
    main(prog_name="spejl")


def _run_module(arguments):
    """As `python -Pm MODULE ...` does, in a session of its own."""
    os.setsid()
    _, _, module, *sys.argv[1:] = arguments
    sys.modules.pop(module, None)
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _warm_up()
    _serve(socket.socket(fileno=os.dup(0)), _run_command)
