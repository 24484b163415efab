"""The time that every command pays before it starts to work."""

from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.report import Result

# One run is too short to be steady, and the first may compile bytecode.
LEAST_RUNS = 9


def show_help(bench: Bench) -> Result:
    runs = [product.show_help() for _ in range(max(bench.repeat, LEAST_RUNS))]
    return Result("", None, runs, time_limit=0.3)
