"""From an RDF file to all that follows from it, against owlrl."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from pyoxigraph import NamedNode, Triple, parse

from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.inputs import staff
from benchmarks.peers import run_owlrl
from benchmarks.process import Measurement, measure
from benchmarks.report import Peer, Result

SAME_AS = NamedNode("http://www.w3.org/2002/07/owl#sameAs")
DEFINITION = """
name = "staff"
layers = [{ name = "all", steps = [{ kind = "file", file = "staff.ttl" }, { kind = "infer" }] }]
"""


def against_owlrl(bench: Bench, people: int) -> Result:
    """owlrl takes a minute, so it runs once."""
    source, folder = bench.staff(people), bench.scratch("inference")
    data, definition = Path(shutil.copy(source, folder / "staff.ttl")), folder / "staff.toml"
    definition.write_text(DEFINITION)
    workspace, runs = folder / "workspace", []
    for _ in range(bench.repeat):
        shutil.rmtree(workspace, ignore_errors=True)
        runs.append(product.timed(workspace, "graphmart", "apply", definition))
    ours, theirs = folder / "graphingest.nt", folder / "owlrl.nt"
    product.command(workspace, "export", "staff", "-o", str(ours))
    peer = Peer("owlrl", [_owlrl(data, theirs)], 20)
    found, stated = _instance_triples(ours), _instance_triples(data)
    _require_equal(found, _instance_triples(theirs))
    shutil.rmtree(folder)
    note = f"inference: {len(stated):,} instance triples are stated, and {len(found - stated):,} follow."
    return Result(source.stem, len(found), runs, (peer,), note=note)


def _owlrl(data: Path, closure: Path) -> Measurement:
    """Writing the closure serves only the check, so its time is taken off."""
    cost = measure([sys.executable, run_owlrl.__file__, data, closure])
    return replace(cost, seconds=cost.seconds - float(closure.with_suffix(".seconds").read_text()))


def _instance_triples(file: Path) -> set[Triple]:
    return {
        quad.triple
        for quad in parse(path=file)
        if quad.subject.value.startswith(staff.INSTANCES)
        and not (quad.predicate == SAME_AS and quad.subject == quad.object)
    }


def _require_equal(found: set[Triple], expected: set[Triple]) -> None:
    if not expected:
        raise DisagreementError("owlrl gave no instance triple, so it proves nothing.")
    if found != expected:
        raise DisagreementError(
            f"graphingest has {len(found):,} instance triples, and owlrl {len(expected):,}.\n"
            f"  Only graphingest: {sorted(map(str, found - expected))[:3]}\n"
            f"  Only owlrl: {sorted(map(str, expected - found))[:3]}"
        )
