"""What this computer and this Python environment offer."""

import os
import platform
import shutil
import sysconfig
from pathlib import Path

import psutil

from benchmarks.errors import BenchmarkError
from benchmarks.process import run


def cores() -> int:
    """The cores that this process may use, which can be fewer than the computer has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def script(name: str) -> Path:
    """A command installed beside the running Python, whether or not its environment is activated."""
    path = Path(sysconfig.get_path("scripts"), name)
    if not path.exists():
        raise BenchmarkError(f"{path} does not exist. Install {name} into this environment.")
    return path


def hardware() -> str:
    memory = psutil.virtual_memory().total / 1e9
    system = f"{platform.system()} {platform.machine()}"
    return f"{_processor()}, {cores()} cores, {memory:.0f} GB of memory, {system}"


def _processor() -> str:
    # On Arm, /proc/cpuinfo has no model name.
    if shutil.which("lscpu"):
        for line in run(["lscpu"]).splitlines():
            if line.startswith("Model name:"):
                return line.partition(":")[2].strip()
    return platform.processor() or "Unknown processor"
