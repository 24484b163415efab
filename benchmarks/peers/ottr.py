"""maplib, which runs OTTR templates. They are derived from the R2RML, so that the IRIs agree."""

import json
from pathlib import Path
from typing import Any

from pyoxigraph import QuerySolutions, RdfFormat, Store

from benchmarks.process import Measurement, measure
from benchmarks.rows import Rows

NAME = "maplib"
SCRIPT = Path(__file__).with_name("run_maplib.py")

RULES = """
PREFIX rr: <http://www.w3.org/ns/r2rml#>
SELECT ?table ?subject ?class ?predicate ?template ?column ?datatype WHERE {
  ?map rr:logicalTable/rr:tableName ?table ; rr:subjectMap ?subjectMap ; rr:predicateObjectMap ?pair .
  ?subjectMap rr:template ?subject ; rr:class ?class .
  ?pair rr:predicate|(rr:predicateMap/rr:constant) ?predicate ; rr:objectMap ?object .
  OPTIONAL { ?object rr:template ?template }
  OPTIONAL { ?object rr:column ?column }
  OPTIONAL { ?object rr:datatype ?datatype }
}
ORDER BY ?table ?predicate
"""


def convert(python: Path, database: Path, mapping: Path, output: Path) -> Measurement:
    """Run a generated mapping to N-Triples. Reading the R2RML is not timed: maplib's users write none."""
    output.unlink(missing_ok=True)
    return measure([python, SCRIPT, "convert", database, write_plan(mapping), output])


def answer(python: Path, database: Path, mapping: Path, file: Path) -> tuple[Measurement, Rows]:
    """Map the database into memory and answer one query, in one process."""
    output = mapping.with_name("maplib.json")
    cost = measure([python, SCRIPT, "answer", database, write_plan(mapping), file, output])
    return cost, json.loads(output.read_text())


def write_plan(mapping: Path) -> Path:
    """What `run_maplib.py` needs to know of the mapping, in a file beside it."""
    plan = mapping.with_suffix(".json")
    plan.write_text(json.dumps(_tables(mapping), indent=2))
    return plan


def _tables(mapping: Path) -> list[dict[str, Any]]:
    store = Store()
    store.load(path=mapping, format=RdfFormat.TURTLE, base_iri=mapping.as_uri())
    solutions = store.query(RULES)
    assert isinstance(solutions, QuerySolutions)
    names = [variable.value for variable in solutions.variables]
    tables: dict[str, dict[str, Any]] = {}
    for solution in solutions:
        rule = {name: solution[name].value for name in names if solution[name] is not None}
        head = {name: rule.pop(name) for name in ("table", "subject", "class")}
        tables.setdefault(head["table"], {**head, "objects": []})["objects"].append(rule)
    return list(tables.values())
