"""Usage: run_owlrl.py DATA CLOSURE. Writes the closure as N-Triples, and beside it the writing time."""

import sys
import time
from pathlib import Path

import owlrl
import rdflib

if __name__ == "__main__":
    data, closure = map(Path, sys.argv[1:])
    graph = rdflib.Graph().parse(data)
    reasoner = owlrl.DeductiveClosure(owlrl.OWLRL_Semantics, axiomatic_triples=False, datatype_axioms=False)
    reasoner.expand(graph)
    start = time.perf_counter()
    # owlrl makes statements about literals, which N-Triples cannot hold.
    lines = (f"{s.n3()} {p.n3()} {o.n3()} .\n" for s, p, o in graph if not isinstance(s, rdflib.Literal))
    closure.write_text("".join(lines))
    closure.with_suffix(".seconds").write_text(str(time.perf_counter() - start))
