"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from graphingest.cli.output import note, printable
from graphingest.progress import Advance, Progress

_QUIET_SECONDS = 0.4
_LOG_SECONDS = (2, 30)


class TerminalProgress(Progress):
    """Shows only work that takes long enough to be noticed."""

    def note(self, text: str) -> None:
        note(text)

    @contextmanager
    def task(self, description: str, unit: str = "", total: int | None = None) -> Iterator[Advance]:
        task = _Task(printable(description), unit, total)
        watcher = threading.Thread(target=task.draw if sys.stderr.isatty() else task.log, daemon=True)
        watcher.start()
        try:
            yield task.advance
        finally:
            task.finished.set()
            watcher.join()


class _Task:
    def __init__(self, description: str, unit: str, total: int | None) -> None:
        self.finished = threading.Event()
        self._description = description
        self._unit = unit
        self._total = total
        self._done = 0
        self._lock = threading.Lock()

    def advance(self, units: int) -> None:
        with self._lock:
            self._done += units

    def _count(self) -> str:
        of_total = f" of {self._total:,}" if self._total else ""
        return f"{self._done:,}{of_total} {self._unit}" if self._unit else ""

    def log(self) -> None:
        wait, interval = _LOG_SECONDS
        while not self.finished.wait(wait):
            note(f"{self._description}... {self._count()}".rstrip())
            wait = interval

    def draw(self) -> None:
        if self.finished.wait(_QUIET_SECONDS):
            return
        from rich import progress
        from rich.console import Console

        columns = [
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeRemainingColumn() if self._total else progress.TimeElapsedColumn(),
        ]
        console = Console(file=sys.stderr)
        with progress.Progress(
            *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as bars:
            bar = bars.add_task(self._description, total=self._total, count=self._count())
            while not self.finished.wait(0.1):
                bars.update(bar, completed=self._done, count=self._count())
