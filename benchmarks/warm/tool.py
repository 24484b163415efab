"""The benchmark's side of a tool's process."""

import json
import statistics
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import BenchmarkError
from benchmarks.rows import Rows


@dataclass(frozen=True)
class Answer:
    """The median time, and the rows of the last run. Only graphingest names an engine."""

    seconds: float
    rows: Rows
    engine: str | None


class Tool:
    """The process starts at the first query, and again after a query that ended it."""

    def __init__(self, name: str, python: str | Path, module: str, *arguments: str | Path) -> None:
        self.name = name
        self._command = [python, "-m", f"benchmarks.warm.{module}", *arguments]
        self._process: subprocess.Popen[str] | None = None

    def ask(self, text: str, **options: str) -> Answer:
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True)
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps({"text": text, **options}), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            status = self._process.wait()
            self.close()
            raise BenchmarkError(f"The process of {self.name} ended with status {status}.")
        reply = json.loads(line)
        if "error" in reply:
            raise BenchmarkError(f"{self.name} failed with {reply['error']}")
        return Answer(statistics.median(reply["seconds"]), reply["rows"], reply.get("engine"))

    def close(self) -> None:
        if self._process is None:
            return
        process, self._process = self._process, None
        try:
            process.communicate(timeout=10)  # The end of its input tells it to stop.
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
