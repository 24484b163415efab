"""Starts query workers, keeps them for the next query, and kills those that pass a limit.

No SPARQL aggregate may run outside a worker: on a damaged store, Oxigraph gathers errors until memory runs
out.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import IO

from graphingest.errors import BusyError, Message, QueryError, Remedy
from graphingest.sparql.faults import process_ended
from graphingest.sparql.limits import QueryLimitError, QueryLimits, QueryQueue, QueryTimeoutError
from graphingest.sparql.protocol import (
    Answer,
    Explain,
    Explanation,
    Failure,
    GraphContents,
    GraphsRequest,
    LastFrame,
    Request,
    Restart,
    send,
    watch,
)
from graphingest.sparql.worker import serve
from graphingest.storage.children import Child

_CHECK_SECONDS = 0.05
Rules = Callable[[GraphsRequest], list[GraphContents] | None]


class Workers:
    """A pool that grows to the number of queries run at one time. Threads may share it."""

    def __init__(self, limits: QueryLimits | None = None) -> None:
        self._limits = limits
        self.turns = QueryQueue(limits) if limits else None

    def turn(self) -> AbstractContextManager[None]:
        """Be one of the queries that the limits let run."""
        return self.turns.turn() if self.turns else nullcontext()

    def run(
        self, request: Request, rules: Rules, output: IO[bytes], explain: Explain | None = None
    ) -> Answer | Failure:
        """Run a query, and write its result to `output`."""
        with self.turn():
            return self._run(request, rules, output, explain)

    def _run(
        self, request: Request, rules: Rules, output: IO[bytes], explain: Explain | None
    ) -> Answer | Failure:
        worker, start = Child.take(serve), time.monotonic()
        try:
            reply = _exchange(worker, request, rules, output, self._limits, explain)
        except BaseException:
            worker.stop()
            raise
        # Memory that a large query leaves behind would count against the next.
        if time.monotonic() - start > _CHECK_SECONDS and worker.memory_mb() > request.state.memory_mb / 2:
            worker.stop()
        else:
            worker.rest()
        return reply

    def start(self, count: int) -> None:
        """Have workers ready before the first queries come."""
        for worker in [Child.take(serve) for _ in range(count)]:
            worker.rest()


def _out_of_memory(request: Request) -> QueryError:
    return QueryLimitError(
        f"The query was stopped at the memory limit of {request.state.memory_mb:,} MB.",
        Message("Narrow it, or raise the limit with {workspace set query_memory_mb=}."),
    )


def _exchange(
    worker: Child,
    request: Request,
    rules: Rules,
    output: IO[bytes],
    limits: QueryLimits | None,
    explain: Explain | None,
) -> Answer | Failure:
    deadline = time.monotonic() + request.timeout
    next_check = time.monotonic() + _CHECK_SECONDS
    has_message, explained = watch(worker.channel), None

    def write(frame: bytes) -> None:
        output.write(frame)
        if limits:
            limits.require_size(output.tell())

    try:
        send(worker.channel, request)
        while (now := time.monotonic()) < deadline:
            if now >= next_check:
                next_check = now + _CHECK_SECONDS
                if worker.memory_mb() > request.state.memory_mb:
                    raise _out_of_memory(request)
                if limits and limits.is_abandoned():
                    raise BusyError("The query was stopped, since its client left or the server is stopping.")
            if not has_message(min(next_check, deadline) - now):
                continue
            match message := worker.channel.recv():
                case LastFrame(frame, answer):
                    write(frame)
                    return answer
                case Failure("out of memory"):
                    raise _out_of_memory(request)
                case Failure():
                    return message
                case GraphsRequest():
                    send(worker.channel, rules(message))
                case Explanation():
                    if explain and message != explained:
                        explain(explained := message)
                case Restart():
                    output.seek(0)
                    output.truncate()
                case _:
                    write(message)
    except (EOFError, ConnectionError):
        raise process_ended() from None
    setting = Remedy("workspace set query_timeout=") if limits else Remedy("timeout=")
    raise QueryTimeoutError(
        f"The query was stopped at the time limit of {request.timeout:g} seconds.",
        Message("Narrow it, or raise the limit with {}.", setting),
    )
