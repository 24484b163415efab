"""Starts query workers, keeps them for the next query, and kills those that pass a limit."""

import os
import subprocess
import sys
import time
import weakref
from collections import deque
from multiprocessing import Pipe
from typing import IO

from graphingest.errors import QueryError
from graphingest.query.worker import Reply, Request

_CHECK_SECONDS = 0.05
_START = "from graphingest.query.worker import serve; serve()"


class _Worker:
    def __init__(self) -> None:
        self.channel, theirs = Pipe()
        with theirs:
            # -P keeps the current folder out of the path, which is passed on as this process has it.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self.owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self.process, self.owner)

    def memory_mb(self) -> int:
        import psutil

        try:
            return int(psutil.Process(self.process.pid).memory_info().rss) >> 20
        except psutil.Error:
            return 0


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's workers alone.
        process.kill()
        process.wait()


class Workers:
    """A pool that grows to the number of queries run at one time. Threads may share it."""

    def __init__(self) -> None:
        self._idle: deque[_Worker] = deque()

    def run(self, request: Request, memory_mb: int, output: IO[bytes]) -> Reply:
        """Run a query, and write its result to `output`."""
        worker = self._take()
        try:
            reply = _exchange(worker, request, memory_mb, output)
        except BaseException:
            worker.stop()
            raise
        self._idle.append(worker)
        return reply

    def _take(self) -> _Worker:
        while True:
            try:
                worker = self._idle.pop()
            except IndexError:
                return _Worker()
            if worker.owner == os.getpid() and worker.process.poll() is None:
                return worker

    def close(self) -> None:
        """End the idle workers."""
        while self._idle:
            self._idle.pop().stop()


def _exchange(worker: _Worker, request: Request, memory_mb: int, output: IO[bytes]) -> Reply:
    deadline = time.monotonic() + request.timeout
    next_check = time.monotonic() + _CHECK_SECONDS
    try:
        worker.channel.send(request)
        while (now := time.monotonic()) < deadline:
            if now >= next_check:
                next_check = now + _CHECK_SECONDS
                if worker.memory_mb() > memory_mb:
                    raise QueryError(
                        f"The query was stopped at the memory limit of {memory_mb:,} MB.",
                        "Narrow it, or raise the limit with `graphingest workspace set --query-memory-mb`.",
                    )
            if worker.channel.poll(min(next_check, deadline) - now):
                if isinstance(message := worker.channel.recv(), Reply):
                    return message
                output.write(message)
    except (EOFError, ConnectionError):
        raise QueryError(
            "The query's process ended without an answer.", "The query may be nested too deeply. Simplify it."
        ) from None
    raise QueryError(
        f"The query was stopped at the time limit of {request.timeout:g} seconds.",
        "Narrow it, or raise the limit with --timeout.",
    )
