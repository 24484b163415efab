"""Usage: run_pyshacl.py DATA SHAPES COUNTS. Writes the number of results of each constraint as JSON."""

import json
import sys
from collections import Counter
from pathlib import Path

import pyshacl
import rdflib


def count_results(report: rdflib.Graph) -> Counter[str]:
    return Counter(str(kind) for _, kind in report.subject_objects(rdflib.SH.sourceConstraintComponent))


def count_file(report: Path) -> Counter[str]:
    return count_results(rdflib.Graph().parse(report))


if __name__ == "__main__":
    data, shapes, counts = sys.argv[1:]
    _, report, _ = pyshacl.validate(data, shacl_graph=shapes, inference="none")
    Path(counts).write_text(json.dumps(count_results(report)))
