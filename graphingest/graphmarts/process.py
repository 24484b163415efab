"""The child process in which steps run, so that one can be stopped at its time limit."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from graphingest.errors import DataError, GraphingestError
from graphingest.graphmarts.work import StepWork
from graphingest.records.build_results import StepResult
from graphingest.storage.children import Child
from graphingest.storage.engine import open_engine, start_database
from graphingest.storage.faults import storage_faults
from graphingest.storage.files import DataStore

_MOST_IDLE_MB = 300


class StepProcess:
    """Starts when the first step needs it. That takes a second, so `close` keeps it for the next build."""

    def __init__(self, data: DataStore, scratch: Path, memory_mb: int) -> None:
        self.scratch = scratch
        self._setting = data, scratch, memory_mb
        self._child: Child | None = None
        self._is_sound = False

    def run(self, work: StepWork, meanwhile: Callable[[], object]) -> StepResult:
        """Carry out a step. `meanwhile` is brief work for this process, which would else only wait."""
        self._is_sound = False
        try:
            if self._child is None:
                self._child = Child.take(serve)
                self._child.channel.send(self._setting)
                self._child.channel.recv()  # Starting is not the step's time.
            self._child.channel.send(work)
            meanwhile()
            if not self._child.channel.poll(work.seconds):
                raise DataError(
                    f"It was stopped at its time limit of {work.seconds:g} seconds.",
                    "Narrow it, or raise its timeout.",
                )
            reply: StepResult | tuple[str, str] = self._child.channel.recv()
        except (EOFError, ConnectionError):
            raise DataError("Its process ended without a result.", "It may have run out of memory.") from None
        if isinstance(reply, tuple):
            raise DataError(*reply)
        self._is_sound = True
        return reply

    def close(self) -> None:
        """Have the process let go of the build's files, or end it with the query worker that it started."""
        if self._child is None:
            return
        if self._is_sound and self._child.memory_mb() < _MOST_IDLE_MB:
            with suppress(EOFError, ConnectionError):
                self._child.channel.send(None)
                self._child.channel.recv()
                self._child.rest()
                return
        self._child.stop_with_descendants()


def serve(channel: Connection) -> None:
    """Serve one build after another, until the other end closes the channel."""
    import_module("graphingest.graphmarts.steps")  # While the parent is still getting ready.
    start_database()
    while True:
        _serve_build(channel, *channel.recv())
        channel.send(None)


def _serve_build(channel: Connection, data: DataStore, scratch: Path, memory_mb: int) -> None:
    # The parent imports this module too, and needs neither of these.
    from graphingest.graphmarts.queries import StepQueries
    from graphingest.graphmarts.steps import StepRun

    with open_engine(data, scratch) as engine:
        queries = StepQueries(engine, scratch, memory_mb)
        channel.send(None)
        while work := channel.recv():
            try:
                # Should the parent be killed, the next writer must not sweep before this has ended.
                with storage_faults(), data.pinned():
                    channel.send(StepRun(work, engine, queries).result())
            except GraphingestError as error:
                channel.send((error.cause, error.hint))
            except Exception as error:  # noqa: BLE001  The process has no other way to report it.
                channel.send((f"Unexpected {type(error).__name__}: {str(error)[:500]}", ""))
            engine.drop_all()
