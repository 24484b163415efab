"""Child processes that run one function of graphingest and talk over a socket."""

import gc
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

_SCRATCH = "GRAPHINGEST_CHILD_SCRATCH"
Serve = Callable[[Connection], None]
# An idle child belongs to no workspace, so those that a program opens share them.
_idle: defaultdict[str, deque["Child"]] = defaultdict(deque)


class Child:
    """Runs `serve(channel)`. Unlike `multiprocessing`, it does not import the user's script.

    Given as `module:function`, the function need not be imported here.
    """

    def __init__(self, serve: Serve | str, environment: Mapping[str, str] | None = None) -> None:
        self._serve = serve if isinstance(serve, str) else _name_of(serve)
        scratch = Path(tempfile.gettempdir(), f"graphingest-{secrets.token_hex(8)}")
        self.channel, theirs = Pipe()
        with theirs:
            # -P keeps the current folder out of the path, which is passed on as this process has it.
            arguments = [*self._serve.split(":"), str(theirs.fileno())]
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={
                    **(environment or {}),
                    **os.environ,
                    "PYTHONPATH": os.pathsep.join(sys.path),
                    _SCRATCH: str(scratch),
                },
            )
        self._owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self.process, self._owner, scratch)

    @classmethod
    def take(cls, serve: Serve) -> "Child":
        """An idle child that runs this function, or else a new one."""
        with suppress(IndexError):
            while not (child := _idle[_name_of(serve)].pop()).is_usable:
                pass
            return child
        return cls(serve)

    def rest(self) -> None:
        """Keep the child for the next `take`."""
        _idle[self._serve].append(self)

    def memory_mb(self) -> int:
        """How much memory the child holds."""
        import psutil  # Most work ends before it is asked.

        try:
            return int(psutil.Process(self.process.pid).memory_info().rss) >> 20
        except psutil.Error:
            return 0

    def stop_with_descendants(self) -> None:
        """End the child and the processes that it has started."""
        import psutil

        with suppress(psutil.Error):
            for each in psutil.Process(self.process.pid).children(recursive=True):
                each.kill()
        self.stop()

    @property
    def is_usable(self) -> bool:
        """Whether the child is alive and belongs to this process, and not to one that was forked from."""
        return self._owner == os.getpid() and self.process.poll() is None


def _name_of(serve: Serve) -> str:
    return f"{serve.__module__}:{serve.__name__}"


def stop_idle_children() -> None:
    """End the children that wait for work."""
    for children in list(_idle.values()):
        with suppress(IndexError):
            while True:
                children.pop().stop()


def scratch_folder() -> Path:
    """In a child, a private folder that goes when the child does, even if that is killed."""
    (folder := Path(os.environ[_SCRATCH])).mkdir(0o700, exist_ok=True)
    return folder


def _stop(process: subprocess.Popen[bytes], owner: int, scratch: Path) -> None:
    if os.getpid() == owner:
        process.kill()
        process.wait()
        shutil.rmtree(scratch, ignore_errors=True)


def _end_with(parent: int) -> None:
    """End this process once its parent has ended, so that abandoned work keeps no locks."""
    while os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(os.environ[_SCRATCH], ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt ends.
    module, function, descriptor = sys.argv[1:]
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        getattr(import_module(module), function)(Connection(int(descriptor)))
    shutil.rmtree(os.environ[_SCRATCH], ignore_errors=True)
