"""Units of work, and the executor that runs them on this machine.

A unit is a picklable call that may write files and gives their descriptions. It never touches the records.
An engine among its arguments stands for one on the same data store, wherever the unit is run.
"""

import math
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

from graphingest.errors import CancelledError, GraphingestError, UsageError
from graphingest.progress import Advance, Progress
from graphingest.storage.confinement import NotAllowedError, current_confinement
from graphingest.storage.files import DataStore

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")
Unit = Callable[[Advance], T]

UNIT_ROWS = 500_000
_MOST_UNITS = 10_000


class ClusterError(GraphingestError):
    """A cluster cannot be reached, or its workers cannot do the work."""


def given_cluster(address: str | None) -> str | None:
    """A scheduler's address that the caller has named, if it is one and the caller may."""
    if address and current_confinement():  # A scheduler is sent passwords, and its replies are trusted.
        raise NotAllowedError(
            "A cluster cannot be named through the web.", "The operator can set one for a transfer task."
        )
    if address and not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}", address):
        raise UsageError(
            "That is not the address of a Dask scheduler.", "Write it as tcp://HOST:8786 or tls://HOST:8786."
        )
    return address


def units_for(rows: float) -> int:
    """Among how many units so many rows are divided."""
    return min(max(math.ceil(rows / UNIT_ROWS), 1), _MOST_UNITS)


def packed(items: Sequence[T], sizes: Sequence[float], count: int) -> list[list[T]]:
    """The items in their order, in up to `count` lists of about one size."""
    lists: dict[int, list[T]] = {}
    total, before = sum(sizes) or 1, 0.0
    for item, size in zip(items, sizes, strict=True):
        lists.setdefault(min(int((before + size / 2) * count / total), count - 1), []).append(item)
        before += size
    return list(lists.values())


def side_by_side(calls: Sequence[Callable[[], T]], threads: int, stop: Callable[[], None]) -> list[T]:
    """The calls' results in order. When one fails, no other begins, and `stop` is to end the rest."""
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(call) for call in calls]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()
            raise
    return [future.result() for future in futures]


class Executor:
    """Runs units in so many threads of this process. `progress` is asked whether the work is cancelled."""

    is_remote = False

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.progress = Progress()
        self._interrupts: list[Callable[[], None]] = []

    def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run one call as a unit."""
        return self.map([partial(uncounted, partial(function, *args, **kwargs))])[0]

    def map(self, units: Sequence[Unit[T]], advance: Advance = lambda _: None) -> list[T]:
        """Run units side by side, and give their results in order. When one fails, the others are stopped."""
        if len(units) < 2 or self.threads < 2:
            return [unit(advance) for unit in units]
        stopped, others = threading.Event(), len(self._interrupts)

        def advance_unless_stopped(count: int) -> None:
            if stopped.is_set():
                raise CancelledError("Another part of the work has failed.")
            advance(count)

        def stop() -> None:
            stopped.set()
            for interrupt in self._interrupts[others:]:
                interrupt()

        return side_by_side([partial(unit, advance_unless_stopped) for unit in units], self.threads, stop)

    def each(
        self,
        work: Callable[[S, Progress], T],
        tables: Collection[S],
        progress: Progress,
        verb: str,
        unit: str = "",
    ) -> list[T]:
        """Do the work of several tables, which hands out units of its own. `verb` and `unit` are shown.

        Here they take turns, since one table can use all threads and all the memory allowed.
        """
        return [work(table, progress) for table in tables]

    def share(self, data: DataStore, scratch: str) -> None:
        """Raise ClusterError unless all workers can use a data store, and its folder `scratch` for that."""

    def require(self, check: Callable[[], object], subject: str) -> None:
        """Raise ClusterError if a picklable check, which reaches the `subject`, fails on some worker."""

    @contextmanager
    def scratch(self) -> Iterator[DataStore]:
        """A temporary data store that all units can use."""
        with TemporaryDirectory(prefix="graphingest-") as folder:
            yield DataStore(Path(folder), durable=False)

    @contextmanager
    def interrupting(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Meanwhile, let another thread end a wait for a source."""
        self._interrupts.append(interrupt)
        try:
            yield
        finally:
            self._interrupts.remove(interrupt)

    def interrupt(self) -> None:
        """From another thread, end the units' waits for their sources."""
        for interrupt in list(self._interrupts):
            interrupt()


def uncounted(call: Callable[[], T], _advance: Advance) -> T:
    """A call that reports no progress, as a unit."""
    return call()
