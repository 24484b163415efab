"""Starts query workers, keeps them for the next query, and kills those that pass a limit."""

import time
from collections import deque
from typing import IO

from graphingest.errors import QueryError
from graphingest.query.worker import Reply, Request, serve
from graphingest.storage.children import Child

_CHECK_SECONDS = 0.05


class Workers:
    """A pool that grows to the number of queries run at one time. Threads may share it."""

    def __init__(self) -> None:
        self._idle: deque[Child] = deque()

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

    def _take(self) -> Child:
        while True:
            try:
                worker = self._idle.pop()
            except IndexError:
                return Child(serve)
            if worker.is_usable:
                return worker

    def close(self) -> None:
        """End the idle workers."""
        while self._idle:
            self._idle.pop().stop()


def _memory_mb(worker: Child) -> int:
    import psutil  # Most queries end before the first check.

    try:
        return int(psutil.Process(worker.process.pid).memory_info().rss) >> 20
    except psutil.Error:
        return 0


def _exchange(worker: Child, request: Request, memory_mb: int, output: IO[bytes]) -> Reply:
    deadline = time.monotonic() + request.timeout
    next_check = time.monotonic() + _CHECK_SECONDS
    try:
        worker.channel.send(request)
        while (now := time.monotonic()) < deadline:
            if now >= next_check:
                next_check = now + _CHECK_SECONDS
                if _memory_mb(worker) > memory_mb:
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
