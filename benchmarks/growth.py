"""The same steps on a small and a large input, and how the cost of each grows."""

import json
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import markdown, rows
from benchmarks.errors import DisagreementError
from benchmarks.host import script
from benchmarks.process import Command, Measurement, measure

# What the cost for each unit of input may grow by.
TOLERANCE = 1.3
HEADINGS = ("Step", "Time", "CPU time", "Memory", "Growth of time", "Of CPU time", "Of memory", "Target")


@dataclass
class Trial:
    """Commands on one workspace, and what each cost. One that passes the memory cap is killed."""

    workspace: Path
    memory_cap: float
    costs: dict[str, Measurement] = field(default_factory=dict)

    def run(self, step: str, command: Command) -> str:
        """Commands with the same step add up."""
        with tempfile.TemporaryFile("w+") as output:
            cost = measure([*command, "--workspace", self.workspace], 0, self.memory_cap, output)
            self.costs[step] = self.costs.get(step, Measurement(0, 0)).then(cost)
            print("  {}: {}, {} of CPU, {}".format(step, *figures(cost)), file=sys.stderr)
            output.seek(0)
            return output.read()

    def report(self, step: str, *arguments: str | Path) -> Any:
        return json.loads(self.run(step, [script("graphingest"), *arguments, "--json"]))

    def query(self, step: str, *arguments: str | Path) -> rows.Rows:
        options = "--format", "csv", "--timeout", "600"
        return rows.from_csv(self.run(step, [script("graphingest"), "query", *arguments, *options]))


def figures(cost: Measurement) -> tuple[str, str, str]:
    """The time, the CPU time and the memory."""
    return f"{cost.seconds:.1f} s", f"{cost.cpu_seconds:.1f} s", f"{cost.peak_bytes / 1e6:,.0f} MB"


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise DisagreementError(f"{what} should be {expected}, and is {found}.")


def table(title: str, small: Trial, large: Trial, factor: float) -> str:
    """The large trial's costs, and their ratios to those of the small one, whose input is 1/`factor`."""
    lines, limit = [], factor * TOLERANCE
    for step, cost in large.costs.items():
        base = small.costs[step]
        growth = (
            cost.seconds / base.seconds,
            cost.cpu_seconds / base.cpu_seconds,
            cost.peak_bytes / base.peak_bytes,
        )
        verdict = markdown.verdict(f"within {limit:.1f}x", max(growth) <= limit)
        lines.append([step, *figures(cost), *(f"{each:.1f}x" for each in growth), verdict])
    return f"{title}, against an input {factor:.3g} times smaller:\n\n{markdown.table(HEADINGS, lines)}"
