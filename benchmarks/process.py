"""Runs a command, and measures its wall time, its CPU time and the peak memory of its process tree."""

import itertools
import math
import os
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from benchmarks.errors import BenchmarkError

Command = Sequence[str | Path]

SAMPLE_SECONDS = 0.025
# Finding children reads the whole process table, so it is done less often than reading their memory.
SAMPLES_PER_SEARCH = 10


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    cpu_seconds: float = 0

    def then(self, other: "Measurement") -> "Measurement":
        """The cost of this step followed by another."""
        peak = max(self.peak_bytes, other.peak_bytes)
        return Measurement(self.seconds + other.seconds, peak, self.cpu_seconds + other.cpu_seconds)


class _Sampler(threading.Thread):
    """Sums resident memory. Proportional set sizes would be finer, but reading them stalls the process."""

    def __init__(self, pid: int, cap: float) -> None:
        super().__init__(daemon=True)
        self.root = psutil.Process(pid)
        self.finished = threading.Event()
        self.cap = cap
        self.peak = 0

    def run(self) -> None:
        tree = [self.root]
        for sample in itertools.count(1):
            if self.finished.wait(SAMPLE_SECONDS):
                return
            if sample % SAMPLES_PER_SEARCH == 0:
                with suppress(psutil.Error):
                    tree = [self.root, *self.root.children(recursive=True)]
            self.peak = max(self.peak, sum(map(_resident, tree)))
            if self.peak > self.cap:
                for process in tree:
                    with suppress(psutil.Error):
                        process.kill()


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def measure(
    command: Command, expected_status: int = 0, memory_cap: float = math.inf, output: IO[str] | None = None
) -> Measurement:
    """Run a command to its end, or kill its processes at the cap. What it says is shown only if it fails."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start, cpu = time.perf_counter(), _cpu_of_children()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output or log, stderr=log) as process:
            sampler = _Sampler(process.pid, memory_cap)
            sampler.start()
            try:
                status = process.wait()
                seconds = time.perf_counter() - start
            finally:
                sampler.finished.set()
                sampler.join()
        if sampler.peak > memory_cap:
            raise _failure(command, status, f"It took more than {memory_cap / 1e9:g} GB of memory.")
        if status != expected_status:
            log.seek(0)
            raise _failure(command, status, log.read())
    return Measurement(seconds, sampler.peak, _cpu_of_children() - cpu)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(command: Command) -> str:
    """Run a command that is not timed, and return its standard output."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise _failure(command, done.returncode, done.stdout + done.stderr)
    return done.stdout


def _failure(command: Command, status: int, output: str) -> BenchmarkError:
    tail = "\n".join(output.splitlines()[-20:])
    return BenchmarkError(f"`{shlex.join(map(str, command))}` ended with status {status}:\n{tail}")
