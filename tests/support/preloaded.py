"""Runs commands and graphingest's child processes in forks of a process that has imported and used graphingest.

Imports and the first use of each SQL statement are most of a short command. Each one is still a process of its
own, with real streams and an exit code. Tests of signals, of imports, or of variables that Python reads as it
starts, such as the locale, must start the real command.
"""

import atexit
import ctypes
import gc
import io
import marshal
import os
import pkgutil
import runpy
import select
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import graphingest
from graphingest.storage import children

_LAUNCHER = Path(__file__).with_name("launcher.py")
# These run when they are imported, or load large libraries that few commands need.
_NOT_PRELOADED = (
    "__main__",
    ".migrations",
    ".cluster",
    ".clouds",
    ".web",
    ".agents",
    ".pyshacl_process",
    ".files.delta",
    ".files.iceberg",
)
_SAMPLE = _LAUNCHER.parents[2] / "sample_data" / "shop.sqlite"
# The children that tests start often. The others are known by their command lines, or need their own variables.
_FORKED_CHILDREN = (
    "graphingest.api.",
    "graphingest.sparql.",
    "graphingest.graphmarts.",
    "graphingest.quality.",
)
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "TMPDIR")
_PR_SET_CHILD_SUBREAPER = 36
_CHILD = b"c"  # The first byte of a request that is not a launcher's.


class Preloaded(ExitStack):
    """The preloaded process. It starts when it is first needed, with the variables that it was made with."""

    def __init__(self):
        super().__init__()
        self._variables, self._lock, self._address = dict(os.environ), threading.RLock(), None

    def program(self):
        """The path of a program that behaves like `graphingest`."""
        with self._lock:
            self._address = self._address or self._start()
        return Path(self._address).with_name("graphingest")

    def _start(self):
        folder = self.enter_context(TemporaryDirectory(prefix="graphingest-test-"))
        # Once this is closed, commands fail if the server dies, instead of waiting for it.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address := f"{folder}/socket")
            listener.listen()
            options = {"stdin": listener, "cwd": _LAUNCHER.parents[2], "env": self._variables}
            server = self.enter_context(subprocess.Popen([sys.executable, "-m", __name__], **options))
        self.callback(server.kill)
        program = Path(folder, "graphingest")
        launch = shlex.join([sys.executable, "-I", "-S", str(_LAUNCHER), address])
        program.write_text(f'#!/bin/sh\nexec {launch} "$@"\n')
        program.chmod(0o700)
        return address

    def start_child(self, command, *, pass_fds, env, **streams):
        """Stands in for `subprocess.Popen` in `storage/children.py`. A fork is adopted, and so is a real child."""
        arguments = command[command.index(children.__name__) + 1 :]
        changed = {name for name, _ in os.environ.items() ^ self._variables.items()}
        if (
            sys.platform != "linux"
            or not arguments[0].startswith(_FORKED_CHILDREN)
            or any(name.startswith(_READ_AT_START) for name in changed)
        ):
            return subprocess.Popen(command, pass_fds=pass_fds, env=env, **streams)
        prctl = ctypes.CDLL(None).prctl
        with self._lock, socket.socket(socket.AF_UNIX) as server:
            self.program()
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                server.connect(self._address)
                socket.send_fds(server, [_CHILD], pass_fds)
                server.sendall(marshal.dumps((arguments, str(Path.cwd()), env)))
                return _AdoptedChild(int(server.recv(16)))
            finally:
                prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


class _AdoptedChild:
    """What graphingest uses of a `Popen`."""

    def __init__(self, pid):
        self.pid, self.returncode, self._waiting = pid, None, threading.Lock()

    def wait(self, flags=0):
        with self._waiting:
            if self.returncode is None and (ending := os.waitpid(self.pid, flags))[0]:
                self.returncode = os.waitstatus_to_exitcode(ending[1])
        return self.returncode

    def poll(self):
        return self.wait(os.WNOHANG)

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


def _preload(package):
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        if not module.name.endswith(_NOT_PRELOADED):
            (_preload if module.ispkg else import_module)(module.name)


def warm_up():
    """Have the records' statements and parsers compiled. Oxigraph is left alone: its threads cannot be forked."""
    with TemporaryDirectory() as folder, graphingest.open(Path(folder, "workspace")) as workspace:
        dataset = workspace.ingest(_SAMPLE, tables=["category", "product"], defer_store=True).dataset
        dataset.publish(defer_store=True)
        dataset.info()
        dataset.jobs.list()
        dataset.runs.list()
        dataset.export(io.BytesIO())
        workspace.catalog.list()


def _run_command():
    """Ends as Python does, but without taking the modules apart, which would copy all the forked memory."""
    try:
        import_module("graphingest.cli").main()
    except SystemExit as ending:
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ending.code or 0)


def _await_request():
    """Returns once for each request, in a new process."""
    listener, parent = socket.socket(fileno=0), os.getppid()
    while True:
        while not select.select([listener], [], [], 1)[0]:
            if os.getppid() != parent:  # The tests have been killed.
                sys.exit()
        requester, _ = listener.accept()
        if not os.fork():
            break
        requester.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    listener.detach()
    return requester


def _serve(requester):
    kind, descriptors, *_ = socket.recv_fds(requester, 1, 3)
    with requester.makefile("rb") as request:
        arguments, folder, variables = marshal.load(request)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    if kind == _CHILD:
        _run_child(requester, arguments, *descriptors)
    else:
        _replace_launcher(requester, arguments, descriptors)
        _run_command()


def _run_child(requester, arguments, channel):
    """Become an orphan, which the requester adopts, and do what a child that it had started would."""
    forker = os.getpid()
    if os.fork():
        os._exit(0)
    try:
        while os.getppid() == forker:
            time.sleep(0.001)
        nothing = os.open(os.devnull, os.O_RDWR)
        for number in range(3):
            os.dup2(nothing, number)
        with requester:
            requester.sendall(b"%d" % os.getpid())
        sys.path[:] = os.environ["PYTHONPATH"].split(os.pathsep)
        sys.argv[1:] = *arguments[:-1], str(channel)
        runpy.run_path(children.__file__, run_name="__main__")
        threading._shutdown()
        atexit._run_exitfuncs()
        os._exit(0)
    finally:
        os._exit(1)


def _replace_launcher(launcher, arguments, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if command := os.fork():
        _supervise(command, launcher)
    launcher.close()
    sys.argv = ["graphingest", *arguments]
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        old = getattr(sys, name)  # It remembers what kind of file it was.
        new = os.fdopen(
            number, old.mode, 1 if name == "stderr" else -1, old.encoding, old.errors, "\n", False
        )
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _supervise(command, launcher):
    """Tell the launcher how the command has ended, or kill the command if the launcher ends first."""

    def watch():
        launcher.recv(1)
        os.kill(command, signal.SIGKILL)

    try:
        os.closerange(0, 3)
        threading.Thread(target=watch, daemon=True).start()
        launcher.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    gc.disable()
    _preload("graphingest")
    warm_up()
    gc.freeze()
    gc.enable()
    _serve(_await_request())
